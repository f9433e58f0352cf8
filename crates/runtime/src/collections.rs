//! What the steps have made of a batch, while its kernels may still be running.
//!
//! A step allocates [`Columns`], has a kernel fill them, and adds them to the batch's [`Collections`]. Once the host knows
//! where each event's rows are, they are [`Settled`].

use std::ops::Range;
use std::sync::Arc;

use hitforge_kernels::collection::{Collection, Schema};
use hitforge_kernels::position::{LookUpPositions, Position, Positions};

use crate::group::{Column, Group, Member};
use crate::{
    Buffer, Choice, Columns, Error, Extent, FaultLog, Findings, NamedArrays, Queue, Result, Settled,
};

struct Added {
    schema: Schema,
    /// The places of its collections among the schema's names.
    places: Range<usize>,
    rows: usize,
    columns: Vec<Column>,
}

#[derive(Default)]
pub struct Collections {
    choice: Arc<Choice>,
    added: Vec<Added>,
    /// For each of those, the first row of each collection in each event.
    offsets: Vec<Buffer<u8>>,
}

impl Collections {
    /// None yet. The steps may leave out what `choice` does not need.
    pub fn new(choice: Arc<Choice>) -> Self {
        Self { choice, ..Self::default() }
    }

    pub fn choice(&self) -> &Arc<Choice> {
        &self.choice
    }

    /// Does `work` under [`FaultLog::record`] with an empty output, and gives what it added.
    pub fn settle<E: From<Error>>(
        queue: &Queue,
        choice: &Arc<Choice>,
        mut work: impl FnMut(&mut FaultLog, &mut Self) -> Result<(), E>,
    ) -> Result<(Settled, Findings), E> {
        // The offsets arrive during the log's own wait.
        let (settle, findings) = FaultLog::record(queue, |log| {
            let mut out = Self::new(choice.clone());
            work(log, &mut out)?;
            Ok::<_, E>(out.send_offsets(queue)?)
        })?;
        Ok((settle()?, findings))
    }

    /// Does the same with every column, and downloads them.
    pub fn record<E: From<Error>>(
        queue: &Queue,
        work: impl FnMut(&mut FaultLog, &mut Self) -> Result<(), E>,
    ) -> Result<(NamedArrays, Findings), E> {
        let (settled, findings) = Self::settle(queue, &Arc::default(), work)?;
        Ok((settled.download(queue)?, findings))
    }

    /// Adds the collections of `columns`, whose rows are ordered by collection and then by event. `offsets` has the first
    /// row of each such group, and then the number of rows.
    pub fn add<C: Collection>(&mut self, offsets: Buffer<u32>, columns: Columns<C>) {
        let places = columns.extent.collections(C::SCHEMA);
        let rows = columns.extent.rows;
        self.added.push(Added { schema: C::SCHEMA, places, rows, columns: columns.take_apart() });
        self.offsets.push(offsets.cast());
    }

    /// Gives more columns to the collection that was added last.
    pub fn widen_last<C: Collection>(&mut self, columns: Columns<C>) {
        self.added.last_mut().expect("a collection was added").columns.extend(columns.take_apart());
    }

    /// Gives the collections that need them the positions of their channels, from a table by dense index.
    pub fn add_positions(&mut self, queue: &Queue, table: impl Fn() -> Arc<[Position]>) -> Result<()> {
        let names: Vec<_> = <Positions>::SCHEMA.fields().map(|field| field.names[0]).collect();
        for own in self.added.iter_mut().filter(|own| self.choice.needs(own.schema.names, &names)) {
            let det_ids = Column::find(&own.columns, 0, "detId").expect("hits have ids").values.read_as();
            let extent = Extent { rows: own.rows, only: Some(0), ..Extent::default() };
            let mut positions = Columns::<Positions>::with_extent(queue, extent)?;
            let table = table();
            let kernel = LookUpPositions { det_ids, table: queue.resident(&table)?, out: positions.write() };
            queue.launch(own.rows, kernel)?;
            own.columns.extend(positions.take_apart());
        }
        Ok(())
    }

    pub fn append(&mut self, other: Self) {
        self.added.extend(other.added);
        self.offsets.extend(other.offsets);
    }

    /// Moves everything to the host, as [`Settled::download`] does.
    pub fn download(self, queue: &Queue) -> Result<NamedArrays> {
        self.send_offsets(queue)?()?.download(queue)
    }

    /// Starts the offsets on their way to the host, and gives the function that waits for them.
    fn send_offsets(self, queue: &Queue) -> Result<impl FnOnce() -> Result<Settled>> {
        let sent = queue.send(self.offsets)?;
        Ok(move || {
            let group = |(added, offsets): (Added, arrow_buffer::Buffer)| added.group(offsets.typed_data());
            let groups = self.added.into_iter().zip(sent.wait()?).map(group).collect();
            Ok(Settled { choice: self.choice, groups })
        })
    }
}

impl Added {
    fn group(self, offsets: &[u32]) -> Group {
        let events = (offsets.len() - 1) / self.places.len();
        let member = |(index, place): (usize, usize)| Member {
            name: self.schema.names[place],
            place,
            offsets: offsets[index * events..][..=events].to_vec(),
        };
        Group { members: self.places.enumerate().map(member).collect(), columns: self.columns }
    }
}
