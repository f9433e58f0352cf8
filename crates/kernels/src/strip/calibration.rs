//! What the clusterizer knows of each strip: its noise, whether it is bad, and its APV's gain.
//!
//! There are nine million strips, and reading their constants is most of the clusterizer's memory traffic. So a strip
//! has one byte, a [`StripCode`], and everything that follows from its noise is in a table of 256 [`Level`]s.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::APV_STRIPS;
use super::channel::MAX_ADC;
use super::digi::{Digi, MODULE_STRIDE};
use crate::bits::Field;
use crate::kernel::{In, argument};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};

/// The 8-bit code of every value from itself to 1022. The code above it stands for 1023 and more.
pub const SATURATED: u32 = 254;

/// The distance between the weights of neighbouring modules.
pub const WEIGHT_STRIDE: usize = MODULE_STRIDE / APV_STRIPS;

/// A strip's noise in tenths of an ADC count, or one of three marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct StripCode(pub u8);

impl StripCode {
    /// The strip does not exist, or lacks a noise or a gain.
    pub const UNCALIBRATED: Self = Self(0);
    /// The noise is too large for a byte, and is listed as a [`LoudStrip`].
    pub const LOUD: Self = Self(254);
    pub const BAD: Self = Self(255);

    /// The code of a good strip with this noise.
    #[inline(always)]
    pub fn of(noise_tenths: u16) -> Self {
        Self(noise_tenths.min(Self::LOUD.0.into()) as u8)
    }
}

/// The noise of a strip that is marked [`StripCode::LOUD`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct LoudStrip {
    /// Its place in [`Calibration::codes`].
    pub place: u32,
    pub noise_tenths: u32,
}

argument! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Cuts {
        /// The signal-to-noise ratio from which a strip joins a cluster.
        pub channel: f32,
        /// The ratio that one strip of a cluster must reach.
        pub seed: f32,
        /// The ratio that a cluster as a whole must reach.
        pub cluster: f32,
        /// The charge per cm of sensor that a cluster must exceed, if positive.
        pub charge_per_cm: f32,
        /// The most strips in a cluster.
        pub max_size: u16,
        /// The longest gap that a cluster bridges.
        pub max_holes: u8,
        /// The longest gap that it bridges if all strips there are bad.
        pub max_bad: u8,
        /// The most bad strips added at each end.
        pub max_adjacent_bad: u8,
        /// Whether to keep what has a seed and fails a later cut.
        pub keep_candidates: bool,
    }
}

impl Cuts {
    #[inline(always)]
    pub(super) fn longest_gap(&self) -> u32 {
        self.max_holes.max(self.max_bad).into()
    }
}

/// What follows from a strip's noise. It is one word, so that a GPU takes it in one load.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Level(u64);

impl Level {
    /// The least value that joins a cluster.
    const CHANNEL: Field = Field::new(0, 16);
    /// The least value that seeds one.
    const SEED: Field = Field::new(16, 16);
    const VARIANCE: Field = Field::new(32, 32);
    /// What the three marks have: no value reaches it.
    const UNREACHABLE: Self = Self(Self::CHANNEL.mask() | Self::SEED.mask());

    pub fn table(cuts: &Cuts) -> [Self; 256] {
        core::array::from_fn(|code| match StripCode(code as u8) {
            StripCode::UNCALIBRATED | StripCode::LOUD | StripCode::BAD => Self::UNREACHABLE,
            _ => Self::new(code as u32, cuts),
        })
    }

    #[inline(always)]
    fn new(noise_tenths: u32, cuts: &Cuts) -> Self {
        let noise = noise(noise_tenths);
        let channel = Self::CHANNEL.put(threshold(noise, cuts.channel));
        let seed = Self::SEED.put(threshold(noise, cuts.seed));
        Self(channel | seed | Self::VARIANCE.put((noise * noise).to_bits()))
    }

    #[inline(always)]
    pub(super) fn admits(self, digi: Digi) -> bool {
        eight_bits(digi.adc()) >= Self::CHANNEL.get(self.0)
    }

    #[inline(always)]
    pub(super) fn is_seed(self, digi: Digi) -> bool {
        eight_bits(digi.adc()) >= Self::SEED.get(self.0)
    }

    /// The noise, squared.
    #[inline(always)]
    pub(super) fn variance(self) -> f32 {
        f32::from_bits(Self::VARIANCE.get(self.0))
    }
}

/// A noise in ADC counts.
#[inline(always)]
pub(super) fn noise<U: Bits>(tenths: U) -> U::Float {
    tenths.to_float() * 0.1
}

/// A threshold in ADC counts. As in CMSSW, it is rounded down to a byte.
#[inline(always)]
pub(super) fn threshold<U: Bits>(noise: U::Float, ratio: f32) -> U {
    (noise * ratio).at_most(noise.like(u8::MAX.into())).to_int()
}

