//! One lane: a GPU thread, or a CPU without SIMD.

use bytemuck::Pod;

use super::{Bits, Float, Lanes, MAX_WIDTH, Mask, Select};

/// A single lane, whose values are plain `f32`, `u32` and `bool`.
#[derive(Clone, Copy, Debug, Default)]
pub struct One;

impl Lanes for One {
    const WIDTH: usize = 1;
    type F = f32;
    type U = u32;
    type M = bool;

    #[inline(always)]
    fn splat(self, value: f32) -> f32 {
        value
    }
    #[inline(always)]
    fn splat_u32(self, value: u32) -> u32 {
        value
    }
    #[inline(always)]
    fn mask(self, bits: u32) -> bool {
        bits & 1 == 1
    }
    #[inline(always)]
    fn gather(self, mut value: impl FnMut(usize) -> f32) -> f32 {
        value(0)
    }
    #[inline(always)]
    fn load_bytes(self, bytes: &[u8; MAX_WIDTH]) -> u32 {
        bytes[0].into()
    }
    #[inline(always)]
    fn gather_u32(self, mut value: impl FnMut(usize) -> u32) -> u32 {
        value(0)
    }
    #[inline(always)]
    fn load(self, values: &[f32]) -> f32 {
        values[0]
    }
    #[inline(always)]
    fn load_u32(self, values: &[u32]) -> u32 {
        values[0]
    }
    #[inline(always)]
    fn transpose<'a, T: Pod, const N: usize>(self, mut row: impl FnMut(usize) -> &'a T) -> [f32; N] {
        // Only a copy of the whole row tells the compiler about its alignment.
        bytemuck::must_cast(*row(0))
    }
}

impl<T: Copy> Select<bool> for T {
    #[inline(always)]
    fn select(mask: bool, yes: T, no: T) -> T {
        core::hint::select_unpredictable(mask, yes, no)
    }
}

impl Mask for bool {
    #[inline(always)]
    fn any(self) -> bool {
        self
    }
    #[inline(always)]
    fn bits(self) -> u32 {
        self.into()
    }
}

/// Names a float function that the host has in `std` and the GPU target has in `core`.
macro_rules! ieee {
    ($name:ident) => {{
        #[cfg(not(target_arch = "nvptx64"))]
        let function = f32::$name;
        #[cfg(target_arch = "nvptx64")]
        let function = core::f32::math::$name;
        function
    }};
}

impl Float for f32 {
    type Mask = bool;
    type Bits = u32;

    #[inline(always)]
    fn like(self, value: f32) -> f32 {
        value
    }
    #[inline(always)]
    fn lane(self, _: usize) -> f32 {
        self
    }
    #[inline(always)]
    fn mul_add(self, a: f32, b: f32) -> f32 {
        ieee!(mul_add)(self, a, b)
    }
    #[inline(always)]
    fn sqrt(self) -> f32 {
        ieee!(sqrt)(self)
    }
    #[inline(always)]
    fn abs(self) -> f32 {
        f32::abs(self)
    }
    #[inline(always)]
    fn floor(self) -> f32 {
        ieee!(floor)(self)
    }
    #[inline(always)]
    fn lt(self, other: f32) -> bool {
        self < other
    }
    #[inline(always)]
    fn le(self, other: f32) -> bool {
        self <= other
    }
    #[inline(always)]
    fn equals(self, other: f32) -> bool {
        self == other
    }
    #[inline(always)]
    fn to_bits(self) -> u32 {
        f32::to_bits(self)
    }
    #[inline(always)]
    fn to_int(self) -> u32 {
        self as i32 as u32
    }
}

impl Bits for u32 {
    type Mask = bool;
    type Float = f32;

    #[inline(always)]
    fn like(self, value: u32) -> u32 {
        value
    }
    #[inline(always)]
    fn lane(self, _: usize) -> u32 {
        self
    }
    #[inline(always)]
    fn store(self, out: &mut [u32]) {
        out[0] = self;
    }
    #[inline(always)]
    fn store_bytes(self, out: &mut [u8]) {
        out[0] = self as u8;
    }
    #[inline(always)]
    fn store_halves(self, out: &mut [u16]) {
        out[0] = self as u16;
    }
    #[inline(always)]
    fn sum(self) -> u32 {
        self
    }
    #[inline(always)]
    fn running_sum(self) -> u32 {
        self
    }
    #[inline(always)]
    fn last(self) -> u32 {
        self
    }
    #[inline(always)]
    fn compress(self, _: bool) -> u32 {
        self
    }
    #[inline(always)]
    fn wrapping_mul(self, other: u32) -> u32 {
        u32::wrapping_mul(self, other)
    }
    #[inline(always)]
    fn wrapping_add(self, other: u32) -> u32 {
        u32::wrapping_add(self, other)
    }
    #[inline(always)]
    fn wrapping_sub(self, other: u32) -> u32 {
        u32::wrapping_sub(self, other)
    }
    #[inline(always)]
    fn lt(self, other: u32) -> bool {
        self < other
    }
    #[inline(always)]
    fn equals(self, other: u32) -> bool {
        self == other
    }
    #[inline(always)]
    fn reinterpret(self) -> f32 {
        f32::from_bits(self)
    }
    #[inline(always)]
    fn to_float(self) -> f32 {
        self as i32 as f32
    }
}
