//! Why a job fails, and what its caller can do about it.

use std::path::{Path, PathBuf};

use hitforge_conditions::Error as Conditions;
use hitforge_detectors::Error as Detector;
use hitforge_kernels::fault::Fault;
use hitforge_raw::EventId;
use hitforge_runtime::Error as Runtime;

use crate::DetectorId;
use crate::output::{Cause, Damaged};

/// The result of anything that can fail a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job fails. Damaged data within an event is no such reason: it is a row of `Faults`.
///
/// A message names no option or keyword. A front end adds its own words for the [`remedies`](Self::remedies).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// An event file cannot be read.
    #[error(transparent)]
    Input(#[from] hitforge_raw::Error),
    /// An earlier output cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Hits { path: PathBuf, cause: Cause },
    /// The output cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Output { path: PathBuf, cause: Cause },
    /// A setting, or what a step was given, is wrong.
    #[error(transparent)]
    Detector(Detector),
    /// The conditions are missing, cannot be read, or are implausible.
    #[error(transparent)]
    Conditions(#[from] Conditions),
    /// A fault lost data, and the job is strict.
    #[error("event {event}: {fault}")]
    Strict { event: EventId, fault: Fault },
    /// The device cannot be used, or failed.
    #[error(transparent)]
    Device(#[from] Runtime),
    /// The system has no room for another thread.
    #[error("cannot start a thread: {0}; raise the limit on memory or on processes")]
    Thread(std::io::Error),
    /// The job was asked to stop.
    #[error("interrupted; no output was written")]
    Interrupted,
    /// The job's parts do not go together, or a tool that builds on the library failed.
    #[error("{cause}")]
    Other { kind: ErrorKind, cause: Cause },
}

/// What a job itself refuses. It is the cause of an [`Error::Other`].
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the input has no {collection}")]
    NoDigis { detector: DetectorId, collection: &'static str },
    #[error(
        "the input's digis were unpacked with {key} = {value}, and this job has another value: start from RAW"
    )]
    Unpacking { key: String, value: toml::Value },
    #[error("the input has only the digis that passed `{0}`: start from RAW, or from all digis")]
    CutDigis(String),
    #[error("{}: {expected}", path.display())]
    OutputName { path: PathBuf, expected: &'static str },
    #[error(
        "`{0}` is not a time: write it with its zone, as in 2024-06-30T12:00:00Z, or in seconds since 1970"
    )]
    Time(String),
    #[error(
        "run {run} belongs to no era of CMS, and no global tag's name tells one, so say which settings it needs"
    )]
    NoEra { run: u32 },
    #[error("no conditions were given")]
    NoConditions { global_tag: Option<String> },
    #[error("{missing}")]
    Incomplete { missing: Conditions, complete: Vec<DetectorId> },
    #[error(
        "the {detector} conditions do not fit these data: in run {run}, {cause}. Give the map and constants of this run"
    )]
    Unmatched { detector: DetectorId, run: u32, cause: String },
    #[error("no event has data of {0}, so it has no hits. Check the input")]
    NoData(DetectorId),
    #[error("there is no input")]
    NoInput,
    #[error("products are chosen in an EDM file, and no input is one")]
    NoEdm,
    #[error("a RAW collection was chosen, and an output of hits is extracted from no RAW data")]
    RawLabel,
    #[error(
        "{} has other collections or fields than {}, so extract it on its own", paths[0].display(), paths[1].display()
    )]
    OtherColumns { paths: [PathBuf; 2] },
    #[error("this seems to be no pedestal run: {0}")]
    NoPedestalRun(String),
    #[error("the input has an unknown fault: {detector} {name}")]
    UnknownFault { detector: String, name: String },
}

/// What is at fault. It decides the command's exit status and Python's exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An argument or a setting is wrong.
    Usage,
    /// A file of events cannot be read.
    Input,
    /// The output cannot be written.
    Output,
    /// The conditions are missing or cannot be read, or they, the settings and the data do not fit together.
    Conditions,
    /// A fault lost data, and the job is strict.
    Data,
    /// The GPU cannot be used, or failed.
    Device,
    /// The host has too little memory.
    Memory,
    /// Nothing: the job was asked to stop.
    Interrupted,
}

