//! From a result for each digi to the columns of a collection, which has no row for a digi without a hit.

use core::ops::Range;

use super::fault::HcalKind;
use super::hb_minus::Damage;
use super::hbhe::HbheHit;
use super::hf::HfHit;
use super::hit::{Hit, quality};
use super::{Digi, HcalId};
use crate::fault::Log;
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// The columns that every collection of hits has.
#[repr(C)]
pub struct Rows<'a> {
    /// For each item, and one more, the number of hits before it.
    pub places: In<'a, u32>,
    /// [`HcalId::raw`].
    pub id: Out<'a, u32>,
    /// [`HcalId::ieta`].
    pub ieta: Out<'a, i8>,
    /// [`HcalId::iphi`].
    pub iphi: Out<'a, u8>,
    /// [`HcalId::depth`].
    pub depth: Out<'a, u8>,
    /// [`Hit::energy`].
    pub energy: Out<'a, f32>,
    /// [`Hit::time`].
    pub time: Out<'a, f32>,
    /// [`Hit::flags`].
    pub flags: Out<'a, u32>,
    /// [`Hit::quality`].
    pub quality: Out<'a, u32>,
}

impl Rows<'_> {
    /// The row of an item. Those without a hit come after all hits, so that no part of a column is left as an earlier batch
    /// had it.
    #[inline(always)]
    fn of(&self, item: usize) -> usize {
        let (before, all) = (self.places[item] as usize, self.places[self.places.len() - 1] as usize);
        if before < self.places[item + 1] as usize { before } else { all + item - before }
    }

    #[inline(always)]
    fn set(&mut self, row: usize, cell: HcalId, hit: Hit) {
        (self.id[row], self.ieta[row]) = (cell.raw(), cell.ieta() as i8);
        (self.iphi[row], self.depth[row]) = (cell.iphi() as u8, cell.depth() as u8);
        (self.energy[row], self.time[row]) = (hit.energy, hit.time);
        (self.flags[row], self.quality[row]) = (hit.flags, hit.quality);
    }
}

/// Finds where each event's hits start. An item is an element of the offsets.
#[repr(C)]
pub struct HcalHitOffsets<'a> {
    /// Where each event's digis start, and last their number.
    pub digi_offsets: In<'a, u32>,
    /// [`Rows::places`].
    pub places: In<'a, u32>,
    /// The same for the hits.
    pub offsets: Out<'a, u32>,
}

impl Kernel for HcalHitOffsets<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for event in items {
            self.offsets[event] = self.places[self.digi_offsets[event] as usize];
        }
    }
}

/// Fills the columns of HB and HE.
#[repr(C)]
pub struct CollectHbhe<'a> {
    /// The items.
    pub digis: In<'a, Digi>,
    /// One for each digi.
    pub hits: In<'a, HbheHit>,
    /// The cells whose energies are corrected.
    pub damage: Damage,
    /// The common columns.
    pub rows: Rows<'a>,
    /// [`HbheHit::chi2`].
    pub chi2: Out<'a, f32>,
    /// [`HbheHit::raw_energy`].
    pub raw_energy: Out<'a, f32>,
    /// [`HbheHit::raw_time`].
    pub raw_time: Out<'a, f32>,
    /// [`HbheHit::tdc_time`].
    pub tdc_time: Out<'a, f32>,
    /// Counts the fits that did not converge.
    pub log: Log<'a>,
}

impl Kernel for CollectHbhe<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for i in items {
            let (row, HbheHit { hit, chi2, raw_energy, raw_time, tdc_time }) =
                (self.rows.of(i), self.hits[i]);
            let cell = self.digis[i].cell();
            self.rows.set(row, cell, Hit { energy: self.damage.correct(cell, hit.energy), ..hit });
            (self.chi2[row], self.raw_energy[row]) = (chi2, self.damage.correct(cell, raw_energy));
            (self.raw_time[row], self.tdc_time[row]) = (raw_time, tdc_time);
            self.log.count(
                l,
                HcalKind::FitNotConverged,
                u32::from(hit.quality & quality::NOT_CONVERGED != 0),
            );
        }
    }
}

/// Fills the columns of HF.
#[repr(C)]
pub struct CollectHf<'a> {
    /// The items.
    pub hits: In<'a, HfHit>,
    /// The common columns.
    pub rows: Rows<'a>,
    /// [`HfHit::charges`].
    pub charges: Out<'a, [f32; 2]>,
    /// [`HfHit::statuses`].
    pub statuses: Out<'a, [u8; 2]>,
}

impl Kernel for CollectHf<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for i in items {
            let (row, HfHit { hit, id, charges, statuses }) = (self.rows.of(i), self.hits[i]);
            self.rows.set(row, bytemuck::cast(id), hit);
            (self.charges[row], self.statuses[row]) = (charges, [statuses[0] as u8, statuses[1] as u8]);
        }
    }
}

/// Fills the columns of HO.
#[repr(C)]
pub struct CollectHo<'a> {
    /// The items.
    pub digis: In<'a, Digi>,
    /// One for each digi.
    pub hits: In<'a, Hit>,
    /// The columns.
    pub rows: Rows<'a>,
}

impl Kernel for CollectHo<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for i in items {
            self.rows.set(self.rows.of(i), self.digis[i].cell(), self.hits[i]);
        }
    }
}
