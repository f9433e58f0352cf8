//! The `hitforge` command, run as users run it.

mod configuration;
mod failures;
mod limits;
mod reco;
mod support;
