//! Writes chosen events and FEDs, untouched, as an FRD file. It needs no conditions.
//!
//! ```no_run
//! use hitforge_raw::Input;
//! use hitforge_tools::extract::RawExtraction;
//!
//! let mut extraction = RawExtraction::new(Input::resolve(["RAW.root"])?);
//! extraction.feds = "601-654".parse().ok();
//! let extracted = extraction.write("ecal.raw".as_ref(), |_| std::ops::ControlFlow::Continue(()))?;
//! println!("{} events", extracted.events);
//! # Ok::<_, hitforge::Error>(())
//! ```

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;

use hitforge::job::{Progress, default_threads, input_warnings};
use hitforge::{Error, Result};
use hitforge_destination::{Destination, Kind};
use hitforge_raw::{Batch, Excerpt, Feds, FrdWriter, Input, Load, Options, Reader, is_extraction};
use serde::Serialize;

use crate::ranges::{ranges, spans};
use crate::{reading, wrong_usage};

const EXTRACTION: Kind = Kind { name: "earlier extraction of hitforge", recognises: is_extraction };

/// Whether an extraction to `path` is of RAW data, and not of CMSSW's products. The name's ending tells.
pub fn is_of_raw_data(path: &Path) -> Result<bool> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("raw" | "frd") => Ok(true),
        Some("parquet" | "arrow" | "root") => Ok(false),
        _ => Err(wrong_usage(format!(
            "{}: the output's name must end in .raw or .frd for RAW data, or in .parquet or .arrow for hits",
            path.display()
        ))),
    }
}

/// Which RAW data to copy.
#[derive(Clone, Debug)]
pub struct RawExtraction {
    pub inputs: Vec<Input>,
    /// Which of their events to take.
    pub reading: Options,
    /// The FEDs to take besides the trigger's, if not all.
    pub feds: Option<Feds>,
    /// The threads that read and decompress. One for each available core by default.
    pub threads: NonZeroUsize,
}

/// What an extraction wrote. Its `Display` is the closing summary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ExtractedRaw {
    pub events: u64,
    /// The distinct ids of the FEDs that were copied, in order.
    pub feds: Vec<u16>,
    /// The size of the file.
    pub bytes: u64,
    /// What was damaged, and is not in the file as it was in the input.
    pub lost: Vec<String>,
    pub warnings: Vec<String>,
}

impl RawExtraction {
    /// All events and FEDs of `inputs`.
    pub fn new(inputs: Vec<Input>) -> Self {
        Self { inputs, reading: Options::default(), feds: None, threads: default_threads() }
    }

    /// The file appears only when it is complete, and replaces only an earlier extraction. `watch` is called as events
    /// are written, and can stop the work.
    pub fn write(&self, path: &Path, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<ExtractedRaw> {
        if !matches!(is_of_raw_data(path), Ok(true)) {
            return Err(wrong_usage(format!(
                "{}: the name of an FRD file must end in .raw or .frd",
                path.display()
            )));
        }
        let reader = Reader::new(self.inputs.clone(), self.reading.clone())?;
        let inputs = self.inputs.iter().map(|input| input.path.as_path());
        let (destination, file) = Destination::create(path, EXTRACTION, inputs)?;
        let mut writer = FrdWriter::for_extraction(file).map_err(Error::writing(path))?;

        let worker = || {
            let (chosen, path) = (self.feds.clone().unwrap_or(Feds::ALL), path.to_owned());
            let mut batch = Batch::new();
            Ok(move |load: Load| {
                let mut lost = Vec::new();
                load.read(&mut batch, &mut lost)?;
                Ok((Excerpt::of(&batch, &chosen).map_err(Error::writing(&path))?, lost))
            })
        };
        let mut totals = Totals::default();
        let take = |(excerpt, lost): (Excerpt, Vec<String>)| {
            writer.write_excerpt(&excerpt).map_err(Error::writing(path))?;
            totals.add(&excerpt, lost);
            Ok(totals.events)
        };
        let finished = reading::in_order(reader, self.threads, worker, take, watch)?;
        self.check_choice(&totals)?;

        let bytes = writer.size();
        writer.finish().map_err(Error::writing(path))?;
        destination.commit()?;
        Ok(ExtractedRaw {
            events: totals.events,
            feds: totals.feds.iter().collect(),
            bytes,
            warnings: input_warnings(&self.inputs, &finished.selection, totals.events, false),
            lost: totals.losses(),
        })
    }

    /// Refuses a file that would have nothing of what was asked for.
    fn check_choice(&self, totals: &Totals) -> Result<()> {
        match &self.feds {
            Some(chosen) if totals.events > 0 && !totals.feds.iter().any(|fed| chosen.contains(fed)) => {
                let ids = spans(&ranges(chosen.iter()));
                Err(wrong_usage(format!(
                    "no event has any of the FEDs {ids}; `hitforge inspect` lists those there are"
                )))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
struct Totals {
    events: u64,
    feds: Feds,
    unframed: u64,
    stray_bytes: u64,
    lost: Vec<String>,
}

impl Totals {
    fn add(&mut self, excerpt: &Excerpt, lost: Vec<String>) {
        self.events += u64::from(excerpt.events);
        self.feds.join(&excerpt.feds);
        self.unframed += excerpt.unframed;
        self.stray_bytes += excerpt.stray_bytes;
        self.lost.extend(lost);
    }

    fn losses(mut self) -> Vec<String> {
        if let count @ 1.. = self.unframed {
            self.lost.push(format!(
                "{count} of the fragments have a wrong header or trailer. hitforge finds them in the file, and CMSSW does not"
            ));
        }
        if let bytes @ 1.. = self.stray_bytes {
            self.lost.push(format!(
                "{bytes} bytes belong to no sound fragment, and were left out. The events keep their faults"
            ));
        }
        self.lost
    }
}

impl fmt::Display for ExtractedRaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lost.iter().try_for_each(|loss| writeln!(f, "ATTENTION: {loss}"))?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}"))?;
        let ids = spans(&ranges(self.feds.iter().copied()));
        write!(f, "Events: {}; FEDs: {} ({ids}); bytes: {}", self.events, self.feds.len(), self.bytes)
    }
}