argument! {
    /// The constants of the modules, in the order of their ids, and the cuts.
    #[derive(Clone, Copy)]
    pub struct Calibration<'a> {
        /// The code of each strip, [`MODULE_STRIDE`] a module.
        pub codes: In<'a, StripCode>,
        /// The loud strips, by place.
        pub loud: In<'a, LoudStrip>,
        /// One over the gain of each APV, [`WEIGHT_STRIDE`] a module.
        pub weights: In<'a, f32>,
        /// One over the thickness of each module, in 1/cm.
        pub inverse_thickness: In<'a, f32>,
        /// [`Level::table`] of the cuts.
        pub levels: In<'a, [Level; 256]>,
        pub cuts: Cuts,
    }
}

impl<'a> Calibration<'a> {
    /// The constants of a span's modules, by [`Digi::address`].
    #[inline(always)]
    pub(super) fn of(&self, modules: Range<usize>) -> Constants<'a> {
        Constants {
            codes: &self.codes.slice()[modules.start * MODULE_STRIDE..modules.end * MODULE_STRIDE],
            first_place: (modules.start * MODULE_STRIDE) as u32,
            loud: self.loud.slice(),
            weights: &self.weights.slice()[modules.start * WEIGHT_STRIDE..modules.end * WEIGHT_STRIDE],
            levels: &self.levels.slice()[0],
            cuts: self.cuts,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Constants<'a> {
    codes: &'a [StripCode],
    first_place: u32,
    loud: &'a [LoudStrip],
    weights: &'a [f32],
    levels: &'a [Level; 256],
    pub cuts: Cuts,
}

impl Constants<'_> {
    #[inline(always)]
    pub fn is_bad(&self, address: u32) -> bool {
        self.codes.get(address as usize) == Some(&StripCode::BAD)
    }

    /// One over the gain at an address, or 0 beyond the span.
    #[inline(always)]
    pub fn weight(&self, address: u32) -> f32 {
        self.weights.get(address as usize / APV_STRIPS).copied().unwrap_or(0.0)
    }

    /// The codes of a vector's worth of strips from an address on, if they are the span's.
    #[inline(always)]
    pub fn codes_from(&self, address: u32) -> Option<&[u8; MAX_WIDTH]> {
        bytemuck::cast_slice(self.codes.get(address as usize..address as usize + MAX_WIDTH)?).first_chunk()
    }

    #[inline(always)]
    pub fn prefetch<L: Lanes>(&self, l: L, address: u32) {
        l.prefetch(self.codes.as_ptr().wrapping_add(address as usize));
    }

    /// Whether a cluster goes on across these addresses.
    #[inline(always)]
    pub fn bridges(&self, mut gap: Range<u32>) -> bool {
        let strips = gap.end - gap.start;
        strips <= self.cuts.longest_gap()
            && (strips <= self.cuts.max_holes.into() || gap.all(|hole| self.is_bad(hole)))
    }

    /// The level of a digi's strip, given its code.
    #[inline(always)]
    pub fn level(&self, digi: Digi, code: StripCode) -> Level {
        if code != StripCode::LOUD {
            return self.levels[usize::from(code.0)];
        }
        core::hint::cold_path();
        match self.loud.binary_search_by_key(&(self.first_place + digi.address()), |strip| strip.place) {
            Ok(found) => Level::new(self.loud[found].noise_tenths, &self.cuts),
            Err(_) => Level::UNREACHABLE,
        }
    }

    /// The code of a digi's strip. One that is not zero-suppressed counts as bad.
    #[inline(always)]
    pub fn code(&self, digi: Digi) -> StripCode {
        self.codes.get(digi.address() as usize).copied().unwrap_or(StripCode::BAD)
    }
}

/// A 10-bit value in the FED's 8-bit code.
#[inline(always)]
pub fn saturate<U: Bits>(value: U) -> U {
    let (saturated, is_full_scale) =
        (value.like(SATURATED), value.wrapping_add(value.like(1)) >> MAX_ADC.count_ones());
    value.lt(saturated).select(value, saturated).wrapping_add(is_full_scale)
}

/// A digi's value in ten bits. Whatever its packing, 255 is taken to be the 8-bit code of full scale.
#[inline(always)]
fn ten_bits<U: Bits>(adc: U) -> U {
    adc.equals(adc.like(SATURATED + 1)).select(adc.like(MAX_ADC.into()), adc)
}

/// A digi's value in the 8-bit code.
#[inline(always)]
pub(super) fn eight_bits<U: Bits>(adc: U) -> U {
    saturate(ten_bits(adc))
}

/// A digi's value divided by the gain and rounded, in the 8-bit code. One that is saturated stays so.
#[inline(always)]
pub(super) fn apply_gain<U: Bits>(adc: U, weight: U::Float) -> U {
    let charge = (adc.to_float() * weight + 0.5).at_most(weight.like(MAX_ADC.into())).to_int();
    saturate(adc.lt(adc.like(SATURATED)).select(charge, ten_bits(adc)))
}
