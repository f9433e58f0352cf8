//! A few standard events on disk, with their conditions.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hitforge_sim::{Options, Simulation};

pub const EVENTS: u64 = 4;

/// The folder of the simulation, which is written once for each run of the tests.
pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(concat!("simulated-", env!("CARGO_CRATE_NAME")));
        Simulation::new(Options::default()).write(&folder, EVENTS, |_| ControlFlow::Continue(())).unwrap();
        folder
    });
    &FOLDER
}
