//! `hitforge extract` of CMSSW's hits, clusters and digis.

use std::path::{Path, PathBuf};

use clap::Args;
use hitforge::job::Extraction;
use hitforge::output::RootLibrary;
use hitforge_raw::{Input, Options};

use crate::arguments::{EventArguments, ThreadArguments};
use crate::terminal::{print, watcher};
use crate::{DONE, Result};

const EXAMPLES: &str = "Examples:
  hitforge extract RECO.root -o hits.parquet
  hitforge extract RECO.root --product hbheprereco --events 100 -o hits.arrow";

/// Which of CMSSW's products to read.
#[derive(Args)]
pub struct ProductArguments {
    /// Take this product of an EDM file in place of the standard one. Repeat it for more
    #[arg(long = "product", value_name = "[COLLECTION=]LABEL[:INSTANCE[:PROCESS]]", value_delimiter = ',')]
    pub tags: Vec<String>,
}

impl ProductArguments {
    /// Writes the products of the events that `reading` selects, and prints the summary.
    pub fn extract(
        self,
        inputs: Vec<Input>,
        reading: Options,
        threads: &ThreadArguments,
        output: &Path,
        root: Option<RootLibrary>,
    ) -> Result {
        let mut extraction = Extraction { reading, products: self.tags, root, ..Extraction::new(inputs) };
        threads.apply(&mut extraction.threads);
        let extracted = extraction.write(output, watcher())?;
        print(format_args!("{extracted}\nWrote {}", output.display()))?;
        Ok(DONE)
    }
}

/// Write the hits, clusters and digis of CMSSW's files in hitforge's columns
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Extract {
    /// EDM files, or text files that list them
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The output, whose name ends in .parquet or .arrow, or with the Python package in .root
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    products: ProductArguments,
    #[command(flatten)]
    threads: ThreadArguments,
    #[command(flatten)]
    events: EventArguments,
}

impl Extract {
    pub fn run(self, root: Option<RootLibrary>) -> Result {
        let inputs = Input::resolve(&self.inputs)?;
        self.products.extract(inputs, self.events.options()?, &self.threads, &self.output, root)
    }
}
