//! The clusters between the step that finds them and the step that writes their columns.

use bytemuck::{Pod, Zeroable};

use crate::bits::Field;
use crate::kernel::{Argument, argument};
use crate::lanes::{Bits, Lanes, Mask};

argument! {
    /// Two columns in which each span has its clusters, from its [`found_offset`].
    #[derive(Clone, Copy)]
    pub struct Found<Column: Argument> {
        /// A cluster's first digi, among those of its span.
        pub first_digis: Column,
        /// Its place and size.
        pub shapes: Column,
    }
}

/// Where a span's clusters start, given where its digis do.
///
/// Two candidates have a failed digi or the start of a run between them, so they need half the digis' room at most.
#[inline(always)]
pub const fn found_offset(digi_offset: u32) -> usize {
    digi_offset as usize / 2
}

/// The strips of a cluster, and the verdict on it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Shape(pub u32);

impl Shape {
    pub const ADDRESS: Field = Field::new(0, 18);
    pub const SIZE: Field = Field::new(18, 12);
    pub const PADDED: Field = Field::new(30, 1);
    const ACCEPTED: Field = Field::new(31, 1);

    #[inline(always)]
    pub fn new(address: u32, size: u32, padded: bool, accepted: bool) -> Self {
        Self(Self::unpadded(address, size, accepted) | Self::PADDED.put(padded.into()) as u32)
    }

    /// The bits of a shape that is not padded, in each lane.
    #[inline(always)]
    pub fn unpadded<U: Bits>(address: U, size: U, accepted: U::Mask) -> U {
        let verdict = accepted.select(size.like(Self::ACCEPTED.mask() as u32), size.like(0));
        address | size << Self::SIZE.first() | verdict
    }

    #[inline(always)]
    pub fn address(self) -> u32 {
        Self::ADDRESS.get(self.0)
    }

    #[inline(always)]
    pub fn size(self) -> u32 {
        Self::SIZE.get(self.0)
    }

    /// Whether some of its strips are zeros that stand for no digi, or for one that failed.
    #[inline(always)]
    pub fn is_padded(self) -> bool {
        Self::PADDED.is_set(self.0)
    }

    #[inline(always)]
    pub fn is_accepted(self) -> bool {
        Self::ACCEPTED.is_set(self.0)
    }
}

/// The clusters of one span so far.
pub(super) struct FoundList<'a> {
    first_digis: &'a mut [u32],
    shapes: &'a mut [u32],
    len: usize,
    /// Those of all its clusters together.
    strips: u32,
}

impl<'a> FoundList<'a> {
    #[inline(always)]
    pub fn new(first_digis: &'a mut [u32], shapes: &'a mut [u32]) -> Self {
        Self { first_digis: &mut first_digis[..shapes.len()], shapes, len: 0, strips: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, first_digi: u32, shape: Shape) {
        self.first_digis[self.len] = first_digi;
        self.shapes[self.len] = shape.0;
        self.len += 1;
        self.strips += shape.size();
    }

    /// Appends the lanes that are `kept`.
    #[inline(always)]
    pub fn extend<L: Lanes>(&mut self, first_digis: L::U, shapes: L::U, kept: L::M) {
        let strips = kept.select(Shape::SIZE.lanes(shapes), shapes.like(0)).sum();
        let first_digis = first_digis.compress(kept);
        let shapes = shapes.compress(kept);
        let count = kept.bits().count_ones() as usize;
        if self.len + L::WIDTH <= self.shapes.len() {
            first_digis.store(&mut self.first_digis[self.len..]);
            shapes.store(&mut self.shapes[self.len..]);
            self.len += count;
            self.strips += strips;
        } else {
            for lane in 0..count {
                self.push(first_digis.lane(lane), Shape(shapes.lane(lane)));
            }
        }
    }

    /// Gives each cluster a new shape, or drops it.
    #[inline(always)]
    pub fn retain(&mut self, mut reshape: impl FnMut(u32, Shape) -> Option<Shape>) {
        self.strips = 0;
        for i in 0..core::mem::take(&mut self.len) {
            if let Some(shape) = reshape(self.first_digis[i], Shape(self.shapes[i])) {
                self.push(self.first_digis[i], shape);
            }
        }
    }

    #[inline(always)]
    pub fn strips(&self) -> u32 {
        self.strips
    }
}

/// The strips of some clusters together.
#[inline(always)]
pub(super) fn strips_of(shapes: &[u32]) -> u32 {
    shapes.iter().fold(0, |strips, &shape| strips + Shape(shape).size())
}
