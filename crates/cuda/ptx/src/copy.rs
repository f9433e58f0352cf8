//! Many small copies in one launch.

use crate::shapes::{PIECES, Piece, Word};
use crate::thread;

/// Makes each copy with `threads` threads.
#[allow(improper_ctypes_definitions, reason = "the host passes the array's bytes")]
#[unsafe(no_mangle)]
extern "ptx-kernel" fn copy_pieces(pieces: [Piece; PIECES], threads: u32) {
    let index = thread::index() as u32;
    let Some(&Piece { source, target, bytes }) = pieces.get((index / threads) as usize) else { return };
    let (own, word) = (u64::from(index % threads), size_of::<Word>() as u64);
    let words = if (source | target) % word == 0 { bytes / word } else { 0 };
    // SAFETY: the host vouches for both ranges. Words are aligned, and each word or byte has one thread.
    unsafe {
        for at in (own..words).step_by(threads as usize) {
            *(target as *mut Word).add(at as usize) = *(source as *const Word).add(at as usize);
        }
        for at in (words * word + own..bytes).step_by(threads as usize) {
            *((target + at) as *mut u8) = *((source + at) as *const u8);
        }
    }
}
