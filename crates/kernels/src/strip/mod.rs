//! The silicon-strip tracker.
