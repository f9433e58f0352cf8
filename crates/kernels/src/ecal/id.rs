//! The names of the 75 848 crystals.
//!
//! The barrel (EB) is a cylinder of 170 rings in pseudorapidity (`ieta` ±1 to ±85) by 360 crystals in azimuth
//! (`iphi`). Each endcap (EE) is a disc on a grid (`ix`, `iy` 1 to 100). Raw ids are CMSSW's `EBDetId` and `EEDetId`.
//!
//! Bit fields: CMSSW's `EBDetId.h` and `EEDetId.h` (francescobrivio/BeamSpot 55ed5498ff47).

use core::fmt;

use super::{SupercrystalId, TowerId, outline};
use crate::bits::Field;

/// Crystals in the barrel, and so the dense index of the first endcap crystal.
pub const BARREL_CRYSTALS: usize = 2 * (RINGS * PER_RING) as usize;
pub const ENDCAP_CRYSTALS: usize = 2 * outline::CRYSTALS as usize;
pub const CRYSTALS: usize = BARREL_CRYSTALS + ENDCAP_CRYSTALS;
/// Regions that the monitoring laser lights one at a time.
pub const LASER_REGIONS: usize = 92;

const RINGS: i32 = 85;
const PER_RING: i32 = 360;

const BARREL: u32 = 0x3200_0000;
const EB_POSITIVE: Field = Field::new(16, 1);
const EB_RING: Field = Field::new(9, 7);
const EB_IPHI: Field = Field::new(0, 9);

pub(super) const ENDCAP: u32 = 0x3400_0000;
pub(super) const EE_POSITIVE: Field = Field::new(14, 1);
pub(super) const EE_IX: Field = Field::new(7, 7);
pub(super) const EE_IY: Field = Field::new(0, 7);

/// A crystal. Ids compare as their raw values do, and so as their dense indices do.
///
/// ```
/// use hitforge_kernels::ecal::EcalId;
///
/// let id = EcalId::barrel(-1, 360).unwrap();
/// assert_eq!((id.raw(), id.index()), (0x3200_0368, 359));
/// assert_eq!(id.neighbour(1, 1), EcalId::barrel(1, 1));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::NoUninit)]
#[repr(transparent)]
pub struct EcalId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Barrel {
        /// The ring, -85 to 85 without 0.
        ieta: i32,
        /// The place in the ring, 1 to 360.
        iphi: i32,
    },
    Endcap {
        /// The column, 1 to 100.
        ix: i32,
        /// The row, 1 to 100.
        iy: i32,
        /// The side, -1 or 1.
        iz: i32,
    },
}

impl EcalId {
    /// The barrel crystal at these coordinates, if there is one.
    #[inline]
    pub fn barrel(ieta: i32, iphi: i32) -> Option<Self> {
        (ieta != 0 && (-RINGS..=RINGS).contains(&ieta) && (1..=PER_RING).contains(&iphi))
            .then(|| Self::in_barrel(ieta > 0, ieta.abs(), iphi))
    }

    /// The endcap crystal at these coordinates (`iz` is -1 or 1), if there is one.
    #[inline]
    pub fn endcap(ix: i32, iy: i32, iz: i32) -> Option<Self> {
        (matches!(iz, -1 | 1) && outline::number(ix, iy).is_some()).then(|| Self::in_endcap(iz > 0, ix, iy))
    }

    #[inline]
    pub(super) fn in_barrel(positive: bool, ring: i32, iphi: i32) -> Self {
        let bits = EB_POSITIVE.put(positive.into()) | EB_RING.put(ring as u32) | EB_IPHI.put(iphi as u32);
        Self(BARREL | bits as u32)
    }

    #[inline]
    fn in_endcap(positive: bool, ix: i32, iy: i32) -> Self {
        Self(ENDCAP | (EE_POSITIVE.put(positive.into()) | EE_IX.put(ix as u32) | EE_IY.put(iy as u32)) as u32)
    }

    /// The crystal with this CMSSW detector id, if there is one.
    #[inline]
    pub fn from_raw(raw: u32) -> Option<Self> {
        match Self(raw).place() {
            Place::Barrel { ieta, iphi } => Self::barrel(ieta, iphi),
            Place::Endcap { ix, iy, iz } => Self::endcap(ix, iy, iz),
        }
        .filter(|id| id.0 == raw)
    }

