//! The digis of a batch on the device, and their ways from and to plain columns.

use hitforge_kernels::strip::common_modes::StripCommonModes;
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
    pub(super) unsuppressed: Unsuppressed,
    /// With each event's first row, if they were asked for.
    pub(super) common_modes: Option<(Buffer<u32>, Columns<StripCommonModes>)>,
}

/// What the digis of a batch may have that is yet to be zero-suppressed.
#[derive(Clone, Debug, Default)]
pub(super) struct Unsuppressed {
    /// The events that have virgin raw strips, rising.
    pub virgin_raw: Vec<usize>,
    pub has_processed_raw: bool,
    pub has_hybrid: bool,
}

impl Unsuppressed {
    pub fn has_raw(&self) -> bool {
        !self.virgin_raw.is_empty() || self.has_processed_raw
    }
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
        Ok(Self {
            modules: modules.clone(),
            spans,
            events,
            digis,
            starts,
            lens,
            unsuppressed: layout.unsuppressed,
            common_modes: None,
        })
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

    pub(super) fn event_rows(&self, queue: &Queue, span_rows: &Buffer<u32>) -> Result<Buffer<u32>> {
        event_rows(queue, self.spans, self.events, span_rows)
    }
}

/// The first row of each event, given that of each span.
pub(super) fn event_rows(
    queue: &Queue,
    spans: Spans,
    events: usize,
    rows: &Buffer<u32>,
) -> Result<Buffer<u32>> {
    let first_spans = Vec::from_iter((0..=events).map(|event| (event * spans.per_event()) as u32));
    Ok(queue.pick(rows, &first_spans)?)
}
