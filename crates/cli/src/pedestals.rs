//! `hitforge pedestals`.

use std::path::PathBuf;

use clap::Args;
use hitforge::pedestals::Wishes;

use crate::arguments::JobArguments;
use crate::terminal::{print, watcher};
use crate::{DONE, Result};

const EXAMPLES: &str = "Example:
  hitforge pedestals pedestal_run.root -c global_tag.db --status -o pedestals
  hitforge reco RAW.root -c global_tag.db pedestals -o hits.parquet";

/// Measure pedestals and noise from a pedestal run, and list the dead, stuck and noisy channels
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_args(|own| if ["keep", "columns", "cuts"].contains(&own.get_id().as_str()) { own.hide(true) } else { own }))]
pub struct Pedestals {
    /// Event files as `reco` takes them, or text files that list them
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The conditions folder to write, which patches the sources before it in -c
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Also write the dead, stuck and noisy channels as channel status
    #[arg(long)]
    status: bool,
    #[command(flatten)]
    job: JobArguments,
}

impl Pedestals {
    pub fn run(self) -> Result {
        let wishes = Wishes { status: self.status };
        let pedestals = self.job.job(&self.inputs)?.pedestals(&self.output, wishes, watcher())?;
        print(format_args!("{pedestals}\nWrote {}", self.output.display()))?;
        Ok(DONE)
    }
}
