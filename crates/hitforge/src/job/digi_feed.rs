//! Finds the selected events in outputs that hold digis.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use hitforge_raw::{Input, Options};

use crate::output::HitsFile;
use crate::{Detector, Result, Stored, table};

/// The selected events of one block, not yet read.
pub(super) struct DigiLoad {
    pub file: Arc<HitsFile>,
    pub block: usize,
    /// For each of its rows, whether it is wanted.
    wanted: Vec<bool>,
}

impl DigiLoad {
    /// Reads the events, and hands them over a few at a time.
    pub fn read(&self, detectors: &[Detector], mut take: impl FnMut(Stored) -> Result<()>) -> Result<()> {
        let mut first = 0;
        for table in self.file.read(self.block, |column| Stored::needs(detectors, column))? {
            let stored = Stored::new(table?, detectors)?;
            let rows = first..first + stored.events().len();
            first = rows.end;
            runs(&self.wanted[rows]).try_for_each(|run| take(stored.slice(run)))?;
        }
        Ok(())
    }
}

/// The stretches in which `wanted` is true.
fn runs(wanted: &[bool]) -> impl Iterator<Item = Range<usize>> {
    let stretches = wanted.chunk_by(|a, b| a == b).scan(0, |end, same| {
        *end += same.len();
        Some((same[0], *end - same.len()..*end))
    });
    stretches.filter_map(|(wanted, rows)| wanted.then_some(rows))
}

/// Goes through the blocks of the files, one file open at a time.
pub(super) struct DigiFeed {
    paths: Vec<PathBuf>,
    pub options: Options,
    opened: usize,
    /// The open file, its next block, and the first entry of that.
    place: Option<(Arc<HitsFile>, usize, u64)>,
}

impl DigiFeed {
    pub fn new(inputs: &[Input], options: Options) -> Self {
        Self {
            paths: inputs.iter().map(|input| input.path.clone()).collect(),
            options,
            opened: 0,
            place: None,
        }
    }

    /// The share of the inputs that has been handed out.
    pub fn progress(&self) -> f64 {
        let left =
            self.place.as_ref().map_or(0.0, |(file, block, _)| 1.0 - *block as f64 / file.blocks() as f64);
        (self.opened as f64 - left) / self.paths.len() as f64
    }

    /// The next block that has a selected event.
    pub fn load(&mut self) -> Result<Option<DigiLoad>> {
        while !self.options.selection.is_complete() {
            let (file, block, entry) = match (self.place.take(), self.paths.get(self.opened)) {
                (Some((file, block, entry)), _) if block < file.blocks() => (file, block, entry),
                (_, None) => break,
                (_, Some(path)) => {
                    self.opened += 1;
                    self.place = Some((Arc::new(HitsFile::open(path)?), 0, 0));
                    continue;
                }
            };
            let wanted = self.select(&file, block, entry)?;
            self.place = Some((file.clone(), block + 1, entry + wanted.len() as u64));
            if wanted.contains(&true) {
                return Ok(Some(DigiLoad { file, block, wanted }));
            }
        }
        Ok(None)
    }

    fn select(&mut self, file: &HitsFile, block: usize, first_entry: u64) -> Result<Vec<bool>> {
        let Options { selection, entries, .. } = &mut self.options;
        let mut wanted = Vec::new();
        for table in file.read(block, |column| table::ID_COLUMNS.contains(&column))? {
            for id in table::read_ids(&table?)? {
                let entry = first_entry + wanted.len() as u64;
                wanted.push(
                    entries.as_ref().is_none_or(|entries| entries.contains(&entry)) && selection.admit(id),
                );
            }
        }
        Ok(wanted)
    }
}