    /// The crystal with this [dense index](Self::index), if it is below [`CRYSTALS`].
    #[inline]
    pub fn from_index(index: usize) -> Option<Self> {
        if index < BARREL_CRYSTALS {
            let (ring, iphi) = (index as i32 / PER_RING, index as i32 % PER_RING + 1);
            Some(Self::in_barrel(ring >= RINGS, ring % RINGS + 1, iphi))
        } else if index < CRYSTALS {
            let number = (index - BARREL_CRYSTALS) as u32;
            let (ix, iy) = outline::position(number % outline::CRYSTALS);
            Some(Self::in_endcap(number >= outline::CRYSTALS, ix, iy))
        } else {
            None
        }
    }

    /// The crystal at a place of CMSSW's conditions containers: the [hashed index](Self::hashed_index) in the
    /// barrel, and [`BARREL_CRYSTALS`] more than it in the endcaps.
    pub fn from_hashed_index(hashed: usize) -> Option<Self> {
        Self::from_index(Self::from_index(hashed)?.cmssw_order())
    }

    /// Every crystal, in the order of the dense index.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..CRYSTALS).filter_map(Self::from_index)
    }

    #[inline]
    pub const fn raw(self) -> u32 {
        self.0
    }

    /// The rank of the raw id among all crystals, 0 to 75 847. Every table by crystal is in this order.
    #[inline]
    pub fn index(self) -> usize {
        match self.place() {
            Place::Barrel { ieta, iphi } => {
                let ring = if ieta > 0 { RINGS + ieta } else { -ieta };
                ((ring - 1) * PER_RING + iphi - 1) as usize
            }
            Place::Endcap { ix, iy, iz } => endcap_index(ix, iy, iz),
        }
    }

    /// CMSSW's `hashedIndex()`, which starts again at 0 in the endcaps.
    pub fn hashed_index(self) -> usize {
        self.cmssw_order() - if self.is_barrel() { 0 } else { BARREL_CRYSTALS }
    }

    /// CMSSW counts rings from -85 upwards, and an endcap row by row. Either change of order is its own inverse.
    fn cmssw_order(self) -> usize {
        match self.place() {
            Place::Barrel { ieta: ieta @ ..0, iphi } => ((RINGS + ieta) * PER_RING + iphi - 1) as usize,
            Place::Barrel { .. } => self.index(),
            Place::Endcap { ix, iy, iz } => endcap_index(iy, ix, iz),
        }
    }

    #[inline]
    pub const fn is_barrel(self) -> bool {
        self.0 < ENDCAP
    }

    #[inline]
    pub fn place(self) -> Place {
        let get = |field: Field| field.get(self.0) as i32;
        if self.is_barrel() {
            Place::Barrel { ieta: (2 * get(EB_POSITIVE) - 1) * get(EB_RING), iphi: get(EB_IPHI) }
        } else {
            Place::Endcap { ix: get(EE_IX), iy: get(EE_IY), iz: 2 * get(EE_POSITIVE) - 1 }
        }
    }

    /// The crystal some steps away in (`ieta`, `iphi`) or (`ix`, `iy`). Steps go round in `iphi` and over the
    /// missing ring 0, but never from the barrel to an endcap.
    #[inline]
    pub fn neighbour(self, steps_eta_or_x: i8, steps_phi_or_y: i8) -> Option<Self> {
        let (du, dv) = (i32::from(steps_eta_or_x), i32::from(steps_phi_or_y));
        match self.place() {
            Place::Barrel { ieta, iphi } => {
                let ring = ieta - i32::from(ieta > 0) + du;
                Self::barrel(ring + i32::from(ring >= 0), (iphi - 1 + dv).rem_euclid(PER_RING) + 1)
            }
            Place::Endcap { ix, iy, iz } => Self::endcap(ix + du, iy + dv, iz),
        }
    }

    /// The trigger tower of a barrel crystal. In the endcaps it takes the electronics map.
    #[inline]
    pub fn barrel_tower(self) -> Option<TowerId> {
        let Place::Barrel { ieta, iphi } = self.place() else { return None };
        // Tower 1 starts at an azimuth of 0, ten crystals after crystal 1.
        TowerId::new(ieta.signum() * ((ieta.abs() + 4) / 5), ((iphi - 1) / 5 + 70) % 72 + 1)
    }

    #[inline]
    pub fn supercrystal(self) -> Option<SupercrystalId> {
        let Place::Endcap { ix, iy, iz } = self.place() else { return None };
        SupercrystalId::new((ix + 4) / 5, (iy + 4) / 5, iz)
    }

    /// The laser monitoring region, 1 to 92, as `MEEBGeom::lmr` and `MEEEGeom::lmr` number them.
    pub fn laser_region(self) -> u8 {
        match self.place() {
            Place::Barrel { ieta, iphi } => {
                let supermodule = (iphi - 1) / 20 + if ieta > 0 { 18 } else { 0 };
                // The first region of a supermodule is an L: its first five rings, and one half of the rest.
                let second = ieta.abs() > 5 && ((iphi - 1) % 20 >= 10) == (ieta > 0);
                (1 + 2 * supermodule) as u8 + u8::from(second)
            }
            Place::Endcap { ix, iy, iz } => {
                let region = ENDCAP_LASER_REGIONS[(100 - iy) as usize / 5][(ix - 1) as usize / 5] - b'0';
                region + if iz > 0 { 73 } else { 83 }
            }
        }
    }
}

