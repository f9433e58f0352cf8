//! A job whose output is a row for each channel: from events, or from other files of sums.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use super::run::Start;
use super::{Job, Outcome, Progress, follow, repeated_inputs};
use crate::output::{ArrowFile, Format, HitsFile, Packer, ParquetFile, Sink};
use crate::reconstruction::{Delivery, Piece};
use crate::sums::{self, About, Adder, By, Merger, Misuse, Store};
use crate::{DetectorId, Error, Keep, Metadata, Result, Settings, choice};

impl Job {
    /// Sums the hits and clusters that pass the cuts, [channel by channel](crate::sums), into a file whose name ends in
    /// `.parquet` or `.arrow`. Inputs that are files of sums are merged. By default the sums are for the whole job, and merged
    /// ones stay grouped as they were. All else is as in [`write`](Self::write).
    pub fn sum(
        &self,
        path: &Path,
        by: Option<By>,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Outcome> {
        let began = Instant::now();
        let (format, kind) = Format::of_sums(path)?;
        let (destination, file) = self.create(path, kind)?;
        let mut store = Store::new(path);
        let first = self.inputs.first().filter(|input| input.format.is_table());
        let first = first.map(|input| HitsFile::open(&input.path)).transpose()?;
        let mut outcome = match first.filter(|first| first.metadata().sums.is_some()) {
            Some(first) => self.merge(&first, by, &mut store, &mut watch, began)?,
            None => self.add_up(by.unwrap_or(By::Job), &mut store, &mut watch)?,
        };

        let events = outcome.summary.events;
        let metadata = &outcome.metadata;
        let go_on =
            || watch(Progress { events, expected_events: events }).continue_value().ok_or(Error::Interrupted);
        write(format, file, path, store, metadata, go_on)?;
        destination.commit()?;
        outcome.elapsed = began.elapsed();
        Ok(outcome)
    }

    fn add_up(
        &self,
        by: By,
        store: &mut Store,
        watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Outcome> {
        let own = self.reconstruction.to_host().choice;
        let choice = sums::choice(self.reconstruction.settings(), &own)?;
        let [columns, _] = choice::describe(&choice);
        let adder = Adder::new(&self.device, self.threads, by)?;
        let job = Self { batch_bytes: Some(self.batch_size_for(&choice)), ..self.clone() };
        let start = Start::new(&job, 0, Delivery { choice: choice.into(), stays_on_device: true })?;
        let mut outcome = follow(start.run(adder.clone())?, |tables| store.extend(tables), watch)?;
        let (groups, tables) = super::thread_pool(Some(self.threads))?.install(|| adder.finish())?;
        store.extend(tables)?;
        outcome.metadata.columns = columns;
        outcome.metadata.configuration = self.reconstruction.configurations();
        outcome.metadata.sums = Some(About::new(by, groups, &outcome.summary));
        Ok(outcome)
    }

    fn merge(
        &self,
        first: &HitsFile,
        by: Option<By>,
        store: &mut Store,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
        began: Instant,
    ) -> Result<Outcome> {
        let Settings { detectors, keep, columns, cuts, changes, time, run } = self.reconstruction.settings();
        let is_whole = *detectors == DetectorId::ALL && columns.is_empty() && cuts.is_empty();
        let is_plain = *keep == Keep::default() && changes.is_empty() && time.is_none() && run.is_none();
        if !(is_whole && is_plain && self.reading.selection.takes_all()) {
            return Err(Misuse::TooLate.into());
        }
        let sources = self.reconstruction.sources();
        let mut merger = Merger::new(first, by, sources.allows_unmatched());
        for (done, input) in (1..).zip(&self.inputs) {
            merger.add(input, store)?;
            let events = merger.events();
            let expected_events = events.saturating_mul(self.inputs.len() as u64) / done;
            watch(Progress { events, expected_events }).continue_value().ok_or(Error::Interrupted)?;
        }
        let mut warnings: Vec<_> = repeated_inputs(&self.inputs).collect();
        if !sources.files().is_empty() {
            warnings.push("the inputs are sums, so the conditions were not read".into());
        }
        let (summary, metadata) = merger.finish();
        let presets: BTreeSet<_> = metadata.configuration.keys().map(|name| name.split(' ').next()).collect();
        if presets.len() > 1 {
            warnings.push("the inputs were made with different presets".into());
        }
        Ok(Outcome::of_merging(summary, metadata, warnings, began))
    }
}

/// Writes a block for each group of events.
fn write(
    format: Format,
    file: File,
    path: &Path,
    mut store: Store,
    metadata: &Metadata,
    mut go_on: impl FnMut() -> Result<()>,
) -> Result<()> {
    fn all<P: Packer>(
        (mut sink, packer): (impl Sink<P::Block>, P),
        pieces: impl Iterator<Item = Result<Piece>>,
        metadata: &Metadata,
    ) -> Result<()> {
        for piece in pieces {
            let mut open = packer.open()?;
            packer.pack(&mut open, piece?)?;
            sink.write(packer.close(open)?)?;
        }
        sink.finish(metadata)
    }

    let About { by, groups, .. } = metadata.sums.as_ref().expect("the metadata is of sums");
    let schema = sums::schema(*by);
    let pieces = groups.iter().map(|group| {
        go_on()?;
        Ok(Piece { table: sums::with_keys(&store.take(group.key)?, group), on_device: None })
    });
    match format {
        Format::Parquet => all(ParquetFile::new(file, path, &schema)?, pieces, metadata),
        _ => all(ArrowFile::new(file, path, &metadata.attach(&schema))?, pieces, metadata),
    }
}
