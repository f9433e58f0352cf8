//! Detector ids of HCAL cells and trigger towers, as CMSSW's `HcalDetId` and `HcalTrigTowerDetId` pack them.
//!
//! A cell is a tower (`ieta`, `iphi`) and a longitudinal segment (`depth`) in one of four subdetectors. In HF, depths
//! 1 and 2 are the long and short fibres, and 3 and 4 are the second anodes of the same two phototubes.

use core::fmt;

use bytemuck::{Pod, Zeroable};

use crate::bits::Field;

const DETECTOR: Field = Field::new(28, 4);
const SUBDETECTOR: Field = Field::new(25, 3);
const NEW_PACKING: Field = Field::new(24, 1);
const HCAL: u32 = 4;
const TRIGGER_TOWER: u32 = 5;
const PHI_SECTORS: u32 = 72;

/// Where one packing keeps the coordinates.
struct Packing {
    iphi: Field,
    ieta: Field,
    positive: Field,
    depth: Field,
}

const fn packing(phi_bits: u32, eta_bits: u32, depth_bits: u32) -> Packing {
    Packing {
        iphi: Field::new(0, phi_bits),
        ieta: Field::new(phi_bits, eta_bits),
        positive: Field::new(phi_bits + eta_bits, 1),
        depth: Field::new(phi_bits + eta_bits + 1, depth_bits),
    }
}

const OLD: Packing = packing(7, 6, 5);
const NEW: Packing = packing(10, 9, 4);
const TOWER: Packing = packing(7, 6, 3);
const TOWER_VERSION: Field = Field::new(17, 3);

impl Packing {
    #[inline(always)]
    fn pack(&self, subdetector: u32, positive: bool, ieta_abs: u32, iphi: u32, depth: u32) -> u32 {
        let prefix = DETECTOR.put(HCAL) | SUBDETECTOR.put(subdetector);
        let eta = self.positive.put(positive.into()) | self.ieta.put(ieta_abs);
        (prefix | eta | self.iphi.put(iphi) | self.depth.put(depth)) as u32
    }

