//! The virgin raw channels of a batch, from fragments or from stored digis.

use bytemuck::Zeroable;
use hitforge_kernels::kernel::In;
use hitforge_kernels::strip::channel::{MAX_ADC, readout_order};
use hitforge_kernels::strip::digi_columns::StripDigis;
use hitforge_kernels::strip::index::{Policy, Slot};
use hitforge_kernels::strip::mode::Content;
use hitforge_kernels::strip::pedestals::Channels;
use hitforge_kernels::strip::{MAX_PAIRS, PAIR_STRIPS};
use hitforge_runtime::{Buffer, FaultLog, Queue, Table};

use crate::strip::index::Index;
use crate::strip::{Cabling, Modules};
use crate::{Error, Raw, Result, StoredDigis};

pub struct Batch<'a> {
    words: Words<'a>,
    slots: Buffer<Slot>,
    /// The events that have such channels.
    pub(super) virgin_raw: Vec<usize>,
}

enum Words<'a> {
    Fragments(In<'a, u64>),
    Packed(Buffer<u64>),
}

impl<'a> Batch<'a> {
    pub(super) fn from_raw(
        queue: &Queue,
        raw: &'a Raw,
        cabling: &Cabling,
        policy: Policy,
        log: &mut FaultLog,
    ) -> Result<Self> {
        let Index { slots, unsuppressed, .. } = Index::new(queue, raw, cabling, policy, log)?;
        Ok(Self { words: Words::Fragments(raw.words()), slots, virgin_raw: unsuppressed.virgin_raw })
    }

    /// Packs the digis as their FED did.
    pub(super) fn from_stored(queue: &Queue, stored: &StoredDigis, modules: &Modules) -> Result<Self> {
        const NAME: &str = "SiStripDigi";
        let table = Table::<StripDigis>::of(stored.table, NAME)?;
        let StripDigis { det_id, strip, adc, content } = &table.columns();
        let pairs = modules.det_ids.len() * MAX_PAIRS;
        let mut slots = vec![Slot::zeroed(); stored.events.len() * pairs];
        let mut words = Vec::new();
        let mut virgin_raw = Vec::new();
        for (event, ends) in table.offsets().windows(2).enumerate() {
            let is_virgin_raw = |&row: &usize| content[row] == Content::VirginRaw as u8;
            let rows = Vec::from_iter((ends[0] as usize..ends[1] as usize).filter(is_virgin_raw));
            virgin_raw.extend((!rows.is_empty()).then_some(event));
            for rows in rows.chunks(PAIR_STRIPS) {
                let id = det_id[rows[0]];
                let Some(module) = modules.find(id) else {
                    return Err(Error::argument(
                        format!("module {id}"),
                        "has digis, but is not in strip.modules",
                    ));
                };
                let pair = usize::from(strip[rows[0]]) / PAIR_STRIPS;
                let strips = (pair * PAIR_STRIPS..modules.strips[module].into()).take(PAIR_STRIPS);
                if !rows.iter().map(|&row| (det_id[row], strip[row].into())).eq(strips.map(|own| (id, own))) {
                    return Err(Error::StoredDigis { collection: NAME });
                }
                let mut sent = [[0; 2]; PAIR_STRIPS];
                for (strip, &row) in rows.iter().enumerate() {
                    sent[readout_order(strip)] = adc[row].min(MAX_ADC).to_le_bytes();
                }
                slots[event * pairs + module * MAX_PAIRS + pair] = Slot::virgin_raw(8 * words.len());
                words.extend(sent.as_flattened().as_chunks().0.iter().copied().map(u64::from_be_bytes));
            }
        }
        Ok(Self { words: Words::Packed(queue.copy(&words)?), slots: queue.copy(&slots)?, virgin_raw })
    }

    pub(super) fn view(&self) -> Channels<'_> {
        let words = match &self.words {
            Words::Fragments(words) => *words,
            Words::Packed(words) => words.read(),
        };
        Channels { words, slots: self.slots.read() }
    }
}
