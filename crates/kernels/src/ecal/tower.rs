//! Groups of crystals: trigger towers, and the supercrystals of the endcaps.
//!
//! Bit fields: CMSSW's `EcalTrigTowerDetId.h` and `EcalScDetId.h` (francescobrivio/BeamSpot 55ed5498ff47).

use super::EcalId;
use super::id::{EE_IX, EE_IY, EE_POSITIVE, ENDCAP};
use crate::bits::Field;

/// Trigger towers: 56 rings of 72.
pub const TOWERS: usize = 2 * (RINGS * PER_RING) as usize;
/// Cells of the two 20 by 20 grids of supercrystals; 624 of them hold crystals.
pub const SUPERCRYSTAL_CELLS: usize = 2 * 20 * 20;

/// The step of the dense index from a tower to the next one outwards in its part.
pub(super) const TOWERS_PER_RING: usize = PER_RING as usize;

const RINGS: i32 = 28;
const BARREL_RINGS: i32 = 17;
const PER_RING: i32 = 72;
/// From this ring on, a tower is twice as wide.
const FIRST_WIDE_RING: i32 = 27;

const TOWER: u32 = 0x3800_0000;
const POSITIVE: Field = Field::new(15, 1);
const IN_BARREL: Field = Field::new(14, 1);
const RING: Field = Field::new(7, 7);
const IPHI: Field = Field::new(0, 7);

/// Tells a supercrystal's raw id from a crystal's.
const SUPERCRYSTAL: u32 = ENDCAP | 1 << 15;

/// A trigger tower, CMSSW's `EcalTrigTowerDetId`. In the barrel it is 5 by 5 crystals, which are read out together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TowerId(u32);

impl TowerId {
    /// The tower in ring `ieta` (±1 to ±17 in the barrel, to ±28 in the endcaps) at `iphi` (1 to 72).
    #[inline]
    pub fn new(ieta: i32, iphi: i32) -> Option<Self> {
        (ieta != 0 && (-RINGS..=RINGS).contains(&ieta) && (1..=PER_RING).contains(&iphi)).then(|| {
            let side = POSITIVE.put((ieta > 0).into()) | IN_BARREL.put((ieta.abs() <= BARREL_RINGS).into());
            Self(TOWER | (side | RING.put(ieta.unsigned_abs()) | IPHI.put(iphi as u32)) as u32)
        })
    }

    /// The tower with this CMSSW detector id, if there is one.
    #[inline]
    pub fn from_raw(raw: u32) -> Option<Self> {
        Self::new(Self(raw).ieta(), Self(raw).iphi()).filter(|id| id.0 == raw)
    }

    /// The tower with this [dense index](Self::index), if it is below [`TOWERS`].
    #[inline]
    pub fn from_index(index: usize) -> Option<Self> {
        if index >= TOWERS {
            return None;
        }
        let row = index as i32 / PER_RING;
        let ring = (row + BARREL_RINGS) % RINGS + 1;
        Self::new(if row < RINGS { -ring } else { ring }, index as i32 % PER_RING + 1)
    }

    /// Tower `number` (from 1) of trigger concentrator card `tcc` (1 to 108), if there is one.
    ///
    /// A card has four towers in azimuth, in 17 rings (barrel), 4 (outer endcap) or 7 (inner endcap).
    #[inline]
    pub fn from_tcc(tcc: u32, number: u32) -> Option<Self> {
        let (group, sector) = (tcc.checked_sub(1)? / 18, (tcc - 1) % 18);
        let (row, column) = (number.checked_sub(1)? / 4, (number - 1) % 4);
        let (first_ring, rings) = match group {
            0 | 5 => (22, 7),
            1 | 4 => (18, 4),
            2 | 3 => (1, 17),
            _ => return None,
        };
        // The supermodules of the positive half are those of the negative half, turned round.
        let column = if group == 3 { 3 - column } else { column };
        let ring = (row < rings).then_some((first_ring + row) as i32)?;
        Self::new(if group < 3 { -ring } else { ring }, (4 * sector + column + 70) as i32 % PER_RING + 1)
    }

    #[inline]
    pub const fn raw(self) -> u32 {
        self.0
    }

    /// The rank of the raw id among all towers.
    #[inline]
    pub fn index(self) -> usize {
        // On each side the endcap's raw ids come first.
        let row =
            (self.ieta().abs() + RINGS - BARREL_RINGS - 1) % RINGS + if self.ieta() > 0 { RINGS } else { 0 };
        (row * PER_RING + self.iphi() - 1) as usize
    }

    #[inline]
    pub fn ieta(self) -> i32 {
        (2 * POSITIVE.get(self.0) as i32 - 1) * RING.get(self.0) as i32
    }

    /// The place in the ring, 1 to 72.
    #[inline]
    pub fn iphi(self) -> i32 {
        IPHI.get(self.0) as i32
    }

