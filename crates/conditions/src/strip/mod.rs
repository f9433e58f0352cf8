//! The records of the silicon strip tracker.

use crate::Kind;

/// Every record of this detector.
pub const RECORDS: &[Kind] = &[];
