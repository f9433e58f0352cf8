//! Conditions from Frontier, on the loopback interface: against the real servlet's recorded replies, and against a stand-in
//! for it. Both are beside the folder that `HITFORGE_TEST_DATA` names. Without that variable the tests are reported as ignored.

#[expect(dead_code, reason = "the other commands' tests use the rest")]
#[path = "../commands/support.rs"]
mod support;

mod faults;
mod jobs;
mod recorded;
mod servers;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

type Test = (&'static str, fn());

/// Defines a module's `TESTS`.
#[macro_export]
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub const TESTS: &[$crate::Test] = &[$((stringify!($name), $name)),*];
    };
}

fn main() -> ExitCode {
    let trial = |&(name, body): &Test| {
        let run = move || {
            body();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(std::env::var_os(servers::DATA_VARIABLE).is_none())
    };
    let trials = [recorded::TESTS, jobs::TESTS, faults::TESTS].into_iter().flatten().map(trial);
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
