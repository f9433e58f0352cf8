//! Messages, the progress bar, and Ctrl-C.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use hitforge::job::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Writes a result to the standard output. Unlike `println!`, it does not panic when the reader has gone.
pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{text}")
}

/// Writes a remark to the standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{text}");
}

/// Shows the progress of long work on a terminal, and nothing in a pipe or a log.
///
/// While it exists, Ctrl-C and `kill` ask the work to stop, so that it can remove its unfinished file.
pub struct Watcher(ProgressBar);

impl Watcher {
    pub fn new() -> Self {
        // This fails only if a watcher was made before, and then its handler serves.
        let _ = ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(crate::FAILED.into());
            }
        });
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} events, {eta} left");
        Self(
            ProgressBar::no_length()
                .with_style(style.expect("the template is right"))
                .with_finish(ProgressFinish::AndClear),
        )
    }

    /// Shows how far the work is, and says whether it should go on.
    pub fn watch(&self, progress: Progress) -> ControlFlow<()> {
        self.0.set_length(progress.expected_events);
        self.0.set_position(progress.events);
        if INTERRUPTED.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
