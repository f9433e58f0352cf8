//! Makes all the records of some modules from plain arrays.

use std::ops::Range;

use hitforge_kernels::strip::{APV_STRIPS, ModuleId};

use super::{Apv, BadStrips, Gain, Modules, Noise, StripSet};
use crate::{Error, RecordSet, Result, Table};

/// All that the clusterizer needs to know of one module.
#[derive(Clone, Debug, PartialEq)]
pub struct ModuleConstants {
    pub id: ModuleId,
    /// The noise of each of its 512 or 768 strips, in tenths of an ADC count.
    pub noise_tenths: Vec<u16>,
    pub gains: Vec<f32>,
    pub bad: Vec<Range<u16>>,
}

impl ModuleConstants {
    /// Sets the records [`Modules`], [`Noise`], [`Gain`] and [`BadStrips`] to those of `modules`.
    pub fn insert_all(modules: &[Self], records: &mut RecordSet) -> Result<()> {
        for Self { id, noise_tenths, gains, .. } in modules {
            let strips = noise_tenths.len();
            let apvs = gains.len();
            if !matches!(apvs, 4 | 6) || strips != apvs * APV_STRIPS {
                return Err(Error::Inconsistent(format!(
                    "module {id} has {strips} noise values and {apvs} gains, not 512 and 4 or 768 and 6"
                )));
            }
        }
        let apvs = || modules.iter().flat_map(|module| Apv::of(module.id, module.gains.len()));
        let sizes: Table<_, _> = modules.iter().map(|module| (module.id, module.gains.len() as u8)).collect();
        if sizes.len() < modules.len() {
            return Err(Error::Inconsistent("a strip module is given more than once".to_owned()));
        }
        let noise = modules.iter().flat_map(|module| module.noise_tenths.as_chunks().0).copied();
        let gains = modules.iter().flat_map(|module| &module.gains).copied();
        let bad =
            modules.iter().flat_map(|module| module.bad.iter().map(|strips| (module.id, strips.clone())));
        records.insert::<Modules>(sizes);
        records.insert::<Noise>(apvs().zip(noise).collect::<Table<_, _>>());
        records.insert::<Gain>(apvs().zip(gains).collect::<Table<_, _>>());
        records.insert::<BadStrips>(bad.collect::<StripSet>());
        Ok(())
    }
}
