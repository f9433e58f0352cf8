//! HB and HE: the first look at each digi. It gets its [charges](super::charge) and Method 0, and a place on the list
//! for [MAHI](super::mahi) if its sample of interest, and its samples together, have a positive charge.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::channel::{Channel, Input};
use super::charge::{Charges, Counts, SAMPLES, USUAL_SOI, Window};
use super::fault::HcalKind;
use super::frame::Frame;
use super::hit::{Hit, NO_VALUE, quality};
use super::mahi::Fit;
use super::method0::Method0;
use super::{containment, readout};
use crate::fault::Log;
use crate::kernel::{In, Kernel, Out, group_of, kernel};
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::worklist::{Backlog, each_lane};

/// CMSSW's code for the TDC time of a chip that has no TDC.
const NO_TDC: f32 = -120.0;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct HbheHit {
    /// MAHI's energy and time.
    pub hit: Hit,
    pub chi2: f32,
    /// The energy of Method 0, in GeV.
    pub raw_energy: f32,
    /// The time of Method 0, in ns.
    pub raw_time: f32,
    /// The TDC time of the sample of interest, in ns.
    pub tdc_time: f32,
}

kernel! {
    /// Makes each digi's window and Method 0, and lists the digis that are to be fitted.
    pub struct StartHbhe<'a> {
        pub input: Input<'a>,
        /// The energy in GeV that the sample of interest must exceed for a fit.
        pub fit_threshold: f32,
        /// How many samples after the sample of interest Method 0 begins.
        pub method0_shift: i32,
        /// The bunch crossing of each event, or 0 where it is not known. With none at all, as for simulation, CMSSW's
        /// [`readout`] flags are not set.
        pub bunch_crossings: In<'a, u16>,
        /// For each digi, 1 if it has a hit and 0 if not.
        pub kept: Out<'a, u32>,
        /// For each digi, its window or zeros.
        pub windows: Out<'a, Window>,
        /// For each digi, its hit or zeros. It is complete unless the digi is to be fitted.
        pub hits: Out<'a, HbheHit>,
        /// For each digi that is not to be fitted, zeros.
        pub fits: Out<'a, Fit>,
        pub to_fit: Backlog<'a>,
        pub log: Log<'a>,
    }
}

impl Kernel for StartHbhe<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        let mut counts = [Counts::zeroed(); MAX_WIDTH];
        let mut start = items.start;
        let offsets = self.input.digis.offsets;
        let mut event = group_of(&offsets, start);
        while start < items.end {
            // Frames differ in too many ways for lanes, so they are read one by one.
            let mut found = [None; MAX_WIDTH];
            let mut kept = 0u32;
            for lane in 0..L::WIDTH {
                if start + lane == items.end {
                    break;
                }
                self.input.prefetch(l, start + lane);
                self.windows.prefetch(l, start + lane + L::WIDTH);
                while offsets[event + 1] as usize <= start + lane {
                    event += 1;
                }
                found[lane] = self.read(start + lane, event, &mut counts[lane]);
                self.kept[start + lane] = found[lane].is_some().into();
                kept |= u32::from(found[lane].is_some()) << lane;
            }
            if let Some(any) = found[kept.trailing_zeros() as usize % L::WIDTH] {
                let mut channels = [any; MAX_WIDTH];
                for lane in 0..L::WIDTH {
                    channels[lane] = found[lane].unwrap_or(any);
                }
                self.finish(l, start, kept, &counts, &channels);
            }
            start += L::WIDTH;
        }
    }
}

impl<'a> StartHbhe<'a> {
    /// Reads a digi's counts and begins its hit. Returns its constants, unless it is to have no hit.
    #[inline(always)]
    fn read(&mut self, i: usize, event: usize, counts: &mut Counts) -> Option<&'a Channel> {
        let Ok(digi) = self.input.admit(&mut self.log, i) else {
            self.windows[i] = Window::zeroed();
            self.hits[i] = HbheHit::zeroed();
            self.fits[i] = Fit::zeroed();
            return None;
        };
        let mut hit = Hit::new(digi.flags, counts.read(&digi));
        let is_shifted = counts.soi != USUAL_SOI as u32;
        if is_shifted || counts.length < SAMPLES as u32 {
            hit.quality |= quality::UNUSUAL_WINDOW;
            self.log.count(HcalKind::ShiftedSampleOfInterest, is_shifted.into());
        }
        let mut tdc_time = NO_TDC;
        if let Frame::Qie11(frame) = digi.frame {
            tdc_time = frame.sample(digi.soi).tdc_time();
            if readout::mark(&mut hit, frame, digi.marked_soi, self.bunch_crossings.get(event).copied()) {
                self.log.count(HcalKind::DoubtfulFrame, 1);
            }
        }
        self.hits[i] = HbheHit { hit, chi2: NO_VALUE, raw_energy: 0.0, raw_time: 0.0, tdc_time };
        Some(digi.channel)
    }

    /// Does the rest for the digis from `start` on whose bits are set in `kept`.
    #[inline(always)]
    fn finish<L: Lanes>(
        &mut self,
        l: L,
        start: usize,
        kept: u32,
        counts: &[Counts; MAX_WIDTH],
        channels: &[&Channel; MAX_WIDTH],
    ) {
        let charges = Charges::new(l, counts, channels);
        let summed = l.gather_u32(|lane| channels[lane].summed_samples.into());
        let sums = Method0::new(l, &charges, self.method0_shift as f32, summed.to_float());
        let curves = &self.input.constants.containment;
        let energy =
            sums.energy * containment::factor(l, curves, |lane| channels[lane].containment, sums.charge);
        let is_large = sums.in_time_energy.gt(l.splat(self.fit_threshold));
        let fitted = kept & (is_large & sums.total_charge.gt(l.splat(0.0))).bits();

        for lane in each_lane::<L>(kept) {
            self.windows[start + lane] = charges.window.lane(lane);

            let HbheHit { hit, raw_energy, raw_time, .. } = &mut self.hits[start + lane];
            *raw_energy = hit.finite(energy.lane(lane));
            *raw_time = hit.finite(sums.time.lane(lane));
            hit.quality |= quality::NOT_FITTED * (!fitted >> lane & 1);
        }
        for lane in each_lane::<L>(kept & !fitted) {
            self.fits[start + lane] = Fit::zeroed();
        }
        for lane in each_lane::<L>(fitted) {
            self.to_fit.push(start + lane);
        }
    }
}
