//! The records of the HCAL.

use crate::Kind;

/// Every record of this detector.
pub const RECORDS: &[Kind] = &[];
