//! Reads events and conditions from servers on this machine: real ones of XRootD, and mocks that misbehave.
//!
//! XRootD listens on every interface, so it runs only in a network of our own, which takes root. Without that or the
//! program `xrootd`, its tests are reported as ignored. So are those of the reference data without `HITFORGE_TEST_DATA`.

#[allow(dead_code)]
#[path = "../commands/support.rs"]
mod support;

mod faults;
mod frontier;
mod jobs;
mod names;
mod ranges;
mod servers;
mod tokens;
mod xrootd;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

type Test = (&'static str, fn());

/// Names each function after its module.
#[macro_export]
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*]
    };
}

fn main() -> ExitCode {
    servers::network::enter();
    let has_xrootd = servers::Xrootd::is_available();
    let has_data = std::env::var_os(xrootd::DATA_VARIABLE).is_some();
    let groups = [
        (faults::TESTS, true),
        (frontier::faults::TESTS, has_data),
        (frontier::jobs::TESTS, has_data),
        (frontier::recorded::TESTS, has_data),
        (names::TESTS, true),
        (ranges::TESTS, true),
        (tokens::TESTS, true),
        (xrootd::TESTS, has_xrootd),
        (xrootd::TESTS_WITH_DATA, has_xrootd && has_data),
    ];
    let trial = |&(name, body): &Test| {
        Trial::test(name.trim_start_matches("remote::"), move || {
            body();
            Ok(())
        })
    };
    let trials = groups
        .into_iter()
        .flat_map(|(tests, can_run)| tests.iter().map(move |test| trial(test).with_ignored_flag(!can_run)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
