//! The memory behind a [`Worklist`] and a [`Backlog`].

use hitforge_kernels::worklist::{Backlog, Bins, ListByBin, Worklist};

use crate::{Buffer, Queue, Result};

/// A list of digis that one launch writes and later ones read. The host never learns its length, so it never waits.
pub struct List {
    digis: Buffer<u32>,
    len: Buffer<u32>,
}

impl List {
    pub fn new(queue: &Queue, digis: usize) -> Result<Self> {
        Ok(Self { digis: queue.scratch(digis)?, len: queue.zeroed(1)? })
    }

    /// A kernel's view of the list, or of all digis if there is none.
    pub fn read(list: Option<&Self>) -> Worklist<'_> {
        list.map(|list| Worklist { digis: list.digis.read(), len: list.len.read() }).unwrap_or_default()
    }

    /// A view for a kernel to add to the list. If there is none, it drops what it is given.
    pub fn write(list: Option<&mut Self>) -> Backlog<'_> {
        list.map(|list| Backlog { digis: list.digis.write(), len: list.len.counters() }).unwrap_or_default()
    }
}

impl Queue {
    /// The order of some `items`, which `launch` puts into so many `bins`.
    pub fn sort(
        &self,
        items: usize,
        bins: usize,
        launch: impl FnOnce(Bins) -> Result<()>,
    ) -> Result<Buffer<u32>> {
        let mut counts = self.zeroed(bins + 1)?;
        let mut places = self.scratch(items)?;
        launch(Bins { counts: counts.counters(), places: places.write() })?;
        self.prefix_sum(&mut counts)?;
        let mut order = self.scratch(items)?;
        self.launch(items, ListByBin { places: places.read(), starts: counts.read(), order: order.write() })?;
        Ok(order)
    }
}
