//! Digis as the columns that users see.

use core::ops::Range;

use super::{EcalId, Frame};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// Copies the digis, with the ids of their crystals. An item is a digi.
#[repr(C)]
pub struct DigiColumns<'a> {
    /// The dense index of each digi's crystal.
    pub crystals: In<'a, u32>,
    /// The samples of each digi.
    pub frames: In<'a, Frame>,
    /// The raw id.
    pub det_id: Out<'a, u32>,
    /// The samples.
    pub samples: Out<'a, Frame>,
}

impl Kernel for DigiColumns<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for digi in items {
            self.det_id[digi] = EcalId::from_index(self.crystals[digi] as usize).map_or(0, EcalId::raw);
            self.samples[digi] = self.frames[digi];
        }
    }
}
