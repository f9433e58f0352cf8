//! Finds the selected events in outputs that hold digis, and in EDM files that hold digis or hits.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use hitforge_raw::{Bookmark, EventId, Index, Input, Options};

use super::feed::Part;
use crate::cmssw::{self, Chosen, Request};
use crate::error::Refusal;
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
        let is_of_cmssw = self.file.metadata().extracted.iter().any(Chosen::has_digis);
        self.read_tables(
            |column| Stored::needs(detectors, column),
            lost,
            |table, wanted| {
                let table = if is_of_cmssw { cmssw::with_all_digis(table, detectors)? } else { table };
                let stored = Stored::new(table, detectors)?;
                wanted.into_iter().try_for_each(|run| take(stored.slice(run)))
            },
        )
    }

    /// Does the same with any `columns`, and hands over each table with the stretches of its rows that are wanted.
    pub fn read_tables(
        &self,
        columns: impl Fn(&str) -> bool,
        lost: &mut Vec<String>,
        mut take: impl FnMut(RecordBatch, Vec<Range<usize>>) -> Result<()>,
    ) -> Result<()> {
        let mut tables =
            self.file.read(self.block, columns).unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
        let mut rest = &self.wanted[..];
        while rest.contains(&true)
            && let Some(table) = tables.next()
        {
            let table = match table {
                Err(error) if self.salvage && error.is_damage() => {
                    let events = rest.iter().filter(|&&wanted| wanted).count();
                    lost.push(format!("{error}. Events lost: {events}"));
                    break;
                }
                table => table?,
            };
            let (wanted, later) = rest.split_at(table.num_rows());
            rest = later;
            take(table, runs(wanted).collect())?;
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
    inputs: Vec<Input>,
    pub options: Options,
    request: Request,
    /// One of the inputs, whose columns all must have.
    model: Option<HitsFile>,
    opened: usize,
    /// The open file, its next block, and the first entry of that.
    place: Option<(Arc<HitsFile>, usize, u64)>,
    products: Vec<Chosen>,
}

impl DigiFeed {
    pub fn new(inputs: &[Input], options: Options, request: Request) -> Self {
        let inputs = inputs.to_vec();
        Self { inputs, options, request, model: None, opened: 0, place: None, products: Vec::new() }
    }

    /// Refuses inputs whose columns are not those of `file`, which is one of them.
    pub fn like(self, file: HitsFile) -> Self {
        Self { products: file.metadata().extracted.clone(), model: Some(file), ..self }
    }

    /// CMSSW's products in the files so far.
    pub fn products(&self) -> &[Chosen] {
        &self.products
    }

    /// About how many events there will be, when `done` have been done.
    pub fn expected_events(&self, done: u64) -> u64 {
        let left =
            self.place.as_ref().map_or(0.0, |(file, block, _)| 1.0 - *block as f64 / file.blocks() as f64);
        let progress = (self.opened as f64 - left) / self.inputs.len() as f64;
        done.max((done as f64 / progress) as u64)
    }

    fn open_next(&mut self) -> Result<HitsFile> {
        let input = &self.inputs[self.opened];
        self.opened += 1;
        let file = match self.model.as_ref().filter(|file| file.path() == input.path) {
            Some(file) => file.clone(),
            None if input.format.is_table() && self.request.only_digis => HitsFile::open(&input.path)?,
            None => HitsFile::of_cmssw(input, &self.request)?,
        };
        stored::check_whole(&file)?;
        if let Some(model) = self.model.as_ref().filter(|own| own.schema().fields() != file.schema().fields())
        {
            return Err(Refusal::OtherColumns { paths: [file.path().into(), model.path().into()] }.into());
        }
        for product in file.metadata().extracted.iter().chain(&file.metadata().digis) {
            if !self.products.contains(product) {
                self.products.push(product.clone());
            }
        }
        Ok(file)
    }

    /// The next block that has a selected event, or what was lost before it.
    pub fn part(&mut self) -> Result<Option<Part>> {
        match self.find() {
            Err(error) if self.options.salvage && error.is_damage() => {
                Ok(Some(Part::Lost(vec![format!("{error}. The events there are lost")])))
            }
            found => found,
        }
    }

    /// It is past a file or a block before it reads that, and so can go on after an error.
    fn find(&mut self) -> Result<Option<Part>> {
        let entries = self.options.entries.clone().unwrap_or(0..u64::MAX);
        while !self.options.selection.is_complete() {
            let (file, block, first) = match (self.place.take(), self.inputs.get(self.opened)) {
                (Some((file, block, entry)), _) if block < file.blocks() && entry < entries.end => {
                    (file, block, entry)
                }
                (_, None) => break,
                (_, Some(_)) => {
                    let file = self.open_next()?;
                    let lost = file.metadata().lost.clone();
                    let start = file.bookmark(entries.start).or(self.options.bookmark);
                    let start = start.unwrap_or(Bookmark { entry: 0, place: 0 });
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
