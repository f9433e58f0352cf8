//! What the calorimeters share in measuring pedestals: a survey, and then exact sums of the frames without a signal.
//!
//! The survey keeps the lowest and the highest count of up to 32 frames of each channel. A hash of a frame and its event
//! gives the frame a slot and a rank, and each slot keeps the frame of the lowest rank. So the sample is a random one of the
//! whole run, and yet the same in any order. Its medians give the channel a [`Window`], which signals in a few frames do
//! not move. The second pass adds the frames that lie within the window to [exact sums](crate::sums).

use bytemuck::{Pod, Zeroable};

use crate::bits::Field;
use crate::kernel::{Counter, Counters, In, argument, group_of};

/// The frames that the survey keeps of a channel, at most.
pub const SLOTS: usize = 32;
/// The words of a channel in the survey: for each slot, those of the lowest and of the highest count. All bits are set at first.
pub const SURVEY_WORDS: usize = 2 * SLOTS;

/// The parts of such a word.
const COUNT: Field = Field::new(0, 12);
const RANK: Field = Field::new(12, 20);
/// The part of a hash that is the slot. Its rank is where a word has it.
const SLOT: Field = Field::new(7, SLOTS.ilog2());

/// The ADC counts from one to another, with both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(4))]
pub struct Window {
    pub lowest: u16,
    pub highest: u16,
}

impl Window {
    /// One that holds no count.
    pub const EMPTY: Self = Self { lowest: u16::MAX, highest: 0 };

    /// That of the frame which a slot of the survey has kept, if any.
    pub fn in_slot([lowest, highest]: [u32; 2]) -> Option<Self> {
        let count = |word: u32| COUNT.get(word) as u16;
        (lowest != u32::MAX).then(|| Self { lowest: count(lowest), highest: count(highest) })
    }
}

/// Mixes a number into a hash. Any large odd factor would do.
#[inline(always)]
pub fn stir(hash: u32, value: u32) -> u32 {
    let product = (hash ^ value).wrapping_mul(0x9e37_79b9);
    product ^ (product >> 15)
}

/// What decides whether a frame has a signal, and its place in the survey.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    counts: Window,
    /// Of the counts, since the events of some files all have the same number.
    hash: u32,
}

impl Outline {
    pub const EMPTY: Self = Self { counts: Window::EMPTY, hash: 0 };

    #[inline(always)]
    pub fn add(&mut self, count: u16) {
        self.counts.lowest = self.counts.lowest.min(count);
        self.counts.highest = self.counts.highest.max(count);
        self.hash = stir(self.hash, count.into());
    }
}

argument! {
    /// One of the two passes over a run.
    #[derive(Clone, Copy)]
    pub struct Pass<'a> {
        /// Where each event's digis start, and last their number.
        pub offsets: In<'a, u32>,
        /// A hash of the id of each of those events.
        pub events: In<'a, u32>,
        /// One for each channel. It is empty in the survey.
        pub windows: In<'a, Window>,
        /// [`SURVEY_WORDS`] for each channel, or in the second pass the limbs of its sums.
        pub words: Counters<'a>,
    }
}

impl<'a> Pass<'a> {
    #[inline(always)]
    pub(crate) fn is_survey(&self) -> bool {
        self.windows.is_empty()
    }

    /// Offers the frame of a digi to the survey of its channel.
    #[inline(always)]
    pub(crate) fn survey(&self, channel: usize, digi: usize, frame: Outline) {
        let hash = stir(stir(self.events[group_of(&self.offsets, digi)], frame.hash), channel as u32);
        let slot = channel * SURVEY_WORDS + 2 * SLOT.get(hash) as usize;
        let rank = hash & RANK.mask() as u32;
        self.words[slot].lower(rank | u32::from(frame.counts.lowest));
        self.words[slot + 1].lower(rank | u32::from(frame.counts.highest));
    }

    #[inline(always)]
    pub(crate) fn is_quiet(&self, channel: usize, frame: Outline) -> bool {
        let window = self.windows[channel];
        window.lowest <= frame.counts.lowest && frame.counts.highest <= window.highest
    }

    /// The limbs of a channel, if each has so many `words`.
    #[inline(always)]
    pub(crate) fn sums(&self, channel: usize, words: usize) -> &'a [Counter] {
        self.words.part(channel * words..(channel + 1) * words)
    }
}