    #[inline(always)]
    fn zside(&self, raw: u32) -> i32 {
        if self.positive.is_set(raw) { 1 } else { -1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subdetector {
    Hb = 1,
    He,
    /// The outer calorimeter, behind the solenoid.
    Ho,
    Hf,
}

/// The ranges of `|ieta|` and depth that hold a subdetector's cells of every era, and the first of their dense indices.
struct Extent {
    first_ieta: u32,
    rings: u32,
    first_depth: u32,
    depths: u32,
    first_index: u32,
}

impl Extent {
    const fn end(&self) -> u32 {
        self.first_index + self.depths * 2 * self.rings * PHI_SECTORS
    }
}

const HB: Extent = Extent { first_ieta: 1, rings: 16, first_depth: 1, depths: 4, first_index: 0 };
const HE: Extent = Extent { first_ieta: 16, rings: 14, first_depth: 1, depths: 7, first_index: HB.end() };
const HO: Extent = Extent { first_ieta: 1, rings: 15, first_depth: 4, depths: 1, first_index: HE.end() };
const HF: Extent = Extent { first_ieta: 29, rings: 13, first_depth: 1, depths: 4, first_index: HO.end() };

impl Subdetector {
    /// All four, in the order of their ids.
    pub const ALL: [Self; 4] = [Self::Hb, Self::He, Self::Ho, Self::Hf];

    pub const fn name(self) -> &'static str {
        ["HB", "HE", "HO", "HF"][self as usize - 1]
    }

    #[inline(always)]
    const fn extent(self) -> Extent {
        match self {
            Self::Hb => HB,
            Self::He => HE,
            Self::Ho => HO,
            Self::Hf => HF,
        }
    }
}

/// The id of a cell, in the packing that CMS has used since 2016.
///
/// ```
/// use hitforge_kernels::hcal::{HcalId, Subdetector};
///
/// let id = HcalId::new(Subdetector::Hb, -1, 1, 1).unwrap();
/// assert_eq!(id.raw(), 0x4310_0401);
/// assert_eq!(HcalId::from_raw(0x4200_4081), Some(id)); // the old packing
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct HcalId(u32);

impl HcalId {
    /// One more than the largest [`dense_index`](Self::dense_index).
    pub const COUNT: usize = HF.end() as usize;

    /// The cell with these coordinates, if they lie within the subdetector.
    #[inline]
    pub fn new(subdetector: Subdetector, ieta: i32, iphi: i32, depth: i32) -> Option<Self> {
        let id = Self::pack(subdetector, ieta > 0, ieta.unsigned_abs(), iphi as u32, depth as u32);
        let fits = (id.ieta(), id.iphi(), id.depth()) == (ieta, iphi, depth);
        (fits && id.dense_index().is_some()).then_some(id)
    }

    /// The id with these bits in the old or the new packing, if they name HB, HE, HO or HF.
    #[inline(always)]
    pub fn from_raw(raw: u32) -> Option<Self> {
        let ours = DETECTOR.get(raw) == HCAL && (1..=4).contains(&SUBDETECTOR.get(raw));
        let (ieta, iphi, depth) = (OLD.ieta.get(raw), OLD.iphi.get(raw), OLD.depth.get(raw));
        let converted = NEW.pack(SUBDETECTOR.get(raw), OLD.positive.is_set(raw), ieta, iphi, depth)
            | NEW_PACKING.mask() as u32;
        ours.then_some(Self(if NEW_PACKING.is_set(raw) { raw } else { converted }))
    }

    /// Every id that has a dense index, in that order.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).filter_map(Self::from_dense_index)
    }

    pub fn from_dense_index(index: usize) -> Option<Self> {
        let subdetector = Subdetector::ALL.into_iter().find(|part| index < part.extent().end() as usize)?;
        let extent = subdetector.extent();
        let index = index as u32 - extent.first_index;
        let (ring, iphi) = (index / PHI_SECTORS, index % PHI_SECTORS + 1);
        let (half, ieta) = (ring / extent.rings, ring % extent.rings + extent.first_ieta);
        Some(Self::pack(subdetector, half % 2 == 1, ieta, iphi, half / 2 + extent.first_depth))
    }

    #[inline(always)]
    fn pack(subdetector: Subdetector, positive: bool, ieta_abs: u32, iphi: u32, depth: u32) -> Self {
        Self(NEW.pack(subdetector as u32, positive, ieta_abs, iphi, depth) | NEW_PACKING.mask() as u32)
    }

    /// The cell's place in a table of [`Self::COUNT`] entries. It rises with the id, and is the same in every era.
    /// Coordinates outside the subdetector have none.
    #[inline(always)]
    pub fn dense_index(self) -> Option<usize> {
        let extent = self.subdetector().extent();
        let ring = NEW.ieta.get(self.0).wrapping_sub(extent.first_ieta);
        let layer = NEW.depth.get(self.0).wrapping_sub(extent.first_depth);
        let sector = NEW.iphi.get(self.0).wrapping_sub(1);
        (ring < extent.rings && layer < extent.depths && sector < PHI_SECTORS).then(|| {
            let half = 2 * layer + NEW.positive.get(self.0);
            (extent.first_index + (half * extent.rings + ring) * PHI_SECTORS + sector) as usize
        })
    }

    /// The bits in the new packing.
    #[inline(always)]
    pub const fn raw(self) -> u32 {
        self.0
    }

    /// The bits in the packing of Run 1. An `ieta` beyond the detector spills out of its field, as in CMSSW.
    pub fn old_raw(self) -> u32 {
        let (ieta, iphi, depth) = (NEW.ieta.get(self.0), NEW.iphi.get(self.0), NEW.depth.get(self.0));
        OLD.pack(SUBDETECTOR.get(self.0), self.ieta() > 0, 0, iphi, depth) | (ieta * OLD.ieta.put(1) as u32)
    }

    #[inline(always)]
    pub fn subdetector(self) -> Subdetector {
        match SUBDETECTOR.get(self.0) {
            2 => Subdetector::He,
            3 => Subdetector::Ho,
            4 => Subdetector::Hf,
            _ => Subdetector::Hb,
        }
    }

    #[inline(always)]
    pub fn zside(self) -> i32 {
        NEW.zside(self.0)
    }

    /// The ring in pseudorapidity, from 1 to 41 on either side.
    #[inline(always)]
    pub fn ieta(self) -> i32 {
        self.zside() * NEW.ieta.get(self.0) as i32
    }

    /// The 5° sector, from 1 to 72. A wider cell has the number of its first.
    #[inline(always)]
    pub fn iphi(self) -> i32 {
        NEW.iphi.get(self.0) as i32
    }

    /// The longitudinal segment, from 1.
    #[inline(always)]
    pub fn depth(self) -> i32 {
        NEW.depth.get(self.0) as i32
    }

    /// The tower: this id with every depth bit set.
    #[inline(always)]
    pub fn tower(self) -> u32 {
        self.0 | NEW.depth.mask() as u32
    }

    /// Whether this is the second anode of an HF phototube.
    #[inline(always)]
    pub fn is_second_anode(self) -> bool {
        self.subdetector() == Subdetector::Hf && self.depth() > 2
    }

    /// The first anode of the same HF phototube, which is also the phototube's id. Other cells stay as they are.
    #[inline(always)]
    pub fn first_anode(self) -> Self {
        if self.is_second_anode() { self.at_depth(self.depth() - 2) } else { self }
    }

    /// The second anode of the same HF phototube. Other cells stay as they are.
    #[inline(always)]
    pub fn second_anode(self) -> Self {
        let first = self.subdetector() == Subdetector::Hf && !self.is_second_anode();
        if first { self.at_depth(self.depth() + 2) } else { self }
    }

    #[inline(always)]
    fn at_depth(self, depth: i32) -> Self {
        Self(NEW.depth.replace(self.0.into(), depth as u32) as u32)
    }
}

impl fmt::Display for HcalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.subdetector().name();
        write!(f, "{name} ieta {} iphi {} depth {}", self.ieta(), self.iphi(), self.depth())
    }
}

