//! Conditions: the maps and calibrations that turn the detector's counts into physics.
//!
//! A [`Record`] is one named table, such as `ecal.pedestals`. The user names [`Source`]s (text
//! files, conditions folders, CondDB files, global tags on a server), which [`Sources`] stacks so that later ones win. A
//! [`Snapshot`] is the view of that stack at one [`Moment`] of data taking. It loads a record when
//! it is first asked for, and remembers both records and the tables [derived](Snapshot::derive)
//! from them for as long as they are valid.
//!
//! Most records are a [`Table`] of constants by channel, which needs only its [`Column`]s to be read
//! from text, patched, checked, listed, stored and handed out as [`Arrays`].

mod arrays;
mod column;
pub mod conddb;
pub mod ecal;
mod error;
mod export;
mod file;
mod folder;
mod for_cmssw;
pub mod frontier;
pub mod hcal;
mod intervals;
mod inventory;
mod layer;
mod listing;
mod median;
mod memo;
mod nominal_channels;
mod plausible;
mod prefetch;
mod provenance;
mod real_events;
mod record;
mod record_set;
mod show;
mod snapshot;
mod source;
mod sources;
pub mod strip;
mod table;
mod text;
mod validity;

pub use arrays::{Array, Arrays, Element, Scalar};
pub use column::Column;
pub use error::{Error, Invalid, Result};
pub use folder::check_replaceable;
pub use for_cmssw::{Exported, Form};
pub use inventory::inventory;
pub use listing::Listing;
pub use nominal_channels::NominalChannels;
pub use provenance::{Origin, Provenance};
pub use record::{Data, Kind, Nominal, Record};
pub use record_set::RecordSet;
pub use snapshot::Snapshot;
pub use source::{Mode, Source, quoted};
pub use sources::Sources;
pub use table::{Channel, Table};
pub use text::{Field, Row, Text};
pub use validity::{Moment, Validity};
