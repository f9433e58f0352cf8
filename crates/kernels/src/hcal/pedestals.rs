//! The sums from which a cell's pedestals and their covariances follow.
//!
//! ADC codes are not linear, so each sample is converted to its charge before it is added. It is paired with itself and with
//! the next three of its frame, and the pairs are summed by the capacitor of the first, as in
//! `CalibCalorimetry/HcalAlgos/src/HcalPedestalAnalysis.cc` (cms-sw/cmssw 026248061fb3).
//! [`crate::pedestals`] tells which frames are added.

use bytemuck::{Pod, Zeroable};

use super::DigiView;
use super::frame::{Frame, Sample, flags};
use super::qie::{Coder, Scale};
use crate::kernel::{In, Itemwise, kernel};
use crate::pedestals::{Outline, Pass};
use crate::sums::Series;

pub const CAPACITORS: usize = 4;
/// QIE8, QIE10 and QIE11.
pub const CHIPS: usize = 3;
/// The samples at the start of a frame whose codes are summed one by one.
pub const POSITIONS: usize = 10;
/// Charges are summed as whole numbers of this part of their unit.
pub const PARTS_OF_UNIT: f32 = 4096.0;

/// The sound frames, by [`frame_kind`].
pub const FRAMES: Series = Series::first(2 * CHIPS, 2);
/// The number of samples at each position of the frames that were added, and their codes.
pub const SAMPLES: Series = FRAMES.then(POSITIONS, 2);
pub const CODES: Series = SAMPLES.then(POSITIONS, 2);
/// The squares of all those codes.
pub const SQUARES: Series = CODES.then(1, 2);
/// By [`pair`]: the number of pairs, their first charges, their second ones, and the products of the two.
pub const PAIRS: Series = SQUARES.then(CAPACITORS * CAPACITORS, 2);
pub const FIRSTS: Series = PAIRS.then(CAPACITORS * CAPACITORS, 2);
pub const SECONDS: Series = FIRSTS.then(CAPACITORS * CAPACITORS, 2);
pub const PRODUCTS: Series = SECONDS.then(CAPACITORS * CAPACITORS, 3);
pub const WORDS: usize = PRODUCTS.end();

#[inline(always)]
pub const fn frame_kind(chip: usize, is_in_fc: bool) -> usize {
    2 * chip + is_in_fc as usize
}

/// The place of the pairs whose samples are on these capacitors.
#[inline(always)]
pub const fn pair(first: usize, second: usize) -> usize {
    first % CAPACITORS * CAPACITORS + second % CAPACITORS
}

#[inline(always)]
pub const fn scale(chip: usize) -> Scale {
    if chip == 0 { Scale::SevenBit } else { Scale::EightBit }
}

/// A cell's QIE constants.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Qie {
    pub coder: Coder,
    /// A bit for each chip that they may be of. The charges of another chip stay in units of its narrowest bin.
    pub chips: u32,
}

kernel! {
    /// Adds frames to the survey or to the sums of their cells. An item is a digi.
    pub struct SumHcalPedestals<'a> {
        pub digis: DigiView<'a>,
        /// By dense index.
        pub qies: In<'a, Qie>,
        pub pass: Pass<'a>,
    }
}

/// The outline of a frame, unless it has no sample, or one that is marked as bad, or capacitors that do not take turns.
#[inline(always)]
fn outline(frame: Frame) -> Option<Outline> {
    let first_capid = usize::from(frame.sample(0).capid);
    let mut outline = Outline::EMPTY;
    let mut is_sound = frame.samples() > 0;
    for position in 0..frame.samples() {
        let sample = frame.sample(position);
        is_sound &= !sample.has(Sample::ERROR | Sample::INVALID);
        is_sound &= usize::from(sample.capid) == (first_capid + position) % CAPACITORS;
        outline.add(sample.adc.into());
    }
    is_sound.then_some(outline)
}

impl Itemwise for SumHcalPedestals<'_> {
    #[inline(always)]
    fn item(&mut self, digi: usize) {
        let frame = self.digis.frame(digi);
        let chip = match frame {
            Frame::Qie8(_) => 0,
            Frame::Qie10(_) => 1,
            Frame::Qie11(_) => 2,
            Frame::Trigger(_) => return,
        };
        let Some(cell) = self.digis.digis[digi].cell().dense_index() else { return };
        let has_error = self.digis.flags(digi) & (flags::LINK_ERROR | flags::CAPID_ERROR) != 0;
        let Some(outline) = outline(frame).filter(|_| !has_error) else { return };
        if self.pass.is_survey() {
            return self.pass.survey(cell, digi, outline);
        }

        let sums = self.pass.sums(cell, WORDS);
        let qie = &self.qies[cell];
        let is_in_fc = qie.chips >> chip & 1 != 0;
        FRAMES.add(sums, frame_kind(chip, is_in_fc), 1);
        if !self.pass.is_quiet(cell, outline) {
            return;
        }
        // This sample's charge, then those before it.
        let mut charges = [0; CAPACITORS];
        for position in 0..frame.samples() {
            let Sample { adc, capid, .. } = frame.sample(position);
            let capacitor = usize::from(capid);
            if position < POSITIONS {
                SAMPLES.add(sums, position, 1);
                CODES.add(sums, position, adc.into());
                SQUARES.add(sums, 0, i64::from(adc) * i64::from(adc));
            }
            let charge = match is_in_fc {
                true => qie.coder.charge(scale(chip), adc, capacitor),
                false => scale(chip).bin(adc).centre,
            };
            charges = [i64::from((charge * PARTS_OF_UNIT) as i32), charges[0], charges[1], charges[2]];
            crate::unroll!(DISTANCE in 0..CAPACITORS => {
                if (0..=position).contains(&DISTANCE) {
                    let pair = pair(capacitor + CAPACITORS - DISTANCE, capacitor);
                    PAIRS.add(sums, pair, 1);
                    FIRSTS.add(sums, pair, charges[DISTANCE]);
                    SECONDS.add(sums, pair, charges[0]);
                    PRODUCTS.add(sums, pair, charges[DISTANCE] * charges[0]);
                }
            });
        }
    }
}
