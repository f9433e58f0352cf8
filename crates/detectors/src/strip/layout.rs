//! Checks plain digis, and lays them out in spans on the host.

use std::ops::Range;

use bytemuck::Zeroable;
use hitforge_kernels::fault::Fault;
use hitforge_kernels::strip::channel::MAX_ADC;
use hitforge_kernels::strip::digi::{Digi, MODULE_STRIDE, Quad, Spans};
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::mode::Content;
use hitforge_kernels::strip::{APV_STRIPS, MAX_PAIRS, PAIR_STRIPS};
use hitforge_runtime::FaultLog;

use super::Modules;
use super::digis::Unsuppressed;
use crate::{Error, Result};

/// The rows that are looked at together. A module has about twice as many digis at high pile-up.
const BLOCK: usize = 16;
/// The next module with digis is usually among this many after the last, and then needs no search.
const NEARBY_MODULES: usize = 8;

/// Digis as plain columns, like those of the collection `SiStripDigi`.
///
/// Within an event they are ordered by module and then by strip, and no strip occurs twice.
#[derive(Clone, Copy, Debug)]
pub struct DigiArrays<'a> {
    /// The first digi of each event, and last the number of digis.
    pub event_offsets: &'a [u32],
    /// The module of each digi.
    pub det_id: &'a [u32],
    pub strip: &'a [u16],
    /// Its ADC value. More than 1023 counts as 1023.
    pub adc: &'a [u16],
    /// The code of its [`Content`]. If this is empty, all are zero-suppressed.
    pub content: &'a [u8],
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
        Err(Error::argument("the strip digis", format!("cannot be taken: {cause}")))
    }
}

/// The arrays of a [`DigiView`](hitforge_kernels::strip::digi::DigiView).
pub(super) struct Layout {
    pub digis: Vec<Digi>,
    pub starts: Vec<u32>,
    pub lens: Vec<u32>,
    pub unsuppressed: Unsuppressed,
}

impl Layout {
    pub fn new(modules: &Modules, spans: Spans, arrays: DigiArrays, log: &mut FaultLog) -> Result<Self> {
        arrays.check_shape()?;
        let digis = Vec::with_capacity(arrays.adc.len() * 3 / 2 + BLOCK);
        let mut layout =
            Self { digis, starts: vec![0], lens: Vec::new(), unsuppressed: Unsuppressed::default() };
        for (number, ends) in (0..).zip(arrays.event_offsets.windows(2)) {
            let rows = ends[0] as usize..ends[1] as usize;
            let codes = arrays.content.get(rows.clone()).unwrap_or_default();
            let is_suppressed = codes.iter().fold(0, |any, code| any | code) == Content::ZeroSuppressed as u8;
            if !is_suppressed {
                let has = |content: Content| codes.contains(&(content as u8));
                layout.unsuppressed.virgin_raw.extend(has(Content::VirginRaw).then_some(number as usize));
                layout.unsuppressed.has_processed_raw |= has(Content::ProcessedRaw);
                layout.unsuppressed.has_hybrid |= has(Content::Hybrid);
            }
            Event { modules, spans, arrays, number, rows, is_suppressed }.add_to(&mut layout, log)?;
        }
        Ok(layout)
    }
}

struct Event<'a> {
    modules: &'a Modules,
    spans: Spans,
    arrays: DigiArrays<'a>,
    number: u32,
    rows: Range<usize>,
    is_suppressed: bool,
}

