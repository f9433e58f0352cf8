//! The silicon-strip tracker.

pub mod fault;
