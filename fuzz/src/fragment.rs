//! Makes a FED's fragment of an input, and runs kernels on it.
//!
//! The targets launch the kernels that read fragments themselves, so that the fits need not be built for fuzzing.

use bytemuck::Pod;
use hitforge_kernels::fault::{Fault, Kind, Log};
use hitforge_kernels::fed::{Fragment, Header, Trailer};
use hitforge_kernels::kernel::{In, Kernel, Out};
use hitforge_kernels::lanes::One;

/// An input's whole words are the fragment. A byte left over switches options.
pub struct Input {
    pub words: Vec<u64>,
    pub list: [Fragment; 1],
    options: u8,
}

impl Input {
    /// Option 0 leaves the trailer's length as it is. The CRC counts as right, unless option 1 is on.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let (words, rest) = bytes.as_chunks();
        let words: Vec<_> = words.iter().copied().map(u64::from_le_bytes).collect();
        let (len, fed) = (words.len() as u32, Header(*words.first()?).source_id());
        let list = [Fragment { event: 0, start: 0, len, fed, flags: 0 }];
        let mut input = Self { words, list, options: rest.first().copied().unwrap_or(0) };
        if !input.option(0) {
            let trailer = input.words.last_mut()?;
            *trailer = Trailer(*trailer).with_length(len).0;
        }
        if input.option(1) {
            input.list[0].flags = Fragment::WRONG_CRC;
        }
        Some(input)
    }

    pub fn option(&self, number: u32) -> bool {
        self.options >> number & 1 == 1
    }
}

/// What kernels have reported.
#[derive(PartialEq)]
pub struct Reports {
    counts: Vec<u32>,
    faults: Vec<Fault>,
}

impl Default for Reports {
    fn default() -> Self {
        Self { counts: zeroed(Log::COUNTS), faults: zeroed(256) }
    }
}

impl Reports {
    pub fn log(&mut self) -> Log<'_> {
        Log { counts: write(&mut self.counts).into(), faults: write(&mut self.faults) }
    }

    /// Asserts that each fault names the fragment, and a place within it.
    pub fn check(&self, input: &Input) {
        for fault in self.faults.iter().take(self.counts[Kind::COUNT] as usize) {
            assert!(fault.fed == input.list[0].fed && fault.byte <= 8 * input.list[0].len, "{fault}");
        }
    }
}

pub fn launch(items: usize, mut kernel: impl Kernel) {
    kernel.run(One, 0..items);
}

pub fn read<T>(values: &[T]) -> In<'_, T> {
    values.into()
}

pub fn write<T>(values: &mut [T]) -> Out<'_, T> {
    values.into()
}

pub fn zeroed<T: Pod>(len: usize) -> Vec<T> {
    vec![T::zeroed(); len]
}

/// Turns counts into offsets, and returns the last.
pub fn total(counts: &mut [u32]) -> usize {
    counts.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));
    counts[counts.len() - 1] as usize
}
