//! Goes through many files, and yields a handle for each event that is wanted.

use std::ops::Range;

use crate::error::{Problem, Result};
use crate::file::{EventFile, table_refusal};
use crate::{Bookmark, Cause, Error, EventId, Format, Handle, Input, Loss, Selection};

/// What to read, and how.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The events wanted, over all the inputs.
    pub selection: Selection,
    /// The entries of each file to consider, before the selection. This is how a file is shared among jobs.
    pub entries: Option<Range<u64>>,
    /// For a single input, the place in its [index](crate::Index) from which to look for those entries.
    pub bookmark: Option<Bookmark>,
    /// The `FEDRawDataCollection` to read from files that have several, as `label[:instance[:process]]`.
    pub raw_label: Option<String>,
    /// Whether to go on after damage. Each place is still an error, with [`Place::lost`](crate::Place::lost) set.
    pub salvage: bool,
    /// Whether to refuse a file that holds approximate clusters in place of the strips' FEDs.
    pub needs_strips: bool,
    /// Whether to leave [`EventId::simulated_era`] unknown. The history that tells it can be much of a small file.
    pub skips_history: bool,
}

/// An iterator over the selected events of some inputs. It reads only headers, and opens one file at a time.
///
/// It ends after an error, unless that error's [`Place::lost`](crate::Place::lost) is set.
pub struct Reader {
    inputs: Vec<Input>,
    options: Options,
    /// The format in words of each input that is finished, and the next input while it is open.
    descriptions: Vec<String>,
    file: Option<EventFile>,
    last: Option<EventId>,
    yielded: u64,
    failed: bool,
}

impl Reader {
    /// Starts before the first event.
    pub fn new(inputs: Vec<Input>, options: Options) -> Result<Self, Error> {
        if let Some(table) = inputs.iter().find(|input| input.format.is_table()) {
            return Err(table_refusal().in_file(&table.path));
        }
        Ok(Self {
            inputs,
            options,
            file: None,
            descriptions: Vec::new(),
            last: None,
            yielded: 0,
            failed: false,
        })
    }

    /// The selection as it stands, which knows the picked events that have not been found.
    pub fn selection(&self) -> &Selection {
        &self.options.selection
    }

    /// The inputs that have been opened, each with its format in words: the version and the collection read.
    pub fn formats(&self) -> impl Iterator<Item = (&Input, String)> {
        let current = self.file.as_ref().map(|file| file.events().describe());
        self.inputs.iter().zip(self.descriptions.iter().cloned().chain(current))
    }

    /// How many events there will be in all, if the rest of the inputs is like what has been passed.
    pub fn estimated_events(&self) -> u64 {
        let size = |inputs: &[Input]| inputs.iter().map(|input| input.size as f64).sum::<f64>();
        let (finished, rest) = self.inputs.split_at(self.descriptions.len());
        let current = self.file.as_ref().map_or(0.0, |file| file.events().progress() * size(&rest[..1]));
        let passed = size(finished) + current;
        let estimate = match &self.options.entries {
            Some(entries) => {
                entries.end.saturating_sub(entries.start).saturating_mul(self.inputs.len() as u64)
            }
            None => (self.yielded as f64 * size(&self.inputs) / passed.max(1.0)).round() as u64,
        };
        estimate
            .min(self.yielded.saturating_add(self.options.selection.limit.unwrap_or(u64::MAX)))
            .max(self.yielded)
    }

    pub(crate) fn has_remote_input(&self) -> bool {
        self.inputs.iter().any(Input::is_remote)
    }

    /// The most events that may still be wanted of the open file, if that is a plain sequence of records, or else 0.
    pub(crate) fn records_to_follow(&self) -> u64 {
        let file = self.file.as_ref().filter(|_| self.inputs[self.descriptions.len()].format != Format::Root);
        let end = self.options.entries.as_ref().map_or(u64::MAX, |entries| entries.end);
        file.map_or(0, |file| end.saturating_sub(file.entry()))
            .min(self.options.selection.limit.unwrap_or(u64::MAX))
    }

    /// Opens the next input. Under salvage, an error may still leave a part of it open.
    fn open_next(&mut self) -> Result<EventFile, Error> {
        let input = &self.inputs[self.descriptions.len()];
        let options @ Options { needs_strips, salvage, .. } = &self.options;
        let open_by = |open: fn(&Input, &Options) -> Result<EventFile>| {
            let open = || open(input, options);
            let file = open()?;
            if *needs_strips {
                file.require_strip_feds(open)?;
            }
            Ok(file)
        };
        open_by(EventFile::open).map_err(|problem: Problem| {
            let mut error = problem.in_file(&input.path);
            if *salvage && error.cause.is_damage() {
                match open_by(EventFile::rebuild) {
                    Err(failure @ Problem { cause: Cause::Remote(_), .. }) => {
                        error = failure.in_file(&input.path)
                    }
                    rebuilt => {
                        self.file = rebuilt.ok();
                        error.place.lost =
                            Some(Loss { bytes: self.file.is_none().then_some(0..input.size), events: None });
                    }
                }
            }
            if self.file.is_none() {
                self.descriptions.push("unreadable".into());
            }
            error
        })
    }

    /// The next selected event of `file`.
    fn next_in(&mut self, file: &mut EventFile) -> Result<Option<Handle>> {
        let entries = self.options.entries.clone().unwrap_or(0..u64::MAX);
        if let Some(bookmark) = self.options.bookmark {
            file.resume(bookmark);
        }
        file.advance_to(entries.start)?;
        while file.entry() < entries.end && !self.options.selection.is_complete() {
            let Some(mut handle) = file.next()? else { break };
            if !self.options.selection.admits_block_of(handle.id()) {
                continue;
            }
            let checksum = handle.located.payload.identify(&handle.storage, &mut handle.located.id);
            if self.options.selection.admit_with(handle.id(), checksum) {
                return Ok(Some(handle));
            }
        }
        file.storage().finish()?;
        Ok(None)
    }

    fn find(&mut self) -> Result<Option<Handle>, Error> {
        while self.file.is_some() || !self.options.selection.is_complete() {
            let mut file = match self.file.take() {
                Some(file) => file,
                None if self.descriptions.len() < self.inputs.len() => self.open_next()?,
                None => break,
            };
            let found = self.next_in(&mut file).map_err(|problem| {
                let mut error = file.error(problem.clone());
                if self.options.salvage && error.cause.is_damage() {
                    error.place.lost = file.recover().ok();
                }
                if error.place.lost.is_some() { error } else { file.error(file.storage().blame(problem)) }
            });
            if !matches!(found, Ok(None)) {
                self.file = Some(file);
                return found;
            }
            self.descriptions.push(file.events().describe());
        }
        Ok(None)
    }
}

impl Iterator for Reader {
    type Item = Result<Handle, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        Some(match self.find().transpose()? {
            Ok(handle) => {
                self.yielded += 1;
                Ok(Handle {
                    previous: self.last.replace(handle.id()),
                    salvage: self.options.salvage,
                    ..handle
                })
            }
            Err(mut error) => {
                error.place.last_good = self.last.or(error.place.last_good);
                self.failed = error.place.lost.is_none();
                Err(error)
            }
        })
    }
}
