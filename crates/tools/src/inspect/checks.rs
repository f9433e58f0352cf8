//! Runs the unpackers on a batch for their faults alone.

use hitforge::{DetectorId, Result};
use hitforge_detectors::{Raw, ecal, hcal, strip};
use hitforge_kernels::ecal::dcc::format::DccHeader;
use hitforge_kernels::fault::{DaqKind, Fault};
use hitforge_kernels::fed::{Fragment, FramingError, Subdetector, check_framing};
use hitforge_kernels::hcal::unpack::amc13;
use hitforge_raw::{Batch, EventId, has_valid_crc};
use hitforge_runtime::{FaultLog, Findings, Queue};

/// What stands in for the electronics maps.
pub(super) struct Checks {
    ecal: ecal::Cabling,
    hcal: hcal::Cabling,
}

/// What is kept of a batch.
pub(super) struct Checked {
    pub events: Vec<EventId>,
    /// Each fragment with the name of its readout mode.
    pub fragments: Vec<(Fragment, Option<&'static str>)>,
    pub findings: Findings,
}

impl Checks {
    pub fn new() -> Result<Self> {
        Ok(Self {
            ecal: ecal::Cabling::barrel_only(),
            hcal: hcal::Cabling::new(&std::iter::empty().collect())?,
        })
    }

    pub fn run(&self, queue: &Queue, batch: &mut Batch) -> Result<Checked> {
        DetectorId::ALL.iter().for_each(|detector| batch.check_crc(detector.feds()));
        batch.check_sync(&DetectorId::ALL.map(DetectorId::feds));
        let raw = Raw::upload(queue, batch)?;
        let has = |subdetector| batch.fragments_of(subdetector).next().is_some();
        let ((), findings) = FaultLog::record(queue, |log| {
            batch.damage().iter().for_each(|&damage| log.report(damage.into()));
            batch.sync_faults().for_each(|fault| log.report(fault));
            let others =
                batch.fragments().iter().filter_map(|&fragment| check_other(fragment, batch.words()));
            others.for_each(|fault| log.report(fault));
            if has(Subdetector::Ecal) {
                ecal::unpack(queue, &raw, &self.ecal, ecal::Blocks::Crystals, log)?;
            }
            if has(Subdetector::Hcal) {
                hcal::unpack(queue, &raw, &self.hcal, &hcal::UnpackConfig::default(), log)?;
            }
            if has(Subdetector::Strip) {
                strip::check(queue, &raw, log)?;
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
}

/// The fault in the common framing of a FED that has no unpacker here.
fn check_other(fragment: Fragment, buffer: &[u64]) -> Option<Fault> {
    if DetectorId::ALL.iter().any(|detector| detector.feds() == Subdetector::of(fragment.fed)) {
        return None;
    }
    let (words, trailer) = (fragment.words(buffer), 8 * (fragment.len - 1));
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
    match Subdetector::of(fed) {
        Subdetector::Ecal => Some(DccHeader::of(words)?.readout().name()),
        Subdetector::Hcal if words.len() > 2 => {
            Some(if amc13::VERSION.is_set(words[1]) { "uTCA" } else { "VME" })
        }
        Subdetector::Strip => strip::readout_mode(words),
        _ => None,
    }
}
