//! The groups of arguments that several commands take.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use hitforge::{DetectorId, Job, Keep, Reconstruction, Settings};
use hitforge_conditions::{Source, Sources};
use hitforge_detectors::config::{Changes, Preset};
use hitforge_raw::{Input, Options, Pick, Selection};

use crate::Result;
use crate::extract::ProductArguments;
use crate::terminal::note;

/// Which events of the inputs to take.
#[derive(Args)]
#[command(next_help_heading = "Events")]
pub struct EventArguments {
    /// Pass over the first N of the selected events
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// Stop after N events
    #[arg(long, value_name = "N")]
    events: Option<u64>,
    /// Take only these events
    #[arg(long, value_name = "RUN:LUMI:EVENT", value_delimiter = ',')]
    pick: Vec<Pick>,
    /// Take only the events that this file lists as RUN:LUMI:EVENT
    #[arg(long, value_name = "FILE")]
    pick_file: Option<PathBuf>,
    /// Take only the luminosity blocks of this certification JSON
    #[arg(long, value_name = "FILE")]
    lumi_mask: Option<PathBuf>,
    /// The RAW collection, in files that have several
    #[arg(long, value_name = "LABEL[:INSTANCE[:PROCESS]]")]
    raw_label: Option<String>,
    /// Go on past damage in a file, and record what was lost
    #[arg(long)]
    salvage: bool,
}

impl EventArguments {
    pub fn options(self) -> Result<Options> {
        let picks = Some(self.pick).filter(|picks| !picks.is_empty());
        let filters = Selection::read(self.lumi_mask.as_deref(), picks, self.pick_file.as_deref())?;
        let selection = Selection { skip: self.skip, limit: self.events, ..filters };
        Ok(Options { selection, raw_label: self.raw_label, salvage: self.salvage, ..Options::default() })
    }
}

/// Where the conditions are.
#[derive(Args)]
#[command(next_help_heading = "Conditions")]
pub struct SourceArguments {
    /// A global tag's name, a conditions folder, a CondDB file, RECORD=FILE to replace a record, or RECORD+=FILE to patch it. Later ones win
    #[arg(short = 'c', long = "conditions", value_name = "SOURCE", num_args = 1.., value_parser = source())]
    sources: Vec<Source>,
    /// Use nominal constants for the records that no source has. Maps are never made up
    #[arg(long)]
    fill_nominal: bool,
    /// Go on with conditions that do not fit: implausible values, maps or constants of other data, a source with no effect
    #[arg(long)]
    allow_unmatched: bool,
}

/// Reads a source of conditions, whose name need not be UTF-8.
pub fn source() -> impl TypedValueParser<Value = Source> {
    OsStringValueParser::new().try_map(|given| Source::parse(&given))
}

impl SourceArguments {
    pub fn open(self) -> Result<Sources> {
        Ok(Sources::open(self.sources, self.fill_nominal)?.allow_unmatched(self.allow_unmatched))
    }
}

/// Changes to a preset.
#[derive(Args)]
#[command(next_help_heading = "Configuration")]
pub struct ChangeArguments {
    /// A TOML file of keys to change, as `hitforge preset` prints
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Change one key, after the files
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl ChangeArguments {
    /// `preset` wins over one that a file names.
    pub fn changes(&self, preset: Option<Preset>) -> Result<Changes> {
        let mut changes = Changes::default();
        self.config.iter().try_for_each(|path| changes.read(path))?;
        self.set.iter().try_for_each(|assignment| changes.set(assignment))?;
        changes.preset = preset.or(changes.preset);
        Ok(changes)
    }
}

/// What to reconstruct, and how.
#[derive(Args)]
#[command(next_help_heading = "Configuration")]
pub struct SettingArguments {
    /// The detectors to reconstruct
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "ecal,hcal,strip")]
    detectors: Vec<DetectorId>,
    /// What to write besides the hits
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Keep::NAMES)]
    keep: Vec<String>,
    /// Only these columns, such as RecHitEB.energy,RecHitEB.eta,RecHitHF. A collection's name means its default fields
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    columns: Vec<String>,
    /// Only the rows that pass, such as 'RecHitEB.energy>0.5', with < <= > >= == or !=. Repeat it for more cuts
    #[arg(long = "cut", value_name = "CUT")]
    cuts: Vec<String>,
    /// run3-2025, run3, run3-hlt, run2, run2-hlt or run1 [default: the offline preset of each event's run]
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,
    /// The time of events that have none, such as 2024-06-30T12:00:00Z, or in seconds since 1970
    #[arg(long, value_name = "TIME", value_parser = hitforge::parse_time)]
    time: Option<u64>,
    /// The run that chooses the conditions and the era, as for a test stand [default: each event's own]
    #[arg(long, value_name = "N")]
    run: Option<NonZeroU32>,
    #[command(flatten)]
    changes: ChangeArguments,
}

impl SettingArguments {
    pub fn reconstruction(self, sources: Sources) -> Result<Reconstruction> {
        let keep = Keep::of(&self.keep)?;
        let changes = self.changes.changes(self.preset)?;
        let Self { detectors, columns, cuts, time, run, .. } = self;
        Reconstruction::new(Settings { detectors, keep, columns, cuts, changes, time, run }, sources)
    }
}

/// How many threads to use.
#[derive(Args, Default)]
pub struct ThreadArguments {
    /// The number of threads [default: one for each available core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl ThreadArguments {
    /// Replaces the default number, if another was given.
    pub fn apply(&self, threads: &mut NonZeroUsize) {
        *threads = self.threads.unwrap_or(*threads);
    }
}

/// Where to run.
#[derive(Args)]
#[command(next_help_heading = "Hardware")]
pub struct DeviceArguments {
    /// auto (the first GPU that works, or else the CPU), cpu, cuda or cuda:N. The results are the same on all
    #[arg(long, value_name = "NAME", default_value = "auto")]
    pub device: String,
    #[command(flatten)]
    threads: ThreadArguments,
    /// The MiB of RAW data in a batch [default: by the device]. The results are the same for all
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u64).range(0..=512))]
    batch_size: Option<u64>,
}

impl DeviceArguments {
    pub fn job(&self, inputs: Vec<Input>, reconstruction: Reconstruction) -> Result<Job> {
        let mut job = Job::new(inputs, reconstruction, self.device.parse()?);
        job.device.passed_over().iter().for_each(|reason| note(format_args!("warning: {reason}")));
        self.threads.apply(&mut job.threads);
        job.batch_bytes = self.batch_size.map(|mebibytes| mebibytes << 20);
        Ok(job)
    }
}

/// All that makes a job but its inputs.
#[derive(Args)]
pub struct JobArguments {
    /// Fail at the first fault that loses data
    #[arg(long)]
    strict: bool,
    /// Start from the digis of EDM files that have RAW data too
    #[arg(long, conflicts_with = "raw_label")]
    from_digis: bool,
    #[command(flatten)]
    products: ProductArguments,
    #[command(flatten)]
    sources: SourceArguments,
    #[command(flatten)]
    settings: SettingArguments,
    #[command(flatten)]
    events: EventArguments,
    #[command(flatten)]
    device: DeviceArguments,
}

impl JobArguments {
    pub fn job(self, inputs: &[PathBuf]) -> Result<Job> {
        let reconstruction = self.settings.reconstruction(self.sources.open()?)?;
        let inputs = Input::resolve(inputs)?;
        let reading = self.events.options()?;
        let (from_digis, products) = (self.from_digis, self.products.tags);
        Ok(Job {
            reading,
            from_digis,
            products,
            strict: self.strict,
            ..self.device.job(inputs, reconstruction)?
        })
    }
}
