//! The tests that need no outside data. One suite, and one answer, for every device.

#[path = "../support/mod.rs"]
mod support;

mod ecal_unpack;
mod queue;
mod simulation;

fn main() -> std::process::ExitCode {
    #[rustfmt::skip]
    let modules = [
        ecal_unpack::cases::TESTS,
        ecal_unpack::checks::TESTS,
        ecal_unpack::properties::TESTS,
        simulation::TESTS,
        queue::TESTS,
    ];
    support::harness::run(&modules, false)
}
