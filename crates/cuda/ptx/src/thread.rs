//! A GPU thread as one lane.

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use hitforge_kernels::kernel::{Kernel, Remote};
use hitforge_kernels::lanes::{Atomics, One};

// The host writes a `Remote` where a kernel reads a slice, so a slice must be its address and then its length.
const _: () = {
    let slice = core::ptr::slice_from_raw_parts(core::ptr::without_provenance::<u8>(8), 3);
    // SAFETY: the pointer is a plain number, and both types are two words.
    let remote: Remote = unsafe { core::mem::transmute(slice) };
    assert!(remote.address == 8 && remote.len == 3);
};

/// Updates that all threads of the card see.
#[derive(Clone, Copy, Default)]
struct AllThreads;

impl Atomics for AllThreads {
    #[inline(always)]
    fn add(counter: &mut u32, value: u32) -> u32 {
        // SAFETY: the word is aligned, and a kernel touches a shared word only through these functions.
        unsafe { AtomicU32::from_ptr(counter) }.fetch_add(value, Relaxed)
    }

    #[inline(always)]
    fn min(slot: &mut u32, value: u32) -> u32 {
        // SAFETY: as above.
        unsafe { AtomicU32::from_ptr(slot) }.fetch_min(value, Relaxed)
    }

    #[inline(always)]
    fn store(slot: &mut u32, value: u32) {
        // SAFETY: as above.
        unsafe { AtomicU32::from_ptr(slot) }.swap(value, Relaxed);
    }
}

/// This thread's number in the launch.
#[inline(always)]
pub fn index() -> usize {
    // SAFETY: these read registers that every thread has.
    unsafe { _block_idx_x() as usize * _block_dim_x() as usize + _thread_idx_x() as usize }
}

/// Runs this thread's item, if it has one.
#[inline(always)]
pub fn run(mut kernel: impl Kernel, items: usize) {
    let item = index();
    if item < items {
        kernel.run(One::<AllThreads>::default(), item..item + 1);
    }
}
