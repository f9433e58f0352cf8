//! Writes tables of lists as Parquet, quickly and for old readers too.
//!
//! A general writer widens each byte to 32 bits and gives it two levels of 16 bits, which for hits costs twice as much
//! as reconstructing them. Here the levels come straight from the lists' offsets, and small integers stay small. That
//! is done for the columns that are lists of numbers without nulls. The `parquet` library encodes all others, and every
//! page header and the footer.
//!
//! Any thread makes a [`RowGroup`] with an [`Encoder`]. A [`FileWriter`] then only hands its bytes on.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
//! use hitforge_parquet::{Encoder, FileWriter, Layout};
//!
//! let runs: ArrayRef = Arc::new(UInt32Array::from(vec![1, 2]));
//! let table = RecordBatch::try_from_iter([("run", runs)])?;
//! let layout = Layout::new(table.schema_ref())?;
//!
//! let mut encoder = Encoder::new(&layout)?;
//! encoder.push(&table)?;
//! let group = encoder.finish()?;
//!
//! let mut file = FileWriter::new(Vec::new(), &layout)?;
//! file.append(group)?;
//! assert!(file.finish(Vec::new())?.ends_with(b"PAR1"));
//! # Ok::<_, Box<dyn std::error::Error>>(())
//! ```
//!
//! The documents that the modules cite are those of apache/parquet-format at 24102ed5c56e.

mod chunk;
mod compressor;
mod file;
mod hybrid;
mod layout;
mod leaf;
mod levels;
mod row_group;
mod values;

pub use file::FileWriter;
pub use layout::Layout;
pub use row_group::{Encoder, RowGroup};
