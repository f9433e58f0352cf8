//! `hitforge report`.

use std::path::PathBuf;

use clap::Args;
use hitforge::output::HitsFile;

use crate::arguments::ThreadArguments;
use crate::terminal::{print, watcher};
use crate::{DONE, Result};

const EXAMPLES: &str = "Examples:
  hitforge report hits.parquet -o report.html
  hitforge report hits.arrow --event 180250:1:76189 -o event.html";

/// Draw the maps and spectra of an output, in one page that works offline
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// The .parquet or .arrow file that `hitforge reco` or `extract` wrote, or an EDM file with hits
    #[arg(value_name = "OUT")]
    hits: PathBuf,
    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// The event to display [default: the one with the most energy]
    #[arg(long, value_name = "RUN:LUMI:EVENT")]
    event: Option<String>,
    #[command(flatten)]
    threads: ThreadArguments,
}

impl Report {
    pub fn new(hits: PathBuf, output: PathBuf) -> Self {
        Self { hits, output, event: None, threads: ThreadArguments::default() }
    }

    pub fn run(self) -> Result {
        let file = HitsFile::open_any(&self.hits, &Default::default())?;
        let mut report = hitforge_report::Report::new(&file);
        report.option_prefix = "--";
        report.event = self.event;
        self.threads.apply(&mut report.threads);
        report.write(&self.output, watcher())?;
        print(format_args!("Wrote {}; open it in a browser", self.output.display()))?;
        Ok(DONE)
    }
}
