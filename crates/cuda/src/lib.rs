//! Runs hitforge's kernels on NVIDIA GPUs.
