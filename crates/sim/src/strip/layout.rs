//! The simulated tracker's modules, their constants and their cabling.
//!
//! It has the real numbers of modules and APVs in each layer and ring. The places within those, and the cabling, are
//! made up.

use hitforge_conditions::strip::ModuleConstants;
use hitforge_kernels::strip::{APV_STRIPS, ElectronicsId, FED_CHANNELS, ModuleId, Partition};

use crate::Random;

/// Modules of one kind: their number, their APVs, and their occupancy in relation to the others'.
type Group = (u32, usize, f32);

const TIB_LAYERS: [Group; 4] = [(672, 6, 2.5), (864, 6, 1.7), (540, 4, 1.9), (648, 4, 1.4)];
const TOB_LAYERS: [Group; 6] =
    [(1008, 4, 1.4), (1152, 4, 1.1), (648, 4, 0.9), (720, 4, 0.7), (792, 6, 0.4), (888, 6, 0.3)];
const TID_RINGS: [Group; 3] = [(48, 6, 1.6), (48, 6, 1.1), (40, 4, 1.2)];
/// The rings of an endcap wheel, each with the last wheel that has it.
const TEC_RINGS: [(Group, u8); 7] = [
    ((48, 6, 1.3), 3),
    ((48, 6, 1.0), 6),
    ((40, 4, 1.1), 8),
    ((56, 4, 0.8), 9),
    ((80, 6, 0.6), 9),
    ((56, 4, 0.7), 9),
    ((80, 4, 0.5), 9),
];

/// The shares of the modules, of the APVs and of the strips that are bad.
const BAD_MODULES: f32 = 0.005;
const BAD_APVS: f32 = 0.003;
const BAD_STRIPS: f32 = 0.002;

/// A module's id, APVs and relative occupancy, in the order of the ids.
pub(super) fn modules() -> Vec<(ModuleId, usize, f32)> {
    let mut modules = Vec::new();
    let mut add = |partition, layer, side, ring, (count, apvs, occupancy): Group| {
        modules.extend(
            (0..count).map(|number| (ModuleId::new(partition, layer, side, ring, number), apvs, occupancy)),
        );
    };
    (1..).zip(TIB_LAYERS).for_each(|(layer, group)| add(Partition::Tib, layer, 0, 0, group));
    (1..).zip(TOB_LAYERS).for_each(|(layer, group)| add(Partition::Tob, layer, 0, 0, group));
    for side in 1..=2 {
        for (ring, group) in (1..).zip(TID_RINGS) {
            (1..=3).for_each(|wheel| add(Partition::Tid, wheel, side, ring, group));
        }
        for (ring, (group, last_wheel)) in (1..).zip(TEC_RINGS) {
            (1..=last_wheel).for_each(|wheel| add(Partition::Tec, wheel, side, ring, group));
        }
    }
    modules.sort_by_key(|&(id, ..)| id);
    modules
}

/// Draws a module's gains, noise and bad strips. Longer strips, which the thick sensors have, are noisier.
pub(super) fn constants(id: ModuleId, apvs: usize, random: &mut Random) -> ModuleConstants {
    let (strips, link_gain) = ((apvs * APV_STRIPS) as u16, random.normal(1.0, 0.08).clamp(0.7, 1.3));
    let gains: Vec<f32> = (0..apvs).map(|_| link_gain * random.normal(1.0, 0.02)).collect();
    let typical_tenths = (15.0 + 1000.0 * id.thickness_cm()) * random.normal(1.0, 0.04);
    let mut noise_tenths = Vec::with_capacity(strips.into());
    for gain in &gains {
        // One draw serves eight strips, which spread evenly over 16%.
        let spread = (0..APV_STRIPS / 8).flat_map(|_| random.bits().to_le_bytes());
        noise_tenths
            .extend(spread.map(|byte| (typical_tenths * gain * (0.92 + f32::from(byte) / 1600.0)) as u16));
    }

    let mut bad = Vec::new();
    bad.extend(random.chance(BAD_MODULES).then_some(0..strips));
    for first in (0..strips).step_by(APV_STRIPS) {
        bad.extend(random.chance(BAD_APVS).then_some(first..first + APV_STRIPS as u16));
    }
    for _ in 0..random.poisson(BAD_STRIPS * f32::from(strips)) {
        let strip = random.below(strips.into()) as u16;
        bad.push(strip..strip + 1);
    }
    ModuleConstants { id, noise_tenths, gains, bad }
}

/// A FED, and the module and APV pair on each of its first channels.
pub(super) struct Fed {
    pub id: u16,
    pub channels: Vec<(usize, usize)>,
}

/// Shares the modules out among the FEDs. As in the real tracker, a FED reads neighbours, and a module's pairs come in
/// falling order.
pub(super) fn cabling(modules: &[ModuleConstants]) -> Vec<Fed> {
    /// Has no factor in common with the number of FEDs, and so shuffles them.
    const STEP: usize = 27;
    let count = ElectronicsId::COUNT / FED_CHANNELS;
    let id = |turn: usize| ElectronicsId::FEDS.start() + (turn * STEP % count) as u16;
    let mut feds: Vec<_> = (0..count).map(|turn| Fed { id: id(turn), channels: Vec::new() }).collect();
    let pairs = |module: &ModuleConstants| module.gains.len() / 2;
    let (total, mut connected) = (modules.iter().map(pairs).sum::<usize>(), 0);
    for (index, module) in modules.iter().enumerate() {
        feds[connected * count / total].channels.extend((0..pairs(module)).rev().map(|pair| (index, pair)));
        connected += pairs(module);
    }
    feds
}
