//! The library's errors as the exceptions of `hitforge.errors`, with the same messages.

use hitforge::Error;
use hitforge_conditions as conditions;
use hitforge_raw as raw;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError};
use pyo3::prelude::*;

pyo3::import_exception!(hitforge.errors, UsageError);
pyo3::import_exception!(hitforge.errors, InputError);
pyo3::import_exception!(hitforge.errors, OutputError);
pyo3::import_exception!(hitforge.errors, ConditionsError);
pyo3::import_exception!(hitforge.errors, DataError);
pyo3::import_exception!(hitforge.errors, DeviceError);

pub type Result<T> = std::result::Result<T, Failure>;

/// An exception that `?` can make of any of the library's errors.
pub struct Failure(PyErr);

pub fn usage(message: impl ToString) -> Failure {
    Error::Usage(message.to_string()).into()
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
        let message = error.to_string();
        Self(match error {
            Error::Input(_) | Error::Hits { .. } => InputError::new_err(message),
            Error::Output { cause, .. } => match cause.downcast::<PyErr>() {
                Ok(cause) => Python::attach(|py| from_uproot(py, *cause, message)),
                Err(_) => OutputError::new_err(message),
            },
            Error::Strict { .. } => DataError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(message),
            Error::Conditions(_) | Error::Mismatch(_) => ConditionsError::new_err(message),
            Error::Device(hitforge_runtime::Error::OutOfMemory { .. }) | Error::Thread(_) => {
                PyMemoryError::new_err(message)
            }
            Error::Device(_) => DeviceError::new_err(message),
            _ => UsageError::new_err(message),
        })
    }
}

/// Ctrl-C may arrive while uproot writes, and is then no failure of the output.
fn from_uproot(py: Python<'_>, cause: PyErr, message: String) -> PyErr {
    if cause.is_instance_of::<PyKeyboardInterrupt>(py) {
        return cause;
    }
    let error = OutputError::new_err(message);
    error.set_cause(py, Some(cause));
    error
}

impl From<conditions::Error> for Failure {
    fn from(error: conditions::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<conditions::Invalid> for Failure {
    fn from(error: conditions::Invalid) -> Self {
        usage(error)
    }
}

impl From<hitforge_runtime::Error> for Failure {
    fn from(error: hitforge_runtime::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<hitforge_detectors::Error> for Failure {
    fn from(error: hitforge_detectors::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<raw::Error> for Failure {
    fn from(error: raw::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<hitforge_sim::Error> for Failure {
    fn from(error: hitforge_sim::Error) -> Self {
        if error.is_refusal() { usage(error) } else { Self(OutputError::new_err(error.to_string())) }
    }
}
