//! The memory behind a [`Worklist`] and a [`Backlog`].

use hitforge_kernels::worklist::{Backlog, Worklist};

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
