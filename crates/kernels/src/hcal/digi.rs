//! Digis: which cell each frame belongs to, and where its words are.
//!
//! Unpacking copies no sample. A [`Digi`] points into the buffer that holds the batch's fragments, and a [`DigiView`]
//! puts the two together again, on the host or on a GPU.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::frame::{self, Encoding, Frame, Sample};
use super::{ElectronicsId, HcalId};
use crate::bits::Field;
use crate::kernel::{In, Itemwise, Out, argument, kernel};

const SAMPLES: Field = Field::new(0, 8);
const PRESAMPLES: Field = Field::new(8, 4);
const ENCODING: Field = Field::new(12, 3);
const FLAGS: Field = Field::new(16, 16);

/// A frame's encoding, length, presamples and flag word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Format(u32);

impl Format {
    pub const MAX_SAMPLES: usize = SAMPLES.max() as usize;

    /// The format of a frame of at most [`Self::MAX_SAMPLES`] samples and 15 presamples.
    #[inline(always)]
    pub const fn new(encoding: Encoding, samples: usize, presamples: u8, flags: u16) -> Self {
        let length = SAMPLES.put(samples as u32) | PRESAMPLES.put(presamples as u32);
        Self((ENCODING.put(encoding as u32) | length | FLAGS.put(flags as u32)) as u32)
    }

    #[inline(always)]
    pub fn encoding(self) -> Encoding {
        Encoding::from_code(ENCODING.get(self.0) as u8)
    }

    #[inline(always)]
    pub fn samples(self) -> usize {
        SAMPLES.get(self.0) as usize
    }

    /// The board's count of samples before the one of interest. Only QIE8 frames depend on it.
    #[inline(always)]
    pub fn presamples(self) -> u8 {
        PRESAMPLES.get(self.0) as u8
    }

    /// The flag word: the [`frame::flags`] that come from outside the frame's words.
    #[inline(always)]
    pub fn flags(self) -> u16 {
        FLAGS.get(self.0) as u16
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Digi {
    /// The bits of the [`HcalId`], or of the [`TriggerTowerId`](super::TriggerTowerId) of a trigger primitive.
    pub id: u32,
    /// The channel that it was read out through.
    pub readout: ElectronicsId,
    /// The index of the frame's first word among the 16-bit words of the batch.
    pub start: u32,
    pub format: Format,
}

impl Digi {
    /// The cell, unless this is a trigger primitive.
    #[inline(always)]
    pub fn cell(self) -> HcalId {
        bytemuck::cast(self.id)
    }

    /// Where the frame lies among the 16-bit words of the batch.
    #[inline(always)]
    pub fn span(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.format.encoding().words(self.format.samples())
    }

    /// The frame's words in the batch's buffer, or none if it lies outside.
    #[inline(always)]
    pub fn words(self, buffer: &[u64]) -> &[u16] {
        bytemuck::cast_slice(buffer).get(self.span()).unwrap_or_default()
    }

    /// The frame in the batch's buffer.
    #[inline(always)]
    pub fn frame(self, buffer: &[u64]) -> Frame<'_> {
        Frame::new(self.format.encoding(), self.words(buffer), self.format.presamples())
    }

    /// All [`frame::flags`] of the channel: those of its words and those of its flag word.
    #[inline(always)]
    pub fn flags(self, buffer: &[u64]) -> u16 {
        self.frame(buffer).flags() | self.format.flags()
    }
}

argument! {
    /// One collection of a batch, as a kernel reads it.
    #[derive(Clone, Copy)]
    pub struct DigiView<'a> {
        /// The digis, by event and then by id. No id occurs twice in an event.
        pub digis: In<'a, Digi>,
        /// Where each event's digis start, and last their number.
        pub offsets: In<'a, u32>,
        /// The buffer that they point into.
        pub words: In<'a, u64>,
    }
}

impl<'a> DigiView<'a> {
    #[inline(always)]
    pub fn frame(&self, i: usize) -> Frame<'a> {
        self.digis[i].frame(self.words.slice())
    }

    /// All [`frame::flags`] of digi `i`.
    #[inline(always)]
    pub fn flags(&self, i: usize) -> u16 {
        self.digis[i].flags(self.words.slice())
    }
}

kernel! {
    /// Writes the words of each digi's frame from its samples. An item is a digi.
    pub struct WriteHcalFrames<'a> {
        /// The digis, whose frames must not overlap.
        pub digis: In<'a, Digi>,
        /// Where each digi's samples start.
        pub first_samples: In<'a, u32>,
        pub samples: In<'a, Sample>,
        /// The buffer that the digis point into. No two of them share a word.
        pub words: Out<'a, u64>,
    }
}

impl Itemwise for WriteHcalFrames<'_> {
    #[inline(always)]
    fn item(&mut self, i: usize) {
        let (digi, first) = (self.digis[i], self.first_samples[i] as usize);
        let samples = &self.samples[first..first + digi.format.samples()];
        let span = digi.span();
        let own = &mut self.words[span.start / 4..span.end.div_ceil(4)];
        let words = &mut bytemuck::cast_slice_mut(own)[span.start % 4..][..span.len()];
        frame::write(digi.format.encoding(), digi.readout, digi.format.flags(), samples, words);
    }
}
