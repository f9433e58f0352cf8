//! The time between the LHC's bunches, which tells the multifit in which crossings to expect pulses.
//!
//! The rules are those of `RecoLuminosity/LumiProducer/plugins/BunchSpacingProducer.cc` (cms-sw/cmssw 1688ce32bd7e) and
//! `RecoLocalCalo/EcalRecProducers/plugins/EcalUncalibRecHitWorkerMultiFit.cc` (00403768ba46).

use hitforge_raw::{Era, EventId};

const LAST_RUN_AT_50_NS: u32 = 252_126;
const LATER_RUNS_AT_50_NS: [u32; 1] = [254_833];
const EARLIER_RUNS_AT_25_NS: [u32; 8] =
    [178_003, 178_004, 209_089, 209_106, 209_109, 209_146, 209_148, 209_151];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BunchSpacing {
    /// That of most of Run 2, and of Run 3.
    Ns25,
    /// Also any other, such as the 450 ns of a simulation without pile-up.
    Ns50,
}

impl BunchSpacing {
    /// That of an event. It is unknown at a test stand, and in a simulation whose file does not tell.
    pub fn of(id: &EventId) -> Option<Self> {
        let is_25_ns = if id.is_real {
            Era::of_run(id.run)?;
            EARLIER_RUNS_AT_25_NS.contains(&id.run)
                || (id.run > LAST_RUN_AT_50_NS && !LATER_RUNS_AT_50_NS.contains(&id.run))
        } else {
            id.bunch_spacing_ns? == 25
        };
        Some(if is_25_ns { Self::Ns25 } else { Self::Ns50 })
    }

    pub const fn ns(self) -> u16 {
        [25, 50][self as usize]
    }

    pub fn crossings<T: From<i8>>(self) -> Vec<T> {
        (-5..=4).filter(|crossing| self == Self::Ns25 || crossing % 2 == 0).map(T::from).collect()
    }
}
