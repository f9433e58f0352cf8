//! From a result for each digi to the columns of a collection, which has no row for a digi without a hit.

use super::fault::HcalKind;
use super::hb_minus::Damage;
use super::hbhe::HbheHit;
use super::hf::HfHit;
use super::hit::{Hit, quality};
use super::{Digi, HcalId};
use crate::collection::{Write, collection};
use crate::fault::Log;
use crate::kernel::{In, Itemwise, kernel};

collection! {
    /// The hits of HO, and the columns that all other hits of HCAL start with.
    pub struct HcalHits as ["RecHitHO"] {
        /// CMSSW's id of the cell, in the new packing
        det_id: u32 as "detId",
        /// Its ring
        ieta: i8 as "ieta",
        /// Its sector
        iphi: u8 as "iphi",
        /// Its depth
        depth: u8 as "depth",
        /// In HB and HE it is 0 or more
        energy: f32 as "energy" in "GeV",
        /// −100 and below are CMSSW's codes for no time
        time: f32 as "time" in "ns",
        /// CMSSW's bits
        flags: u32 as "flags",
        /// hitforge's own bits
        quality: u32 as "quality",
    }
}

collection! {
    pub struct HbheHits as ["RecHitHBHE"] {
        ..hit: HcalHits,
        /// MAHI's χ², or −9999 without a fit
        chi2: f32 as "chi2",
        /// The energy of Method 0
        raw_energy: f32 as "eraw" in "GeV",
        /// The time of Method 0
        raw_time: f32 as "traw" in "ns",
        /// Half a ns times the TDC code of the SOI, or a code. HB's TDC has only four classes, so there it is no time
        tdc_time: f32 as "tdcTime" in "ns",
    }
}

collection! {
    pub struct HfHits as ["RecHitHF"] {
        ..hit: HcalHits,
        /// Above the pedestal. 0 for an anode that is absent or marked bad
        anode_charge: [f32; 2] as "anodeCharge" in "fC",
        /// CMSSW's status of each anode
        anode_status: [u8; 2] as "anodeStatus",
    }
}

impl HcalHits<Write<'_>> {
    /// Writes the hit of an item, and returns its row. `places` has the number of hits before each item, and last that of
    /// all. Items without a hit come after all hits, so that no part of a column is left as an earlier batch had it.
    #[inline(always)]
    fn set(&mut self, places: &[u32], item: usize, cell: HcalId, hit: Hit) -> usize {
        let before = places[item] as usize;
        let all = places[places.len() - 1] as usize;
        let row = if before < places[item + 1] as usize { before } else { all + item - before };
        self.det_id[row] = cell.raw();
        self.ieta[row] = cell.ieta() as i8;
        self.iphi[row] = cell.iphi() as u8;
        self.depth[row] = cell.depth() as u8;
        self.energy[row] = hit.energy;
        self.time[row] = hit.time;
        self.flags[row] = hit.flags;
        self.quality[row] = hit.quality;
        row
    }
}

kernel! {
    /// Fills the columns of HB and HE, and counts the fits that did not converge. An item is a digi.
    pub struct CollectHbhe<'a> {
        pub digis: In<'a, Digi>,
        pub hits: In<'a, HbheHit>,
        pub places: In<'a, u32>,
        /// The cells whose energies are corrected.
        pub damage: Damage,
        pub out: HbheHits<Write<'a>>,
        pub log: Log<'a>,
    }
}

impl Itemwise for CollectHbhe<'_> {
    #[inline(always)]
    fn item(&mut self, i: usize) {
        let HbheHit { hit, chi2, raw_energy, raw_time, tdc_time } = self.hits[i];
        let cell = self.digis[i].cell();
        let energy = self.damage.correct(cell, hit.energy);
        let row = self.out.hit.set(&self.places, i, cell, Hit { energy, ..hit });
        self.out.chi2[row] = chi2;
        self.out.raw_energy[row] = self.damage.correct(cell, raw_energy);
        self.out.raw_time[row] = raw_time;
        self.out.tdc_time[row] = tdc_time;
        self.log.count(HcalKind::FitNotConverged, u32::from(hit.quality & quality::NOT_CONVERGED != 0));
    }
}

kernel! {
    /// Fills the columns of HF. An item is a slot.
    pub struct CollectHf<'a> {
        pub hits: In<'a, HfHit>,
        pub places: In<'a, u32>,
        pub out: HfHits<Write<'a>>,
    }
}

impl Itemwise for CollectHf<'_> {
    #[inline(always)]
    fn item(&mut self, i: usize) {
        let HfHit { hit, id, charges, statuses } = self.hits[i];
        let row = self.out.hit.set(&self.places, i, bytemuck::cast(id), hit);
        self.out.anode_charge[row] = charges;
        self.out.anode_status[row] = [statuses[0] as u8, statuses[1] as u8];
    }
}

kernel! {
    /// Fills the columns of HO. An item is a digi.
    pub struct CollectHo<'a> {
        pub digis: In<'a, Digi>,
        pub hits: In<'a, Hit>,
        pub places: In<'a, u32>,
        pub out: HcalHits<Write<'a>>,
    }
}

impl Itemwise for CollectHo<'_> {
    #[inline(always)]
    fn item(&mut self, i: usize) {
        self.out.set(&self.places, i, self.digis[i].cell(), self.hits[i]);
    }
}
