//! The detectors that can be reconstructed.

use std::fmt;
use std::str::FromStr;

use hitforge_conditions::Snapshot;
use hitforge_kernels::fed::Subdetector;

use crate::chain::{Chain, Keep};
use crate::config::Config;
use crate::config::check::named;
use crate::{Error, Result, ecal, hcal, strip};

/// A detector with a chain of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DetectorId {
    /// The electromagnetic calorimeter: EB and EE.
    Ecal,
    /// The hadron calorimeter: HB, HE, HF and HO.
    Hcal,
    /// The silicon-strip tracker.
    Strip,
}

impl DetectorId {
    /// All of them, in the order of the output's columns.
    pub const ALL: [Self; 3] = [Self::Ecal, Self::Hcal, Self::Strip];

    /// The name that users type.
    pub const fn name(self) -> &'static str {
        self.feds().name()
    }

    /// The FEDs that it is read out by.
    pub const fn feds(self) -> Subdetector {
        [Subdetector::Ecal, Subdetector::Hcal, Subdetector::Strip][self as usize]
    }

    /// The collections that `--keep digis` adds for it.
    pub const fn digis(self) -> &'static [&'static str] {
        match self {
            Self::Ecal => &["DigiEB", "DigiEE", "EcalTrigPrim", "EcalSrFlag"],
            Self::Hcal => &["DigiHBHE", "DigiHF", "DigiHO", "HcalTrigPrim"],
            Self::Strip => &["SiStripDigi"],
        }
    }

    /// Whether this is one of its FEDs.
    pub fn reads(self, fed: u16) -> bool {
        Subdetector::of(fed) == self.feds()
    }

    /// Its chain, for the events to which `snapshot` applies.
    pub fn chain(self, config: &Config, keep: Keep, snapshot: &Snapshot) -> Result<Box<dyn Chain>> {
        Ok(match self {
            Self::Ecal => Box::new(ecal::Chain::new(&config.ecal, keep, snapshot)?),
            Self::Hcal => Box::new(hcal::Chain::new(&config.hcal, keep, snapshot)?),
            Self::Strip => Box::new(strip::Chain::new(&config.strip, keep, snapshot)?),
        })
    }
}

impl FromStr for DetectorId {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("detector", Self::ALL, Self::name, name)
    }
}

impl fmt::Display for DetectorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
