//! Runs one suite on every device.

use std::process::ExitCode;

use hitforge::Device;
use libtest_mimic::{Arguments, Trial};

/// The body of a test.
#[derive(Clone, Copy)]
pub enum Body {
    /// It involves no device, and runs once.
    Host(fn()),
    /// It runs on each instruction set of the CPU, as a rehearsal, and on the GPU.
    Device(fn(&Device)),
}

/// A test and its name.
pub type Test = (&'static str, &'static str, Body);

/// Defines a module's `TESTS`: `tests! { device: [a, b], host: [c] }`, where either list may be left out.
#[macro_export]
macro_rules! tests {
    ($(device: [$($device:ident),* $(,)?])? $(,)? $(host: [$($host:ident),* $(,)?])? $(,)?) => {
        pub const TESTS: &[$crate::support::harness::Test] = &[
            $($((module_path!(), stringify!($device), $crate::support::harness::Body::Device($device)),)*)?
            $($((module_path!(), stringify!($host), $crate::support::harness::Body::Host($host)),)*)?
        ];
    };
}

/// Runs the tests as `cargo test` asks. Without a GPU, its tests are reported as ignored, unless
/// `HITFORGE_TEST_GPU` insists on one.
pub fn run(modules: &[&[Test]], ignored: bool) -> ExitCode {
    let gpu = match Device::cuda(0) {
        Ok(gpu) => Some(gpu),
        Err(hitforge_runtime::Error::NoGpu(
            hitforge_cuda::Error::NoDriver | hitforge_cuda::Error::NoGpu { .. },
        )) if std::env::var_os("HITFORGE_TEST_GPU").is_none() => None,
        Err(error) => panic!("{error}"),
    };
    let cpus = Device::cpus().into_iter().filter(|cpu| cpu.name() != "cpu:scalar");
    let devices: Vec<_> = cpus.map(|cpu| (cpu.name(), Some(cpu))).chain([("cuda".to_owned(), gpu)]).collect();

    let mut trials = Vec::new();
    for &(module, name, body) in modules.iter().copied().flatten() {
        let name = format!("{}::{name}", module.split_once("::").map_or(module, |(_, rest)| rest));
        match body {
            Body::Host(body) => trials.push(trial(name, ignored, body)),
            Body::Device(body) => trials.extend(devices.iter().cloned().map(|(label, device)| {
                let absent = device.is_none();
                trial(format!("{name}@{label}"), ignored || absent, move || {
                    body(&device.expect("there is no GPU"))
                })
            })),
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: String, ignored: bool, body: impl FnOnce() + Send + 'static) -> Trial {
    let runner = move || {
        body();
        Ok(())
    };
    Trial::test(name, runner).with_ignored_flag(ignored)
}
