//! The ids of a module and of a FED channel.

use core::fmt;
use core::ops::RangeInclusive;

use super::FED_CHANNELS;
use crate::bits::Field;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Partition {
    /// The inner barrel.
    Tib = 3,
    /// The inner disks.
    Tid = 4,
    /// The outer barrel.
    Tob = 5,
    /// The endcaps.
    Tec = 6,
}

impl Partition {
    /// All four, in the order of their ids.
    pub const ALL: [Self; 4] = [Self::Tib, Self::Tid, Self::Tob, Self::Tec];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(u32);

impl ModuleId {
    // The fields of Geometry/TrackerCommonData/data/trackerParameters.xml (francescobrivio/BeamSpot 55ed5498ff47).
    const DETECTOR: Field = Field::new(28, 4);
    const TRACKER: u32 = 1;
    const PARTITION: Field = Field::new(25, 3);
    const LAYER: Field = Field::new(14, 3);
    const STEREO: Field = Field::new(0, 2);
    const BARREL_MODULE: Field = Field::new(2, 12);
    const TID_SIDE: Field = Field::new(13, 2);
    const TID_WHEEL: Field = Field::new(11, 2);
    const TID_RING: Field = Field::new(9, 2);
    const TID_MODULE: Field = Field::new(2, 7);
    const TEC_SIDE: Field = Field::new(18, 2);
    const TEC_WHEEL: Field = Field::new(14, 4);
    const TEC_PETAL: Field = Field::new(8, 6);
    const TEC_RING: Field = Field::new(5, 3);
    const TEC_MODULE: Field = Field::new(2, 3);

    /// The module with this raw id, if it is one of the strip tracker's.
    #[inline]
    pub fn from_raw(raw: u32) -> Option<Self> {
        let partitions = Partition::Tib as u32..=Partition::Tec as u32;
        (Self::DETECTOR.get(raw) == Self::TRACKER && partitions.contains(&Self::PARTITION.get(raw)))
            .then_some(Self(raw))
    }

    /// The id of a module in a [`layer`](Self::layer). The barrels ignore `side` and `ring`.
    ///
    /// `number` tells it from the others there, and fills the bits that CMSSW gives to strings, rods and petals.
    #[inline]
    pub fn new(partition: Partition, layer: u8, side: u32, ring: u32, number: u32) -> Self {
        let place = match partition {
            Partition::Tib | Partition::Tob => Self::BARREL_MODULE.put(number),
            Partition::Tid => {
                Self::TID_SIDE.put(side) | Self::TID_RING.put(ring) | Self::TID_MODULE.put(number)
            }
            Partition::Tec => {
                let module =
                    Self::TEC_PETAL.put(number / (Self::TEC_MODULE.max() + 1)) | Self::TEC_MODULE.put(number);
                Self::TEC_SIDE.put(side) | Self::TEC_RING.put(ring) | module
            }
        };
        let part = Self::DETECTOR.put(Self::TRACKER) | Self::PARTITION.put(partition as u32);
        Self((part | Self::layer_field(partition).put(layer.into()) | place) as u32)
    }

    #[inline]
    pub const fn raw(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn partition(self) -> Partition {
        Partition::ALL[(Self::PARTITION.get(self.0) - Partition::Tib as u32) as usize]
    }

    /// The layer in a barrel, or the wheel in the disks and endcaps, counted from 1.
    #[inline]
    pub fn layer(self) -> u8 {
        Self::layer_field(self.partition()).get(self.0) as u8
    }

    /// The `side`, `ring` and `number` of [`new`](Self::new). In the barrels the first two are 0.
    #[inline]
    pub fn place(self) -> [u32; 3] {
        let get = |field: Field| field.get(self.0);
        match self.partition() {
            Partition::Tib | Partition::Tob => [0, 0, get(Self::BARREL_MODULE)],
            Partition::Tid => [Self::TID_SIDE, Self::TID_RING, Self::TID_MODULE].map(get),
            Partition::Tec => {
                let number = get(Self::TEC_PETAL) * (Self::TEC_MODULE.max() + 1) + get(Self::TEC_MODULE);
                [get(Self::TEC_SIDE), get(Self::TEC_RING), number]
            }
        }
    }

    /// 0 for a single module, and 1 or 2 for those of a stereo pair.
    #[inline]
    pub fn stereo(self) -> u32 {
        Self::STEREO.get(self.0)
    }

    /// The module at the same place with another [`stereo`](Self::stereo) number.
    #[must_use]
    #[inline]
    pub fn with_stereo(self, stereo: u32) -> Self {
        Self(Self::STEREO.replace(self.0.into(), stereo) as u32)
    }

    /// The depleted thickness of the sensor in cm, as the charge cut of
    /// `DataFormats/SiStripCluster/interface/SiStripClusterTools.h` (francescobrivio/BeamSpot 55ed5498ff47) takes it.
    pub fn thickness_cm(self) -> f32 {
        match self.partition() {
            Partition::Tob => 0.047,
            Partition::Tec if Self::TEC_RING.get(self.0) >= 5 => 0.047,
            _ => 0.029,
        }
    }

    #[inline]
    fn layer_field(partition: Partition) -> Field {
        match partition {
            Partition::Tib | Partition::Tob => Self::LAYER,
            Partition::Tid => Self::TID_WHEEL,
            Partition::Tec => Self::TEC_WHEEL,
        }
    }
}

impl fmt::Display for ModuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A channel of a strip FED, numbered by its order in the FED's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ElectronicsId {
    fed: u16,
    channel: u8,
}

impl ElectronicsId {
    const RAW_FED: Field = Field::new(16, 16);
    const RAW_CHANNEL: Field = Field::new(0, 16);

