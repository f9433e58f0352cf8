//! The hits of a batch on the device, and their ways to the host and into the output.

use bytemuck::Pod;
use hitforge_kernels::collection::Collection as Declared;
use hitforge_kernels::hcal::charge::Window;
use hitforge_kernels::hcal::collect::{self, CollectHbhe, CollectHf, CollectHo, HcalHits};
use hitforge_kernels::hcal::hb_minus::Damage;
use hitforge_kernels::hcal::hbhe::HbheHit;
use hitforge_kernels::hcal::hf::{Anode, HfHit};
use hitforge_kernels::hcal::hit::Hit;
use hitforge_kernels::hcal::mahi::Fit;
use hitforge_runtime::{Buffer, Collections, Columns, FaultLog, Queue};

use super::Collection;
use crate::Result;

/// A slot for each digi, which may hold a hit.
pub struct Hits<T = Hit> {
    /// For each slot, and one more, the number of hits before it.
    places: Buffer<u32>,
    pub(super) slots: Buffer<T>,
}

/// The hits of HB and HE, with the steps that led to them.
pub struct HbheHits {
    /// Slot `i` is that of digi `i`.
    pub hits: Hits<HbheHit>,
    /// The charges of each digi that has a hit. The others are zeros.
    pub windows: Buffer<Window>,
    /// The amplitudes of each digi that was fitted. The others are zeros.
    pub fits: Buffer<Fit>,
}

/// The hits of HF, with what they were made of.
pub struct HfHits {
    /// Each event's slots are in the order of the phototubes' ids.
    pub hits: Hits<HfHit>,
    /// One for each digi.
    pub anodes: Buffer<Anode>,
}

impl<T: Pod> Hits<T> {
    /// `kept` has 1 for each slot with a hit and 0 for the others, and one spare element.
    pub(super) fn new(queue: &Queue, mut kept: Buffer<u32>, slots: Buffer<T>) -> Result<Self> {
        queue.prefix_sum(&mut kept)?;
        Ok(Self { places: kept, slots })
    }

    /// Waits, and returns what each slot holds.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<Option<T>>> {
        let (places, slots) = (queue.to_vec(&self.places)?, queue.to_vec(&self.slots)?);
        Ok(places.windows(2).zip(slots).map(|(ends, hit)| (ends[0] < ends[1]).then_some(hit)).collect())
    }

    /// Adds the columns that were filled from these slots.
    ///
    /// They have a row for each slot, and the offsets say how many are used. That spares a wait for the count.
    fn add<C: Declared>(
        &self,
        queue: &Queue,
        digis: &Collection,
        columns: Columns<C>,
        out: &mut Collections,
    ) -> Result<()> {
        out.add(queue.pick(&self.places, digis.offsets())?, columns);
        Ok(())
    }
}

impl HbheHits {
    /// Adds `RecHitHBHE`, with the energies of the cells in `damage` corrected.
    pub fn add_to(
        &self,
        queue: &Queue,
        digis: &Collection,
        damage: Damage,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let mut columns = Columns::<collect::HbheHits>::new(queue, digis.len())?;
        let kernel = CollectHbhe {
            digis: digis.view().digis,
            hits: self.hits.slots.read(),
            places: self.hits.places.read(),
            damage,
            out: columns.write(),
            log: log.view(),
        };
        queue.launch(digis.len(), kernel)?;
        self.hits.add(queue, digis, columns, out)
    }
}

impl HfHits {
    pub fn add_to(&self, queue: &Queue, digis: &Collection, out: &mut Collections) -> Result<()> {
        let mut columns = Columns::<collect::HfHits>::new(queue, digis.len())?;
        let Hits { slots, places } = &self.hits;
        let kernel = CollectHf { hits: slots.read(), places: places.read(), out: columns.write() };
        queue.launch(digis.len(), kernel)?;
        self.hits.add(queue, digis, columns, out)
    }
}

impl Hits {
    pub fn add_to(&self, queue: &Queue, digis: &Collection, out: &mut Collections) -> Result<()> {
        let mut columns = Columns::<HcalHits>::new(queue, digis.len())?;
        let places = self.places.read();
        let kernel =
            CollectHo { digis: digis.view().digis, hits: self.slots.read(), places, out: columns.write() };
        queue.launch(digis.len(), kernel)?;
        self.add(queue, digis, columns, out)
    }
}
