//! Digis as the columns that users read.

use super::{DigiView, TriggerTowerId};
use crate::collection::{Access, Lists, Write, collection};
use crate::kernel::{In, Itemwise, Out, kernel};

collection! {
    /// The digis and the trigger primitives, in the order of [`Group`](super::unpack::Group).
    pub struct HcalDigis as ["DigiHBHE", "DigiHO", "DigiHF", "HcalTrigPrim"] {
        /// CMSSW's id of the cell or trigger tower
        det_id: u32 as "detId",
        /// Its ring
        ieta: i8 as "ieta",
        /// Its sector
        iphi: u8 as "iphi",
        /// Its depth
        depth: u8 as "depth",
        /// The channel that it came through
        electronics_id: u32 as "electronicsId",
        /// The number of the frame's encoding
        encoding: u8 as "encoding",
        /// The index of the sample of interest, or −1
        soi: i16 as "soi",
        /// 1: zero suppression would have dropped it (mark-and-pass). 2: its HTR suppressed nothing. 4: link error.
        /// 8: capacitor error. 16: its board had a wrong CRC or was out of step
        flags: u16 as "flags",
        /// Each sample's ADC code, or a trigger primitive's code of the transverse energy
        adc: [u8] as "adc" | "adc" | "adc" | "compressedEt",
        /// Each sample's capacitor
        capid: [u8] as "capid" | "capid" | "capid" | "",
        /// The TDC codes of the leading edge: 0 to 49 are steps of 0.5 ns, and 63 is no edge. HB has 0 to 3, and QIE8 has 0
        tdc: [u8] as "tdc" | "" | "tdc" | "",
        /// The TDC codes of the trailing edge
        trailing_tdc: [u8] as "" | "" | "trailingTdc" | "",
        /// The feature bits
        fine_grain: [u8] as "" | "" | "" | "fineGrain",
        /// Each sample's bits. 1: sample of interest. 2: link error. 4: not valid
        marks: [u8] as "marks",
    }
}

impl<A: Access> HcalDigis<A> {
    /// The lists, in the order of the members of a [`Sample`](super::frame::Sample).
    #[inline(always)]
    pub fn samples(&mut self) -> [&mut Lists<A, u8>; 6] {
        [
            &mut self.adc,
            &mut self.capid,
            &mut self.tdc,
            &mut self.trailing_tdc,
            &mut self.fine_grain,
            &mut self.marks,
        ]
    }
}

kernel! {
    /// Counts each digi's samples, for a prefix sum. An item is a digi.
    pub struct CountHcalSamples<'a> {
        pub digis: DigiView<'a>,
        pub counts: Out<'a, u32>,
    }
}

impl Itemwise for CountHcalSamples<'_> {
    #[inline(always)]
    fn item(&mut self, i: usize) {
        self.counts[i] = self.digis.digis[i].format.samples() as u32;
    }
}

kernel! {
    /// Fills the columns of one collection. An item is a digi, and one more item ends the lists.
    pub struct ListHcalDigis<'a> {
        pub digis: DigiView<'a>,
        /// Where each digi's samples are to start, and last their number.
        pub starts: In<'a, u32>,
        pub out: HcalDigis<Write<'a>>,
    }
}

impl Itemwise for ListHcalDigis<'_> {
    #[inline(always)]
    fn item(&mut self, i: usize) {
        let out = &mut self.out;
        let start = self.starts[i];
        for lists in out.samples().into_iter().filter(|lists| !lists.offsets.is_empty()) {
            lists.offsets[i] = start;
        }
        let Some(&end) = self.starts.get(i + 1) else { return };
        let digi = self.digis.digis[i];
        let frame = self.digis.frame(i);
        let (ieta, iphi, depth) = match TriggerTowerId::from_raw(digi.id) {
            Some(tower) => (tower.ieta(), tower.iphi(), tower.depth()),
            None => (digi.cell().ieta(), digi.cell().iphi(), digi.cell().depth()),
        };
        out.det_id[i] = digi.id;
        out.ieta[i] = ieta as i8;
        out.iphi[i] = iphi as u8;
        out.depth[i] = depth as u8;
        out.electronics_id[i] = digi.readout.raw();
        out.encoding[i] = digi.format.encoding() as u8;
        out.soi[i] = frame.soi().map_or(-1, |soi| soi as i16);
        out.flags[i] = self.digis.flags(i);
        for (sample, place) in (start as usize..end as usize).enumerate() {
            let members: [u8; 6] = bytemuck::must_cast(frame.sample(sample));
            for (lists, member) in out.samples().into_iter().zip(members) {
                if !lists.values.is_empty() {
                    lists.values[place] = member;
                }
            }
        }
    }
}
