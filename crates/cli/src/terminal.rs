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

/// Gives a function that shows the progress of long work, and says whether it should go on. Its bar is drawn only on
/// a terminal, and cleared when the function is dropped.
///
/// From now on, Ctrl-C and `kill` ask the work to stop, so that it can remove its unfinished file. A second signal ends
/// the program at once.
pub fn watcher() -> impl Fn(Progress) -> ControlFlow<()> {
    // This fails only if a watcher was made before, and then its handler serves.
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(crate::FAILED.into());
        }
    });
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} events, {eta} left");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("the template is right"))
        .with_finish(ProgressFinish::AndClear);
    move |progress| {
        bar.set_length(progress.expected_events);
        bar.set_position(progress.events);
        if INTERRUPTED.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Lets one signal end the program. Call it after the last [`watcher`], before long work that cannot be asked to stop.
pub fn end_at_next_signal() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}
