//! Tools that are built on the library.

pub mod bench;
pub mod inspect;
