//! ECAL's collections but for its [hits](super::hit::EcalHits), and the kernels that fill them.

use super::multifit::{CROSSINGS, Fit};
use super::time::Time;
use super::{EcalId, Frame, Place, SAMPLES};
use crate::collection::{Write, collection};
use crate::kernel::{In, Itemwise, kernel};

collection! {
    /// The columns that a barrel collection and an endcap one start with.
    pub struct Crystals as [] {
        /// CMSSW's id of the crystal
        det_id: u32 as "detId",
        /// Its ring in the barrel, or its column in an endcap
        ieta_or_ix: i16 as "ieta" | "ix",
        /// Its place in the ring, or its row
        iphi_or_iy: i16 as "iphi" | "iy",
        /// Its endcap: −1 or 1
        iz: i8 as "" | "iz",
    }
}

collection! {
    pub struct EcalDigis as ["DigiEB", "DigiEE"] {
        ..crystal: Crystals,
        /// Ten words, 25 ns apart. Bits 0 to 11: ADC counts. Bits 12 and 13: gain id 1, 2, 3 for gain 12, 6, 1, and 0 for
        /// saturated
        samples: [u16; SAMPLES] as "samples",
    }
}

collection! {
    /// What the multifit and the timing method found in each digi.
    pub struct Uncalibrated as ["UncalibEB", "UncalibEE"] {
        ..crystal: Crystals,
        /// Of the in-time pulse, at gain 12
        amplitude: f32 as "amplitude" in "ADC counts",
        /// Its error, or 0 if that was not computed
        amplitude_error: f32 as "amplitudeError" in "ADC counts",
        /// Of crossings −5 to +4; the in-time entry is 0
        out_of_time_amplitudes: [f32; CROSSINGS] as "outOfTimeAmplitudes" in "ADC counts",
        /// That of sample 5's gain, or the one that the fit or the weights found; 0 if saturated
        pedestal: f32 as "pedestal" in "ADC counts",
        /// Of the multifit, or 0 if there was none
        chi2: f32 as "chi2",
        /// The pulse's delay, before calibration
        jitter: f32 as "jitter" in "25 ns",
        /// `ratio` only: its error, and 999 for no time
        jitter_error: f32 as "jitterError" in "25 ns",
        /// `cross-correlation` only: the delay without pile-up subtraction
        uncorrected_jitter: f32 as "uncorrectedJitter" in "25 ns",
        /// CMSSW's 8-bit code of `jitterError` or of `uncorrectedJitter`
        aux: u8 as "aux",
        /// Bit 1 saturated, 2 out of time, 4 has gain 6, 5 has gain 1
        flags: u32 as "flags",
        /// hitforge's own bits, as in the rechits
        quality: u32 as "quality",
    }
}

collection! {
    pub struct TriggerPrimitives as ["EcalTrigPrim"] {
        /// CMSSW's id of the trigger tower
        det_id: u32 as "detId",
        /// Its ring
        ieta: i16 as "ieta",
        /// Its place in the ring
        iphi: i16 as "iphi",
        /// Transverse energy, as a code of the tower's look-up table
        compressed_et: u8 as "compressedEt",
        /// The 16 bits as sent. Bits 0 to 7: `compressedEt`. Bit 8: fine-grain veto. Bits 9 to 11: interest to selective
        /// readout. Bit 12: strip fine grain. Bits 13 to 15 belong to the block's framing
        word: u16 as "word",
    }
}

collection! {
    pub struct SrFlags as ["EcalSrFlag"] {
        /// CMSSW's id of the barrel's trigger tower, or of the endcap's supercrystal
        det_id: u32 as "detId",
        /// 0 suppressed, 1 or 2 zero-suppressed, 3 read in full; plus 4 if forced
        flag: u8 as "flag",
    }
}

kernel! {
    /// Fills in the coordinates of crystals whose ids have been written. An item is a row.
    pub struct Coordinates<'a> {
        pub crystals: Crystals<Write<'a>>,
    }
}

impl Itemwise for Coordinates<'_> {
    #[inline(always)]
    fn item(&mut self, row: usize) {
        let out = &mut self.crystals;
        let (u, v, side) = match EcalId::from_raw(out.det_id[row]).map(EcalId::place) {
            Some(Place::Barrel { ieta, iphi }) => (ieta, iphi, 0),
            Some(Place::Endcap { ix, iy, iz }) => (ix, iy, iz),
            None => (0, 0, 0),
        };
        out.ieta_or_ix[row] = u as i16;
        out.iphi_or_iy[row] = v as i16;
        out.iz[row] = side as i8;
    }
}

#[inline(always)]
fn det_id(dense_index: u32) -> u32 {
    EcalId::from_index(dense_index as usize).map_or(0, EcalId::raw)
}

kernel! {
    /// Copies the digis, with the ids of their crystals. An item is a digi.
    pub struct DigiColumns<'a> {
        /// Dense indices.
        pub crystals: In<'a, u32>,
        pub frames: In<'a, Frame>,
        pub out: EcalDigis<Write<'a>>,
    }
}

impl Itemwise for DigiColumns<'_> {
    #[inline(always)]
    fn item(&mut self, digi: usize) {
        self.out.crystal.det_id[digi] = det_id(self.crystals[digi]);
        self.out.samples[digi] = bytemuck::must_cast(self.frames[digi]);
    }
}

kernel! {
    /// Spreads the fits and times over their columns. An item is a digi.
    pub struct UncalibratedColumns<'a> {
        /// Dense indices.
        pub crystals: In<'a, u32>,
        pub fits: In<'a, Fit>,
        pub times: In<'a, Time>,
        pub out: Uncalibrated<Write<'a>>,
    }
}

impl Itemwise for UncalibratedColumns<'_> {
    #[inline(always)]
    fn item(&mut self, digi: usize) {
        let out = &mut self.out;
        let fit = self.fits[digi];
        let time = self.times[digi];
        out.crystal.det_id[digi] = det_id(self.crystals[digi]);
        out.amplitude[digi] = fit.amplitude();
        out.amplitude_error[digi] = fit.error;
        out.out_of_time_amplitudes[digi] = fit.out_of_time_amplitudes();
        out.pedestal[digi] = fit.pedestal;
        out.chi2[digi] = fit.chi2;
        out.jitter[digi] = time.jitter;
        out.jitter_error[digi] = time.error;
        out.uncorrected_jitter[digi] = time.uncorrected;
        out.aux[digi] = time.code;
        out.flags[digi] = fit.flags | u32::from(time.flags);
        out.quality[digi] = fit.quality | u32::from(time.quality);
    }
}
