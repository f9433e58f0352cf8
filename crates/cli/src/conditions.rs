//! `hitforge conditions`.

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use hitforge::Preset;
use hitforge_conditions::{Kind, Source, inventory};
use hitforge_tools::export;

use crate::arguments::{SourceArguments, source};
use crate::terminal::{note, print, write_line};
use crate::{DONE, Result};

/// List, show and export conditions
#[derive(Subcommand)]
pub enum Conditions {
    List(List),
    Show(Show),
    Export(Export),
}

impl Conditions {
    pub fn run(self) -> Result {
        match self {
            Self::List(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Export(command) => command.run(),
        }
        .map(|()| DONE)
    }
}

/// List the records, tags and intervals of some sources; or, with none, every record that hitforge knows
#[derive(Args)]
#[command(after_help = "Example:\n  hitforge conditions list 140X_dataRun3_v20")]
pub struct List {
    /// A global tag's name, a conditions folder, a CondDB file, RECORD=FILE or RECORD+=FILE
    #[arg(value_name = "SOURCE", value_parser = source())]
    sources: Vec<Source>,
    /// Further sources, as the other commands take them
    #[arg(short = 'c', long, value_name = "SOURCE", num_args = 1.., value_parser = source())]
    conditions: Vec<Source>,
}

impl List {
    fn run(self) -> Result<()> {
        inventory(&[self.sources, self.conditions].concat())?.iter().try_for_each(print)
    }
}

/// Print a record as a text table that -c reads back, with the source that won each channel
#[derive(Args)]
#[command(
    after_help = "Example:\n  hitforge conditions show ecal.pedestals --channel=-85,1,0 --run 380000 -c global_tag.db"
)]
pub struct Show {
    /// The record, such as ecal.pedestals
    #[arg(value_parser = Kind::named)]
    record: Kind,
    /// Print only this channel: a raw id, or the leading fields of its row, joined by commas
    #[arg(long, value_name = "CHANNEL", allow_hyphen_values = true)]
    channel: Vec<String>,
    /// The run, if the record changes with it
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// The luminosity block in that run
    #[arg(long, value_name = "N", default_value_t = 1, requires = "run")]
    lumi: u32,
    /// The time, if the record changes with it: 2024-06-30T12:00:00Z, or seconds since 1970
    #[arg(long, value_name = "TIME", value_parser = hitforge::parse_time)]
    time: Option<u64>,
    #[command(flatten)]
    sources: SourceArguments,
}

impl Show {
    fn run(self) -> Result<()> {
        let sources = self.sources.open()?;
        let moment = sources.moment_of(self.record, self.run.map(|run| [run, self.lumi]), self.time)?;
        let mut out = BufWriter::new(std::io::stdout().lock());
        let mut failure = None;
        let mut write =
            |line: &dyn Display| failure = failure.take().or_else(|| write_line(&mut out, line).err());
        sources.at(moment).show(self.record, &self.channel, &mut write)?;
        failure.map_or_else(|| out.flush(), Err).map_err(crate::failure::system)
    }
}

const EXPORT_EXAMPLES: &str = "Examples:
  hitforge conditions export -o conditions --from-run 380000 --to-run 380100 -c global_tag.db
  hitforge conditions export -o new.db --from-run 380000 -c ecal.intercalibration=new.txt
  hitforge conditions export -o pedestals.txt --only hcal.pedestals -c conditions";

/// Write what the sources amount to: as one conditions folder, which gives the same hits and loads fastest, or for CMSSW
#[derive(Args)]
#[command(after_help = EXPORT_EXAMPLES)]
pub struct Export {
    /// NAME.db for CondDB's SQLite, NAME.txt for one table of HCAL, NAME.xml for one of ECAL, or else a folder
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Write only these records, or those of these detectors
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out the intervals that end before this run
    #[arg(long, value_name = "N")]
    from_run: Option<u32>,
    /// Leave out the intervals that begin after this run
    #[arg(long, value_name = "N")]
    to_run: Option<u32>,
    /// Leave out the intervals that end before this time: 2024-06-30T12:00:00Z, or seconds since 1970
    #[arg(long, value_name = "TIME", value_parser = hitforge::parse_time)]
    from_time: Option<u64>,
    /// Leave out the intervals that begin after this time
    #[arg(long, value_name = "TIME", value_parser = hitforge::parse_time)]
    to_time: Option<u64>,
    /// The preset that the folder names for runs that tell no era [default: as for the sources]
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,
    #[command(flatten)]
    sources: SourceArguments,
}

impl Export {
    fn run(self) -> Result<()> {
        let sources = self.sources.open()?;
        let Self { only, preset, .. } = self;
        let (runs, times) = ([self.from_run, self.to_run], [self.from_time, self.to_time]);
        let saved = export::Export { only, runs, times, preset }.write(&sources, &self.output)?;
        sources.services().iter().for_each(|service| note(format_args!("conditions: {service}")));
        saved.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        saved
            .contents
            .iter()
            .for_each(|line| note(format_args!("wrote {line} to {}", self.output.display())));
        Ok(())
    }
}
