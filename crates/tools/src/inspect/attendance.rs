//! Finds the FEDs that some events of a run have and others lack.
//!
//! The DAQ reads the same FEDs for every trigger of a run, and CMSSW's source insists on that
//! (`EventFilter/Utilities/src/DAQSourceModelsFRD.cc`, cms-sw/cmssw 0cc3d0206c52).

use hitforge_detectors::Description;
use hitforge_kernels::fed::Subdetector;
use hitforge_raw::{EventId, Feds};

use super::checks::Found;
use super::faults::{Faults, Label};
use super::kind::Kind;

/// A FED that appears late was missing from all earlier events. So many of those can be listed.
const EVENTS_REMEMBERED: usize = 1000;

/// Whether a FED of an event should be in all events of its run. CMSSW's packers of the pixels and the preshower leave out
/// an empty one, and an extraction adds a record of the DAQ where it needs to.
pub(super) fn is_regular(fed: u16, event: &EventId) -> bool {
    Description::of_fed(fed).is_some() || event.is_real && Subdetector::of(fed) != Subdetector::Daq
}

/// The FEDs of one run so far.
#[derive(Default)]
pub(super) struct Attendance {
    expected: Feds,
    events: u64,
    /// The events that have all that are expected.
    complete: u64,
    first_events: Vec<Label>,
}

impl Attendance {
    pub fn add(&mut self, event: &Label, senders: &Feds, faults: &mut Faults) {
        if *senders != self.expected {
            for fed in senders.iter().filter(|&fed| !self.expected.contains(fed) && self.events > 0) {
                self.complete = 0;
                report(fed, self.events, &self.first_events, faults);
            }
            self.expected.join(senders);
            for fed in self.expected.iter().filter(|&fed| !senders.contains(fed)) {
                report(fed, 1, std::slice::from_ref(event), faults);
            }
        }
        self.events += 1;
        self.complete += u64::from(*senders == self.expected);
        if self.first_events.len() < EVENTS_REMEMBERED {
            self.first_events.push(event.clone());
        }
    }

    pub fn finish(self, faults: &mut Faults) {
        if let incomplete @ 1.. = self.events - self.complete {
            faults.count_events(Kind::FED_MISSING, incomplete);
        }
    }
}

/// Reports that a FED is missing from `count` events, which begin with `first`.
fn report(fed: u16, count: u64, first: &[Label], faults: &mut Faults) {
    faults.count(Kind::FED_MISSING, Some(fed), count);
    for event in first {
        if !faults.list(event, &Found::nowhere(Kind::FED_MISSING, Some(fed))) {
            break;
        }
    }
}