impl fmt::Debug for HcalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The id of a trigger tower. Version 1 is the finer HF segmentation that the trigger has used since 2016.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct TriggerTowerId(u32);

impl TriggerTowerId {
    /// The tower with these coordinates, if they fit the id.
    pub fn new(ieta: i32, iphi: i32, depth: i32, version: i32) -> Option<Self> {
        let place = TOWER.pack(TRIGGER_TOWER, ieta > 0, ieta.unsigned_abs(), iphi as u32, depth as u32);
        let id = Self(place | TOWER_VERSION.put(version as u32) as u32);
        ((id.ieta(), id.iphi(), id.depth(), id.version()) == (ieta, iphi, depth, version)).then_some(id)
    }

    /// The id with these bits, if they name a trigger tower.
    #[inline(always)]
    pub fn from_raw(raw: u32) -> Option<Self> {
        (DETECTOR.get(raw) == HCAL && SUBDETECTOR.get(raw) == TRIGGER_TOWER).then_some(Self(raw))
    }

    #[inline(always)]
    pub const fn raw(self) -> u32 {
        self.0
    }

    pub fn zside(self) -> i32 {
        TOWER.zside(self.0)
    }

    /// The ring in pseudorapidity.
    pub fn ieta(self) -> i32 {
        self.zside() * TOWER.ieta.get(self.0) as i32
    }

    /// The 5° sector.
    pub fn iphi(self) -> i32 {
        TOWER.iphi.get(self.0) as i32
    }

    /// The longitudinal segment, 0 for a whole tower.
    pub fn depth(self) -> i32 {
        TOWER.depth.get(self.0) as i32
    }

    /// The segmentation that the coordinates refer to.
    pub fn version(self) -> i32 {
        TOWER_VERSION.get(self.0) as i32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dense_indices_rise_with_the_id_and_have_no_gaps() {
        assert!(HcalId::all().is_sorted_by(|a, b| a < b));
        assert!(HcalId::all().map(HcalId::dense_index).eq((0..HcalId::COUNT).map(Some)));
    }

    #[test]
    fn coordinates_outside_a_subdetector_make_no_id() {
        for (ieta, iphi, depth) in [(0, 1, 1), (17, 1, 1), (1, 0, 1), (1, 73, 1), (1, 1025, 1), (1, 1, -15)] {
            assert_eq!(HcalId::new(Subdetector::Hb, ieta, iphi, depth), None);
        }
        assert_eq!(HcalId::from_raw(0x3200_0201), None);
        assert_eq!(TriggerTowerId::new(64, 1, 0, 0), None);
    }
}
