//! The digis of a batch on the device, and their ways from and to plain columns.

use bytemuck::Zeroable;
use hitforge_kernels::fault::Fault;
use hitforge_kernels::strip::channel::MAX_ADC;
use hitforge_kernels::strip::digi::{
    CountStripDigis, Digi, DigiView, ListStripDigis, MODULE_STRIDE, PickStripEventRows, Spans,
};
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::mode::Content;
use hitforge_kernels::strip::shots::RemoveApvShots;
use hitforge_kernels::strip::{MAX_PAIRS, PAIR_STRIPS};

use super::Modules;
use crate::columns::{Collections, Columns};
use crate::device::{Buffer, Queue};
use crate::log::FaultLog;
use crate::{Error, Result};

/// Digis as plain columns, like those of the collection `SiStripDigi`.
///
/// Within an event they are ordered by module and then by strip, and no strip occurs twice.
#[derive(Clone, Copy, Debug)]
pub struct DigiArrays<'a> {
    /// The first digi of each event, and last the number of digis.
    pub event_offsets: &'a [u32],
    /// The module of each digi.
    pub det_id: &'a [u32],
    /// Its strip.
    pub strip: &'a [u16],
    /// Its ADC value. More than 1023 counts as 1023.
    pub adc: &'a [u16],
    /// The code of its [`Content`]. If this is empty, all are zero-suppressed.
    pub content: &'a [u8],
}

/// The digis of a batch, on the device.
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
        arrays.check_shape()?;
        let (spans, events) = (modules.spans(queue), arrays.event_offsets.len() - 1);
        let mut layout =
            Layout { modules, spans, digis: Vec::new(), starts: vec![0], lens: Vec::new(), runs: 0 };
        layout.digis.reserve(arrays.adc.len() * 3 / 2);
        for (event, rows) in (0..).zip(arrays.event_offsets.windows(2)) {
            layout.add_event(event, &arrays, rows[0] as usize..rows[1] as usize, log)?;
        }
        layout.lens.push(0);
        let (digis, starts, lens) =
            (queue.copy(&layout.digis)?, queue.copy(&layout.starts)?, queue.copy(&layout.lens)?);
        Ok(Self { modules: modules.clone(), spans, events, digis, starts, lens })
    }

    /// The number of events.
    pub fn events(&self) -> usize {
        self.events
    }

    /// A view for a kernel to read.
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
        queue.launch(spans, RemoveApvShots { starts, digis, lens, log: log.view() })
    }

    /// Adds the collection `SiStripDigi`.
    pub fn add_to(&self, queue: &Queue, out: &mut Collections) -> Result<()> {
        let mut rows = queue.scratch(self.lens.len())?;
        queue.launch(self.lens.len(), CountStripDigis { lens: self.lens.read(), counts: rows.write() })?;
        let count = queue.total(&mut rows)?;
        let (mut det_id, mut strip) = (queue.scratch(count)?, queue.scratch(count)?);
        let (mut adc, mut content) = (queue.scratch(count)?, queue.scratch(count)?);
        let kernel = ListStripDigis {
            digis: self.view(),
            det_ids: queue.resident(&self.modules.det_ids)?,
            rows: rows.read(),
            det_id: det_id.write(),
            strip: strip.write(),
            adc: adc.write(),
            content: content.write(),
        };
        queue.launch(self.span_count(), kernel)?;
        let columns = Columns::new()
            .with("detId", det_id)
            .with("strip", strip)
            .with("adc", adc)
            .with("content", content);
        out.add(&["SiStripDigi"], self.event_rows(queue, &rows)?, columns);
        Ok(())
    }

    pub(super) fn span_count(&self) -> usize {
        self.events * self.spans.per_event()
    }

    /// The first row of each event, given that of each span.
    pub(super) fn event_rows(&self, queue: &Queue, span_rows: &Buffer<u32>) -> Result<Buffer<u32>> {
        let mut rows = queue.scratch(self.events + 1)?;
        let kernel =
            PickStripEventRows { spans: self.spans, span_rows: span_rows.read(), event_rows: rows.write() };
        queue.launch(self.events + 1, kernel)?;
        Ok(rows)
    }
}

