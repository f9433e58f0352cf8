//! Collections that share their columns, and the cutting of their rows on the device.

use hitforge_kernels::collection::{Field, Shape};
use hitforge_kernels::ranked::WORD;
use hitforge_kernels::select::{
    ApplyCut, GatherLists, GatherRows, ListKeptRows, MeasureLists, Passing, RankRows,
};

use crate::arrow::bytes_of;
use crate::{Buffer, Choice, Download, Queue, Ranked, Result};

pub(crate) struct Column {
    pub field: &'static Field,
    pub list_offsets: Option<Buffer<u32>>,
    pub values: Buffer<u8>,
}

/// One collection.
pub(crate) struct Member {
    pub name: &'static str,
    /// Its place among the names of its schema.
    pub place: usize,
    /// The first row of each event, and then the end of the last.
    pub offsets: Vec<u32>,
}

/// The rows of one collection follow those of the one before.
pub(crate) struct Group {
    pub members: Vec<Member>,
    pub columns: Vec<Column>,
}

/// The rows of a group that are to stay.
pub(crate) struct Kept<'q> {
    rows: Ranked,
    /// The new offsets of one member after the other.
    offsets: Download<'q, u32>,
}

impl Column {
    /// The one that the collection at this `place` of its schema calls `name`.
    pub fn find<'a>(columns: &'a [Self], place: usize, name: &str) -> Option<&'a Self> {
        columns.iter().find(|column| column.field.name(place) == Some(name))
    }

    /// The size of a row, unless it is a list.
    pub fn row_bytes(&self) -> Option<usize> {
        let values = match self.field.shape {
            Shape::Single => 1,
            Shape::Array(len) => len,
            Shape::List => return None,
        };
        Some(values * bytes_of(self.field.number))
    }

    /// The same column with only the listed `rows`. For lists it waits.
    fn gather(&self, queue: &Queue, rows: &Buffer<u32>) -> Result<Self> {
        let (field, count) = (self.field, rows.len());
        let rows = rows.read();
        let from = self.values.read();
        let Some(from_offsets) = self.list_offsets.as_ref().map(Buffer::read) else {
            let row_bytes = self.row_bytes().expect("only lists have no size");
            let mut values = queue.scratch(count * row_bytes)?;
            queue
                .launch(count, GatherRows { rows, row_bytes: row_bytes as u32, from, to: values.write() })?;
            return Ok(Self { field, list_offsets: None, values });
        };
        let mut offsets = queue.scratch(count + 1)?;
        queue.launch(count, MeasureLists { rows, offsets: from_offsets, lens: offsets.write() })?;
        let value_bytes = bytes_of(field.number);
        let mut values = queue.scratch(queue.total(&mut offsets)? * value_bytes)?;
        let kernel = GatherLists {
            rows,
            value_bytes: value_bytes as u32,
            from_offsets,
            from,
            to_offsets: offsets.read(),
            to: values.write(),
        };
        queue.launch(count, kernel)?;
        Ok(Self { field, list_offsets: Some(offsets), values })
    }
}

impl Member {
    /// Its first row, and the one after its last.
    pub fn rows(&self) -> [u32; 2] {
        [self.offsets[0], self.offsets[self.offsets.len() - 1]]
    }

    /// Its offsets within its own rows, as Arrow has them.
    pub fn offsets_from_zero(&self) -> Vec<i32> {
        self.offsets.iter().map(|offset| (offset - self.offsets[0]) as i32).collect()
    }

    /// Its name for a column, if the choice gives that.
    pub fn name_of(&self, column: &Column, choice: &Choice) -> Option<&'static str> {
        column.field.name(self.place).filter(|field| choice.gives(self.name, field))
    }
}

impl Group {
    /// The end of the last member's rows. The columns may be longer.
    pub fn rows(&self) -> usize {
        self.members.last().map_or(0, |member| member.rows()[1] as usize)
    }

    /// The words of a bitmap that has a place for each row, and one for their end.
    fn words(&self) -> usize {
        self.rows() / WORD + 1
    }

    /// Starts to find the rows that pass the cuts, if there are any cuts.
    pub fn judge<'q>(&self, queue: &'q Queue, choice: &Choice) -> Result<Option<Kept<'q>>> {
        let mut cuts = Vec::new();
        for member in &self.members {
            for cut in choice.cuts.iter().filter(|cut| cut.collection == member.name) {
                let column = Column::find(&self.columns, member.place, cut.field);
                cuts.push((member, column.expect("a step makes what is cut on"), cut.passing, cut.threshold));
            }
        }
        let Some(&(_, any_column, ..)) = cuts.first() else { return Ok(None) };
        let unwanted = self.members.iter().filter(|member| !choice.has(&[member.name]));
        cuts.extend(unwanted.map(|member| (member, any_column, Passing::default(), 0.0)));

        let mut kept = queue.filled(self.words(), u8::MAX)?;
        for (member, column, passing, threshold) in cuts {
            let kernel = ApplyCut {
                values: column.values.read(),
                number: column.field.number,
                rows: member.rows(),
                passing,
                threshold,
                kept: kept.write(),
            };
            queue.launch(self.words(), kernel)?;
        }
        let rows = Ranked::new(queue, kept)?;
        let old: Vec<u32> = self.members.iter().flat_map(|member| &member.offsets).copied().collect();
        let mut new = queue.scratch(old.len())?;
        let uploaded = queue.upload(&old)?;
        queue.launch(old.len(), RankRows { kept: rows.view(), rows: uploaded.read(), ranks: new.write() })?;
        Ok(Some(Kept { rows, offsets: queue.download(new)? }))
    }

    /// Drops the columns and the collections that are not chosen, and the rows that are not `kept`.
    pub fn reduce(&mut self, queue: &Queue, choice: &Choice, kept: Option<Kept>) -> Result<()> {
        self.columns.retain(|column| self.members.iter().any(|own| own.name_of(column, choice).is_some()));
        if let Some(kept) = kept {
            let words = self.words();
            let offsets = kept.offsets.wait()?;
            let old = self.members.iter_mut().flat_map(|member| &mut member.offsets);
            old.zip(offsets.iter()).for_each(|(old, &new)| *old = new);

            let mut rows = queue.scratch(self.rows())?;
            queue.launch(words, ListKeptRows { kept: kept.rows.view(), rows: rows.write() })?;
            for column in &mut self.columns {
                *column = column.gather(queue, &rows)?;
            }
        }
        self.members.retain(|member| choice.has(&[member.name]));
        Ok(())
    }
}
