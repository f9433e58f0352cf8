//! `hitforge extract` of RAW data.

use std::path::{Path, PathBuf};

use clap::Args;
use hitforge_raw::{Feds, Input, Options};
use hitforge_tools::extract::RawExtraction;

use crate::arguments::{EventArguments, ThreadArguments};
use crate::terminal::{print, watcher};
use crate::{DONE, Result};

const EXAMPLES: &str = "Examples:
  hitforge extract RAW.root -o all.raw
  hitforge extract RAW.root --pick 180250:1:76189 --feds 601-654 -o ecal.raw";

/// Which FEDs to copy.
#[derive(Args)]
pub struct FedArguments {
    /// Only these FEDs and the trigger's: ids, ranges such as 601-654, or subdetectors such as hcal
    #[arg(long, value_name = "LIST")]
    pub feds: Vec<Feds>,
}

impl FedArguments {
    /// Writes the RAW data of the events that `reading` selects, and prints the summary.
    pub fn extract(
        self,
        inputs: Vec<Input>,
        reading: Options,
        threads: &ThreadArguments,
        output: &Path,
    ) -> Result {
        let feds = self.feds.into_iter().reduce(|mut all, more| {
            all.join(&more);
            all
        });
        let mut extraction = RawExtraction { reading, feds, ..RawExtraction::new(inputs) };
        threads.apply(&mut extraction.threads);
        let extracted = extraction.write(output, watcher())?;
        print(format_args!("{extracted}\nWrote {}", output.display()))?;
        Ok(DONE)
    }
}

/// Copy chosen events and FEDs, untouched, to an FRD file that CMSSW reads too
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Extract {
    /// Event files (EDM ROOT, FRD, streamer or HCAL local run), or text files that list them
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The output, whose name ends in .raw or .frd
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    feds: FedArguments,
    #[command(flatten)]
    threads: ThreadArguments,
    #[command(flatten)]
    events: EventArguments,
}

impl Extract {
    pub fn run(self) -> Result {
        let inputs = Input::resolve(&self.inputs)?;
        self.feds.extract(inputs, self.events.options()?, &self.threads, &self.output)
    }
}
