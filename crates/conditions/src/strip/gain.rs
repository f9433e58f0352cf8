//! The gain of each APV.
//!
//! It is a product, as in `CalibTracker/SiStripESProducers/python/SiStripGainESProducer_cfi.py` of CMSSW 55ed5498ff47.
//! The first factor is the gain of the optical link, measured by the height of the tick
//! marks that an APV sends. The second equalises the charge that particles leave.

use super::key::{APV, DET_ID, read_module};
use super::{Apv, Modules};
use crate::record::records;
use crate::{Column, Data, Invalid, Record, Result, Snapshot, Table, Text};

type Gains = Table<Apv, f32>;

const GAIN: &[Column] = &[Column::of::<f32>("gain").positive()];

records! {
    /// The gain of the optical link, CMSSW's G1.
    ///
    /// Text has a row per APV, `detId apv gain`, or a row per module, `detId` and 4 or 6 gains.
    Gain("strip.gain"): Gains {
        about: "the gain of each APV's optical link (G1)",
        columns: GAIN,
        nominal: |snapshot| Ok(Table::uniform(1.0, Modules::apvs(snapshot)?)),
        from_text: read_gains,
    }

    /// The correction from particles, CMSSW's G2. It is optional, and its text is like that of [`Gain`].
    ParticleGain("strip.particle_gain"): Gains {
        about: "a second factor of each APV's gain, from particles (G2); optional",
        columns: GAIN,
        from_text: read_gains,
    }

    /// The heights of the tick marks, which stand in for [`Gain`] if they are given.
    ///
    /// Text is CMSSW's `tickheight.txt`: `detId apv height`. APVs have their online numbers, which are 0, 1, 4 and 5 in a
    /// module of four.
    TickHeights("strip.tick_heights"): Table<Apv, f32> {
        about: "the height of each APV's tick mark in ADC counts, in place of strip.gain; optional",
        columns: &[Column::of::<f32>("height|tickHeight").positive()],
    }
}

impl TickHeights {
    /// The height of gain 1. It and the online numbers are those of
    /// `CondTools/SiStrip/plugins/SiStripApvGainFromFileBuilder.cc` in CMSSW c975a7decc4e.
    pub const UNIT_GAIN: f32 = 640.0;
}

/// The gain of each APV that has a usable value in every factor.
pub fn gains(snapshot: &Snapshot) -> Result<Table<Apv, f32>> {
    let link = match snapshot.optional::<TickHeights>()? {
        Some(heights) => from_tick_heights(&heights, &*snapshot.get::<Modules>()?),
        None => (*snapshot.get::<Gain>()?).clone(),
    };
    Ok(match snapshot.optional::<ParticleGain>()? {
        Some(particle) => {
            link.iter().filter_map(|(apv, gain)| Some((apv, gain * particle.get(apv)?))).collect()
        }
        None => link,
    })
}

pub(crate) fn from_tick_heights(heights: &Table<Apv, f32>, modules: &<Modules as Record>::Data) -> Gains {
    let gain = |(online, height): (Apv, &f32)| {
        let number = match (modules.get(online.module())?, online.number()) {
            (4, 2 | 3) => return None,
            (4, number @ 4..) => number - 2,
            (_, number) => number,
        };
        Some((Apv::new(online.module(), number)?, height / TickHeights::UNIT_GAIN))
    };
    heights.iter().filter_map(gain).collect()
}

fn read_gains(text: &Text) -> Result<Gains, Invalid> {
    let is_whole_module = |fields| matches!(fields, 5 | 7);
    if text.has_columns(&[DET_ID, APV]) || !text.rows().next().is_some_and(|row| is_whole_module(row.len())) {
        return Table::from_text(text, GAIN);
    }
    let modules = Table::from_rows(text.rows_by(&[DET_ID])?, |row| {
        if !is_whole_module(row.len()) {
            return Err(row.invalid(format!("there are {} gains, not 4 or 6", row.len() - 1)));
        }
        let module = read_module(row)?;
        let mut gains = [f32::NAN; 6];
        for gain in &mut gains[..row.remaining()] {
            *gain = row.read("gain")?;
        }
        Ok(Some((module, gains)))
    })?;
    let apvs = modules.iter().flat_map(|(module, &gains)| Apv::of(module, gains.len()).zip(gains));
    Ok(apvs.filter(|(_, gain)| !gain.is_nan()).collect())
}

#[cfg(test)]
mod tests {
    use super::super::read;
    use super::*;
    use crate::RecordSet;

    #[test]
    fn rows_per_module_and_per_apv_agree() {
        let by_apv = read::<Gain>("436232232 0 1.5\n436232232 1 1\n436232232 2 0.5\n436232232 3 2").unwrap();
        assert_eq!(read::<Gain>("436232232 1.5 1 0.5 2").unwrap(), by_apv);
    }

    #[test]
    fn the_gain_is_a_product_in_which_tick_heights_replace_the_first_factor() {
        let mut records = RecordSet::new("test");
        records.insert::<Modules>(read::<Modules>("436232232 4").unwrap());
        records.insert::<Gain>(read::<Gain>("436232232 9 9 9 9").unwrap());
        let heights = "436232232 0 640\n436232232 1 -1\n436232232 4 320\n436232232 5 960";
        records.insert::<TickHeights>(read::<TickHeights>(heights).unwrap());
        records.insert::<ParticleGain>(read::<ParticleGain>("436232232 1 1 3 2").unwrap());
        let gains = gains(&records.snapshot(false).unwrap()).unwrap();
        let gains: Vec<_> = gains.iter().map(|(apv, &gain)| (apv.number(), gain)).collect();
        assert_eq!(gains, [(0, 1.0), (2, 1.5), (3, 3.0)]);
    }
}
