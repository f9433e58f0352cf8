//! The `hitforge` command, run as users run it.

mod advice;
mod checksums;
mod compare;
mod configuration;
mod edit;
mod export;
mod extract;
mod failures;
mod inspect;
mod limits;
mod manual;
mod pedestals;
mod process;
mod products;
mod reco;
mod replacing;
mod report;
mod slim;
mod sum;
mod support;
