//! `hitforge sum`.

use std::path::PathBuf;

use clap::Args;
use hitforge::sums::By;

use crate::arguments::JobArguments;
use crate::terminal::{print, watcher};
use crate::{DONE, Result};

const EXAMPLES: &str = "Examples:
  hitforge sum RAW.root -c global_tag.db --columns RecHitEB --cut 'RecHitEB.energy>0.5' --by run -o sums.parquet
  hitforge sum monday.parquet tuesday.parquet -o both.parquet";

/// Sum the hits of each channel over many events, or merge such sums
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Sum {
    /// Event files as `reco` takes them, or files of sums, or text files that list either
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The output, whose name ends in .parquet or .arrow
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Which events share their sums: those of the job, run or lumi [default: job, or as the merged files have it]
    #[arg(long, value_name = "GROUP")]
    by: Option<By>,
    #[command(flatten)]
    job: JobArguments,
}

impl Sum {
    pub fn run(self) -> Result {
        let outcome = self.job.job(&self.inputs)?.sum(&self.output, self.by, watcher())?;
        print(format_args!("{outcome}\nWrote {}", self.output.display()))?;
        Ok(DONE)
    }
}
