//! Named bit fields, so that a layout stands once for its unpacker and its packer.

/// A run of at most 32 bits in a word of at most 64.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    first: u32,
    width: u32,
}

impl Field {
    /// The `width` bits from bit `first` upwards.
    #[inline(always)]
    pub const fn new(first: u32, width: u32) -> Self {
        assert!(width >= 1 && width <= 32 && first + width <= 64);
        Self { first, width }
    }

    /// The number of its lowest bit.
    #[inline(always)]
    pub const fn first(self) -> u32 {
        self.first
    }

    #[inline(always)]
    pub const fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }

    #[inline(always)]
    pub const fn mask(self) -> u64 {
        self.put(u32::MAX)
    }

    #[inline(always)]
    pub fn get(self, word: impl Into<u64>) -> u32 {
        (word.into() >> self.first) as u32 & self.max()
    }

    /// The field's value in each lane.
    #[inline(always)]
    pub fn lanes<U: crate::lanes::Bits>(self, words: U) -> U {
        words >> self.first & self.max()
    }

    #[inline(always)]
    pub fn is_set(self, word: impl Into<u64>) -> bool {
        self.get(word) != 0
    }

    /// A word that holds the low bits of `value` in this field, and 0 elsewhere.
    #[inline(always)]
    pub const fn put(self, value: u32) -> u64 {
        ((value & self.max()) as u64) << self.first
    }

    /// `word` with this field replaced by the low bits of `value`.
    #[inline(always)]
    pub const fn replace(self, word: u64, value: u32) -> u64 {
        word & !self.mask() | self.put(value)
    }
}
