//! A thread of a GPU.

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};

/// Its number in the launch.
#[inline(always)]
pub fn index() -> usize {
    // SAFETY: these read registers that every thread has.
    unsafe { _block_idx_x() as usize * _block_dim_x() as usize + _thread_idx_x() as usize }
}