impl DigiArrays<'_> {
    fn check_shape(&self) -> Result<()> {
        let (count, offsets) = (self.det_id.len(), self.event_offsets);
        let cause = if self.strip.len() != count
            || self.adc.len() != count
            || ![0, count].contains(&self.content.len())
        {
            "their columns differ in length"
        } else if offsets.first() != Some(&0)
            || !offsets.is_sorted()
            || offsets[offsets.len() - 1] as usize != count
        {
            "their event offsets do not rise from 0 to the number of digis"
        } else if count > i32::MAX as usize / 2 {
            "there are more than 2^30 of them; split the batch"
        } else {
            return Ok(());
        };
        Err(Error::Usage(format!("cannot take the strip digis: {cause}")))
    }
}

/// Plain digis on their way into spans.
struct Layout<'a> {
    modules: &'a Modules,
    spans: Spans,
    digis: Vec<Digi>,
    starts: Vec<u32>,
    lens: Vec<u32>,
    /// The runs of neighbouring strips in the open span.
    runs: usize,
}

impl Layout<'_> {
    fn add_event(
        &mut self,
        event: u32,
        arrays: &DigiArrays,
        rows: std::ops::Range<usize>,
        log: &mut FaultLog,
    ) -> Result<()> {
        let refuse = |row: usize, cause: &str| {
            let (det_id, strip) = (arrays.det_id[row], arrays.strip[row]);
            Error::Usage(format!("strip digi {row} (event {event}, module {det_id}, strip {strip}) {cause}"))
        };
        let first_span = self.lens.len();
        let (mut first, mut earliest, mut channels) = (rows.start, 0, 0);
        for same in arrays.det_id[rows].chunk_by(|a, b| a == b) {
            let module = self
                .modules
                .find(same[0])
                .ok_or_else(|| refuse(first, "is on no module of strip.modules"))?;
            if module < earliest {
                return Err(refuse(first, "is out of order: sort each event's digis by module and strip"));
            }
            self.close_spans(first_span + module / self.spans.size());
            let (mut last_strip, mut excess) = (None, false);
            for row in first..first + same.len() {
                let (strip, code) =
                    (usize::from(arrays.strip[row]), arrays.content.get(row).copied().unwrap_or(0));
                let content = *Content::ALL
                    .get(usize::from(code))
                    .ok_or_else(|| refuse(row, "has an unknown content"))?;
                // A scope's samples are numbered apart from the strips of the module's other pairs.
                let is_scope = content == Content::Scope;
                let strips =
                    if is_scope { MAX_PAIRS * MODULE_STRIDE } else { self.modules.strips[module].into() };
                if strip >= strips {
                    excess = true;
                    continue;
                }
                if content == Content::ZeroSuppressed {
                    if last_strip.is_some_and(|last| strip <= last) {
                        return Err(refuse(
                            row,
                            "is out of order or repeated: sort each event's digis by module and strip",
                        ));
                    }
                    self.runs += usize::from(last_strip.is_none_or(|last| strip != last + 1));
                    channels +=
                        usize::from(last_strip.is_none_or(|last| strip / PAIR_STRIPS != last / PAIR_STRIPS));
                    last_strip = Some(strip);
                }
                self.digis.push(Digi::new(
                    content,
                    module % self.spans.size(),
                    strip,
                    arrays.adc[row].min(MAX_ADC),
                ));
            }
            if excess {
                log.report(Fault {
                    det_id: same[0],
                    ..Fault::new(StripKind::ExcessStrips, event, Fault::NO_FED)
                });
            }
            (first, earliest) = (first + same.len(), module + 1);
        }
        self.close_spans(first_span + self.spans.per_event());
        log.count(StripKind::Channels, channels);
        Ok(())
    }

    /// Ends spans, with the room that [`DigiView::starts`] promises, until there are `count`.
    fn close_spans(&mut self, count: usize) {
        while self.lens.len() < count {
            self.lens.push(self.digis.len() as u32 - self.starts[self.lens.len()]);
            let end = (self.digis.len() + std::mem::take(&mut self.runs)).next_multiple_of(2);
            self.digis.resize(end, Digi::zeroed());
            self.starts.push(end as u32);
        }
    }
}
