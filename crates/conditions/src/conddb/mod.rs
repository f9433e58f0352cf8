//! CondDB, the conditions database of CMS, as the SQLite files that `conddb copy` writes.
//!
//! A *payload* is one C++ object in a Boost [`archive`]. A *tag* lists the payloads of one kind, each
//! with the run, luminosity block or time from which it is valid. A *global tag* says which tag
//! serves each of CMSSW's records.

pub mod archive;
mod copy;
mod database;
mod offer;
mod payloads;
mod writer;

pub(crate) use copy::recipe;
pub(crate) use database::SQLITE_MAGIC;
pub use database::{Database, GlobalTag, Mapping, Tag};
pub(crate) use offer::open;
pub use payloads::Binding;
pub(crate) use payloads::{Encode, Payload};
pub(crate) use writer::{TagIntervals, Writer, is_written_here};
