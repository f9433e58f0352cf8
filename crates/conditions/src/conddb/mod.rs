//! CondDB, the conditions database of CMS. Its rows come from a [`Store`]: an SQLite file, or a [server](crate::frontier).
//!
//! A *payload* is one C++ object in a Boost [`archive`]. A *tag* lists the payloads of one kind, each
//! with the run, luminosity block or time from which it is valid. A *global tag* says which tag
//! serves each of CMSSW's records.

pub mod archive;
mod copy;
mod database;
mod groups;
mod history;
mod offer;
mod payloads;
mod store;
mod writer;

pub use database::Database;
pub(crate) use database::SQLITE_MAGIC;
pub(crate) use history::History;
pub(crate) use offer::{of_global_tag, of_tags, open};
pub use payloads::Binding;
pub(crate) use payloads::{Encode, Payload};
pub(crate) use store::{Axis, check_hash};
pub use store::{GlobalTag, Mapping, Start, Store, Tag};
pub(crate) use writer::{TagIntervals, Writer, is_written_here};
