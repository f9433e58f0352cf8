//! `hitforge reco`.

use std::path::{Path, PathBuf};

use clap::Args;
use hitforge::Job;
use hitforge::output::RootLibrary;

use crate::arguments::JobArguments;
use crate::terminal::{print, watcher};
use crate::{DONE, Result};

const EXAMPLES: &str = "Examples:
  hitforge reco RAW.root -c 140X_dataRun3_v20 -o hits.parquet
  hitforge reco RAW.root -c global_tag.db --columns RecHitEB.energy,RecHitEB.eta --cut 'RecHitEB.energy>0.5' -o slim.parquet
  hitforge reco run.raw --detectors ecal -c ecal.electronics_map=EEMap.txt --fill-nominal -o hits.arrow";

/// Reconstruct events into hits and clusters
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Reco {
    /// Event files (EDM ROOT with RAW data or digis, FRD, streamer, HCAL local run, or an output with digis), or text files that list them
    ///
    /// An event file may be on a server: root://…, https://… or /store/…
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The output, whose name ends in .parquet or .arrow, or with the Python package in .root
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    job: JobArguments,
}

impl Reco {
    pub fn run(self, root: Option<RootLibrary>) -> Result {
        write(&Job { root, ..self.job.job(&self.inputs)? }, &self.output)?;
        Ok(DONE)
    }
}

/// Runs a job with a progress bar, and prints its summary.
pub fn write(job: &Job, output: &Path) -> Result<()> {
    let outcome = job.write(output, watcher())?;
    print(format_args!("{outcome}\nWrote {}", output.display()))
}
