//! Digis as the columns that users read.

use core::ops::Range;

use super::frame::Sample;
use super::{DigiView, TriggerTowerId};
use crate::kernel::{In, Kernel, Out};
use crate::lanes::Lanes;

/// The members of a [`Sample`], each of which can be a column of lists.
pub const SAMPLE_FIELDS: usize = size_of::<Sample>();

/// Fills the columns that have one number for each digi. An item is a digi.
#[repr(C)]
pub struct DescribeHcalDigis<'a> {
    /// The collection.
    pub digis: DigiView<'a>,
    /// The id of the cell or trigger tower.
    pub det_id: Out<'a, u32>,
    /// Its ring.
    pub ieta: Out<'a, i8>,
    /// Its sector.
    pub iphi: Out<'a, u8>,
    /// Its depth.
    pub depth: Out<'a, u8>,
    /// The readout channel.
    pub electronics_id: Out<'a, u32>,
    /// The number of the frame's [`Encoding`](super::frame::Encoding).
    pub encoding: Out<'a, u8>,
    /// The sample of interest, or -1.
    pub soi: Out<'a, i16>,
    /// All [`flags`](super::frame::flags).
    pub flags: Out<'a, u16>,
    /// The number of samples.
    pub samples: Out<'a, u32>,
}

impl Kernel for DescribeHcalDigis<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for i in items {
            let digi = self.digis.digis[i];
            let (ieta, iphi, depth) = match TriggerTowerId::from_raw(digi.id) {
                Some(tower) => (tower.ieta(), tower.iphi(), tower.depth()),
                None => (digi.cell().ieta(), digi.cell().iphi(), digi.cell().depth()),
            };
            (self.ieta[i], self.iphi[i], self.depth[i]) = (ieta as i8, iphi as u8, depth as u8);
            (self.det_id[i], self.electronics_id[i]) = (digi.id, digi.readout.raw());
            (self.encoding[i], self.samples[i]) =
                (digi.format.encoding() as u8, digi.format.samples() as u32);
            self.soi[i] = self.digis.frame(i).soi().map_or(-1, |soi| soi as i16);
            self.flags[i] = self.digis.flags(i);
        }
    }
}

/// Fills the columns that have a list for each digi. An item is a digi, and one more item ends the lists.
#[repr(C)]
pub struct ReadHcalFrames<'a> {
    /// The collection.
    pub digis: DigiView<'a>,
    /// Where each digi's samples are to start, and last their number.
    pub starts: In<'a, u32>,
    /// A copy of `starts` for each member of [`Sample`], or nothing for one that is not wanted.
    pub offsets: [Out<'a, u32>; SAMPLE_FIELDS],
    /// That member of every sample, or nothing.
    pub values: [Out<'a, u8>; SAMPLE_FIELDS],
}

impl Kernel for ReadHcalFrames<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        for i in items {
            let start = self.starts[i];
            for offset in self.offsets.iter_mut().filter_map(|offsets| offsets.get_mut(i)) {
                *offset = start;
            }
            let Some(&end) = self.starts.get(i + 1) else { continue };
            let frame = self.digis.frame(i);
            for (sample, row) in (start as usize..end as usize).enumerate() {
                let fields: [u8; SAMPLE_FIELDS] = bytemuck::cast(frame.sample(sample));
                for (values, field) in self.values.iter_mut().zip(fields) {
                    if let Some(value) = values.get_mut(row) {
                        *value = field;
                    }
                }
            }
        }
    }
}
