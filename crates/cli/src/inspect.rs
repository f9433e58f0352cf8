//! `hitforge inspect`.

use std::path::PathBuf;

use clap::Args;
use hitforge_raw::{Cause, Input, Process};
use hitforge_tools::inspect::{FedId, Inspection, Report};

use crate::arguments::{EventArguments, ThreadArguments};
use crate::failure::system;
use crate::terminal::{note, print, watcher};
use crate::{DONE, FAILED, Result};

/// The faults that fit on a screen below the rest of the text.
const FAULTS_SHOWN: usize = 20;

const EXAMPLES: &str = "Examples:
  hitforge inspect RAW.root
  hitforge inspect run.raw --pick 180250:1:76189 --json
  hitforge inspect run.raw --pick 180250:1:76189 --dump 611";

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
    /// Print this FED's words in each event instead, with its header and trailer decoded
    #[arg(long, value_name = "FED", value_parser = fed_id, conflicts_with_all = ["json", "max_faults"])]
    dump: Option<FedId>,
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
        if let Some(fed) = self.dump {
            return dump(&inspection, fed);
        }
        let report = inspection.run(watcher());
        if let Err(hitforge::Error::Input(error)) = &report
            && matches!(error.cause, Cause::NoRaw(_))
            && !self.json
        {
            inspection.inputs.iter().try_for_each(print_history)?;
        }
        let report = report?;
        if self.json {
            print(serde_json::to_string(&report).map_err(system)?)?;
        } else {
            let is_cut = report.fault_count > report.faults.len() as u64;
            let advice = if is_cut { ". Raise --max-faults, or look at one event with --pick" } else { "" };
            print(format_args!("{report}{advice}"))?;
        }
        Ok(status(&report))
    }
}

/// A file of hits has no RAW data to check, but tells how it was made.
fn print_history(input: &Input) -> Result<()> {
    let history = Process::history(input).unwrap_or_default();
    history.iter().try_for_each(|process| print(format_args!("{}: process {process}", input.path.display())))
}

fn fed_id(text: &str) -> std::result::Result<FedId, &'static str> {
    text.parse().ok().and_then(FedId::new).ok_or("give one FED's id, from 0 to 4095")
}

fn dump(inspection: &Inspection, fed: FedId) -> Result {
    let report = inspection.dump(fed, |text| print(format_args!("{text}\n")))?;
    if let [first, ..] = &report.missing_picks[..] {
        note(format_args!(
            "warning: {} of the picked events were not found; the first is {first}",
            report.missing_picks.len()
        ));
    }
    let is_named = report.fault_kinds.iter().any(|kind| kind.feds.contains_key(&fed.get()));
    if report.lost.is_empty() && !is_named && !report.feds.contains(&fed.get()) {
        note(format_args!("error: no event has FED {fed}; without --dump, the FEDs are listed"));
        return Ok(FAILED);
    }
    Ok(status(&report))
}

/// Tells of the first damage in a file, if there is any.
fn status(report: &Report) -> u8 {
    let Some(first) = report.lost.first() else { return DONE };
    note(format_args!("error: {first}"));
    FAILED
}
