//! `hitforge simulate`.

use std::path::{Path, PathBuf};

use clap::Args;
use hitforge::DetectorId;
use hitforge::job::Progress;
use hitforge_conditions::{Source, Sources};
use hitforge_raw::Input;
use hitforge_sim::{CONDITIONS_FOLDER, EVENTS_FILE, Occupancy, Options, Simulation, StripMode, TRUTH_FILE};

use crate::terminal::{print, watcher};
use crate::{DONE, Result};

const EXAMPLES: &str = "Example:
  hitforge simulate -o sim --events 100
  hitforge reco sim/events.raw -c sim/conditions -o hits.parquet";

/// Simulate RAW events, with their conditions and their truth
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Simulate {
    /// The folder for events.raw, conditions/ and truth.parquet
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The number of events
    #[arg(long, value_name = "N")]
    events: u64,
    /// Decides the constants and the events
    #[arg(long, value_name = "S", default_value_t = Options::default().seed)]
    seed: u64,
    /// empty, standard, heavy-ion, full, pedestal or gain-scan
    #[arg(long, value_name = "NAME", default_value_t = Occupancy::Standard)]
    occupancy: Occupancy,
    /// What the strip FEDs send: zero-suppressed, virgin-raw or hybrid
    #[arg(long, value_name = "NAME", default_value = StripMode::ZeroSuppressed.name())]
    strip_mode: StripMode,
    /// The detectors to simulate
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "ecal,hcal,strip")]
    detectors: Vec<DetectorId>,
}

impl Simulate {
    pub fn run(self) -> Result {
        let [ecal, hcal, strip] = DetectorId::ALL.map(|detector| self.detectors.contains(&detector));
        let simulation = Simulation::new(Options {
            seed: self.seed,
            occupancy: self.occupancy,
            ecal,
            hcal,
            strip,
            strip_mode: self.strip_mode,
        });
        write(&simulation, &self.output, self.events)?;
        let events = self.events;
        let folder = self.output.display();
        print(format_args!(
            "Wrote {events} events to {folder}: {EVENTS_FILE}, {CONDITIONS_FOLDER}/ and {TRUTH_FILE}"
        ))?;
        Ok(DONE)
    }
}

/// Writes a simulation's files, with a progress bar.
pub fn write(simulation: &Simulation, folder: &Path, expected_events: u64) -> Result<()> {
    let watch = watcher();
    simulation.write(folder, expected_events, |events| watch(Progress { events, expected_events }))
}

/// The events and the conditions in a simulation's folder.
pub fn open(folder: &Path) -> Result<(Vec<Input>, Sources)> {
    let sources = Sources::open([Source::path(folder.join(CONDITIONS_FOLDER))], false)?;
    Ok((Input::resolve([folder.join(EVENTS_FILE)])?, sources))
}
