//! From ADC counts to charge.
//!
//! A QIE (charge integrator and encoder) is a floating-point ADC. The top two bits of a count choose one of four
//! ranges, and the others a bin within it. Bins widen along a range and from one range to the next, so that the
//! rounding error stays near a fixed fraction of the charge, and each range begins a few bins before the last one
//! ends. Four capacitors take the samples in turn. The bins are those of CMSSW's `HcalQIEShape`; each chip's own
//! [`Coder`] scales them to fC.
//!
//! Sources: `CondFormats/HcalObjects/src/HcalQIEData.cc` (cms-sw/cmssw 9beb22162bd7) and `HcalQIEShape.cc` (55ed5498ff47).

use bytemuck::{Pod, Zeroable};

use super::frame::Encoding;
use crate::lanes::{Float, record};

/// The number of capacitors, and of ranges.
const FOUR: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// QIE8: four ranges of 32 bins.
    SevenBit,
    /// QIE10 and QIE11: four ranges of 64 bins.
    EightBit,
}

record! {
    #[in_lanes(BinLanes)]
    /// One ADC count, in units of the narrowest bin.
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C, align(8))]
    pub struct Bin {
        pub centre: f32,
        /// The distance between its edges.
        pub width: f32,
    }
}

/// Lays out four ranges. Each has the `runs` of (bins, width), `growth` times as wide as in the range before, and
/// starts where the last `overlap` bins of that range do.
const fn lay_out(mut edge: f32, runs: &[(usize, f32)], growth: f32, overlap: usize) -> [Bin; 256] {
    let mut bins = [Bin { centre: 0.0, width: 0.0 }; 256];
    let (mut adc, mut scale, mut run) = (0, 1.0, 0);
    while run < FOUR * runs.len() {
        let (count, width) = (runs[run % runs.len()].0, scale * runs[run % runs.len()].1);
        let end = adc + count;
        while adc < end {
            bins[adc] = Bin { centre: edge + 0.5 * width, width };
            edge += width;
            adc += 1;
        }
        run += 1;
        if run % runs.len() == 0 {
            edge -= overlap as f32 * width;
            scale *= growth;
        }
    }
    bins
}

/// The bins of each [`Scale`].
static BINS: [[Bin; 256]; 2] = [
    lay_out(-1.0, &[(15, 1.0), (7, 2.0), (4, 3.0), (3, 4.0), (3, 5.0)], 5.0, 2),
    lay_out(-0.5, &[(16, 1.0), (20, 2.0), (21, 4.0), (7, 8.0)], 8.0, 3),
];

impl Scale {
    /// That of the chip which sends frames in `encoding`.
    #[inline(always)]
    pub const fn of(encoding: Encoding) -> Self {
        if encoding.qie_type() == 0 { Self::SevenBit } else { Self::EightBit }
    }

    #[inline(always)]
    const fn bin_bits(self) -> u32 {
        5 + self as u32
    }

    #[inline(always)]
    pub const fn max_adc(self) -> u8 {
        ((FOUR << self.bin_bits()) - 1) as u8
    }

    /// The range, 0 to 3, that a count lies in.
    #[inline(always)]
    pub const fn range(self, adc: u8) -> usize {
        (adc >> self.bin_bits()) as usize % FOUR
    }

    #[inline(always)]
    pub const fn bin(self, adc: u8) -> Bin {
        BINS[self as usize][(adc & self.max_adc()) as usize]
    }
}

/// The charge in fC at the `centre` of a bin.
#[inline(always)]
pub fn to_fc<F: Float>(centre: F, offset: F, slope: F) -> F {
    (centre - offset) / slope
}

/// The calibration of one chip: bin centre = slope x charge + offset, at index 4 x capacitor + range.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Coder {
    /// In units of the narrowest bin.
    pub offsets: [f32; 16],
    /// In those units per fC.
    pub slopes: [f32; 16],
}

impl Coder {
    #[inline(always)]
    fn index(capacitor: usize, range: usize) -> usize {
        FOUR * (capacitor % FOUR) + range
    }

    /// The charge in fC that a count stands for.
    #[inline(always)]
    pub fn charge(&self, scale: Scale, adc: u8, capacitor: usize) -> f32 {
        let index = Self::index(capacitor, scale.range(adc));
        to_fc(scale.bin(adc).centre, self.offsets[index], self.slopes[index])
    }

    /// The width in fC of a count's bin.
    #[inline(always)]
    pub fn step(&self, scale: Scale, adc: u8, capacitor: usize) -> f32 {
        scale.bin(adc).width / self.slopes[Self::index(capacitor, scale.range(adc))]
    }

    /// The count that the chip gives for a charge in fC: a bin of the lowest range that reaches it.
    pub fn digitise(&self, scale: Scale, charge: f32, capacitor: usize) -> u8 {
        let ranges = BINS[scale as usize].chunks(1 << scale.bin_bits());
        for (range, bins) in ranges.take(FOUR).enumerate() {
            let index = Self::index(capacitor, range);
            let value = charge * self.slopes[index] + self.offsets[index];
            let bin = bins.partition_point(|bin| bin.centre + 0.5 * bin.width <= value);
            if bin < bins.len() {
                return (range * bins.len() + bin) as u8;
            }
        }
        scale.max_adc()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digitising_is_off_by_half_a_bin_at_most() {
        let coder = Coder { offsets: [0.3; 16], slopes: [0.9; 16] };
        for scale in [Scale::SevenBit, Scale::EightBit] {
            for charge in (0..11_000).map(|i| i as f32 + 0.37) {
                let adc = coder.digitise(scale, charge, 2);
                assert!((coder.charge(scale, adc, 2) - charge).abs() <= 0.501 * coder.step(scale, adc, 2));
            }
            assert_eq!(coder.digitise(scale, -50.0, 0), 0);
            assert_eq!(coder.digitise(scale, 1e6, 0), scale.max_adc());
        }
    }
}