/// A change to the job that may let it succeed.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy<'a> {
    /// Add a source for these records, or for any if there are none.
    Supply(&'a [&'static str]),
    /// Say which record this source holds.
    NameRecord(&'a str),
    /// Name a global tag, such as this one.
    GlobalTag(Option<&'a str>),
    /// Let nominal constants stand in for all missing records but these.
    FillNominal(&'a [&'static str]),
    /// Take conditions that do not fit.
    AllowUnmatched,
    /// Reconstruct only these detectors.
    Only(&'a [DetectorId]),
    /// Do without this detector.
    LeaveOut(DetectorId),
    /// Keep the digis in the job that makes the input.
    KeepDigis,
    /// Give this key this value.
    Set(&'a str, &'a toml::Value),
    /// Choose a preset.
    Preset,
    /// Say which run is meant.
    Run,
    /// Give a time.
    Time,
    /// Limit the runs.
    RangeOfRuns,
    /// Limit the times.
    RangeOfTimes,
    /// Choose one of the RAW collections.
    RawLabel,
    /// Choose one of CMSSW's products.
    Product,
    /// Go on past damage in a file.
    Salvage,
    /// Run on the CPU.
    Cpu,
    /// Use fewer threads.
    FewerThreads,
}

impl Error {
    /// What is at fault.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Input(_) | Self::Hits { .. } => ErrorKind::Input,
            Self::Output { .. } => ErrorKind::Output,
            Self::Detector(Detector::StoredDigis { .. } | Detector::UnmappedDigis { .. })
            | Self::Device(Runtime::Column(_)) => ErrorKind::Conditions,
            Self::Detector(_)
            | Self::Conditions(Conditions::NoEffect { .. } | Conditions::Setting { .. })
            | Self::Device(Runtime::NoSuchDevice { .. }) => ErrorKind::Usage,
            Self::Conditions(_) => ErrorKind::Conditions,
            Self::Strict { .. } => ErrorKind::Data,
            Self::Device(Runtime::OutOfMemory { .. }) | Self::Thread(_) => ErrorKind::Memory,
            Self::Device(_) => ErrorKind::Device,
            Self::Interrupted => ErrorKind::Interrupted,
            Self::Other { kind, .. } => *kind,
        }
    }

    /// What may help besides what the message says, the most likely first.
    pub fn remedies(&self) -> Vec<Remedy<'_>> {
        use hitforge_raw::Cause::{AmbiguousRaw, ApproximateClusters, Database, NoProduct};
        match self {
            Self::Input(error) => match error.cause {
                AmbiguousRaw(_) => vec![Remedy::RawLabel],
                ApproximateClusters(_) => vec![Remedy::Only(&[DetectorId::Ecal, DetectorId::Hcal])],
                NoProduct(_) => vec![Remedy::Product],
                Database => vec![Remedy::Supply(&[])],
                _ if error.cause.is_damage() => vec![Remedy::Salvage],
                _ => vec![],
            },
            Self::Detector(Detector::StoredDigis { .. }) => vec![Remedy::KeepDigis],
            Self::Conditions(error) => remedies(error),
            Self::Other { cause, .. } => cause.downcast_ref().map_or(vec![], Refusal::remedies),
            Self::Device(Runtime::NoGpu(_)) => vec![Remedy::Cpu],
            Self::Device(Runtime::OutOfMemory { .. }) | Self::Thread(_) => vec![Remedy::FewerThreads],
            Self::Device(error) if error.is_out_of_memory() => vec![Remedy::Cpu, Remedy::FewerThreads],
            _ => vec![],
        }
    }

    /// Whether a checksum has shown damage in an earlier output, or an EDM file is damaged.
    pub(crate) fn is_damage(&self) -> bool {
        match self {
            Self::Hits { cause, .. } => cause.is::<Damaged>(),
            Self::Input(error) => error.cause.is_damage(),
            _ => false,
        }
    }

    /// Makes the error for a failure to write `path`.
    pub fn writing<E: Into<Cause>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Output { path: path.to_owned(), cause: cause.into() }
    }
}

impl Refusal {
    fn remedies(&self) -> Vec<Remedy<'_>> {
        match self {
            Self::NoDigis { detector, .. } => vec![Remedy::KeepDigis, Remedy::LeaveOut(*detector)],
            Self::Unpacking { key, value } => vec![Remedy::Set(key, value)],
            Self::OutputName { .. } | Self::Time(_) | Self::UnknownFault { .. } | Self::CutDigis(_) => vec![],
            Self::NoInput | Self::NoEdm | Self::RawLabel | Self::OtherColumns { .. } => vec![],
            Self::NoEra { .. } => vec![Remedy::Preset],
            Self::NoConditions { global_tag } => vec![Remedy::GlobalTag(global_tag.as_deref())],
            Self::Incomplete { missing, complete } => {
                [remedies(missing), vec![Remedy::Only(complete)]].concat()
            }
            Self::Unmatched { .. } | Self::NoPedestalRun(_) => vec![Remedy::AllowUnmatched],
            Self::NoData(detector) => vec![Remedy::LeaveOut(*detector)],
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal {
            Refusal::OutputName { .. } | Refusal::Time(_) | Refusal::NoEra { .. } => ErrorKind::Usage,
            Refusal::NoEdm | Refusal::RawLabel => ErrorKind::Usage,
            Refusal::NoInput | Refusal::OtherColumns { .. } => ErrorKind::Input,
            _ => ErrorKind::Conditions,
        };
        Self::Other { kind, cause: refusal.into() }
    }
}

fn remedies(error: &Conditions) -> Vec<Remedy<'_>> {
    match error {
        Conditions::Missing { records, without_nominal } if without_nominal.len() < records.len() => {
            vec![Remedy::Supply(records), Remedy::FillNominal(without_nominal)]
        }
        Conditions::Missing { records, .. } => vec![Remedy::Supply(records)],
        Conditions::Undecided { example, .. } => vec![Remedy::NameRecord(example)],
        Conditions::Obsolete { .. } => vec![Remedy::FillNominal(&[])],
        Conditions::Unmatched { .. } | Conditions::NoEffect { .. } => vec![Remedy::AllowUnmatched],
        Conditions::NoTime { .. } | Conditions::Ambiguous { by_time: true, .. } => vec![Remedy::Time],
        Conditions::Ambiguous { .. } => vec![Remedy::Run],
        Conditions::TooManyIntervals { by_time: true, .. } => vec![Remedy::RangeOfTimes],
        Conditions::TooManyIntervals { .. } => vec![Remedy::RangeOfRuns],
        _ => vec![],
    }
}

impl From<Detector> for Error {
    fn from(error: Detector) -> Self {
        match error {
            Detector::Conditions(cause) => cause.into(),
            Detector::Device(cause) => cause.into(),
            _ => Self::Detector(error),
        }
    }
}

impl From<hitforge_destination::Error> for Error {
    fn from(error: hitforge_destination::Error) -> Self {
        match error {
            hitforge_destination::Error::Write { path, cause } => Self::Output { path, cause: cause.into() },
            kept => Self::Other { kind: ErrorKind::Usage, cause: kept.into() },
        }
    }
}
