//! `hitforge demo`.

use std::path::PathBuf;

use clap::Args;
use hitforge::output::HitsFile;
use hitforge::{Keep, Reconstruction, Settings};
use hitforge_sim::{Closure, Options, Simulation};

use crate::arguments::DeviceArguments;
use crate::report::Report;
use crate::terminal::print;
use crate::{Result, reco, simulate};

const EVENTS: u64 = 20;

/// Simulate some events, reconstruct them, compare the hits with the truth, and draw them
#[derive(Args)]
#[command(after_help = "Example:\n  hitforge demo -o demo")]
pub struct Demo {
    /// The folder for its files
    #[arg(short, long, value_name = "DIR", default_value = "hitforge-demo")]
    output: PathBuf,
    #[command(flatten)]
    device: DeviceArguments,
}

impl Demo {
    pub fn run(self) -> Result {
        let simulation = Simulation::new(Options::default());
        simulate::write(&simulation, &self.output, EVENTS)?;
        print(format_args!("Simulated {EVENTS} events like those of Run 3 in {}\n", self.output.display()))?;

        let (inputs, sources) = simulate::open(&self.output)?;
        let keep = Keep { digis: true, uncalibrated: true, candidates: false };
        let reconstruction = Reconstruction::new(Settings { keep, ..Settings::default() }, sources)?;
        let hits = self.output.join("hits.parquet");
        reco::write(&self.device.job(inputs, reconstruction)?, &hits)?;

        let mut closure = Closure::default();
        let mut done = 0;
        for table in HitsFile::open(&hits)?.tables(Closure::reads) {
            let table = table?;
            let end = done + table.num_rows() as u64;
            closure.add(&simulation.events(done..end), &table);
            done = end;
        }
        print(format_args!("\n{closure}\n"))?;
        Report::new(hits, self.output.join("report.html")).run()
    }
}
