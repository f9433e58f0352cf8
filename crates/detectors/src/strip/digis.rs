//! The digis of a batch on the device, and their ways from and to plain columns.

use hitforge_kernels::strip::digi::{Digi, DigiView, Spans};
use hitforge_kernels::strip::digi_columns::{CountStripDigis, ListStripDigis, StripDigis};
use hitforge_kernels::strip::shots::RemoveApvShots;
use hitforge_runtime::{Buffer, Collections, Columns, FaultLog, Queue};

use super::layout::Layout;
use super::{DigiArrays, Modules};
use crate::Result;

pub struct Digis {
    pub(super) modules: Modules,
    pub(super) spans: Spans,
    pub(super) events: usize,
    pub(super) digis: Buffer<Digi>,
    pub(super) starts: Buffer<u32>,
    /// With a spare element at the end.
    pub(super) lens: Buffer<u32>,
}

impl Digis {
    /// Brings plain digis to the device. Those beyond their module's last strip are dropped, with a fault.
    pub fn from_host(
        queue: &Queue,
        modules: &Modules,
        arrays: DigiArrays,
        log: &mut FaultLog,
    ) -> Result<Self> {
        let spans = modules.spans(queue);
        let (layout, events) = (Layout::new(modules, spans, arrays, log)?, arrays.event_offsets.len() - 1);
        let (digis, starts, lens) =
            (queue.copy(&layout.digis)?, queue.copy(&layout.starts)?, queue.copy(&layout.lens)?);
        Ok(Self { modules: modules.clone(), spans, events, digis, starts, lens })
    }

    pub fn events(&self) -> usize {
        self.events
    }

    pub fn view(&self) -> DigiView<'_> {
        DigiView {
            digis: self.digis.read(),
            starts: self.starts.read(),
            lens: self.lens.read(),
            spans: self.spans,
        }
    }

    /// Subtracts the common mode of the APVs that fired as a whole.
    pub fn remove_shots(&mut self, queue: &Queue, log: &mut FaultLog) -> Result<()> {
        let spans = self.span_count();
        let (starts, digis, lens) = (self.starts.read(), self.digis.write(), self.lens.write());
        Ok(queue.launch(spans, RemoveApvShots { starts, digis, lens, log: log.view() })?)
    }

    pub fn add_to(&self, queue: &Queue, out: &mut Collections) -> Result<()> {
        let mut rows = queue.scratch(self.lens.len() + 1)?;
        queue.launch(self.lens.len(), CountStripDigis { lens: self.lens.read(), counts: rows.write() })?;
        let count = queue.total(&mut rows)?;
        let mut columns = Columns::<StripDigis>::new(queue, count)?;
        let kernel = ListStripDigis {
            digis: self.view(),
            det_ids: queue.resident(&self.modules.det_ids)?,
            rows: rows.read(),
            out: columns.write(),
        };
        queue.launch(self.span_count(), kernel)?;
        out.add(self.event_rows(queue, &rows)?, columns);
        Ok(())
    }

    pub(super) fn span_count(&self) -> usize {
        self.events * self.spans.per_event()
    }

    /// The first row of each event, given that of each span.
    pub(super) fn event_rows(&self, queue: &Queue, span_rows: &Buffer<u32>) -> Result<Buffer<u32>> {
        let first_spans =
            Vec::from_iter((0..=self.events).map(|event| (event * self.spans.per_event()) as u32));
        Ok(queue.pick(span_rows, &first_spans)?)
    }
}
