//! The parts of the calorimeters: their channels by a dense index, and where each lies on a map.

use std::ops::RangeInclusive;

use hitforge_kernels::ecal::{BARREL_CRYSTALS, ENDCAP_CRYSTALS, EcalId, Place};
use hitforge_kernels::hcal::{HcalId, Subdetector};

/// HCAL's sectors of 5°.
const SECTORS: i32 = 72;

/// A part of a calorimeter that has collections of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Eb,
    Ee,
    Hbhe,
    Hf,
    Ho,
}

/// A channel of a calorimeter.
#[derive(Clone, Copy)]
pub enum Channel {
    Crystal(EcalId),
    Cell(HcalId),
}

/// One map's frame: the barrel, an endcap, or a depth of HCAL.
pub struct Sheet {
    pub name: String,
    pub x: (&'static str, RangeInclusive<i32>),
    pub y: (&'static str, RangeInclusive<i32>),
    /// The rows on each side of 0 that are not drawn, and that `y` does not count.
    pub left_out: i32,
    /// The size of a square on the page, in pixels.
    pub square: (u32, u32),
}

impl Sheet {
    /// HCAL's towers up to some |ieta|, on the axes of ECAL's barrel.
    fn towers(name: String, rings: i32, height_px: u32) -> Self {
        Self {
            name,
            x: ("iphi", 1..=SECTORS),
            y: ("ieta", -rings..=rings),
            left_out: 0,
            square: (4, height_px),
        }
    }
}

impl Part {
    pub const ALL: [Self; 5] = [Self::Eb, Self::Ee, Self::Hbhe, Self::Hf, Self::Ho];

    /// The part whose channels are the rows of a collection, such as `RecHitEB` or `DigiHF`.
    pub fn of(collection: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|part| collection.ends_with(part.name()))
    }

    pub fn name(self) -> &'static str {
        ["EB", "EE", "HBHE", "HF", "HO"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["ECAL barrel", "ECAL endcaps", "HCAL barrel and endcaps", "HCAL forward", "HCAL outer"]
            [self as usize]
    }

    pub fn hits(self) -> String {
        format!("RecHit{}", self.name())
    }

    pub fn digis(self) -> String {
        format!("Digi{}", self.name())
    }

    pub fn is_ecal(self) -> bool {
        matches!(self, Self::Eb | Self::Ee)
    }

    /// The dense index of a detector id, if it is one of this part.
    pub fn index(self, det_id: u32) -> Option<usize> {
        match self {
            Self::Eb => EcalId::from_raw(det_id).filter(|id| id.is_barrel()).map(EcalId::index),
            Self::Ee => EcalId::from_raw(det_id)?.index().checked_sub(BARREL_CRYSTALS),
            _ => HcalId::from_raw(det_id).filter(|&id| self.holds(id))?.dense_index(),
        }
    }

    fn holds(self, id: HcalId) -> bool {
        self == match id.subdetector() {
            Subdetector::Hb | Subdetector::He => Self::Hbhe,
            Subdetector::Hf => Self::Hf,
            Subdetector::Ho => Self::Ho,
        }
    }

    /// Its channels with their dense indices. For HCAL these are the cells of every era.
    pub fn channels(self) -> Vec<(usize, Channel)> {
        let crystals = |first, count| EcalId::all().skip(first).take(count).map(Channel::Crystal).enumerate();
        match self {
            Self::Eb => crystals(0, BARREL_CRYSTALS).collect(),
            Self::Ee => crystals(BARREL_CRYSTALS, ENDCAP_CRYSTALS).collect(),
            _ => HcalId::all()
                .enumerate()
                .filter(|&(_, id)| self.holds(id) && id.starts_a_tower())
                .map(|(index, id)| (index, Channel::Cell(id)))
                .collect(),
        }
    }

    /// The frame of the map that [`Channel::sheet`] gives a number to.
    pub fn sheet(self, number: i32) -> Sheet {
        let at_depth = || format!("{} depth {number}", self.name());
        match self {
            Self::Eb => Sheet {
                name: "EB".into(),
                x: ("iphi", 1..=360),
                y: ("ieta", -85..=85),
                left_out: 0,
                square: (2, 2),
            },
            Self::Ee => {
                let name = if number < 0 { "EE−" } else { "EE+" };
                Sheet {
                    name: name.into(),
                    x: ("ix", 1..=100),
                    y: ("iy", 1..=100),
                    left_out: 0,
                    square: (3, 3),
                }
            }
            Self::Hbhe => Sheet::towers(at_depth(), 29, 4),
            Self::Hf => Sheet { left_out: 27, ..Sheet::towers(at_depth(), 41 - 27, 8) },
            Self::Ho => Sheet::towers("HO".into(), 15, 7),
        }
    }
}

impl Channel {
    pub fn from_raw(det_id: u32) -> Option<Self> {
        EcalId::from_raw(det_id).map(Self::Crystal).or_else(|| HcalId::from_raw(det_id).map(Self::Cell))
    }

    /// Which of its part's maps it is on.
    pub fn sheet(self) -> i32 {
        match self {
            Self::Crystal(id) => match id.place() {
                Place::Barrel { .. } => 0,
                Place::Endcap { iz, .. } => iz,
            },
            Self::Cell(id) => id.depth(),
        }
    }

    /// The squares of that map which it covers.
    pub fn squares(self) -> impl Iterator<Item = (i32, i32)> {
        let (x, y, count) = match self {
            Self::Crystal(id) => match id.place() {
                Place::Barrel { ieta, iphi } => (iphi, ieta, 1),
                Place::Endcap { ix, iy, .. } => (ix, iy, 1),
            },
            Self::Cell(id) => (id.iphi(), id.ieta(), id.sectors()),
        };
        (0..count)
            .map(move |step| (if step > 0 && x + step > SECTORS { x + step - SECTORS } else { x + step }, y))
    }

    /// A name for the slice along the beam that it is in, on its side of CMS. Boards and FEDs read such slices.
    pub fn slice(self) -> (i32, i32) {
        match self {
            Self::Crystal(id) => match id.place() {
                Place::Barrel { ieta, iphi } => (ieta.signum(), iphi),
                Place::Endcap { ix, iy, iz } => {
                    let degrees = (f64::from(iy) - 50.5).atan2(f64::from(ix) - 50.5).to_degrees();
                    (iz, (degrees / 5.0).floor() as i32)
                }
            },
            Self::Cell(id) => (id.zside(), id.iphi()),
        }
    }

    /// A name for the ring round the beam that it is in. The channels of a ring see the same flux.
    pub fn ring(self) -> (i32, i32, u8) {
        match self {
            Self::Crystal(id) => match id.place() {
                Place::Barrel { ieta, .. } => (ieta, 0, 0),
                Place::Endcap { ix, iy, iz } => {
                    ((f64::from(ix) - 50.5).hypot(f64::from(iy) - 50.5) as i32, iz, 0)
                }
            },
            Self::Cell(id) => (id.ieta(), id.depth(), id.subdetector() as u8),
        }
    }
}

impl std::fmt::Display for Channel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Crystal(id) => id.fmt(f),
            Self::Cell(id) => id.fmt(f),
        }
    }
}
