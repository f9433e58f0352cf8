//! Why a command fails: its message, with advice in terms of the options, and its exit status.

use std::io;

use hitforge::{Error, ErrorKind, Preset, Remedy};
use hitforge_report::Refusal;

use crate::terminal::note;
use crate::{FAILED, WRONG_USAGE, limits};

/// What `?` makes of any error.
pub struct Failure {
    /// A reader such as `head` that has seen enough needs none.
    message: Option<String>,
    status: u8,
}

impl Failure {
    pub fn new(message: String) -> Self {
        Self { message: Some(message), status: FAILED }
    }

    /// Prints the message, and gives the exit status.
    pub fn tell(self) -> u8 {
        if let Some(message) = self.message {
            note(format_args!("error: {message}{}", limits::advice(&message)));
        }
        self.status
    }
}

/// The words that follow the library's message.
fn advice(remedy: Remedy) -> String {
    const OR_FOLDER: &str = "or with a conditions folder or CondDB file that holds it";
    match remedy {
        Remedy::Supply([]) => ". Give conditions with -c".into(),
        Remedy::Supply([record]) => format!(". Supply it with -c {record}=FILE, {OR_FOLDER}"),
        Remedy::Supply(_) => format!(". Supply each with -c RECORD=FILE, {OR_FOLDER}"),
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
        Remedy::RawLabel => ". Choose one with --raw-label".into(),
        Remedy::Cpu => "; use `--device cpu` to run without a GPU".into(),
        Remedy::FewerThreads => ", or use fewer --threads".into(),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let mut message = error.to_string();
        message.extend(error.remedies().into_iter().map(advice));
        if let Error::Other { cause, .. } = &error
            && let Some(Refusal::Types { .. }) = cause.downcast_ref()
        {
            message += ": leave it out with --ignore";
        }
        let status = if error.kind() == ErrorKind::Usage { WRONG_USAGE } else { FAILED };
        Self { message: Some(message), status }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let message = (error.kind() != io::ErrorKind::BrokenPipe).then(|| error.to_string());
        Self { message, status: FAILED }
    }
}

macro_rules! convert {
    ($($cause:ty),* => $by:ty) => {$(
        impl From<$cause> for Failure {
            fn from(cause: $cause) -> Self {
                <$by>::from(cause).into()
            }
        }
    )*};
}

convert!(hitforge_conditions::Error, hitforge_detectors::Error, hitforge_raw::Error, hitforge_runtime::Error => Error);
convert!(nix::Error, serde_json::Error => io::Error);
