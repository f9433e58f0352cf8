//! The physics and bit formats of hitforge, written once for CPU and GPU.
//!
//! A step of the reconstruction is a [`kernel::Kernel`]: a struct of the slices that it reads and writes, and a
//! function over a range of independent items. Its arithmetic is generic over [`lanes::Lanes`], which is a SIMD
//! register on the CPU and a thread on the GPU. Damaged data goes to a [`fault::Log`]. Each detector has a module,
//! with a file per step.
//!
//! The crate is compiled as it is for the GPU. Its kernels allocate nothing, and only [`kernel`] has `unsafe` code.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, asm_experimental_arch, core_float_math, stdarch_nvptx))]
#![allow(clippy::needless_range_loop, reason = "indices keep the matrix code like its equations")]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod bits;
pub mod clock;
pub mod collection;
pub mod driver;
pub mod ecal;
pub mod fault;
pub mod fed;
pub mod hcal;
pub mod kernel;
pub mod lanes;
pub mod linalg;
pub mod math;
pub mod nnls;
pub mod pedestals;
pub mod position;
pub mod ranked;
pub mod select;
pub mod strip;
pub mod sums;
pub mod worklist;
