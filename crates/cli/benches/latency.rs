//! Times a job of 1000 standard events from a real XRootD server that is 50 ms away, against the same job on the local file.
//!
//! It needs root and the program `xrootd`. Arguments after `--` go to `hitforge reco`. The server and the relay that delays
//! the requests run on this machine, so the job shares its cores with them.

#[allow(dead_code, unused_imports)]
#[path = "../tests/remote/servers/mod.rs"]
mod servers;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use servers::{Line, Relay, Xrootd};

const EVENTS: &str = "1000";
const DELAY: Duration = Duration::from_millis(50);
const ROUNDS: usize = 3;

/// Runs the command, and gives its seconds.
fn hitforge(folder: &Path, arguments: &[&str]) -> f64 {
    let began = Instant::now();
    let ran =
        Command::new(env!("CARGO_BIN_EXE_hitforge")).args(arguments).current_dir(folder).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    began.elapsed().as_secs_f64()
}

fn median(mut values: [f64; ROUNDS]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[ROUNDS / 2]
}

fn main() {
    servers::network::enter();
    assert!(Xrootd::is_available(), "this needs root, and the programs xrootd, unshare and ip");
    let options: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let server = Xrootd::start("");
    let relay = Relay::to(server.port, Line { delay: DELAY, breaks: None });
    let folder = server.path("");
    hitforge(&folder, &["simulate", "--events", EVENTS, "-o", "sim"]);
    let [root, http] = Xrootd::addresses(relay.port, "sim/events.raw");
    let inputs = [("local", "sim/events.raw"), ("root://", &root), ("http://", &http)];
    for output in ["hits.parquet", "hits.arrow"] {
        // Writing to a disk would only add its noise, and hide the waits.
        std::os::unix::fs::symlink("/dev/null", folder.join(output)).unwrap();
        let time = |input| {
            let job = ["reco", input, "--device", "cpu", "-c", "sim/conditions", "-o", output];
            hitforge(&folder, &Vec::from_iter(job.into_iter().chain(options.iter().map(String::as_str))))
        };
        // They take turns, so that a busy spell of the machine meets all three.
        let rounds: [_; ROUNDS] = std::array::from_fn(|_| inputs.map(|(_, input)| time(input)));
        for (index, (name, _)) in inputs.iter().enumerate() {
            let seconds = rounds.map(|round| round[index]);
            let ratio = median(rounds.map(|round| round[index] / round[0]));
            println!("{output:12} {name:7} {ratio:.2} of the local job's time; seconds: {seconds:.2?}");
        }
    }
}
