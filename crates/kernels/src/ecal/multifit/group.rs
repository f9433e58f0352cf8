//! Digis and their crystals' constants, brought into lanes.

use super::{Channels, TEMPLATE_SAMPLES};
use crate::ecal::SAMPLES;
use crate::lanes::{Float, Lanes, MAX_WIDTH};

/// A digi per lane, with the fields of its [`Crystal`](super::Crystal).
pub(crate) struct Group<L: Lanes> {
    /// Each sample, in the low half of a lane.
    pub words: [L::U; SAMPLES],
    pub template: [L::F; TEMPLATE_SAMPLES],
    pub pedestals: [L::F; 3],
    pub noise: [L::F; 3],
    pub gains: [L::F; 3],
    pub part: L::U,
    pub nominal_pedestals: L::U,
}

impl<L: Lanes> Group<L> {
    #[inline(always)]
    pub fn load(l: L, channels: Channels, digis: &[usize; MAX_WIDTH]) -> Self {
        let [template @ .., p12, p6, p1, _, n12, n6, n1, part, g12, g6, g1, nominal]: [L::F; 24] = l
            .transpose_records(
                #[inline(always)]
                |lane| channels.crystal(digis[lane]),
            );
        let pairs: [L::F; SAMPLES / 2] = l.transpose_records(
            #[inline(always)]
            |lane| &channels.frames[digis[lane]],
        );
        let mut words = [l.splat_u32(0); SAMPLES];
        for i in 0..SAMPLES {
            words[i] = pairs[i / 2].to_bits() >> (i % 2 * 16) as u32;
        }
        let (pedestals, noise, gains) = ([p12, p6, p1], [n12, n6, n1], [g12, g6, g1]);
        Self {
            words,
            template,
            pedestals,
            noise,
            gains,
            part: part.to_bits(),
            nominal_pedestals: nominal.to_bits(),
        }
    }
}