impl Event<'_> {
    fn add_to(&self, layout: &mut Layout, log: &mut FaultLog) -> Result<()> {
        let (mut row, mut earliest) = (self.rows.start, 0);
        for span in 0..self.spans.per_event() {
            let (own, start) = (self.spans.locate(span).1, layout.digis.len());
            while row < self.rows.end {
                let module = self.module(row, earliest)?;
                if module >= own.end {
                    break;
                }
                row = self.add_blocks(row, module, module - own.start, &mut layout.digis);
                row = self.add_rest(row, module, module - own.start, &mut layout.digis, log)?;
                earliest = module + 1;
            }
            let (runs, channels) = self.survey(&layout.digis[start..], own.start)?;
            log.count(StripKind::Channels, channels);
            layout.lens.push((layout.digis.len() - start) as u32);
            // The room that `DigiView::starts` promises.
            let end = (layout.digis.len() + runs).next_multiple_of(Quad::LEN);
            layout.digis.resize(end, Digi::zeroed());
            layout.starts.push(end as u32);
        }
        Ok(())
    }

    /// The place of a row's module, which must not be before `earliest`.
    fn module(&self, row: usize, earliest: usize) -> Result<usize> {
        let (det_id, later) = (self.arrays.det_id[row], &self.modules.det_ids[earliest..]);
        let nearby = later.iter().take(NEARBY_MODULES).position(|&own| own == det_id);
        match nearby.map(|skipped| earliest + skipped).or_else(|| self.modules.find(det_id)) {
            None => Err(self.refuse(row, "is on no module of strip.modules")),
            Some(module) if module < earliest => {
                Err(self.refuse(row, "is out of order: sort each event's digis by module and strip"))
            }
            Some(module) => Ok(module),
        }
    }

    /// Adds a module's digis from `row` on, for as long as they are ordinary and the event has a whole block left.
    /// Returns the next row. A block has no branch, so that it compiles to SIMD.
    fn add_blocks(&self, mut row: usize, module: usize, in_span: usize, digis: &mut Vec<Digi>) -> usize {
        fn block<T>(column: &[T], row: usize) -> &[T; BLOCK] {
            column[row..].first_chunk().expect("the columns have the event's rows")
        }
        let (det_id, size) = (self.modules.det_ids[module], self.modules.strips[module]);
        let mut taken = BLOCK;
        while self.is_suppressed && taken == BLOCK && row + BLOCK <= self.rows.end {
            let DigiArrays { det_id: ids, strip, adc, .. } = self.arrays;
            let (ids, strips, adcs) = (block(ids, row), block(strip, row), block(adc, row));
            let mut marks = [0u8; BLOCK];
            for at in 0..BLOCK {
                marks[at] = if (ids[at] == det_id) & (strips[at] < size) { u8::MAX } else { 0 };
            }
            taken = (u128::from_le_bytes(marks).trailing_ones() / u8::BITS) as usize;
            digis.extend(strips.iter().zip(adcs).map(|(&strip, &adc)| {
                Digi::new(
                    Content::ZeroSuppressed,
                    in_span,
                    usize::from(strip) % MODULE_STRIDE,
                    adc.min(MAX_ADC),
                )
            }));
            digis.truncate(digis.len() - BLOCK + taken);
            row += taken;
        }
        row
    }

    /// Adds a module's remaining digis one by one, and returns the next row.
    fn add_rest(
        &self,
        mut row: usize,
        module: usize,
        in_span: usize,
        digis: &mut Vec<Digi>,
        log: &mut FaultLog,
    ) -> Result<usize> {
        let (arrays, det_id, mut excess) = (&self.arrays, self.modules.det_ids[module], false);
        while row < self.rows.end && arrays.det_id[row] == det_id {
            let (strip, code) =
                (usize::from(arrays.strip[row]), arrays.content.get(row).copied().unwrap_or(0));
            let content = *Content::ALL
                .get(usize::from(code))
                .ok_or_else(|| self.refuse(row, "has an unknown content"))?;
            // A scope's samples are numbered apart from the strips of the module's other pairs.
            let is_scope = content == Content::Scope;
            let size = if is_scope { MAX_PAIRS * MODULE_STRIDE } else { self.modules.strips[module].into() };
            if strip < size {
                digis.push(Digi::new(content, in_span, strip, arrays.adc[row].min(MAX_ADC)));
            } else {
                excess = true;
            }
            row += 1;
        }
        if excess {
            log.report(Fault { det_id, ..Fault::new(StripKind::ExcessStrips, self.number, Fault::NO_FED) });
        }
        Ok(row)
    }

    /// Checks the order of a span's digis but for a scope's. Counts their runs of neighbouring strips, and their APV pairs.
    fn survey(&self, digis: &[Digi], first_module: usize) -> Result<(usize, usize)> {
        let of_strips = (!self.is_suppressed)
            .then(|| Vec::from_iter(digis.iter().copied().filter(|digi| digi.content() != Content::Scope)));
        let digis = of_strips.as_deref().unwrap_or(digis);
        let Some(later) = digis.get(1..) else { return Ok((0, 0)) };
        let (mut runs, mut pairs, mut descents) = (1u32, 1u32, 0u32);
        for (last, digi) in digis.iter().zip(later) {
            let (last, address) = (last.place(), digi.place());
            runs += u32::from(address != last + 1);
            pairs += u32::from(address / PAIR_STRIPS as u32 != last / PAIR_STRIPS as u32);
            descents += u32::from(address <= last);
        }
        if descents > 0
            && let Some((_, digi)) = digis.iter().zip(later).find(|(last, digi)| digi.place() <= last.place())
        {
            let cause = "is out of order or repeated: sort each event's digis by module and strip";
            return Err(self.refuse_digi(*digi, first_module, cause));
        }
        let is_partly_raw = |apv: &&[Digi]| {
            matches!(apv[0].content(), Content::VirginRaw | Content::ProcessedRaw) && apv.len() < APV_STRIPS
        };
        let mut apvs = of_strips.iter().flat_map(|digis| digis.chunk_by(|a, b| a.apv() == b.apv()));
        if let Some(apv) = apvs.find(is_partly_raw) {
            let cause = "is not zero-suppressed, but its APV lacks strips: give all 128";
            return Err(self.refuse_digi(apv[0], first_module, cause));
        }
        Ok((runs as usize, pairs as usize))
    }

    fn refuse_digi(&self, digi: Digi, first_module: usize, cause: &str) -> Error {
        let place = (self.modules.det_ids[first_module + digi.module()], digi.strip() as u16);
        let row = self.rows.clone().rfind(|&row| (self.arrays.det_id[row], self.arrays.strip[row]) == place);
        self.refuse(row.expect("a digi comes from a row"), cause)
    }

    fn refuse(&self, row: usize, cause: &str) -> Error {
        let (event, det_id, strip) = (self.number, self.arrays.det_id[row], self.arrays.strip[row]);
        Error::argument(format!("strip digi {row} (event {event}, module {det_id}, strip {strip})"), cause)
    }
}
