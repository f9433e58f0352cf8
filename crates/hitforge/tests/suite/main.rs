//! The tests that need no outside data. One suite, and one answer, for every device.

#[path = "../support/mod.rs"]
mod support;

mod queue;

fn main() -> std::process::ExitCode {
    #[rustfmt::skip]
    let modules = [
        queue::TESTS,
    ];
    support::harness::run(&modules, false)
}
