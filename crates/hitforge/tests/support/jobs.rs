//! Whole jobs, on files that a test has or makes.

use std::ops::ControlFlow;
use std::path::Path;

use hitforge::job::Outcome;
use hitforge::{DetectorId, Device, Job, Keep, Reconstruction, Settings};
use hitforge_conditions::{Source, Sources};
use hitforge_kernels::fed::Header;
use hitforge_raw::{FrdWriter, Input, seal};
use hitforge_sim::Event;
use tempfile::TempPath;

use super::table::{Cell, Table};

/// How a job is set up, besides its inputs.
#[derive(Clone, Default)]
pub struct Setup {
    pub settings: Settings,
    pub sources: Vec<Source>,
    pub fill_nominal: bool,
    pub allow_unmatched: bool,
    pub strict: bool,
}

/// What a job wrote and said.
pub struct Done {
    pub events: Table,
    pub outcome: Outcome,
    pub file: TempPath,
}

impl Setup {
    pub fn new(detectors: &[DetectorId], sources: impl IntoIterator<Item = Source>) -> Self {
        let settings = Settings { detectors: detectors.to_vec(), ..Settings::default() };
        Self { settings, sources: sources.into_iter().collect(), ..Self::default() }
    }

    /// The same, with one more `KEY=VALUE`.
    pub fn set(&self, assignment: &str) -> Self {
        let mut setup = self.clone();
        setup.settings.changes.set(assignment).unwrap();
        setup
    }

    /// The same, with one more source.
    pub fn and(&self, source: impl Into<Source>) -> Self {
        Self { sources: [self.sources.clone(), vec![source.into()]].concat(), ..self.clone() }
    }

    pub fn keeping(&self, name: &str) -> Self {
        Self {
            settings: Settings { keep: Keep::of(&[name]).unwrap(), ..self.settings.clone() },
            ..self.clone()
        }
    }

    /// The same, with only these columns.
    pub fn giving(&self, columns: &str) -> Self {
        let mut setup = self.clone();
        setup.settings.columns = columns.split(',').map(String::from).collect();
        setup
    }

    pub fn job(&self, device: &Device, inputs: &[&Path]) -> hitforge::Result<Job> {
        let sources =
            Sources::open(self.sources.clone(), self.fill_nominal)?.allow_unmatched(self.allow_unmatched);
        let reconstruction = Reconstruction::new(self.settings.clone(), sources)?;
        Ok(Job { strict: self.strict, ..Job::new(Input::resolve(inputs)?, reconstruction, device.clone()) })
    }

    pub fn try_on(&self, device: &Device, inputs: &[&Path]) -> hitforge::Result<Done> {
        let file = tempfile::Builder::new().suffix(".parquet").tempfile().unwrap().into_temp_path();
        let outcome = self.job(device, inputs)?.write(&file, |_| ControlFlow::Continue(()))?;
        Ok(Done { events: Table::open(&file), outcome, file })
    }

    #[track_caller]
    pub fn run(&self, input: &Path) -> Done {
        self.try_on(&Device::cpu(), &[input]).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The [`explanation`] of a job that must fail.
    #[track_caller]
    pub fn refusal(&self, inputs: &[&Path]) -> String {
        explanation(self.try_on(&Device::cpu(), inputs).err().expect("the job fails"))
    }

    /// The message of a job that must fail unless unmatched conditions are allowed, and must then call attention to them.
    #[track_caller]
    pub fn mismatch(&self, inputs: &[&Path]) -> String {
        let allowed = Self { allow_unmatched: true, ..self.clone() }.try_on(&Device::cpu(), inputs).unwrap();
        let message = self.refusal(inputs);
        assert!(allowed.outcome.alerts.iter().any(|alert| alert.contains("do not fit")), "{message}");
        message
    }
}

/// An error's message, and then its remedies.
pub fn explanation(error: impl Into<hitforge::Error>) -> String {
    let error = error.into();
    format!("{error} {:?}", error.remedies())
}

impl Done {
    /// The `ATTENTION` lines of its summary.
    pub fn attention(&self) -> Vec<String> {
        self.outcome
            .to_string()
            .lines()
            .filter(|line| line.starts_with("ATTENTION"))
            .map(String::from)
            .collect()
    }

    /// A field of all rows of a collection, event after event.
    pub fn all<T: Cell>(&self, collection: &str, field: &str) -> Vec<T> {
        (0..self.events.len())
            .flat_map(|event| self.events.collection(collection, event).column(field))
            .collect()
    }

    /// The names of its configurations.
    pub fn presets(&self) -> Vec<&str> {
        self.outcome.metadata.configuration.keys().map(String::as_str).collect()
    }

    /// The kind and the FED of each fault of an event.
    pub fn faults(&self, event: usize) -> Vec<(String, u16)> {
        let faults = self.events.collection("Faults", event);
        faults.column("kind").into_iter().zip(faults.column("fed")).collect()
    }
}

/// An FRD file of these events.
pub fn frd<'a>(events: impl IntoIterator<Item = &'a Event>) -> TempPath {
    let (file, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
    let mut writer = FrdWriter::new(file).unwrap();
    events.into_iter().for_each(|event| writer.write_event(event.id, &event.fragments).unwrap());
    writer.finish().unwrap();
    path
}

/// The fragment of one FED.
pub fn fragment(event: &mut Event, fed: u16) -> &mut Vec<u64> {
    event.fragments.iter_mut().find(|words| Header(words[0]).source_id() == fed).unwrap()
}

/// Changes the header of a fragment, and mends its CRC.
pub fn change_header(words: &mut [u64], change: impl Fn(Header) -> Header) {
    words[0] = change(Header(words[0])).0;
    seal(words);
}
