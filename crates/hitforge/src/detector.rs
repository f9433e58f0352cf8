//! The detectors that can be reconstructed.

use std::fmt;
use std::str::FromStr;

use hitforge_conditions::{self as conditions, Snapshot};
use hitforge_kernels::fed::Subdetector;

use crate::chain::{Chain, Keep};
use crate::config::Config;
use crate::config::check::named;
use crate::{Error, Result, ecal, hcal, strip};

/// A detector with a chain of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detector {
    /// The electromagnetic calorimeter: EB and EE.
    Ecal,
    /// The hadron calorimeter: HB, HE, HF and HO.
    Hcal,
    /// The silicon-strip tracker.
    Strip,
}

impl Detector {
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
    pub(crate) fn reads(self, fed: u16) -> bool {
        Subdetector::of(fed) == self.feds()
    }

    pub(crate) fn chain(self, config: &Config, keep: Keep, snapshot: &Snapshot) -> Result<Box<dyn Chain>> {
        Ok(match self {
            Self::Ecal => Box::new(ecal::Chain::new(&config.ecal, keep, snapshot)?),
            Self::Hcal => Box::new(hcal::Chain::new(&config.hcal, keep, snapshot)?),
            Self::Strip => Box::new(strip::Chain::new(&config.strip, keep, snapshot)?),
        })
    }

    /// The chains of some detectors, whose conditions are loaded side by side. If records are missing, one message
    /// names all of them.
    pub(crate) fn chains(
        detectors: &[Self],
        chain: impl Fn(Self) -> Result<Box<dyn Chain>> + Sync,
    ) -> Result<Vec<Box<dyn Chain>>> {
        // The caller holds a lock. A thread pool's wait would take up other work, which may need that lock.
        let built: Vec<_> = std::thread::scope(|scope| {
            let chain = &chain;
            let spawn = |&detector| std::thread::Builder::new().spawn_scoped(scope, move || chain(detector));
            let threads: Vec<_> = detectors.iter().map(spawn).collect();
            let join = |thread: std::io::Result<std::thread::ScopedJoinHandle<_>>| {
                thread.map_err(Error::Thread)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().map(join).collect()
        });
        let (mut chains, mut complete) = (Vec::new(), Vec::new());
        let (mut records, mut without_nominal) = (Vec::new(), Vec::new());
        for (detector, chain) in detectors.iter().zip(built) {
            match chain {
                Err(Error::Conditions(conditions::Error::Missing {
                    records: all,
                    without_nominal: some,
                })) => {
                    records.extend(all);
                    without_nominal.extend(some);
                }
                chain => {
                    chains.push(chain?);
                    complete.push(detector.name());
                }
            }
        }
        let missing = conditions::Error::Missing { records, without_nominal };
        match complete.len() {
            all if all == detectors.len() => Ok(chains),
            0 => Err(missing.into()),
            _ => Err(Error::Mismatch(format!(
                "{missing}. To do without them, pass --detectors {}",
                complete.join(",")
            ))),
        }
    }
}

impl FromStr for Detector {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("detector", Self::ALL, Self::name, name)
    }
}

impl fmt::Display for Detector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
