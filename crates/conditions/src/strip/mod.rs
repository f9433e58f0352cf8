//! The records of the silicon strip tracker.

mod bad;
mod by_strip;
mod cabling;
mod constants;
mod gain;
mod key;
mod module;
mod noise;
mod pedestal;

pub use bad::{BadApvs, BadModules, BadStrips, OfflineBadStrips, StripSet, UnpoweredModules};
pub use cabling::{Cabling, Connection};
pub use constants::ModuleConstants;
pub(crate) use gain::from_tick_heights;
pub use gain::{Gain, ParticleGain, TickHeights, gains};
pub use key::Apv;
pub use module::Modules;
pub use noise::{Noise, RawNoise};
pub use pedestal::Pedestals;

use crate::Kind;

pub const RECORDS: &[Kind] = &[
    Kind::of::<Cabling>(),
    Kind::of::<Modules>(),
    Kind::of::<Noise>(),
    Kind::of::<RawNoise>(),
    Kind::of::<Pedestals>(),
    Kind::of::<Gain>(),
    Kind::of::<TickHeights>(),
    Kind::of::<ParticleGain>(),
    Kind::of::<BadStrips>(),
    Kind::of::<BadApvs>(),
    Kind::of::<BadModules>(),
    Kind::of::<OfflineBadStrips>(),
    Kind::of::<UnpoweredModules>(),
];

#[cfg(test)]
fn read<R: crate::Record>(text: &str) -> Result<R::Data, String> {
    let data = R::from_text(&crate::Text::decode(text.as_bytes())).map_err(|invalid| invalid.to_string())?;
    R::check(&data).map(|()| data).map_err(|invalid| invalid.to_string())
}
