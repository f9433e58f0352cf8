//! The signals that end a command: Ctrl-C, `kill`, a closed terminal, and a batch system's limits.

use std::ffi::c_int;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;
use std::{fs, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::terminal::note;
use crate::{FAILED, Result};

/// How long work has to remove its unfinished file, before a second signal ends the program. `timeout` sends two at once.
const GRACE: Duration = Duration::from_secs(1);

static IS_STOPPED: AtomicBool = AtomicBool::new(false);
static STOPPABLE: AtomicUsize = AtomicUsize::new(0);
static SCRATCH: OnceLock<PathBuf> = OnceLock::new();

/// Work that looks for signals itself, so that it can clean up. While there is none, a signal ends the program.
pub struct Stoppable(());

impl Stoppable {
    pub fn begin() -> Self {
        STOPPABLE.fetch_add(1, SeqCst);
        Self(())
    }

    /// Whether the work should go on.
    pub fn verdict(&self) -> ControlFlow<()> {
        if IS_STOPPED.load(SeqCst) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Drop for Stoppable {
    fn drop(&mut self) {
        STOPPABLE.fetch_sub(1, SeqCst);
    }
}

/// Has the command's temporary folder removed if a signal ends the program.
pub fn remove_when_stopped(folder: &Path) {
    SCRATCH.get_or_init(|| folder.to_owned());
}

/// Handles the signals from now on, but for those that the program was started to ignore, as by `nohup`.
pub fn listen() -> Result<()> {
    let ignored = ignored_signals();
    let handled = [SIGINT, SIGTERM, SIGHUP, SIGXCPU, SIGXFSZ].into_iter();
    let mut signals =
        Signals::new(handled.filter(|&signal| ignored & bit(signal) == 0)).map_err(crate::failure::system)?;
    // Once SIGXFSZ is caught, the write that caused it fails like any other.
    let listener = move || signals.forever().filter(|&signal| signal != SIGXFSZ).for_each(stop);
    thread::Builder::new().spawn(listener).map_err(hitforge::Error::Thread)?;
    Ok(())
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// The mask `SigIgn` of proc_pid_status(5). A system without it is taken to run the program under `nohup`.
fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(bit(SIGHUP))
}

fn stop(signal: c_int) {
    let is_first = !IS_STOPPED.swap(true, SeqCst);
    if is_first && signal == SIGXCPU {
        note("error: the limit on CPU time is reached: raise it (ulimit -t), or split the job");
    }
    if is_first && STOPPABLE.load(SeqCst) > 0 {
        return thread::sleep(GRACE);
    }
    note("error: interrupted");
    if let Some(folder) = SCRATCH.get() {
        let _ = fs::remove_dir_all(folder);
    }
    std::process::exit(FAILED.into());
}
