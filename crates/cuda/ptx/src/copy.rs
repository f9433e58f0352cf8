//! Many small copies in one launch.

use core::arch::asm;

use hitforge_kernels::kernel::thread;

use crate::shapes::{PIECES, Piece, Word};

/// Makes each copy with `threads` threads.
#[allow(improper_ctypes_definitions, reason = "the host passes the array's bytes")]
#[unsafe(no_mangle)]
extern "ptx-kernel" fn copy_pieces(_pieces: [Piece; PIECES], threads: u32) {
    let index = thread::index() as u32;
    let (source, target, bytes): (u64, u64, u64);
    // SAFETY: the host launches threads only for pieces of the first argument, whose fields these are. Indexing it in
    // Rust would make each thread copy all of it.
    unsafe {
        asm!(
            "mov.u64 {piece}, copy_pieces_param_0;",
            "add.u64 {piece}, {piece}, {offset};",
            "ld.param.u64 {source}, [{piece}];",
            "ld.param.u64 {target}, [{piece} + 8];",
            "ld.param.u64 {bytes}, [{piece} + 16];",
            piece = out(reg64) _,
            offset = in(reg64) (index / threads) as usize * size_of::<Piece>(),
            source = out(reg64) source,
            target = out(reg64) target,
            bytes = out(reg64) bytes,
        );
    }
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
