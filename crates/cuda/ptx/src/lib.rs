//! The program for the GPU: the entry points of `hitforge-kernels`, and those for copies and prefix sums.

#![no_std]
#![feature(abi_ptx, asm_experimental_arch, stdarch_nvptx)]
#![warn(clippy::undocumented_unsafe_blocks)]

mod copy;
mod scan;
mod shapes;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: a trap ends the launch, and the host gets an error.
    unsafe { core::arch::nvptx::trap() }
}
