//! MAHI ("minimisation at HCAL, iteratively"): the energy of HB and HE, in spite of pile-up.
//!
//! A pulse lasts several samples, so those of neighbouring bunch crossings overlap. The 8 charges `q` of a
//! [`Window`](super::charge::Window) are described as 8 pulses, one starting in each sample, with amplitudes `a ≥ 0`
//! that minimise
//!
//! ```text
//! χ² = (q − Σ aⱼ pⱼ)ᵀ C⁻¹ (q − Σ aⱼ pⱼ)        C = noise + Σ aⱼ² (eⱼ eⱼᵀ + lⱼ lⱼᵀ) / 2
//! ```
//!
//! The template `pⱼ` is delayed by the time slew of the charge in sample `j`, and is zero if that charge is not
//! positive. `eⱼ` and `lⱼ` are how it changes when the pulse comes early or late by its usual spread in time. Since `C`
//! depends on `a`, the fit is repeated with the last result until χ² settles. The energy is the amplitude in the sample
//! of interest times the gain.
//!
//! The method is that of [JINST 18 (2023) P11017](https://doi.org/10.1088/1748-0221/18/11/P11017), and the details and
//! the times are those of `RecoLocalCalo/HcalRecAlgos/src/MahiFit.cc` (cms-sw/cmssw 964bf0cdebc1). The same fit in double
//! precision, with no regard for speed, is in `crates/hitforge/tests/suite/plain/mahi.rs`.

mod correlation;
mod derivative;
mod fit;
mod templates;

use bytemuck::{Pod, Zeroable};
pub use correlation::{MahiCorrelationTime, Profile};
pub use derivative::MahiDerivativeTime;
pub use fit::{Fitting, Mahi, MahiPrefit};
pub use templates::{Pulses, Row};

use super::charge::SAMPLES;
use crate::lanes::record;

record! {
    #[in_lanes(FitLanes)]
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub struct Fit {
        /// The charge in fC of the pulse that starts in each sample.
        pub amplitudes: [f32; SAMPLES],
        /// χ² after the last pass.
        pub chi2: f32,
        /// χ² after the pass before.
        pub older_chi2: f32,
        pub in_time: f32,
        pub passes: f32,
    }
}
