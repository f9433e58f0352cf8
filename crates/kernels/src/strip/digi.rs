//! Digis, and how a batch's digis are laid out.
//!
//! The modules of an event, in the order of their ids, are divided into *spans*. A span is the item of most strip
//! kernels, and has a stretch of each buffer to itself. On the CPU it holds hundreds of modules, so that loops are long
//! and their ends are seldom mispredicted. On the GPU it holds one. No result depends on its size.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::APV_STRIPS;
use super::mode::Content;
use crate::bits::Field;
use crate::kernel::{In, argument};
use crate::lanes::Bits;

/// The distance between the [`Digi::address`]es of neighbouring modules. It leaves a gap that no cluster can bridge.
pub const MODULE_STRIDE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Digi(u32);

impl Digi {
    pub(super) const ADC: Field = Field::new(0, 10);
    pub(super) const ADDRESS: Field = Field::new(10, 22);
    const STRIP: Field = Field::new(10, 10);
    const MODULE: Field = Field::new(20, 8);
    const PLACE: Field = Field::new(10, 18);
    /// The code of the content, plus [`Self::CONTENTS`] times the APV pair of a scope.
    const KIND: Field = Field::new(28, 4);
    const CONTENTS: usize = Content::ALL.len();

    /// The digi of a strip of module number `module` within its span.
    ///
    /// In scope mode, `strip` is [`MODULE_STRIDE`] times the APV pair, plus the sample's number.
    #[inline(always)]
    pub const fn new(content: Content, module: usize, strip: usize, adc: u16) -> Self {
        let kind = Self::KIND.put((content as usize + Self::CONTENTS * (strip / MODULE_STRIDE)) as u32);
        let place = Self::MODULE.put(module as u32) | Self::STRIP.put(strip as u32);
        Self((kind | place | Self::ADC.put(adc as u32)) as u32)
    }

    /// The zero-suppressed digi at an address of a span. The ADC value must fit in ten bits.
    #[inline(always)]
    pub(super) fn at(address: u32, adc: u32) -> Self {
        Self(Self::words(address, adc))
    }

    /// A digi that was made as a zero-suppressed one, with its true content.
    #[inline(always)]
    pub(super) fn with(self, content: Content) -> Self {
        Self(self.0 | Self::KIND.put(content as u32) as u32)
    }

    /// The bits of [`Self::at`] in each lane.
    #[inline(always)]
    pub(super) fn words<U: Bits>(address: U, adc: U) -> U {
        address << Self::ADDRESS.first() | adc
    }

    #[inline(always)]
    pub fn adc(self) -> u32 {
        Self::ADC.get(self.0)
    }

    /// The strip within the module.
    #[inline(always)]
    pub fn strip(self) -> usize {
        Self::KIND.get(self.0) as usize / Self::CONTENTS * MODULE_STRIDE + Self::STRIP.get(self.0) as usize
    }

    /// The module's number within the span.
    #[inline(always)]
    pub fn module(self) -> usize {
        Self::MODULE.get(self.0) as usize
    }

    #[inline(always)]
    pub fn content(self) -> Content {
        Content::ALL[Self::KIND.get(self.0) as usize % Self::CONTENTS]
    }

    /// Whether it can join a cluster.
    #[inline(always)]
    pub fn is_zero_suppressed(self) -> bool {
        Self::KIND.get(self.0) == Content::ZeroSuppressed as u32
    }

    /// [`MODULE_STRIDE`] times the module, plus the strip. Unless the digi is zero-suppressed, it lies beyond any span.
    #[inline(always)]
    pub fn address(self) -> u32 {
        Self::ADDRESS.get(self.0)
    }

    /// The address that it would have if it were zero-suppressed. A scope's samples have none.
    #[inline(always)]
    pub fn place(self) -> u32 {
        Self::PLACE.get(self.0)
    }

    /// A number that the digis of one APV and content share.
    #[inline(always)]
    pub fn apv(self) -> u32 {
        self.address() / APV_STRIPS as u32
    }
}

/// What a GPU's thread loads or stores at a time. A span's room is made of whole quads.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Quad(pub [Digi; Quad::LEN]);

impl Quad {
    pub const LEN: usize = 4;
}

argument! {
    /// How the modules of each event are divided into spans.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Spans {
        modules: u32,
        size: u32,
        per_event: u32,
    }
}

impl Spans {
    pub const MAX_SIZE: usize = Digi::MODULE.max() as usize + 1;

    /// Spans of `size` modules, as far as that is possible, in a detector of `modules`.
    pub fn new(modules: usize, size: usize) -> Self {
        let size = size.clamp(1, Self::MAX_SIZE);
        Self { modules: modules as u32, size: size as u32, per_event: modules.div_ceil(size).max(1) as u32 }
    }

    #[inline(always)]
    pub fn modules(self) -> usize {
        self.modules as usize
    }

    /// Whether each is one module. Without any module, an event has one span that is empty.
    #[inline(always)]
    pub fn are_modules(self) -> bool {
        self.per_event == self.modules
    }

    #[inline(always)]
    pub fn per_event(self) -> usize {
        self.per_event as usize
    }

    /// The event and the modules of a span of the batch.
    #[inline(always)]
    pub fn locate(self, span: usize) -> (u32, Range<usize>) {
        let (span, per_event) = (span as u32, self.per_event.max(1));
        let first = span % per_event * self.size;
        (span / per_event, first as usize..(first + self.size).min(self.modules) as usize)
    }
}

argument! {
    /// The digis of a batch, by event, module and strip.
    #[derive(Clone, Copy)]
    pub struct DigiView<'a> {
        /// Each span's digis, any values up to a whole [`Quad`], and unused room.
        pub digis: In<'a, Digi>,
        /// Where each span's room starts, and last where it ends. It is at least the span's digis plus its runs of neighbouring
        /// strips.
        pub starts: In<'a, u32>,
        /// The number of each span's digis.
        pub lens: In<'a, u32>,
        pub spans: Spans,
    }
}

impl<'a> DigiView<'a> {
    #[inline(always)]
    pub fn of(&self, span: usize) -> &'a [Digi] {
        &self.digis.slice()[self.starts[span] as usize..][..self.lens[span] as usize]
    }

    #[inline(always)]
    pub(super) fn quads_of(&self, span: usize) -> &'a [Quad] {
        let len = (self.lens[span] as usize).next_multiple_of(Quad::LEN);
        bytemuck::cast_slice(&self.digis.slice()[self.starts[span] as usize..][..len])
    }
}
