//! Makes the limits of `ulimit` and of batch systems end a command with a message and exit status 1.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use hitforge::{Error, ErrorKind};
use nix::errno::Errno;
use nix::sys::resource::{RLIM_INFINITY, Resource, UsageWho, getrlimit, getrusage};
use nix::sys::time::TimeValLike;
use signal_hook::consts::{SIGABRT, SIGXCPU};

use crate::failure::system;
use crate::terminal::note;
use crate::{FAILED, Result};

/// The CPU time that a thread needs to finish its batches and stop.
const TIME_TO_STOP: Duration = Duration::from_millis(500);
const CLOCK_INTERVAL: Duration = Duration::from_millis(20);

/// Runs a command within the limits of the process.
pub fn within(command: impl FnOnce() -> Result) -> Result {
    let (_, cpu_seconds) = getrlimit(Resource::RLIMIT_CPU).map_err(system)?;
    if cpu_seconds != RLIM_INFINITY {
        let warn = move || warn_before(Duration::from_secs(cpu_seconds));
        thread::Builder::new().spawn(warn).map_err(Error::Thread)?;
    }
    let (address_space, _) = getrlimit(Resource::RLIMIT_AS).map_err(system)?;
    let (data, _) = getrlimit(Resource::RLIMIT_DATA).map_err(system)?;
    match address_space.min(data) {
        RLIM_INFINITY => command(),
        bytes => within_memory(bytes, command),
    }
}

/// At the hard limit on CPU time, which `ulimit -t` sets, the system kills without a word. So its warning is sent earlier.
fn warn_before(limit: Duration) {
    let threads = hitforge::job::default_threads().get() as u32;
    let deadline = limit - (TIME_TO_STOP * threads).min(limit / 4);
    while let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) {
        let used = usage.user_time() + usage.system_time();
        if Duration::from_micros(used.num_microseconds() as u64) >= deadline {
            let _ = signal_hook::low_level::raise(SIGXCPU);
            return;
        }
        thread::sleep(CLOCK_INTERVAL);
    }
}

/// Where memory is refused, Rust says so and aborts, and libraries panic.
fn within_memory(bytes: u64, command: impl FnOnce() -> Result) -> Result {
    signal_hook::flag::register_conditional_shutdown(SIGABRT, FAILED.into(), Arc::new(true.into()))
        .map_err(system)?;
    panic::set_hook(Box::new(|panic| {
        note(format_args!("error: {}", panic.payload_as_str().unwrap_or("a thread failed")));
    }));
    panic::catch_unwind(AssertUnwindSafe(command)).unwrap_or_else(|_| {
        let megabytes = bytes / 1_000_000;
        let cause =
            format!("memory is limited to {megabytes} MB: raise that (ulimit -v), or use fewer --threads");
        Err(Error::Other { kind: ErrorKind::Memory, cause: cause.into() })
    })
}

/// What to do about a `message` that tells of a limit. The formats' libraries keep only the text of the system's error.
pub fn advice(message: &str) -> &'static str {
    let advice = [
        (Errno::EFBIG, ". Raise the limit on the size of files (ulimit -f), or split the job"),
        (Errno::EMFILE, ". Raise the limit on open files (ulimit -n), or use fewer --threads"),
        (Errno::ENOMEM, ". Raise the limit on memory (ulimit -v), or use fewer --threads"),
    ];
    let is_told = |errno: Errno| message.contains(&io::Error::from(errno).to_string());
    advice.into_iter().find(|&(errno, _)| is_told(errno)).map_or("", |(_, advice)| advice)
}
