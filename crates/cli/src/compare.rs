//! `hitforge compare`.

use std::path::PathBuf;

use clap::Args;
use hitforge_report::compare::{self, Comparison, Limit, Tolerances};

use crate::arguments::ThreadArguments;
use crate::extract::ProductArguments;
use crate::failure::system;
use crate::terminal::{print, watcher};
use crate::{DONE, FAILED, Result};

const EXAMPLES: &str = "A NAME is a field (energy), a collection (RecHitEB), or both (RecHitEB.energy).

Examples:
  hitforge compare cpu.parquet gpu.arrow
  hitforge compare old.parquet new.parquet --rtol 1e-5 --atol time=0.01 --ignore extra -o differences.html
  hitforge compare hits.parquet RECO.root";

/// Say how two outputs differ, or an output and CMSSW's, hit by hit
///
/// It matches events by their ids and hits by their detector ids, and compares bit for bit unless given a tolerance. The
/// exit status is 0 when they are the same, and 1 when not. Against CMSSW, it compares what both have, within the manual's
/// tolerances, and ends with a table for a bug report.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Compare {
    /// A .parquet or .arrow file that `hitforge reco` wrote
    a: PathBuf,
    /// Another, or an EDM file with CMSSW's hits, clusters or digis
    b: PathBuf,
    /// Allow this absolute difference, in NAME or in every floating-point field
    #[arg(long, value_name = "[NAME=]VALUE", value_delimiter = ',')]
    atol: Vec<Limit>,
    /// Also allow this fraction of the larger value
    #[arg(long, value_name = "[NAME=]VALUE", value_delimiter = ',')]
    rtol: Vec<Limit>,
    /// Leave out these fields or collections
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Draw the differences as maps and plots, in this HTML page
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    products: ProductArguments,
    #[command(flatten)]
    threads: ThreadArguments,
}

impl Compare {
    pub fn run(self) -> Result {
        let [a, b] = compare::open([&self.a, &self.b], self.products.tags)?;
        let mut comparison = Comparison::new(&a, &b);
        comparison.option_prefix = "--";
        comparison.tolerances = Tolerances { absolute: self.atol, relative: self.rtol, ignored: self.ignore };
        self.threads.apply(&mut comparison.threads);
        let differences = match &self.output {
            Some(page) => comparison.write(page, watcher())?,
            None => comparison.run(watcher())?,
        };
        if self.json {
            print(serde_json::to_string(&differences).map_err(system)?)?;
        } else {
            print(&differences)?;
            self.output.map_or(Ok(()), |page| print(format_args!("Wrote {}", page.display())))?;
        }
        Ok(if differences.same { DONE } else { FAILED })
    }
}
