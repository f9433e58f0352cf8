//! The GPU entry points. Each runs one item of a kernel of `hitforge-kernels` on one lane, and holds no physics.

#![no_std]
#![feature(abi_ptx, asm_experimental_arch, stdarch_nvptx)]
#![warn(clippy::undocumented_unsafe_blocks)]

mod copy;
mod entries;
mod scan;
mod shapes;
mod thread;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: a trap ends the launch, and the host gets an error.
    unsafe { core::arch::nvptx::trap() }
}
