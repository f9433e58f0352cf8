//! Runs the unpackers on a batch for their faults alone.

use hitforge::{DetectorId, Result};
use hitforge_detectors::{Description, Raw};
use hitforge_kernels::fault::{DaqKind, Fault};
use hitforge_kernels::fed::{Fragment, FramingError, check_framing};
use hitforge_raw::{Batch, EventId, has_valid_crc};
use hitforge_runtime::{FaultLog, Findings, Queue};

/// What is kept of a batch.
pub(super) struct Checked {
    pub events: Vec<EventId>,
    /// Each fragment with the name of its readout mode.
    pub fragments: Vec<(Fragment, Option<&'static str>)>,
    pub findings: Findings,
}

pub(super) fn run(queue: &Queue, batch: &mut Batch) -> Result<Checked> {
    DetectorId::ALL.iter().for_each(|detector| batch.check_crc(detector.feds()));
    batch.check_sync(&DetectorId::ALL.map(DetectorId::feds));
    let raw = Raw::upload(queue, batch)?;
    let has = |subdetector| batch.fragments_of(subdetector).next().is_some();
    let ((), findings) = FaultLog::record(queue, |log| {
        batch.damage().iter().for_each(|&damage| log.report(damage.into()));
        batch.sync_faults().for_each(|fault| log.report(fault));
        let others = batch.fragments().iter().filter_map(|&fragment| check_other(fragment, batch.words()));
        others.for_each(|fault| log.report(fault));
        for detector in DetectorId::ALL.into_iter().filter(|detector| has(detector.feds())) {
            (Description::get(detector).check)(queue, &raw, log)?;
        }
        Ok::<_, hitforge_detectors::Error>(())
    })?;
    let with_mode =
        |&fragment: &Fragment| (fragment, readout_mode(fragment.fed, fragment.words(batch.words())));
    Ok(Checked {
        events: batch.events().to_vec(),
        fragments: batch.fragments().iter().map(with_mode).collect(),
        findings,
    })
}

/// The fault in the common framing of a FED that has no unpacker here.
fn check_other(fragment: Fragment, buffer: &[u64]) -> Option<Fault> {
    if Description::of_fed(fragment.fed).is_some() {
        return None;
    }
    let words = fragment.words(buffer);
    let trailer = 8 * (fragment.len - 1);
    let (kind, byte) = match check_framing(fragment.fed, words) {
        // FEDs that are made by software often leave the CRC at 0.
        Ok((_, last)) if last.crc() == 0 || has_valid_crc(words) => return None,
        Ok(_) => (DaqKind::OtherCrc, trailer),
        Err(FramingError::NoTrailer | FramingError::WrongLength) => (DaqKind::OtherFraming, trailer),
        Err(_) => (DaqKind::OtherFraming, 0),
    };
    Some(Fault { byte, ..Fault::new(kind, fragment.event, fragment.fed) })
}

fn readout_mode(fed: u16, words: &[u64]) -> Option<&'static str> {
    (Description::of_fed(fed)?.readout_mode)(words)
}
