//! `hitforge bench`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use hitforge::{Device, Error, Job};
use hitforge_raw::Input;
use hitforge_sim::{Options, Simulation};
use hitforge_tools::bench;

use crate::arguments::{DeviceArguments, EventArguments, SettingArguments, SourceArguments};
use crate::failure::system;
use crate::terminal::print;
use crate::{DONE, Result, signals, simulate};

/// Together they are several times as large as a CPU's or a GPU's cache.
const EVENTS: u64 = 96;

const EXAMPLES: &str = "Examples:
  hitforge bench --preset run3-hlt
  hitforge bench RAW.root -c global_tag.db --events 200 --json";

/// Time each stage and the whole job: on the CPU, and on a GPU if there is one
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Bench {
    /// Event files, of which 96 events are held in memory unless --events says otherwise [default: standard events]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// How often to repeat each measurement
    #[arg(long, value_name = "N", default_value = "5")]
    repeats: NonZeroUsize,
    /// Where to write temporary files [default: the system's folder for them]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sources: SourceArguments,
    #[command(flatten)]
    settings: SettingArguments,
    #[command(flatten)]
    events: EventArguments,
    #[command(flatten)]
    device: DeviceArguments,
}

impl Bench {
    pub fn run(self) -> Result {
        let parent = self.scratch.unwrap_or_else(std::env::temp_dir);
        let scratch = tempfile::tempdir_in(&parent).map_err(Error::writing(&parent))?;
        signals::remove_when_stopped(scratch.path());
        let mut reading = self.events.options()?;
        let events = *reading.selection.limit.get_or_insert(EVENTS);
        let (inputs, sources) = if self.inputs.is_empty() {
            simulate::write(&Simulation::new(Options::default()), scratch.path(), events)?;
            simulate::open(scratch.path())?
        } else {
            (Input::resolve(&self.inputs)?, self.sources.open()?)
        };
        let job = Job { reading, ..self.device.job(inputs, self.settings.reconstruction(sources)?)? };

        let also_cpu = (self.device.device == "auto" && job.device.is_gpu()).then(Device::cpu);
        let mut reports = Vec::new();
        for device in also_cpu.into_iter().chain([job.device.clone()]) {
            let report = bench::measure(&Job { device, ..job.clone() }, self.repeats.get(), scratch.path())?;
            if !self.json {
                print(format_args!("{report}\n"))?;
            }
            reports.push(report);
        }
        if self.json {
            print(serde_json::to_string_pretty(&reports).map_err(system)?)?;
        }
        Ok(DONE)
    }
}
