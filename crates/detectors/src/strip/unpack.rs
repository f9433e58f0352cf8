//! From fragments to digis.

use hitforge_kernels::fault::Fault;
use hitforge_kernels::fed::{Fragment, Subdetector};
use hitforge_kernels::strip::buffer::{FedBuffer, TRACKER_HEADER_BYTE};
use hitforge_kernels::strip::digi::Quad;
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::header::Format;
use hitforge_kernels::strip::index::{IndexStripFeds, MeasureStripSpans, Policy};
use hitforge_kernels::strip::short_cuts::quads::UnpackStripModules;
use hitforge_kernels::strip::unpack::UnpackStripChannels;
use hitforge_kernels::strip::{MAX_PAIRS, UNITS};
use hitforge_raw::{Batch, has_valid_crc};
use hitforge_runtime::{FaultLog, Queue};

use super::vacant::is_vacant;
use super::{Cabling, Config, Digis};
use crate::chain::Raw;
use crate::{Error, Result};

pub fn unpack(
    queue: &Queue,
    raw: &Raw,
    cabling: &Cabling,
    config: &Config,
    log: &mut FaultLog,
) -> Result<Digis> {
    unpack_with(queue, raw, cabling, config.policy(), log)
}

pub(super) fn unpack_with(
    queue: &Queue,
    raw: &Raw,
    cabling: &Cabling,
    policy: Policy,
    log: &mut FaultLog,
) -> Result<Digis> {
    let (list, bytes) = strip_fragments(raw.batch)?;
    let (events, modules) = (raw.batch.len(), cabling.modules.clone());
    let (fragments, cabling, spans) = (queue.upload(&list)?, cabling.view(queue)?, modules.spans(queue));
    let (words, fragments, span_count) = (raw.words(), fragments.read(), events * spans.per_event());

    let mut slots = queue.zeroed(events * spans.modules() * MAX_PAIRS)?;
    let kernel = IndexStripFeds { words, fragments, cabling, policy, slots: slots.write(), log: log.view() };
    queue.launch(list.len(), kernel)?;
    let (slots, mut starts) = (slots.read(), queue.scratch(span_count + 1)?);
    queue.launch(span_count, MeasureStripSpans { spans, slots, room: starts.write() })?;
    queue.prefix_sum(&mut starts)?;

    // The channels lie within the fragments. That bound spares a wait for their sum.
    let mut digis = queue.scratch(bytes + Quad::LEN * span_count)?;
    let mut lens = queue.scratch(span_count)?;
    if spans.are_modules() {
        let kernel = UnpackStripModules {
            words,
            slots,
            starts: starts.read(),
            digis: digis.write(),
            lens: lens.write(),
        };
        queue.launch(span_count, kernel)?;
    }
    let kernel = UnpackStripChannels {
        words,
        fragments,
        cabling,
        policy,
        spans,
        slots,
        starts: starts.read(),
        digis: digis.write(),
        lens: lens.write(),
        log: log.view(),
    };
    queue.launch(span_count, kernel)?;
    Ok(Digis { modules, spans, events, digis, starts, lens })
}

/// A fault for each enabled front-end unit that has fibres and sent nothing. The kernel reports only those that a cabling vouches for.
pub(super) fn missing_units(batch: &Batch) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    for fragment in strip_fragments(batch)?.0 {
        let Ok(buffer) = FedBuffer::open(fragment.words(batch.words())) else { continue };
        if buffer.check().is_ok() && !fragment.has_wrong_crc() {
            let fault = Fault::new(StripKind::UnitMissing, fragment.event, fragment.fed);
            let missing = (0..UNITS).filter(|&unit| buffer.is_enabled(unit) && !buffer.is_present(unit));
            let missing = missing.filter(|&unit| !is_vacant(fragment.fed, unit));
            faults.extend(missing.map(|_| Fault { byte: TRACKER_HEADER_BYTE as u32, ..fault }));
        }
    }
    Ok(faults)
}

/// The strip fragments of the events' own triggers, and their bytes. A word-swapped one fails the DAQ's CRC, which the
/// FED computed before the swap, so that is checked again.
fn strip_fragments(batch: &Batch) -> Result<(Vec<Fragment>, usize)> {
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
