//! The largest things that a file may claim to hold. Each is checked before memory is allocated.

use crate::error::{Cause, Result};

/// The size of one event. The whole strip tracker without zero suppression gives about 25 MB.
pub const EVENT_BYTES: u64 = 256 << 20;
/// The size of one ROOT record (a basket, a tree's description or the list of keys), stored or decompressed.
pub const RECORD_BYTES: u64 = 256 << 20;
/// The depth to which a ROOT tree's branches nest.
pub const BRANCH_DEPTH: usize = 32;
/// The size of one product's hits or digis in one event, decompressed. A digi for every strip gives 37 MB.
pub const PRODUCT_BYTES: u64 = 64 << 20;
/// The events in one basket of a file's largest product.
pub const BASKET_EVENTS: u64 = 1 << 20;
/// The depth to which the members of a product's class nest.
pub const CLASS_DEPTH: usize = 16;
/// The members of a product's class, with those of its members and of all their versions.
pub const CLASS_MEMBERS: usize = 1000;
/// How far a file that does not begin with a sound event is searched for one.
pub const LEADING_DAMAGE_BYTES: u64 = 32 << 20;
/// The size of a list of inputs, a list of events, a luminosity mask or a configuration.
pub const TEXT_BYTES: u64 = 64 << 20;

/// `size` as an amount to allocate, if it is within `limit`.
pub(crate) fn check(what: &'static str, size: u64, limit: u64) -> Result<usize> {
    if size <= limit { Ok(size as usize) } else { Err(Cause::TooLarge { what, size, limit }.into()) }
}
