//! Messages and the progress bar.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;

use hitforge::job::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::failure::system;
use crate::signals::Stoppable;
use crate::{Result, printable};

/// Writes a result to the standard output. Unlike `println!`, it does not panic when the reader has gone.
pub fn print(text: impl Display) -> Result<()> {
    write_line(io::stdout().lock(), text).map_err(system)
}

/// Writes a remark to the standard error.
pub fn note(text: impl Display) {
    let _ = write_line(io::stderr().lock(), text);
}

/// Every line for the user goes through here, so that no escape code from a file reaches the terminal.
pub fn write_line(mut stream: impl Write, text: impl Display) -> io::Result<()> {
    writeln!(stream, "{}", printable(&text.to_string()))
}

/// Gives a function that shows the progress of long work, and says whether a signal has asked it to stop. Its bar is
/// drawn only on a terminal, and cleared when the function is dropped.
pub fn watcher() -> impl Fn(Progress) -> ControlFlow<()> {
    let work = Stoppable::begin();
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} events, {eta} left");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("the template is right"))
        .with_finish(ProgressFinish::AndClear);
    move |progress| {
        bar.set_length(progress.expected_events);
        bar.set_position(progress.events);
        work.verdict()
    }
}
