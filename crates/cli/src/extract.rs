//! `hitforge extract`.

use std::path::PathBuf;

use clap::Args;
use hitforge::job::Extraction;
use hitforge::output::RootLibrary;
use hitforge::{Error, ErrorKind};
use hitforge_raw::{Feds, Input};
use hitforge_tools::extract::{RawExtraction, is_of_raw_data};

use crate::arguments::{EventArguments, ThreadArguments};
use crate::terminal::{print, watcher};
use crate::{DONE, Result};

const EXAMPLES: &str = "Examples:
  hitforge extract RAW.root -o all.raw
  hitforge extract RAW.root --pick 180250:1:76189 --feds 601-654 -o ecal.raw
  hitforge extract RECO.root -o hits.parquet
  hitforge extract RECO.root --product hbheprereco --events 100 -o hits.arrow";

/// Which of CMSSW's products to read.
#[derive(Args)]
pub struct ProductArguments {
    /// Take this product of an EDM file in place of the standard one. Repeat it for more
    #[arg(long = "product", value_name = "[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]", value_delimiter = ',')]
    pub tags: Vec<String>,
}

/// Copy RAW events to an FRD file, or write CMSSW's hits, clusters and digis in hitforge's columns
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Extract {
    /// Event files, or text files that list them
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The output: .raw or .frd for RAW data; .parquet or .arrow, or with the Python package .root, for hits
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Of RAW data, only these FEDs and the trigger's: ids, ranges such as 601-654, or subdetectors such as hcal
    #[arg(long, value_name = "LIST")]
    feds: Vec<Feds>,
    #[command(flatten)]
    products: ProductArguments,
    #[command(flatten)]
    threads: ThreadArguments,
    #[command(flatten)]
    events: EventArguments,
}

impl Extract {
    pub fn run(self, root: Option<RootLibrary>) -> Result {
        let is_raw = is_of_raw_data(&self.output)?;
        let refuse = |cause: &str| Err(Error::Other { kind: ErrorKind::Usage, cause: cause.into() });
        if is_raw && !self.products.tags.is_empty() {
            return refuse(
                "--product chooses hits and digis, so the output's name must end in .parquet or .arrow",
            );
        }
        if !is_raw && !self.feds.is_empty() {
            return refuse("--feds chooses RAW data, so the output's name must end in .raw or .frd");
        }
        let inputs = Input::resolve(&self.inputs)?;
        let reading = self.events.options()?;
        let summary = if is_raw {
            let feds = self.feds.into_iter().reduce(|mut all, more| {
                all.join(&more);
                all
            });
            let mut extraction = RawExtraction { reading, feds, ..RawExtraction::new(inputs) };
            self.threads.apply(&mut extraction.threads);
            extraction.write(&self.output, watcher())?.to_string()
        } else {
            let mut extraction =
                Extraction { reading, products: self.products.tags, root, ..Extraction::new(inputs) };
            self.threads.apply(&mut extraction.threads);
            extraction.write(&self.output, watcher())?.to_string()
        };
        print(format_args!("{summary}\nWrote {}", self.output.display()))?;
        Ok(DONE)
    }
}
