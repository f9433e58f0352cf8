//! The page of maps and spectra for one file.

mod calorimeter;
mod digis;
mod event;
mod faults;
mod flags;
mod frames;
mod outliers;
mod overview;
mod pulses;
mod strips;
mod sums;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;

use arrow_array::RecordBatch;
use hitforge::job::Progress;
use hitforge::output::HitsFile;
use hitforge::table::FAULTS;
use hitforge::{Metadata, Result};
use hitforge_runtime::Rows;

use self::calorimeter::Calorimeter;
use self::digis::Digis;
use self::faults::Faults;
use self::strips::Strips;
use crate::Refusal;
use crate::blocks::{self, Meter, Slot, Watch};
use crate::layers::CLUSTERS;
use crate::page::Page;
use crate::part::Part;
use crate::tally::{Merge, merge_fields};

/// Draws the maps and spectra of one output file.
pub struct Report<'a> {
    file: &'a HitsFile,
    /// The event to display, as `run:lumi:event`. Without one, it is the event with the most energy in the calorimeters.
    pub event: Option<String>,
    pub threads: NonZeroUsize,
    /// What the caller puts before the name of a job's setting, such as `keep`. Nothing by default.
    pub option_prefix: &'static str,
}

/// The event with the most energy in GeV, and of equal ones the first.
#[derive(Default)]
struct Brightest(Option<(f64, Slot)>);

impl Merge for Brightest {
    fn merge(&mut self, other: Self) {
        let both = self.0.into_iter().chain(other.0);
        self.0 = both.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
    }
}

/// Everything that is summed over events.
#[derive(Default)]
struct Totals {
    calorimeters: BTreeMap<Part, Calorimeter>,
    digis: BTreeMap<Part, Digis>,
    strips: Strips,
    faults: Faults,
    brightest: Brightest,
}

merge_fields!(Totals: calorimeters, digis, strips, faults, brightest);

/// The rows of a collection, if the table has it.
fn rows(table: &RecordBatch, name: &str) -> Result<Option<Rows>> {
    Ok(table.column_by_name(name).map(|_| Rows::of(table, name)).transpose()?)
}

impl Totals {
    fn reads(name: &str) -> bool {
        name.starts_with("RecHit") || name.starts_with("Digi") || name == CLUSTERS || name == FAULTS
    }

    fn add(&mut self, event: &RecordBatch, slot: Slot) -> Result<()> {
        let mut energy = 0.0;
        for part in Part::ALL {
            if let Some(hits) = rows(event, &part.hits())? {
                energy += self.calorimeters.entry(part).or_default().add(part, &hits);
            }
            if let Some(digis) = rows(event, &part.digis())? {
                self.digis.entry(part).or_default().add(part, &digis);
            }
        }
        self.brightest.merge(Brightest(Some((energy, slot))));
        rows(event, CLUSTERS)?.inspect(|clusters| self.strips.add(clusters));
        rows(event, FAULTS)?.map_or(Ok(()), |faults| self.faults.add(&faults))
    }

    /// Draws a section for each part that has anything, and drops the others.
    fn draw_parts(&mut self, page: &mut Page, metadata: &Metadata, events: u64) {
        let empty = self.calorimeters.extract_if(.., |_, hits| hits.is_empty());
        let empty: Vec<_> = empty.map(|(part, _)| part.name()).collect();
        if !empty.is_empty() {
            page.text(&format!("No event has a hit in {}.", empty.join(", ")));
        }
        self.digis.retain(|_, digis| !digis.is_empty());
        for part in Part::ALL {
            let hits = self.calorimeters.get(&part);
            let digis = self.digis.get(&part);
            if hits.is_some() || digis.is_some() {
                page.section(part.title());
            }
            hits.inspect(|hits| hits.draw(page, part, events));
            match digis {
                Some(digis) => digis.draw(page, part, metadata),
                None => page.plots(hits.into_iter().flat_map(|hits| hits.noise_maps(part))),
            }
        }
    }
}

impl<'a> Report<'a> {
    /// A report on `file`, with a thread for each core.
    pub fn new(file: &'a HitsFile) -> Self {
        Self { file, event: None, threads: hitforge::job::default_threads(), option_prefix: "" }
    }

    /// Reads the file, and writes the page to `path`. `watch` is told of the progress, and can stop the work.
    pub fn write(&self, path: &Path, watch: impl Fn(Progress) -> ControlFlow<()> + Sync) -> Result<()> {
        let sums = self.file.metadata().sums.as_ref().filter(|_| self.event.is_none());
        let title =
            format!("{} of {}", if sums.is_some() { "Sums" } else { "Hits" }, self.file.path().display());
        Page::write(path, &[self.file], title, |page| {
            blocks::on_threads(self.threads, self.file.blocks(), || match sums {
                Some(about) => sums::draw(page, self.file, about, &watch),
                None => self.fill(page, &watch),
            })
        })
    }

    fn fill(&self, page: &mut Page, watch: Watch) -> Result<()> {
        let events = blocks::events(self.file)?;
        let picked = self.event.as_ref().map(|wanted| {
            let found = events.iter().find(|(id, _)| id.to_string() == *wanted).map(|&(_, slot)| slot);
            found.ok_or_else(|| Refusal::NoEvent { path: self.file.path().to_owned(), event: wanted.clone() })
        });
        let picked = picked.transpose()?;

        let meter = Meter::new(events.len(), watch);
        // The first blocks of a file are its smallest, and even out the threads if they come last.
        let mut totals = blocks::fold((0..self.file.blocks()).rev(), |totals: &mut Totals, block| {
            for (row, event) in blocks::each_event(self.file, block, Totals::reads)?.enumerate() {
                totals.add(&event?, Slot { block, row })?;
                meter.tick()?;
            }
            Ok(())
        })?;

        overview::head(page, self.file.metadata(), events.len() as u64, events.iter().map(|(id, _)| id.run));
        let count = events.len() as u64;
        totals.draw_parts(page, self.file.metadata(), count);
        totals.strips.draw(page, count);
        outliers::draw(page, &totals.calorimeters, &totals.digis, &totals.strips);
        totals.faults.draw(page);
        if let Some(slot) = picked.or(totals.brightest.0.map(|(_, slot)| slot)) {
            event::draw(page, self.file, slot, picked.is_none(), self.option_prefix)?;
        }
        overview::provenance(page, self.file.metadata());
        Ok(())
    }
}
