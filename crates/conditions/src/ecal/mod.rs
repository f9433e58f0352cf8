//! The records of the ECAL.

use crate::Kind;

/// Every record of this detector.
pub const RECORDS: &[Kind] = &[];
