//! The back ends, behind one interface.
//!
//! A [`Device`] is the CPU or a GPU. A thread takes a [`Queue`] from it, and on that allocates [`Buffer`]s and
//! launches kernels. Code that drives a queue is written once, and runs on every device:
//!
//! ```
//! let queue = hitforge_runtime::Device::cpu().queue()?;
//! let mut counts = queue.copy(&[2u32, 0, 3, 0])?;
//! assert_eq!(queue.total(&mut counts)?, 5);
//! assert_eq!(queue.to_vec(&counts)?, [0, 2, 2, 5]);
//! # Ok::<_, hitforge_runtime::Error>(())
//! ```

mod arrow;
mod buffer;
mod choice;
mod collections;
mod columns;
mod cpu;
mod device;
mod error;
mod group;
mod ledger;
mod lent;
mod list;
mod log;
pub mod ordered;
mod queue;
mod ranked;
mod rows;
mod settled;
mod table;

pub use arrow::{lists, structs};
pub use buffer::{Buffer, Download, HostArray, PinnedWords, Upload};
pub use choice::{Choice, Cut};
pub use collections::Collections;
pub use columns::{Columns, Extent};
pub use device::Device;
pub use error::{Error, Result};
pub use hitforge_cuda::CallersContext;
pub use hitforge_pool::lock;
pub use lent::{LentArray, LentCollection, LentField};
pub use list::List;
pub use log::{Channels, FaultLog, Findings};
pub use queue::{KernelTime, Queue};
pub use ranked::Ranked;
pub use rows::{Number, Rows, numbers};
pub use settled::{NamedArrays, Settled, SettledRows};
pub use table::Table;
