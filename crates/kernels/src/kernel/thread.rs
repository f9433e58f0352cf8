//! A thread of a GPU.

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};

/// Its number in the launch.
#[inline(always)]
pub fn index() -> usize {
    // SAFETY: these read registers that every thread has.
    unsafe { _block_idx_x() as usize * _block_dim_x() as usize + _thread_idx_x() as usize }
}

/// Asks for all of `values` to be brought into the card's cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    /// What the cache takes from memory at a time.
    const BYTES: usize = 64;
    for offset in (0..size_of_val(values)).step_by(BYTES) {
        let address = values.as_ptr() as usize + offset;
        // SAFETY: this is only a hint.
        unsafe { core::arch::asm!("prefetch.L2 [{}];", in(reg64) address, options(nostack)) };
    }
}