#[inline]
fn endcap_index(ix: i32, iy: i32, iz: i32) -> usize {
    let side = if iz > 0 { outline::CRYSTALS } else { 0 };
    BARREL_CRYSTALS + (side + outline::number(ix, iy).unwrap_or(0)) as usize
}

/// The ten laser regions of an endcap by supercrystal, with x to the right and y upwards.
const ENDCAP_LASER_REGIONS: [[u8; 20]; 20] = [
    *b"       333222       ",
    *b"    333333222222    ",
    *b"   43333332222221   ",
    *b"  4443333322222111  ",
    *b" 444433333222221111 ",
    *b" 444443333222211111 ",
    *b" 444444333222111111 ",
    *b"44444444332211111111",
    *b"554444444  111111100",
    *b"55555554    10000000",
    *b"55555555    00000000",
    *b"555555566  990000000",
    *b"55555566678999000000",
    *b" 555666667899999000 ",
    *b" 566666677889999990 ",
    *b" 666666677889999999 ",
    *b"  6666667788999999  ",
    *b"   66667778889999   ",
    *b"    666777888999    ",
    *b"       777888       ",
];

impl fmt::Display for EcalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Place::Barrel { ieta, iphi } => write!(f, "EB ieta {ieta} iphi {iphi}"),
            Place::Endcap { ix, iy, iz } => write!(f, "EE ix {ix} iy {iy} iz {iz}"),
        }
    }
}

impl fmt::Debug for EcalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dense_index_is_the_rank_of_the_raw_id() {
        let by_raw =
            (BARREL..BARREL + (1 << 18)).chain(ENDCAP..ENDCAP + (1 << 18)).filter_map(EcalId::from_raw);
        assert!(by_raw.eq(EcalId::all()));
        assert!(EcalId::all().map(EcalId::index).eq(0..75_848));
    }

    #[test]
    fn the_hashed_index_reads_back() {
        for id in EcalId::all() {
            let offset = if id.is_barrel() { 0 } else { BARREL_CRYSTALS };
            assert_eq!(EcalId::from_hashed_index(offset + id.hashed_index()), Some(id));
        }
        assert_eq!(EcalId::from_hashed_index(0), EcalId::barrel(-85, 1));
        assert_eq!(EcalId::from_hashed_index(BARREL_CRYSTALS), EcalId::endcap(41, 1, -1));
    }

    #[test]
    fn neighbours_end_at_the_edges() {
        let at = |ieta, iphi| EcalId::barrel(ieta, iphi).unwrap();
        assert_eq!(at(1, 1).neighbour(-2, -1), Some(at(-2, 360)));
        assert_eq!(at(85, 1).neighbour(1, 0), None);
        let by_the_hole = EcalId::endcap(39, 50, 1).unwrap();
        assert_eq!(by_the_hole.neighbour(1, 0), None);
        assert_eq!(by_the_hole.neighbour(-1, 1), EcalId::endcap(38, 51, 1));
    }
}
