//! The remaining columns of the output.

use core::ops::Range;

use crate::ecal::multifit::{CROSSINGS, Fit};
use crate::ecal::time::Time;
use crate::ecal::{EcalId, Position};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// Says where each crystal is. An item is a row.
#[repr(C)]
pub struct Coordinates<'a> {
    /// Raw detector ids.
    pub ids: In<'a, u32>,
    /// `ieta` or `ix`.
    pub eta_or_x: Out<'a, i16>,
    /// `iphi` or `iy`.
    pub phi_or_y: Out<'a, i16>,
    /// `iz`, and 0 in the barrel.
    pub side: Out<'a, i8>,
}

impl Kernel for Coordinates<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, rows: Range<usize>) {
        for row in rows {
            let (u, v, side) = match EcalId::from_raw(self.ids[row]).map(EcalId::position) {
                Some(Position::Barrel { ieta, iphi }) => (ieta, iphi, 0),
                Some(Position::Endcap { ix, iy, iz }) => (ix, iy, iz),
                None => (0, 0, 0),
            };
            (self.eta_or_x[row], self.phi_or_y[row], self.side[row]) = (u as i16, v as i16, side as i8);
        }
    }
}

/// Spreads the fits and times over columns, which are named as their fields are. An item is a digi.
#[repr(C)]
#[allow(missing_docs, reason = "each column is a field of `Fit` or of `Time`")]
pub struct UncalibratedColumns<'a> {
    /// Each digi's dense index.
    pub crystals: In<'a, u32>,
    pub fits: In<'a, Fit>,
    pub times: In<'a, Time>,
    /// Raw detector ids.
    pub ids: Out<'a, u32>,
    pub amplitude: Out<'a, f32>,
    pub amplitude_error: Out<'a, f32>,
    pub out_of_time_amplitudes: Out<'a, [f32; CROSSINGS]>,
    pub pedestal: Out<'a, f32>,
    pub chi2: Out<'a, f32>,
    pub jitter: Out<'a, f32>,
    pub jitter_error: Out<'a, f32>,
    pub uncorrected_jitter: Out<'a, f32>,
    pub code: Out<'a, u8>,
    pub flags: Out<'a, u32>,
    pub quality: Out<'a, u32>,
}

impl Kernel for UncalibratedColumns<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, digis: Range<usize>) {
        for digi in digis {
            let (fit, time) = (self.fits[digi], self.times[digi]);
            self.ids[digi] = EcalId::from_index(self.crystals[digi] as usize).map_or(0, EcalId::raw);
            self.amplitude[digi] = fit.amplitude();
            self.amplitude_error[digi] = fit.error;
            self.out_of_time_amplitudes[digi] = fit.out_of_time_amplitudes();
            self.pedestal[digi] = fit.pedestal;
            self.chi2[digi] = fit.chi2;
            self.jitter[digi] = time.jitter;
            self.jitter_error[digi] = time.error;
            self.uncorrected_jitter[digi] = time.uncorrected;
            self.code[digi] = time.code;
            self.flags[digi] = fit.flags | u32::from(time.flags);
            self.quality[digi] = fit.quality | u32::from(time.quality);
        }
    }
}
