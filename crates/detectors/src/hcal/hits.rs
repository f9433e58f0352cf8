//! The hits of a batch on the device, and their ways to the host and into the output.

use bytemuck::Pod;
use hitforge_kernels::hcal::charge::Window;
use hitforge_kernels::hcal::collect::{CollectHbhe, CollectHf, CollectHo, HcalHitOffsets, Rows};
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

    /// The event offsets and the columns that all hits have, which `fill` writes.
    ///
    /// The columns have a row for each slot, and the offsets say how many are used. That spares a wait for the count.
    fn columns(
        &self,
        queue: &Queue,
        digis: &Collection,
        fill: impl FnOnce(Rows) -> Result<()>,
    ) -> Result<(Buffer<u32>, Columns)> {
        let (count, places) = (self.slots.len(), self.places.read());
        let mut offsets = queue.scratch(digis.offsets().len())?;
        let events = offsets.len();
        queue.launch(
            events,
            HcalHitOffsets { digi_offsets: digis.view().offsets, places, offsets: offsets.write() },
        )?;

        let (mut id, mut energy, mut time) =
            (queue.scratch(count)?, queue.scratch(count)?, queue.scratch(count)?);
        let (mut ieta, mut iphi, mut depth) =
            (queue.scratch(count)?, queue.scratch(count)?, queue.scratch(count)?);
        let (mut flags, mut quality) = (queue.scratch(count)?, queue.scratch(count)?);
        fill(Rows {
            places,
            id: id.write(),
            ieta: ieta.write(),
            iphi: iphi.write(),
            depth: depth.write(),
            energy: energy.write(),
            time: time.write(),
            flags: flags.write(),
            quality: quality.write(),
        })?;
        let cell =
            Columns::new().with("detId", id).with("ieta", ieta).with("iphi", iphi).with("depth", depth);
        let hit =
            cell.with("energy", energy).with("time", time).with("flags", flags).with("quality", quality);
        Ok((offsets, hit))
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
        let column = || queue.scratch(digis.len());
        let (mut chi2, mut raw_energy, mut raw_time, mut tdc_time) =
            (column()?, column()?, column()?, column()?);
        let (offsets, columns) = self.hits.columns(queue, digis, |rows| {
            let kernel = CollectHbhe {
                digis: digis.view().digis,
                hits: self.hits.slots.read(),
                damage,
                rows,
                chi2: chi2.write(),
                raw_energy: raw_energy.write(),
                raw_time: raw_time.write(),
                tdc_time: tdc_time.write(),
                log: log.view(),
            };
            Ok(queue.launch(digis.len(), kernel)?)
        })?;
        let columns = columns.with("chi2", chi2).with("eraw", raw_energy).with("traw", raw_time);
        out.add(&["RecHitHBHE"], offsets, columns.with("tdcTime", tdc_time));
        Ok(())
    }
}

impl HfHits {
    /// Adds `RecHitHF`.
    pub fn add_to(&self, queue: &Queue, digis: &Collection, out: &mut Collections) -> Result<()> {
        let (mut charges, mut statuses) = (queue.scratch(digis.len())?, queue.scratch(digis.len())?);
        let (offsets, columns) = self.hits.columns(queue, digis, |rows| {
            let hits = self.hits.slots.read();
            Ok(queue.launch(
                digis.len(),
                CollectHf { hits, rows, charges: charges.write(), statuses: statuses.write() },
            )?)
        })?;
        out.add(&["RecHitHF"], offsets, columns.with("anodeCharge", charges).with("anodeStatus", statuses));
        Ok(())
    }
}

impl Hits {
    /// Adds `RecHitHO`.
    pub fn add_to(&self, queue: &Queue, digis: &Collection, out: &mut Collections) -> Result<()> {
        let (offsets, columns) = self.columns(queue, digis, |rows| {
            Ok(queue.launch(
                digis.len(),
                CollectHo { digis: digis.view().digis, hits: self.slots.read(), rows },
            )?)
        })?;
        out.add(&["RecHitHO"], offsets, columns);
        Ok(())
    }
}
