//! Times each step on the reference data, on one thread: `cargo bench --bench reference -- [CASE...]`.
//!
//! It prints `CASE NANOSECONDS` for each case: the best of repeated runs, per digi or channel. `--device NAME` picks
//! another device than the CPU's widest instruction set.

#[path = "../../tests/support/mod.rs"]
mod support;

mod ecal_multifit;
mod ecal_time;
mod ecal_unpack;
mod hcal_mahi;
mod hcal_unpack;
mod strip;

use std::hint::black_box;
use std::time::{Duration, Instant};

use hitforge::Device;
use hitforge_runtime::Queue;

/// A case's name, and a function that gives its nanoseconds per digi or channel.
type Case = (&'static str, fn(&Queue) -> f64);

#[rustfmt::skip]
const CASES: &[&[Case]] = &[
    ecal_multifit::CASES,
    hcal_mahi::CASES,
    ecal_unpack::CASES,
    strip::CASES,
    ecal_time::CASES,
    hcal_unpack::CASES,
];

/// The best time of `work` in nanoseconds, divided by the number of things that it works on.
fn best<T>(things: usize, mut work: impl FnMut() -> T) -> f64 {
    let (begin, mut best, mut runs) = (Instant::now(), Duration::MAX, 0);
    while runs < 10 || begin.elapsed() < Duration::from_secs(1) {
        let start = Instant::now();
        drop(black_box(work()));
        (best, runs) = (best.min(start.elapsed()), runs + 1);
    }
    best.as_secs_f64() * 1e9 / things as f64
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut names: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let device = match names.iter().position(|argument| argument == "--device") {
        Some(at) => names.drain(at..(at + 2).min(names.len())).next_back().unwrap_or_default().parse()?,
        None => Device::cpu(),
    };
    if std::env::var_os(support::DATA_VARIABLE).is_none() {
        return Err(format!("set {} to the folder of reference data", support::DATA_VARIABLE).into());
    }
    let queue = device.queue()?;
    for (name, case) in CASES.iter().copied().flatten() {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            println!("{name} {:.3}", case(&queue));
        }
    }
    Ok(())
}
