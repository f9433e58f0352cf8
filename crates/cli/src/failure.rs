//! Why a command fails: its message, with advice in terms of the options, and its exit status.

use std::io;

use hitforge::output::Cause;
use hitforge::{Error, ErrorKind, Preset, Remedy};
use hitforge_report::Refusal;

use crate::terminal::note;
use crate::{FAILED, WRONG_USAGE, limits};

/// The error of a call that the command makes itself, as for its standard output.
pub fn system(cause: impl Into<Cause>) -> Error {
    Error::Other { kind: ErrorKind::Output, cause: cause.into() }
}

/// Prints the message, and gives the exit status.
pub fn tell(error: Error) -> u8 {
    let mut message = error.to_string();
    message.extend(error.remedies().into_iter().map(advice));
    if let Error::Other { cause, .. } = &error {
        // A reader such as `head` that has seen enough needs no message.
        if cause.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return FAILED;
        }
        if let Some(Refusal::Types { .. }) = cause.downcast_ref() {
            message += ": leave it out with --ignore";
        }
    }
    note(format_args!("error: {message}{}", limits::advice(&message)));
    if error.kind() == ErrorKind::Usage { WRONG_USAGE } else { FAILED }
}

/// The words that follow the library's message.
fn advice(remedy: Remedy) -> String {
    const OR_FOLDER: &str = "or with a conditions folder or CondDB file that holds it";
    match remedy {
        Remedy::Supply([]) => ". Give conditions with -c".into(),
        Remedy::Supply([record]) => format!(". Supply it with -c {record}=FILE, {OR_FOLDER}"),
        Remedy::Supply(_) => format!(". Supply each with -c RECORD=FILE, {OR_FOLDER}"),
        Remedy::NameRecord(source) => format!(", as in -c RECORD={}", hitforge_conditions::quoted(source)),
        Remedy::GlobalTag(name) => {
            format!(". Try: hitforge reco INPUT -c {} -o hits.parquet", name.unwrap_or("GLOBAL_TAG"))
        }
        Remedy::FillNominal([]) => "; --fill-nominal gives nominal constants instead".into(),
        Remedy::FillNominal(but) => {
            format!("; --fill-nominal gives nominal constants for all but {}", but.join(", "))
        }
        Remedy::AllowUnmatched => ". To go on all the same, pass --allow-unmatched".into(),
        Remedy::Only(detectors) => {
            let names: Vec<_> = detectors.iter().map(|detector| detector.name()).collect();
            format!(". To do without them, pass --detectors {}", names.join(","))
        }
        Remedy::LeaveOut(detector) => format!(", or leave {detector} out of --detectors"),
        Remedy::KeepDigis => ": make it with --keep digis".into(),
        Remedy::Set(key, value) => format!(", or pass --set {key}={value}"),
        Remedy::Preset => format!(": --preset {}", Preset::ALL.map(Preset::name).join("|")),
        Remedy::Run => "; choose one with --run".into(),
        Remedy::Time => ". Give the time with --time, as in --time 2024-06-30T12:00:00Z".into(),
        Remedy::RangeOfRuns => ". Limit it with --from-run and --to-run".into(),
        Remedy::RangeOfTimes => ". Limit it with --from-time and --to-time".into(),
        Remedy::RawLabel => ". Choose one with --raw-label".into(),
        Remedy::Product => ". Choose with --product [COLLECTION=]LABEL[:INSTANCE[:PROCESS]]".into(),
        Remedy::Salvage => ". With --salvage, reco takes the events that are sound".into(),
        Remedy::Cpu => "; use `--device cpu` to run without a GPU".into(),
        Remedy::FewerThreads => ", or use fewer --threads".into(),
    }
}
