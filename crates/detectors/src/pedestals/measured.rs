//! What a pedestal run gave.

use std::fmt;

use hitforge_conditions::RecordSet;
use serde::Serialize;

use crate::DetectorId;

/// The results of all detectors.
pub struct Measured {
    /// The constants, for only the channels that were measured.
    pub records: RecordSet,
    pub parts: Vec<Part>,
    pub flagged: Vec<Flagged>,
    /// Why this seems to be no pedestal run.
    pub objections: Vec<String>,
    /// What puts the constants in doubt.
    pub alerts: Vec<String>,
    /// What else their user should know.
    pub warnings: Vec<String>,
}

impl Measured {
    /// Nothing yet. `origin` is the one that the records will name.
    pub fn new(origin: &str) -> Self {
        let mut records = RecordSet::new(origin);
        records.make_patch();
        let (parts, flagged, objections, alerts, warnings) = Default::default();
        Self { records, parts, flagged, objections, alerts, warnings }
    }
}

/// Channels that are each other's peers.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Part {
    /// Such as `EB gain 12` or `HF QIE10`.
    pub name: String,
    /// The channels that got constants.
    pub measured: usize,
    /// Those that had data, but too few for constants.
    pub too_few: usize,
    /// The median of their pedestals in ADC counts, if any was measured.
    pub pedestal: Option<f64>,
    /// The same of their noise.
    pub noise: Option<f64>,
    /// The share of their frames that was left out for a signal.
    pub signals: f64,
}

/// What is wrong with a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// It sends nothing, or only zeros.
    Dead,
    /// Its count or its gain does not change as it should.
    Stuck,
    /// It has much more noise than its peers. It gets constants all the same.
    Noisy,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["dead", "stuck", "noisy"][*self as usize])
    }
}

/// A dead, stuck or noisy channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flagged {
    pub detector: DetectorId,
    pub det_id: u32,
    /// Its place in words, such as `HF ieta 29 iphi 1 depth 1`.
    pub channel: String,
    pub flaw: Flaw,
    /// What was seen, such as `always reads 0`. Neither this nor `channel` has a comma.
    pub reason: String,
}