    pub const FEDS: RangeInclusive<u16> = 50..=489;
    pub const COUNT: usize = (*Self::FEDS.end() - *Self::FEDS.start() + 1) as usize * FED_CHANNELS;

    /// Channel 0 to 95 of FED 50 to 489.
    #[inline(always)]
    pub fn new(fed: u16, channel: u8) -> Option<Self> {
        (Self::FEDS.contains(&fed) && usize::from(channel) < FED_CHANNELS).then_some(Self { fed, channel })
    }

    #[inline(always)]
    pub fn from_index(index: usize) -> Option<Self> {
        let fed = u16::try_from(index / FED_CHANNELS + usize::from(*Self::FEDS.start())).ok()?;
        Self::new(fed, (index % FED_CHANNELS) as u8)
    }

    pub fn from_raw(raw: u32) -> Option<Self> {
        Self::new(Self::RAW_FED.get(raw) as u16, u8::try_from(Self::RAW_CHANNEL.get(raw)).ok()?)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..).map_while(Self::from_index)
    }

    #[inline(always)]
    pub const fn fed(self) -> u16 {
        self.fed
    }

    /// The channel within the FED.
    #[inline(always)]
    pub const fn channel(self) -> u8 {
        self.channel
    }

    /// Its place among all [`Self::COUNT`] channels.
    #[inline(always)]
    pub const fn index(self) -> usize {
        (self.fed - *Self::FEDS.start()) as usize * FED_CHANNELS + self.channel as usize
    }

    /// `fed << 16 | channel`, the `fed_key` of `SiStripRawToDigiUnpacker.cc` (francescobrivio/BeamSpot 55ed5498ff47).
    #[inline(always)]
    pub const fn raw(self) -> u32 {
        (Self::RAW_FED.put(self.fed as u32) | Self::RAW_CHANNEL.put(self.channel as u32)) as u32
    }
}

impl fmt::Display for ElectronicsId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FED {} channel {}", self.fed, self.channel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fed::Subdetector;

    #[test]
    fn module_ids_tell_place_and_thickness() {
        let describe =
            |raw| ModuleId::from_raw(raw).map(|id| (id.partition(), id.layer(), id.thickness_cm()));
        assert_eq!(describe(369_120_278), Some((Partition::Tib, 1, 0.029)));
        assert_eq!(describe(402_677_416), Some((Partition::Tid, 3, 0.029)));
        assert_eq!(describe(436_232_232), Some((Partition::Tob, 1, 0.047)));
        assert_eq!(describe(470_345_285), Some((Partition::Tec, 3, 0.029)));
        assert_eq!(describe(470_444_260), Some((Partition::Tec, 9, 0.047)));
        assert_eq!(describe(302_055_684), None, "a pixel module");
        assert_eq!(ModuleId::new(Partition::Tec, 9, 2, 7, 353).raw(), 470_445_284);
    }

    #[test]
    fn channels_are_those_of_the_strip_feds() {
        assert!((0..4096).all(|fed| ElectronicsId::FEDS.contains(&fed) == (Subdetector::of(fed) == Subdetector::Strip)));
        assert!(ElectronicsId::all().map(ElectronicsId::index).eq(0..ElectronicsId::COUNT));
        assert_eq!(ElectronicsId::new(116, 2).map(ElectronicsId::raw), Some(7_602_178));
        assert_eq!(ElectronicsId::new(116, 96), None);
    }
}
