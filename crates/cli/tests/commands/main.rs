//! The `hitforge` command, run as users run it.

mod compare;
mod configuration;
mod edit;
mod failures;
mod limits;
mod manual;
mod reco;
mod report;
mod support;
