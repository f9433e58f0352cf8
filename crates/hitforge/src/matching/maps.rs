//! Whether an electronics map knows the channels that the FEDs sent.
//!
//! On real data with their own maps, fewer than 1 in 100 are unknown. A right map may still leave out whole FEDs: for a
//! while VME and uTCA crates read the same cells of HCAL, and the map names one of them.

use std::collections::BTreeMap;

use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::hcal::unpack::dcc;
use hitforge_runtime::Channels;

use super::EVIDENCE;
use crate::doubt::uhtrs;

/// What a FED reads, and with which electronics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Readout {
    subdetector: &'static str,
    is_utca: bool,
}

const OTHER_CRATES: &str = "the crates that are not those of HB, HE, HF or HO";

impl Readout {
    /// HCAL's cards and crates are those of its electronics maps: `version_E` for VME, and that of 2025 for uTCA. A crate
    /// is told by its data, since CMSSW's packer does not give it the real FED id.
    pub fn of(fed: u16, words: &[u64]) -> Self {
        let utca_crate = uhtrs(words).next().map(|board| board.crate_id());
        let subdetector = match (Subdetector::of(fed), utca_crate, fed.wrapping_sub(dcc::FIRST_FED)) {
            (Subdetector::Strip, ..) => return Self { subdetector: "the tracker", is_utca: false },
            (_, Some(20 | 21 | 24 | 25 | 30 | 31 | 34 | 35 | 37), _) | (_, None, 0..=17) => "HB and HE",
            (_, Some(22 | 29 | 32), _) | (_, None, 18..=23) => "HF",
            (_, Some(23 | 26 | 27), _) | (_, None, 24..=31) => "HO",
            _ => OTHER_CRATES,
        };
        Self { subdetector, is_utca: utca_crate.is_some() }
    }
}

/// The channels of all FEDs with one [`Readout`].
#[derive(Default)]
struct System {
    all: Channels,
    /// Those of the FEDs that the map has.
    in_mapped_feds: Channels,
}

pub(super) fn mismatch(
    feds: &BTreeMap<u16, (Readout, Channels)>,
    unmapped_parts: &[&str],
    evidence: u64,
) -> Option<String> {
    if feds.values().all(|(_, channels)| channels.unknown == 0) {
        return None;
    }
    let lost = |channels: Channels, place: &str| {
        format!(
            "{} of {} channels were dropped in {place}, because the map lacks them",
            channels.unknown, channels.seen
        )
    };
    let mut systems = BTreeMap::<_, System>::new();
    for &(readout, channels) in feds.values() {
        let system = systems.entry(readout).or_default();
        system.all += channels;
        if channels.unknown < channels.seen {
            system.in_mapped_feds += channels;
        }
    }
    let is_mapped = |readout: &Readout| systems.get(readout).is_some_and(|own| own.in_mapped_feds.seen > 0);
    for (readout, System { all, in_mapped_feds }) in &systems {
        let is_spare = match readout.subdetector {
            OTHER_CRATES => systems.keys().any(|other| other != readout && is_mapped(other)),
            _ => is_mapped(&Readout { is_utca: !readout.is_utca, ..*readout }),
        };
        if !is_spare && all.unknown >= evidence && 2 * all.unknown > all.seen {
            return Some(lost(*all, readout.subdetector));
        }
        // HB and HE share their FEDs, and the smaller has two fifths of the channels.
        if in_mapped_feds.unknown >= EVIDENCE && 4 * in_mapped_feds.unknown > in_mapped_feds.seen {
            return Some(lost(*in_mapped_feds, readout.subdetector));
        }
        if !unmapped_parts.is_empty() && all.unknown - in_mapped_feds.unknown >= evidence {
            return Some(format!(
                "{}: it has no module of {}",
                lost(*all, readout.subdetector),
                unmapped_parts.join(", ")
            ));
        }
    }
    let is_mostly_lost =
        |own: Channels| own.unknown >= EVIDENCE && own.unknown < own.seen && 2 * own.unknown > own.seen;
    let (fed, &(_, channels)) = feds.iter().find(|(_, (_, channels))| is_mostly_lost(*channels))?;
    Some(lost(channels, &format!("FED {fed}")))
}
