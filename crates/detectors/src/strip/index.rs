//! From fragments to the place of each APV pair's bytes.

use hitforge_kernels::fed::{Fragment, Subdetector};
use hitforge_kernels::strip::MAX_PAIRS;
use hitforge_kernels::strip::buffer::FedBuffer;
use hitforge_kernels::strip::common_modes::{CountStripCommonModes, ListStripCommonModes, StripCommonModes};
use hitforge_kernels::strip::digi::Spans;
use hitforge_kernels::strip::header::Format;
use hitforge_kernels::strip::index::{IndexStripFeds, Policy, Slot};
use hitforge_kernels::strip::mode::{Mode, Packing};
use hitforge_raw::{Batch, has_valid_crc};
use hitforge_runtime::{Buffer, Columns, FaultLog, Queue};

use super::Cabling;
use super::digis::{Unsuppressed, event_rows};
use crate::{Error, Raw, Result};

/// The checked channels of a batch.
pub(super) struct Index<'a> {
    pub raw: &'a Raw<'a>,
    pub cabling: &'a Cabling,
    pub policy: Policy,
    pub spans: Spans,
    pub fragments: Buffer<Fragment>,
    /// Those of all the fragments.
    pub bytes: usize,
    pub slots: Buffer<Slot>,
    /// What the FEDs' modes allow.
    pub unsuppressed: Unsuppressed,
}

impl<'a> Index<'a> {
    pub fn new(
        queue: &Queue,
        raw: &'a Raw,
        cabling: &'a Cabling,
        policy: Policy,
        log: &mut FaultLog,
    ) -> Result<Self> {
        let (list, bytes) = strip_fragments(raw.batch)?;
        let spans = cabling.modules.spans(queue);
        let fragments = queue.copy(&list)?;
        let mut slots = queue.zeroed(raw.batch.len() * spans.modules() * MAX_PAIRS)?;
        let mut may_be_unsuppressed = queue.zeroed(1)?;
        let kernel = IndexStripFeds {
            words: raw.words(),
            fragments: fragments.read(),
            cabling: cabling.view(queue)?,
            policy,
            slots: slots.write(),
            unsuppressed: may_be_unsuppressed.counters(),
            log: log.view(),
        };
        queue.launch(list.len(), kernel)?;
        let unsuppressed = match queue.get(&may_be_unsuppressed, [0])? {
            [0] => Unsuppressed::default(),
            _ => survey(&list, raw.batch.words()),
        };
        Ok(Self { raw, cabling, policy, spans, fragments, bytes, slots, unsuppressed })
    }

    pub fn span_count(&self) -> usize {
        self.raw.batch.len() * self.spans.per_event()
    }

    /// The common modes that the FEDs sent, with each event's first row.
    pub fn common_modes(&self, queue: &Queue) -> Result<(Buffer<u32>, Columns<StripCommonModes>)> {
        let (spans, slots) = (self.spans, self.slots.read());
        let mut rows = queue.scratch(self.span_count() + 1)?;
        queue.launch(self.span_count(), CountStripCommonModes { spans, slots, counts: rows.write() })?;
        let mut columns = Columns::<StripCommonModes>::new(queue, queue.total(&mut rows)?)?;
        let kernel = ListStripCommonModes {
            words: self.raw.words(),
            spans,
            slots,
            det_ids: queue.resident(&self.cabling.modules.det_ids)?,
            rows: rows.read(),
            out: columns.write(),
        };
        queue.launch(self.span_count(), kernel)?;
        Ok((event_rows(queue, spans, self.raw.batch.len(), &rows)?, columns))
    }
}

/// Reads the modes on the host. That misses the cache at every fragment, so ordinary data are spared it.
fn survey(fragments: &[Fragment], words: &[u64]) -> Unsuppressed {
    let mut found = Unsuppressed::default();
    for fragment in fragments {
        let Ok(buffer) = FedBuffer::open(fragment.words(words)) else { continue };
        let event = fragment.event as usize;
        match buffer.mode {
            Mode::VirginRaw if found.virgin_raw.last() != Some(&event) => {
                found.virgin_raw.extend(buffer.has_virgin_raw_strips().then_some(event));
            }
            Mode::ProcessedRaw => found.has_processed_raw = true,
            mode => {
                found.has_hybrid |= mode == Mode::ZeroSuppressed || mode.packing() == Some(Packing::Dense)
            }
        }
    }
    found
}

/// The strip fragments of the events' own triggers, and their bytes. A word-swapped one fails the DAQ's CRC, which the
/// FED computed before the swap, so that is checked again.
pub(super) fn strip_fragments(batch: &Batch) -> Result<(Vec<Fragment>, usize)> {
    let mut fragments: Vec<_> =
        batch.fragments_of(Subdetector::Strip).filter(|fragment| !fragment.is_out_of_sync()).collect();
    let bytes: usize = fragments.iter().map(|fragment| 8 * fragment.len as usize).sum();
    if i32::try_from(bytes).is_err() {
        return Err(Error::argument(
            "a batch",
            format!("has {bytes} bytes of strip data, over the limit of 2 GiB; split it"),
        ));
    }
    for fragment in fragments.iter_mut().filter(|fragment| fragment.has_wrong_crc()) {
        let words = fragment.words(batch.words());
        let format =
            words.get(1).and_then(|&word| Format::of(word)).filter(|format| format.swaps_inner_words());
        if format.is_some_and(|format| has_valid_crc(&format.words_for_crc(words).collect::<Vec<_>>())) {
            fragment.flags &= !Fragment::WRONG_CRC;
        }
    }
    Ok((fragments, bytes))
}
