//! Tools that are built on the library.

pub mod bench;
mod digest;
pub mod export;
pub mod extract;
pub mod inspect;
mod ranges;
mod reading;

pub use digest::Digest;
use hitforge::{Error, ErrorKind};

fn wrong_usage(message: String) -> Error {
    Error::Other { kind: ErrorKind::Usage, cause: message.into() }
}
