//! Words that the items of a launch share.

use core::ops::{Deref, Range};

use super::{Argument, In, Layout, Out};

/// A word that any item may update. The order of the updates varies on a GPU, and no result may depend on it.
#[repr(transparent)]
pub struct Counter(
    #[cfg(target_arch = "nvptx64")] core::sync::atomic::AtomicU32,
    // One thread runs a whole launch.
    #[cfg(not(target_arch = "nvptx64"))] core::cell::Cell<u32>,
);

/// Defines an update: an atomic operation on a GPU, and a plain one on the host.
macro_rules! update {
    ($(#[$doc:meta])* $name:ident, $atomic:ident, $plain:expr) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(&self, value: u32) -> u32 {
            #[cfg(target_arch = "nvptx64")]
            return self.0.$atomic(value, core::sync::atomic::Ordering::Relaxed);
            #[cfg(not(target_arch = "nvptx64"))]
            self.0.replace($plain(self.0.get(), value))
        }
    };
}

impl Counter {
    update! {
        /// Adds `value`, modulo 2^32, and returns the sum before.
        add, fetch_add, u32::wrapping_add
    }
    update! {
        /// Keeps the smaller of the two, and returns what it held before.
        lower, fetch_min, u32::min
    }
    update! {
        /// Sets it, and returns what it held before. Of several items' values, any one stays.
        replace, swap, (|_, value| value)
    }
}

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Counters<'a>(In<'a, Counter>);

impl<'a> Counters<'a> {
    /// Some of them, borrowed from their memory and not from the view.
    #[inline(always)]
    pub fn part(self, range: Range<usize>) -> &'a [Counter] {
        &self.0.slice()[range]
    }
}

impl<'a> From<Out<'a, u32>> for Counters<'a> {
    fn from(words: Out<'a, u32>) -> Self {
        // SAFETY: a counter has the layout of a `u32`, and `words` was the only way to reach these.
        let local = unsafe { &*(words.local.as_ptr() as *const [Counter]) };
        Self(In { local, remote: words.remote })
    }
}

impl Deref for Counters<'_> {
    type Target = [Counter];

    #[inline(always)]
    fn deref(&self) -> &[Counter] {
        &self.0
    }
}

impl Argument for Counters<'_> {
    const LAYOUT: u64 = Layout::of::<Counter>("Counters").0;
}
