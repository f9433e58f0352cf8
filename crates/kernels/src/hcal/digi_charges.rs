//! The charges of the digis' samples, as a column.

use bytemuck::{Pod, Zeroable};

use super::qie::{Coder, Scale};
use super::{Digi, DigiView};
use crate::collection::{Write, collection};
use crate::kernel::{In, Itemwise, Out, kernel};

collection! {
    /// The column that the digis of cells have if it is asked for.
    pub struct HcalCharges as [] {
        /// Each sample's charge, with its pedestal. The list is empty if the conditions lack the QIE constants of the chip
        charge: [f32] as "charge" in "fC",
    }
}

/// The collections that can have it.
pub const COLLECTIONS: [&str; 3] = ["DigiHBHE", "DigiHO", "DigiHF"];

/// The chip of a cell.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Chip {
    pub coder: Coder,
    /// As [`Encoding::qie_type`](super::frame::Encoding::qie_type) gives it.
    pub qie_type: u32,
}

impl Chip {
    /// That of a cell without constants.
    pub const UNKNOWN: Self =
        Self { coder: Coder { offsets: [0.0; 16], slopes: [0.0; 16] }, qie_type: u32::MAX };
}

/// The constants of the chip that made a digi.
#[inline(always)]
fn coder(chips: &[Chip], digi: Digi) -> Option<&Coder> {
    let chip = chips.get(digi.cell().dense_index()?)?;
    (chip.qie_type == u32::from(digi.format.encoding().qie_type())).then_some(&chip.coder)
}

kernel! {
    /// Counts each digi's charges, for a prefix sum. An item is a digi.
    pub struct CountHcalCharges<'a> {
        pub digis: In<'a, Digi>,
        /// By dense index.
        pub chips: In<'a, Chip>,
        pub counts: Out<'a, u32>,
    }
}

impl Itemwise for CountHcalCharges<'_> {
    #[inline(always)]
    fn item(&mut self, i: usize) {
        let digi = self.digis[i];
        self.counts[i] = coder(&self.chips, digi).map_or(0, |_| digi.format.samples() as u32);
    }
}

kernel! {
    /// Fills the column. An item is a digi, and one more item ends the lists.
    pub struct ListHcalCharges<'a> {
        pub digis: DigiView<'a>,
        /// By dense index.
        pub chips: In<'a, Chip>,
        /// Where each digi's charges are to start, and last their number.
        pub starts: In<'a, u32>,
        pub out: HcalCharges<Write<'a>>,
    }
}

impl Itemwise for ListHcalCharges<'_> {
    #[inline(always)]
    fn item(&mut self, i: usize) {
        let start = self.starts[i];
        self.out.charge.offsets[i] = start;
        let Some(&end) = self.starts.get(i + 1) else { return };
        let digi = self.digis.digis[i];
        let Some(coder) = coder(&self.chips, digi) else { return };
        let scale = Scale::of(digi.format.encoding());
        let frame = self.digis.frame(i);
        for (index, place) in (start as usize..end as usize).enumerate() {
            let sample = frame.sample(index);
            self.out.charge.values[place] = coder.charge(scale, sample.adc, sample.capid.into());
        }
    }
}
