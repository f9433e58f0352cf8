//! Times as users write them, and as CMS stores them.

use chrono::{DateTime, FixedOffset};
use hitforge_kernels::clock;

use crate::Result;
use crate::error::Refusal;

/// The time stamp (`seconds << 32 | microseconds`) of an RFC 3339 time or a whole number of seconds since 1970.
///
/// A time must have its zone, because CERN's clocks are one or two hours ahead of UTC.
///
/// ```
/// assert_eq!(hitforge::parse_time("2024-06-30T14:00:00+02:00")?, 1_719_748_800 << 32);
/// assert_eq!(hitforge::parse_time("2024-06-30 12:00:00 UTC")?, 1_719_748_800 << 32);
/// assert_eq!(hitforge::parse_time("1719748800")?, 1_719_748_800 << 32);
/// assert!(hitforge::parse_time("2024-06-30 12:00:00").is_err());
/// # Ok::<_, hitforge::Error>(())
/// ```
pub fn parse_time(text: &str) -> Result<u64> {
    let text = text.trim();
    let written = || {
        let time = text.parse::<DateTime<FixedOffset>>().ok()?;
        Some([u32::try_from(time.timestamp()).ok()?, time.timestamp_subsec_micros()])
    };
    let in_seconds = text.parse::<u32>().ok().map(|seconds| [seconds, 0]);
    in_seconds.or_else(written).map(clock::join).ok_or_else(|| Refusal::Time(text.to_owned()).into())
}
