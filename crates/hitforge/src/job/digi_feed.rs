//! Finds the selected events in outputs that hold digis.

use std::num::NonZeroU64;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use hitforge_raw::{Bookmark, EventId, Index, Input, Options};

use super::feed::Part;
use crate::output::HitsFile;
use crate::{DetectorId, Result, Stored, stored, table};

/// The selected events of one block, not yet read.
pub(super) struct DigiLoad {
    pub file: Arc<HitsFile>,
    block: usize,
    /// For each of its rows, whether it is wanted.
    wanted: Vec<bool>,
    salvage: bool,
}

impl DigiLoad {
    /// Reads the events, and hands them over a few at a time. Damage that is being salvaged goes to `lost`.
    pub fn read(
        &self,
        detectors: &[DetectorId],
        lost: &mut Vec<String>,
        mut take: impl FnMut(Stored) -> Result<()>,
    ) -> Result<()> {
        let tables = match self.file.read(self.block, |column| Stored::needs(detectors, column)) {
            Err(error) if self.salvage && error.is_checksum() => {
                let events = self.wanted.iter().filter(|&&wanted| wanted).count();
                lost.push(format!("{error}. Events lost: {events}"));
                return Ok(());
            }
            tables => tables?,
        };
        let mut first = 0;
        for table in tables {
            let stored = Stored::new(table?, detectors)?;
            let rows = first..first + stored.events().len();
            first = rows.end;
            runs(&self.wanted[rows]).try_for_each(|run| take(stored.slice(run)))?;
        }
        Ok(())
    }
}

fn ids(file: &HitsFile, block: usize) -> Result<Vec<EventId>> {
    let tables = file.read(block, |column| table::ID_COLUMNS.contains(&column))?;
    Ok(tables.map(|table| table::read_ids(&table?)).collect::<Result<Vec<_>>>()?.concat())
}

/// Counts the events, and marks the block in which each `stretch` of them begins.
pub(super) fn index(file: &HitsFile, stretch: NonZeroU64) -> Result<Index> {
    let mut index = Index::default();
    for block in 0..file.blocks() {
        let bookmark = Bookmark { entry: index.events, place: block as u64 };
        index.events += ids(file, block)?.len() as u64;
        index.bookmarks.resize(index.events.div_ceil(stretch.get()) as usize, bookmark);
    }
    Ok(index)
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

    /// The next block that has a selected event, or what was lost before it.
    pub fn part(&mut self) -> Result<Option<Part>> {
        match self.find() {
            Err(error) if self.options.salvage && error.is_checksum() => {
                Ok(Some(Part::Lost(vec![format!("{error}. The events there are lost")])))
            }
            found => found,
        }
    }

    /// It is past a file or a block before it reads that, and so can go on after an error.
    fn find(&mut self) -> Result<Option<Part>> {
        let entries = self.options.entries.clone().unwrap_or(0..u64::MAX);
        while !self.options.selection.is_complete() {
            let (file, block, first) = match (self.place.take(), self.paths.get(self.opened)) {
                (Some((file, block, entry)), _) if block < file.blocks() && entry < entries.end => {
                    (file, block, entry)
                }
                (_, None) => break,
                (_, Some(path)) => {
                    self.opened += 1;
                    let file = HitsFile::open(path)?;
                    stored::check_whole(&file)?;
                    let lost = file.metadata().lost.clone();
                    let start = self.options.bookmark.unwrap_or(Bookmark { entry: 0, place: 0 });
                    self.place = Some((Arc::new(file), start.place as usize, start.entry));
                    return Ok(Some(Part::Lost(lost)));
                }
            };
            let (_, _, next_entry) = self.place.insert((file.clone(), block + 1, first));
            let ids = ids(&file, block)?;
            *next_entry += ids.len() as u64;
            let is_wanted = |(id, entry)| entries.contains(&entry) && self.options.selection.admit(id);
            let wanted: Vec<_> = ids.into_iter().zip(first..).map(is_wanted).collect();
            if wanted.contains(&true) {
                return Ok(Some(Part::Digis(DigiLoad {
                    file,
                    block,
                    wanted,
                    salvage: self.options.salvage,
                })));
            }
        }
        Ok(None)
    }
}
