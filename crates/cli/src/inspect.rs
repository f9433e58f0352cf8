//! `hitforge inspect`.

use std::path::PathBuf;

use clap::Args;
use hitforge_raw::Input;
use hitforge_tools::inspect::Inspection;

use crate::arguments::{EventArguments, ThreadArguments};
use crate::failure::system;
use crate::terminal::{note, print, watcher};
use crate::{DONE, FAILED, Result};

/// The faults that fit on a screen below the rest of the text.
const FAULTS_SHOWN: usize = 20;

const EXAMPLES: &str = "Examples:
  hitforge inspect RAW.root
  hitforge inspect run.raw --pick 180250:1:76189 --json";

/// Say what event files hold, and which FEDs in them are damaged
///
/// It needs no conditions. It reads on past damage in a file, and then ends with exit status 1.
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("salvage", |salvage| salvage.hide(true)))]
pub struct Inspect {
    /// Event files (EDM ROOT, FRD, streamer or HCAL local run), or text files that list them
    ///
    /// An event file may be on a server: root://…, https://… or /store/…
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List at most N faults, errors first. All are counted [default: 20, or 100000 with --json]
    #[arg(long, value_name = "N")]
    max_faults: Option<usize>,
    #[command(flatten)]
    threads: ThreadArguments,
    #[command(flatten)]
    events: EventArguments,
}

impl Inspect {
    pub fn run(self) -> Result {
        let mut inspection = Inspection::new(Input::resolve(&self.inputs)?);
        inspection.reading = self.events.options()?;
        self.threads.apply(&mut inspection.threads);
        inspection.max_faults =
            self.max_faults.unwrap_or(if self.json { inspection.max_faults } else { FAULTS_SHOWN });
        let report = inspection.run(watcher())?;
        if self.json {
            print(serde_json::to_string(&report).map_err(system)?)?;
        } else {
            let is_cut = report.fault_count > report.faults.len() as u64;
            let advice = if is_cut { ". Raise --max-faults, or look at one event with --pick" } else { "" };
            print(format_args!("{report}{advice}"))?;
        }
        let Some(first) = report.lost.first() else { return Ok(DONE) };
        note(format_args!("error: {first}"));
        Ok(FAILED)
    }
}
