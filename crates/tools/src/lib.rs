//! Tools that are built on the library.

pub mod bench;
mod digest;
pub mod inspect;

pub use digest::Digest;
