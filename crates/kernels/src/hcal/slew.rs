//! Time slew: the QIE's input is slower for small currents, so a small pulse arrives later than a large one.
//!
//! The delay is `at_one_fc + slope x ln(charge / fC)`, held between 0 and `longest`. The constants depend on the
//! bias of the input stage, and are those of CMSSW's `CalibCalorimetry/HcalPlugins/python/HcalTimeSlew_cff.py`
//! (cms-sw/cmssw ab35e01174c1).

use crate::kernel::argument;
use crate::lanes::Float;
use crate::math::ln;

argument! {
    /// The delay for one setting of the bias, in ns.
    #[derive(Clone, Copy, Debug)]
    pub struct Slew {
        at_one_fc: f32,
        slope: f32,
        /// The delay of the smallest pulses.
        pub longest: f32,
    }
}

impl Slew {
    pub const NONE: Self = Self { at_one_fc: 0.0, slope: 0.0, longest: 0.0 };
    /// The setting of HO.
    pub const SLOW: Self = Self { at_one_fc: 23.960177, slope: -3.178648, longest: 16.0 };
    /// The setting of HB and HE.
    pub const MEDIUM: Self = Self { at_one_fc: 11.977461, slope: -1.5610227, longest: 10.0 };

    /// The delay in ns of a pulse of `charge` fC. Below 1 fC, and for NaN, it is the longest.
    #[inline(always)]
    pub fn delay<F: Float>(self, charge: F) -> F {
        let delay = ln(charge).mul_add(charge.like(self.slope), charge.like(self.at_one_fc));
        delay.at_least(charge.like(0.0)).at_most(charge.like(self.longest))
    }
}
