//! The multifit: a crystal's amplitude in the triggered bunch crossing, freed of pile-up from the others.
//!
//! A pulse lasts longer than the 25 ns between crossings, so the ten samples `y`, less their pedestals and scaled to
//! gain 12, are fitted with one pulse `p_j` for each crossing from −5 to +4:
//!
//! ```text
//! χ² = (y − Σ a_j p_j)ᵀ C⁻¹ (y − Σ a_j p_j),   a_j ≥ 0,   C = C_noise + Σ a_j² C_pulse,j
//! ```
//!
//! `C_pulse` is the uncertainty of the pulse shape. Since `C` depends on the amplitudes, the fit is repeated with the
//! `C` of the *pass* before, until χ² changes by less than 0.001. Amplitudes are in ADC counts at gain 12.
//!
//! The method is that of [arXiv:2006.14359](https://arxiv.org/abs/2006.14359), and the details are those of CMSSW's
//! `PulseChiSqSNNLS.cc` and `EcalUncalibRecHitWorkerMultiFit.cc` (stefanocolafranceschi/cmssw f2bdcf1feb10). The same fit
//! in double precision, with no regard for speed, is in `crates/hitforge/tests/suite/plain/multifit.rs`.
//!
//! [`StartMultifit`] settles the digis that are not fitted, [`Multifit`] makes passes, and [`ScanAmplitude`] turns
//! fits at displaced amplitudes into an error. [`Weights`] takes their place for a crystal whose pedestal is not known.

mod constants;
mod error;
mod fit;
mod model;
mod shape;
mod start;
mod weights;

use bytemuck::{Pod, Zeroable};

pub use constants::{Channels, Crystal, Options, Part, gain_index, signal};
pub use error::{Scan, ScanAmplitude};
pub use fit::{ExtendedMultifit, Fitting, MAX_PASSES, Multifit, Stage};
pub use shape::PulseCovariance;
pub use start::{SATURATED_AMPLITUDE, StartMultifit};
pub use weights::Weights;
pub(crate) use {constants::at_gain, constants::has_gain, model::Digis, start::LOOK_AHEAD};

use super::quality::NOT_FITTED;
use crate::lanes::record;

pub const CROSSINGS: usize = 10;
/// The place of the triggered crossing among them.
pub const IN_TIME: usize = 5;
pub const PEAK_SAMPLE: usize = 5;
pub const TEMPLATE_SAMPLES: usize = 12;
/// The template's sample that is its peak.
pub const TEMPLATE_PEAK: usize = 2;

/// The pulse of crossing number `j` starts in sample `j − LEAD`.
const LEAD: usize = TEMPLATE_PEAK + IN_TIME - PEAK_SAMPLE;

record! {
    #[in_lanes(FitLanes)]
    /// What the multifit finds for one digi. All values are finite.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub struct Fit {
        /// The amplitudes of crossings −5 to +4, so that the in-time one is at [`IN_TIME`].
        pub amplitudes: [f32; CROSSINGS],
        /// What was fitted besides the pulses: the dynamic pedestal, or how far the bad sample fell short. Otherwise 0.
        pub offset: f32,
        /// χ² of the fit, or 0 if there was none.
        pub chi2: f32,
        /// The error of the in-time amplitude, or 0 if it was not computed.
        pub error: f32,
        /// The pedestal at the peak sample's gain: the given one, or the one that was found. 0 for a saturated digi.
        pub pedestal: f32,
        /// Bits of [`flags::uncalibrated`](super::flags::uncalibrated).
        pub flags: u32,
        pub quality: u32,
    }
}

impl Fit {
    /// No amplitude, from no fit.
    const NONE: Self = Self {
        amplitudes: [0.0; CROSSINGS],
        offset: 0.0,
        chi2: 0.0,
        error: 0.0,
        pedestal: 0.0,
        flags: 0,
        quality: NOT_FITTED,
    };

    #[inline(always)]
    pub fn amplitude(&self) -> f32 {
        self.amplitudes[IN_TIME]
    }

    /// The amplitudes as CMSSW lists them for pile-up, with 0 in place of the in-time one.
    pub fn out_of_time_amplitudes(&self) -> [f32; CROSSINGS] {
        let mut amplitudes = self.amplitudes;
        amplitudes[IN_TIME] = 0.0;
        amplitudes
    }
}