    #[inline]
    pub fn is_barrel(self) -> bool {
        IN_BARREL.is_set(self.0)
    }

    /// Among how many trigger primitives its transverse energy is split: 2 in the two rings at the beam pipe, else 1.
    #[inline]
    pub fn primitives(self) -> u8 {
        if self.ieta().abs() >= FIRST_WIDE_RING { 2 } else { 1 }
    }

    /// The 25 crystals of a barrel tower, by rising id; none for an endcap tower.
    #[inline]
    pub fn barrel_crystals(self) -> impl Iterator<Item = EcalId> {
        let (first_ring, first_iphi) = (5 * self.ieta().abs() - 4, 5 * ((self.iphi() + 1) % PER_RING) + 1);
        (0..if self.is_barrel() { 25 } else { 0 })
            .map(move |n| EcalId::in_barrel(self.ieta() > 0, first_ring + n / 5, first_iphi + n % 5))
    }
}

/// A cell of 5 by 5 endcap crystals, fewer at the edges; CMSSW's `EcalScDetId`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SupercrystalId(u32);

impl SupercrystalId {
    /// The supercrystal at `ix`, `iy` (1 to 20) on side `iz` (-1 or 1), if that cell holds a crystal.
    #[inline]
    pub fn new(ix: i32, iy: i32, iz: i32) -> Option<Self> {
        let on_grid = (1..=20).contains(&ix) && (1..=20).contains(&iy);
        let corner = |n: i32| EcalId::endcap(5 * ix - 4 * (n / 2), 5 * iy - 4 * (n % 2), iz).is_some();
        (on_grid && (0..4).any(corner)).then(|| {
            let bits = EE_POSITIVE.put((iz > 0).into()) | EE_IX.put(ix as u32) | EE_IY.put(iy as u32);
            Self(SUPERCRYSTAL | bits as u32)
        })
    }

    /// The supercrystal with this CMSSW detector id, if there is one.
    pub fn from_raw(raw: u32) -> Option<Self> {
        let (ix, iy, iz) = Self(raw).place();
        Self::new(ix, iy, iz).filter(|id| id.0 == raw)
    }

    /// The supercrystal with this [index](Self::index), if that cell holds a crystal.
    #[inline]
    pub fn from_index(index: usize) -> Option<Self> {
        let cell = (index < SUPERCRYSTAL_CELLS).then_some(index as i32)?;
        Self::new(cell / 20 % 20 + 1, cell % 20 + 1, 2 * (cell / 400) - 1)
    }

    #[inline]
    pub const fn raw(self) -> u32 {
        self.0
    }

    /// The number of its cell, below [`SUPERCRYSTAL_CELLS`], which rises with the raw id.
    #[inline]
    pub fn index(self) -> usize {
        (400 * EE_POSITIVE.get(self.0) + 20 * (EE_IX.get(self.0) - 1) + EE_IY.get(self.0) - 1) as usize
    }

    /// Its coordinates `ix`, `iy` and `iz`.
    #[inline]
    pub fn place(self) -> (i32, i32, i32) {
        (EE_IX.get(self.0) as i32, EE_IY.get(self.0) as i32, 2 * EE_POSITIVE.get(self.0) as i32 - 1)
    }

    /// Its crystals, by rising id.
    #[inline]
    pub fn crystals(self) -> impl Iterator<Item = EcalId> {
        let (ix, iy, iz) = self.place();
        (0..25).filter_map(move |n| EcalId::endcap(5 * ix - 4 + n / 5, 5 * iy - 4 + n % 5, iz))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tower_index_is_the_rank_of_the_raw_id() {
        let by_raw = (TOWER..TOWER + (1 << 17)).filter_map(TowerId::from_raw);
        assert!(by_raw.clone().map(TowerId::index).eq(0..TOWERS));
        assert!(by_raw.eq((0..=TOWERS).filter_map(TowerId::from_index)));
    }

    #[test]
    fn the_cards_cover_each_tower_once() {
        let mut cards = [0; TOWERS];
        for tower in (0..120).flat_map(|tcc| (0..80).filter_map(move |n| TowerId::from_tcc(tcc, n))) {
            cards[tower.index()] += 1;
        }
        assert_eq!(cards, [1; TOWERS]);
    }

    #[test]
    fn each_crystal_is_in_its_group() {
        for id in EcalId::all() {
            let in_tower = id.barrel_tower().is_some_and(|tower| tower.barrel_crystals().any(|c| c == id));
            let in_supercrystal = id.supercrystal().is_some_and(|cell| cell.crystals().any(|c| c == id));
            assert_eq!((in_tower, in_supercrystal), (id.is_barrel(), !id.is_barrel()), "{id}");
        }
        assert_eq!((0..SUPERCRYSTAL_CELLS).filter_map(SupercrystalId::from_index).count(), 624);
    }
}
