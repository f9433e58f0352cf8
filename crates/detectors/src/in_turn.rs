//! Constants that come as plain arrays, and that the digis take in turn.

use crate::{Error, Result};

/// Checks that constants for `channels` channels suit this many digis: there is a set for each digi, for each channel of
/// events that all have the same channels, or for all.
pub(crate) fn check(what: &'static str, digis: usize, channels: usize) -> Result<()> {
    if digis.is_multiple_of(channels) {
        return Ok(());
    }
    let advice = "give them for each one, for each channel of an event, or once for all";
    Err(Error::Count { found: digis, what, expected: format!("constants for {channels} channels: {advice}") })
}
