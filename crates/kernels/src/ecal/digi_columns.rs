//! Digis as the columns that users see.

use core::ops::Range;

use super::{EcalId, Frame, Position};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// Copies a run of digis, and names their crystals. An item is a row.
#[repr(C)]
pub struct DigiColumns<'a> {
    /// The dense index of each digi's crystal.
    pub crystals: In<'a, u32>,
    /// The samples of each digi.
    pub frames: In<'a, Frame>,
    /// The digi of row 0.
    pub first: u32,
    /// The raw id.
    pub det_id: Out<'a, u32>,
    /// `ieta` or `ix`.
    pub eta_or_x: Out<'a, i16>,
    /// `iphi` or `iy`.
    pub phi_or_y: Out<'a, i16>,
    /// `iz`, and 0 in the barrel.
    pub side: Out<'a, i8>,
    /// The samples.
    pub samples: Out<'a, Frame>,
}

impl Kernel for DigiColumns<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for row in items {
            let digi = self.first as usize + row;
            let Some(id) = EcalId::from_index(self.crystals[digi] as usize) else { continue };
            let (u, v, side) = match id.position() {
                Position::Barrel { ieta, iphi } => (ieta, iphi, 0),
                Position::Endcap { ix, iy, iz } => (ix, iy, iz),
            };
            (self.eta_or_x[row], self.phi_or_y[row], self.side[row]) = (u as i16, v as i16, side as i8);
            (self.det_id[row], self.samples[row]) = (id.raw(), self.frames[digi]);
        }
    }
}
