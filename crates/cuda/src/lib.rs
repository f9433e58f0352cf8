//! Runs hitforge's kernels on NVIDIA GPUs.
//!
//! The kernels are compiled from Rust to PTX by `cargo xtask ptx`, through the crate in `ptx/`, and the result is
//! embedded here. The driver is loaded at run time, so neither building nor running needs the CUDA toolkit.
//!
//! A [`Gpu`] is shared by all threads. Each thread queues its work on a [`Stream`] of its own, which hands out
//! [`Memory`] on the card and copies through [`Pinned`] host memory. This crate knows no physics.

#![allow(unsafe_code, reason = "this crate is the boundary with the GPU's driver")]

mod copy;
mod error;
mod gpu;
mod memory;
mod program;
mod scan;
#[path = "../ptx/src/shapes.rs"]
mod shapes;
mod stream;

pub use copy::Download;
pub use error::Error;
pub use gpu::{CallersContext, Gpu};
pub use memory::{Memory, Pinned};
pub use program::check_layout;
pub use stream::Stream;
