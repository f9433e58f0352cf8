//! Reads CMS event files into batches of FED fragments.

mod batch;
mod damage;
mod event;
mod fragment;

pub use batch::Batch;
pub use damage::{Damage, DamageKind};
pub use event::EventId;
pub use fragment::{crc16, frame, has_valid_crc, seal};
