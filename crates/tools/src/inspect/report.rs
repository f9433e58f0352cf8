//! The result of an inspection. Its field names are the keys of `hitforge inspect --json`.

use std::collections::BTreeMap;

use hitforge_raw::Process;
use serde::Serialize;

/// What the inspected events hold. Its `Display` is the text for people.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub files: Vec<File>,
    pub events: u64,
    /// The runs, in order of their numbers.
    pub runs: Vec<Run>,
    /// The distinct FED ids, in order.
    pub feds: Vec<u16>,
    pub fed_bytes: u64,
    pub subdetectors: Vec<Subdetector>,
    /// The number of faults, listed or not.
    pub fault_count: u64,
    /// Every kind of fault that occurred, errors first.
    pub fault_kinds: Vec<FaultKind>,
    /// The first errors, then the first warnings, up to [`max_faults`](super::Inspection::max_faults).
    pub faults: Vec<FaultPlace>,
    /// Each place where a file is damaged, with what could not be read.
    pub lost: Vec<String>,
    /// The picked events that were not found.
    pub missing_picks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct File {
    pub path: String,
    /// Its format, with the version and the collection that was read.
    pub format: String,
    pub bytes: u64,
    /// For an EDM file, the jobs of CMSSW that it has been through, the latest last.
    pub history: Vec<Process>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    pub run: u32,
    pub events: u64,
    /// The luminosity blocks, as ranges that include both ends.
    pub lumis: Vec<[u32; 2]>,
    /// The lowest and the highest event number.
    pub event_numbers: [u64; 2],
    /// The earliest and the latest time in seconds since 1970, if any event has one.
    pub times: Option<[u32; 2]>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Subdetector {
    pub name: &'static str,
    pub feds: Vec<u16>,
    pub fragments: u64,
    pub bytes: u64,
    pub largest_fragment: u64,
    pub modes: BTreeMap<&'static str, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FaultKind {
    pub detector: &'static str,
    /// Its name, as in the output's `Faults`.
    pub kind: &'static str,
    /// `error` if reconstruction loses data by it, or else `warning`.
    pub severity: &'static str,
    pub cause: &'static str,
    pub count: u64,
    /// The events that have any.
    pub events: u64,
    /// How many there are in each FED.
    pub feds: BTreeMap<u16, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FaultPlace {
    pub run: u32,
    pub lumi: u32,
    pub event: u64,
    pub fed: Option<u16>,
    /// The offset in the fragment or, for bytes that are in none, in the event's FED data.
    pub byte: u32,
    pub file: String,
    /// The event's position in the file, from 0.
    pub entry: u64,
    /// The offset in an FRD file. The other formats compress their fragments.
    pub file_offset: Option<u64>,
    pub detector: &'static str,
    pub kind: &'static str,
    pub severity: &'static str,
    pub cause: &'static str,
}
