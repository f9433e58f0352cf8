//! FED ids, and the ranges that CMS reserves for each subdetector.
//!
//! They are those of `DataFormats/FEDRawData/interface/FEDNumbering.h` (cms-sw/cmssw 964bf0cdebc1).

use core::fmt;

/// The 12-bit source id of a front-end driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FedId(u16);

impl FedId {
    pub const COUNT: usize = 4096;
    /// The FED of the trigger control and distribution system, which holds the event's time.
    pub const TCDS: Self = Self(1024);

    /// The id with this number, if it fits in 12 bits.
    #[inline]
    pub const fn new(id: u16) -> Option<Self> {
        if (id as usize) < Self::COUNT { Some(Self(id)) } else { None }
    }

    /// The id in the low 12 bits of `bits`.
    #[inline]
    pub const fn from_bits(bits: u16) -> Self {
        Self(bits % Self::COUNT as u16)
    }

    #[inline]
    pub const fn get(self) -> u16 {
        self.0
    }

    #[inline]
    pub const fn subdetector(self) -> Subdetector {
        Subdetector::of(self.0)
    }
}

impl fmt::Display for FedId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<FedId> for u16 {
    fn from(id: FedId) -> Self {
        id.0
    }
}

macro_rules! subdetectors {
    ($($(#[$doc:meta])* $variant:ident $name:literal $ids:pat,)*) => {
        /// A system of CMS that has FED ids of its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Subdetector {
            $($(#[$doc])* $variant,)*
        }

        impl Subdetector {
            #[inline]
            pub const fn of(fed: u16) -> Self {
                match fed {
                    $($ids => Self::$variant,)*
                }
            }

            /// The lower-case name that messages and reports use.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

subdetectors! {
    /// The silicon pixels, original and Phase 1.
    Pixel "pixel" 0..=40 | 1200..=1349 | 1410..=1461 | 1500..=1649,
    /// The silicon strips.
    Strip "strip" 50..=489,
    Preshower "preshower" 520..=575,
    /// The electromagnetic calorimeter.
    Ecal "ecal" 600..=670,
    /// The hadron calorimeter, in VME crates (700 to 731) and uTCA crates (1100 to 1199).
    Hcal "hcal" 700..=731 | 1100..=1199,
    /// The CASTOR forward calorimeter.
    Castor "castor" 690..=693,
    /// TOTEM and the precision proton spectrometer.
    Pps "pps" 577..=587 | 1462..=1466,
    Dt "dt" 770..=779 | 1369..=1371,
    /// The muon cathode strip chambers.
    Csc "csc" 750..=757 | 830..=869 | 880..=887,
    /// The muon resistive plate chambers.
    Rpc "rpc" 790..=795,
    /// The muon gas electron multipliers.
    Gem "gem" 1467..=1478,
    /// The Level-1 trigger, its track finders and the local trigger controllers.
    Trigger "trigger" 745..=749 | 760 | 780 | 812..=824 | 890..=901 | 1350..=1367 | 1372..=1409,
    /// The trigger control and distribution system.
    Tcds "tcds" 1024..=1099,
    /// The luminosity and trigger scalers.
    Scalers "scalers" 735,
    /// The data acquisition's own records and test sources.
    Daq "daq" 902..=931 | 1022..=1023 | 2815..=4095,
    /// An id outside every reserved range.
    Unassigned "unassigned" _,
}

impl fmt::Display for Subdetector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
