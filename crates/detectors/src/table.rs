//! The one list of the detectors.

use std::fmt;
use std::str::FromStr;

use hitforge_conditions::{RecordSet, Snapshot};
use hitforge_kernels::collection::{Collection, Field, Schema};
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::hcal::digi_charges::HcalCharges;
use hitforge_kernels::position::Positions;
use hitforge_runtime::{FaultLog, Queue};
use serde::{Deserialize, Serialize};

use crate::config::check::named;
use crate::{Chain, Detector, Error, Keep, Raw, Result};

/// Gives each detector a [`DetectorId`], a table in the [`Config`], and a [`Description`].
macro_rules! detectors {
    ($($(#[$doc:meta])* $module:ident::$name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum DetectorId {
            $($(#[$doc])* $name,)*
        }

        /// Every setting of every detector.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Config {
            $($(#[$doc])* pub $module: crate::$module::Config,)*
        }

        impl Config {
            /// Checks that every value is within its range.
            pub fn validate(&self) -> Result<()> {
                $(self.$module.validate()?;)*
                Ok(())
            }
        }

        impl DetectorId {
            /// All of them, in the order of the output's columns.
            pub const ALL: [Self; DESCRIPTIONS.len()] = [$(Self::$name),*];
        }

        const DESCRIPTIONS: &[Description] = &[$(Description::of::<crate::$module::$name>(
            |config, keep, snapshot| Chain::new::<crate::$module::$name>(&config.$module, keep, snapshot),
        )),*];
    };
}

detectors! {
    /// The electromagnetic calorimeter: EB and EE.
    ecal::Ecal,
    /// The hadron calorimeter: HB, HE, HF and HO.
    hcal::Hcal,
    /// The silicon-strip tracker.
    strip::Strip,
}

type NewChain = fn(&Config, Keep, &Snapshot) -> Result<Chain>;

/// The items of a [`Detector`] that need no value of it, for code that takes any.
pub struct Description {
    pub feds: Subdetector,
    pub parts: &'static [&'static str],
    pub presets: &'static str,
    pub unpacking_keys: &'static [&'static str],
    pub hits: &'static [Schema],
    pub digis: &'static [Schema],
    pub extras: &'static [Schema],
    pub has_positions: bool,
    pub add_stand_in_maps: fn(&mut RecordSet),
    pub check: fn(&Queue, &Raw, &mut FaultLog) -> Result<()>,
    pub readout_mode: fn(&[u64]) -> Option<&'static str>,
    pub chain: NewChain,
}

impl Description {
    const fn of<D: Detector>(chain: NewChain) -> Self {
        Self {
            feds: D::FEDS,
            parts: D::PARTS,
            presets: D::PRESETS,
            unpacking_keys: D::UNPACKING_KEYS,
            hits: D::HITS,
            digis: D::DIGIS,
            extras: D::EXTRAS,
            has_positions: D::HAS_POSITIONS,
            add_stand_in_maps: D::add_stand_in_maps,
            check: D::check,
            readout_mode: D::readout_mode,
            chain,
        }
    }

    pub const fn get(detector: DetectorId) -> &'static Self {
        &DESCRIPTIONS[detector as usize]
    }

    pub fn of_fed(fed: u16) -> Option<&'static Self> {
        DESCRIPTIONS.iter().find(|own| own.feds == Subdetector::of(fed))
    }

    pub fn digi_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.digis.iter().flat_map(|schema| schema.names).copied()
    }
}

pub fn schemas() -> impl Iterator<Item = Schema> {
    DESCRIPTIONS.iter().flat_map(|own| own.hits.iter().chain(own.digis).chain(own.extras)).copied()
}

pub fn field(collection: &str, name: &str) -> Option<&'static Field> {
    schemas().find_map(|schema| {
        let place = schema.names.iter().position(|own| *own == collection)?;
        let on_request = <Positions>::SCHEMA.own.iter().chain(<HcalCharges>::SCHEMA.own);
        schema.fields().chain(on_request).find(|field| field.name(place) == Some(name))
    })
}

impl DetectorId {
    pub const fn name(self) -> &'static str {
        self.feds().name()
    }

    pub const fn feds(self) -> Subdetector {
        Description::get(self).feds
    }

    pub fn reads(self, fed: u16) -> bool {
        Subdetector::of(fed) == self.feds()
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
