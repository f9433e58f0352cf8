//! Pedestals and noise, which [`Job::pedestals`](crate::Job::pedestals) measures from a run without signals.
//!
//! The events are read twice: once to learn where each channel's noise ends, and once to add up the frames that have no
//! signal. The sums are exact, so the constants have the same bits on every device, for any threads and batches.

mod folder;

use std::fmt;

use hitforge_detectors::pedestals::Measured;
pub use hitforge_detectors::pedestals::{Flagged, Flaw, LEAST_EVENTS, Part, Wishes};

pub use self::folder::FLAGGED_FILE;
pub(crate) use self::folder::{Folder, ORIGIN};
use crate::error::Refusal;
use crate::job::Outcome;
use crate::{Error, ErrorKind, Result};

/// The summary names so many channels of each detector and flaw.
const NAMED: usize = 5;

/// Why no pedestals are measured.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Misuse {
    #[error(
        "pedestals are measured from all digis, so there are no columns, cuts or collections to keep: leave them out"
    )]
    Hits,
    #[error("the job has no detector to measure")]
    NoDetector,
    #[error(
        "nothing was measured in {events} events: a channel needs sound frames in {LEAST_EVENTS} of them, without a pulse. {}",
        alert.as_ref().map_or("Give a longer pedestal run, with no zero suppression".into(), |own| format!("They have {own}"))
    )]
    TooFewEvents { events: u64, alert: Option<String> },
}

impl From<Misuse> for Error {
    fn from(misuse: Misuse) -> Self {
        let kind =
            if matches!(misuse, Misuse::TooFewEvents { .. }) { ErrorKind::Input } else { ErrorKind::Usage };
        Self::Other { kind, cause: misuse.into() }
    }
}

/// What a measurement found. Its `Display` is the closing summary.
#[derive(Clone, Debug)]
pub struct Pedestals {
    /// What the job did in its last pass over the events.
    pub outcome: Outcome,
    /// The names of the records that were written.
    pub records: Vec<&'static str>,
    /// Each group of like channels that had data.
    pub parts: Vec<Part>,
    /// The dead, stuck and noisy channels, by detector and id.
    pub flagged: Vec<Flagged>,
}

impl Pedestals {
    /// Fails if what was measured must not be written.
    pub(crate) fn new(mut outcome: Outcome, measured: &Measured, allows_unmatched: bool) -> Result<Self> {
        let mut objections = measured.objections.iter().cloned().map(Refusal::NoPedestalRun);
        if !allows_unmatched && let Some(first) = objections.next() {
            return Err(first.into());
        }
        if measured.parts.iter().all(|part| part.measured == 0) && measured.flagged.is_empty() {
            let alert = outcome.summary.alerts().into_iter().next();
            return Err(Misuse::TooFewEvents { events: outcome.summary.events, alert }.into());
        }
        outcome.alerts.extend(objections.map(|objection| objection.to_string()));
        outcome.alerts.extend(measured.alerts.iter().cloned());
        outcome.warnings.extend(measured.warnings.iter().cloned());
        let records = measured.records.kinds().map(|kind| kind.name).collect();
        Ok(Self { outcome, records, parts: measured.parts.clone(), flagged: measured.flagged.clone() })
    }

    fn write_parts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:<16}{:>12}{:>16}{:>10}{:>8}{:>9}",
            "Part", "Measured", "Too few events", "Pedestal", "Noise", "Signals"
        )?;
        for Part { name, measured, too_few, pedestal, noise, signals } in &self.parts {
            let [pedestal, noise] =
                [pedestal, noise].map(|median| median.map_or("-".into(), |own| format!("{own:.2}")));
            writeln!(
                f,
                "{name:<16}{measured:>12}{too_few:>16}{pedestal:>10}{noise:>8}{:>8.2}%",
                100.0 * signals
            )?;
        }
        writeln!(
            f,
            "Pedestal and noise are medians, in ADC counts. Signals are the frames that were left out."
        )
    }

    fn write_flagged(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.flagged.is_empty() {
            return writeln!(f, "No channel is dead, stuck or noisy");
        }
        let mut sorted = Vec::from_iter(&self.flagged);
        sorted.sort_by_key(|own| (own.detector, own.flaw));
        for alike in sorted.chunk_by(|a, b| (a.detector, a.flaw) == (b.detector, b.flaw)) {
            writeln!(f, "Channels of {} that are {}: {}", alike[0].detector, alike[0].flaw, alike.len())?;
            for Flagged { channel, det_id, reason, .. } in alike.iter().take(NAMED) {
                writeln!(f, "  {channel} ({det_id}): {reason}")?;
            }
            if alike.len() > NAMED {
                writeln!(f, "  and {} more, in {FLAGGED_FILE}", alike.len() - NAMED)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Pedestals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.outcome)?;
        self.write_parts(f)?;
        self.write_flagged(f)?;
        write!(
            f,
            "Records: {}",
            if self.records.is_empty() { "none".into() } else { self.records.join(", ") }
        )
    }
}
