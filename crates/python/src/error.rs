//! The library's errors as the exceptions of `hitforge.errors`, with advice in terms of the keyword arguments.

use hitforge::{Error, ErrorKind, Preset, Remedy};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError};
use pyo3::prelude::*;

pyo3::import_exception!(hitforge.errors, UsageError);
pyo3::import_exception!(hitforge.errors, InputError);
pyo3::import_exception!(hitforge.errors, RemoteError);
pyo3::import_exception!(hitforge.errors, OutputError);
pyo3::import_exception!(hitforge.errors, ConditionsError);
pyo3::import_exception!(hitforge.errors, DataError);
pyo3::import_exception!(hitforge.errors, DeviceError);

pub type Result<T> = std::result::Result<T, Failure>;

/// An exception that `?` can make of any of the library's errors.
pub struct Failure(PyErr);

pub fn usage(message: impl ToString) -> Failure {
    Failure(UsageError::new_err(message.to_string()))
}

/// The library's message, and what to do about it.
pub fn message(error: &Error) -> String {
    [error.to_string()].into_iter().chain(error.remedies().into_iter().map(advice)).collect()
}

fn advice(remedy: Remedy) -> String {
    const OR_FOLDER: &str = "among the conditions, or with a conditions folder or CondDB file that holds it";
    match remedy {
        Remedy::Supply([]) => ". Give it as conditions=".into(),
        Remedy::Supply([record]) => format!(". Supply it with \"{record}=FILE\" {OR_FOLDER}"),
        Remedy::Supply(_) => format!(". Supply each with \"RECORD=FILE\" {OR_FOLDER}"),
        Remedy::NameRecord(source) => format!(", as in {:?}", format!("RECORD={source}")),
        Remedy::GlobalTag(name) => format!(". Try conditions={:?}", name.unwrap_or("GLOBAL_TAG")),
        Remedy::FillNominal([]) => "; fill_nominal=True gives nominal constants instead".into(),
        Remedy::FillNominal(but) => {
            format!("; fill_nominal=True gives nominal constants for all but {}", but.join(", "))
        }
        Remedy::AllowUnmatched => ". To go on all the same, pass allow_unmatched=True".into(),
        Remedy::Only(detectors) => {
            let names: Vec<_> = detectors.iter().map(|detector| detector.name()).collect();
            format!(". To do without them, pass detectors={names:?}")
        }
        Remedy::LeaveOut(detector) => format!(", or leave {detector} out of detectors="),
        Remedy::KeepDigis => ": make it with keep=\"digis\"".into(),
        Remedy::Set(key, value) => {
            let value = value
                .as_bool()
                .map_or(value.to_string(), |is_set| if is_set { "True" } else { "False" }.into());
            format!(", or pass config={{{key:?}: {value}}}")
        }
        Remedy::Preset => format!(": preset= takes one of {:?}", Preset::ALL.map(Preset::name)),
        Remedy::Run => "; choose one with the option run".into(),
        Remedy::Time => ". Give the time with the option time, as in time=\"2024-06-30T12:00:00Z\"".into(),
        Remedy::RangeOfRuns => ". Limit the runs".into(),
        Remedy::RangeOfTimes => ". Limit the times".into(),
        Remedy::RawLabel => ". Choose one with raw_label=".into(),
        Remedy::Product => ". Choose with products=\"[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]\"".into(),
        Remedy::Salvage => ". With salvage=True, a job takes the events that are sound".into(),
        Remedy::Cpu => "; use `device=\"cpu\"` to run without a GPU".into(),
        Remedy::FewerThreads => ", or pass a smaller number as threads=".into(),
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = message(&error);
        Self(match error.kind() {
            ErrorKind::Usage => UsageError::new_err(message),
            ErrorKind::Input if is_remote(&error) => RemoteError::new_err(message),
            ErrorKind::Input => InputError::new_err(message),
            ErrorKind::Output => output_error(error, message),
            ErrorKind::Conditions => ConditionsError::new_err(message),
            ErrorKind::Data => DataError::new_err(message),
            ErrorKind::Device => DeviceError::new_err(message),
            ErrorKind::Memory => PyMemoryError::new_err(message),
            ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(message),
        })
    }
}

fn is_remote(error: &Error) -> bool {
    matches!(error, Error::Input(hitforge_raw::Error { cause: hitforge_raw::Cause::Remote(_), .. }))
}

/// Ctrl-C may arrive while uproot writes, and is then no failure of the output.
fn output_error(error: Error, message: String) -> PyErr {
    let exception = OutputError::new_err(message);
    let Error::Output { cause, .. } = error else { return exception };
    let Ok(cause) = cause.downcast::<PyErr>() else { return exception };
    Python::attach(|py| {
        if cause.is_instance_of::<PyKeyboardInterrupt>(py) {
            return *cause;
        }
        exception.set_cause(py, Some(*cause));
        exception
    })
}

impl From<hitforge_conditions::Invalid> for Failure {
    fn from(error: hitforge_conditions::Invalid) -> Self {
        usage(error)
    }
}

macro_rules! convert {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Failure {
            fn from(cause: $cause) -> Self {
                Error::from(cause).into()
            }
        }
    )*};
}

convert!(hitforge_conditions::Error, hitforge_detectors::Error, hitforge_raw::Error, hitforge_runtime::Error);
