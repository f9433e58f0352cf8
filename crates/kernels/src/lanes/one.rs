//! One lane: a GPU thread, or a CPU without SIMD.

use core::marker::PhantomData;

use super::{Bits, Float, Lanes, MAX_WIDTH, Mask, Select};

/// How the items of one launch update a word that they share.
pub trait Atomics: Copy {
    /// Adds `value`, modulo 2^32, and returns the sum before.
    fn add(counter: &mut u32, value: u32) -> u32;
    /// Keeps the smaller of the two, and returns what it held before.
    fn min(slot: &mut u32, value: u32) -> u32;
    /// Replaces it.
    fn store(slot: &mut u32, value: u32);
}

/// A launch that one thread runs from start to end, so that plain updates will do.
#[derive(Clone, Copy, Debug)]
pub struct Exclusive;

impl Atomics for Exclusive {
    #[inline(always)]
    fn add(counter: &mut u32, value: u32) -> u32 {
        core::mem::replace(counter, counter.wrapping_add(value))
    }
    #[inline(always)]
    fn min(slot: &mut u32, value: u32) -> u32 {
        core::mem::replace(slot, value.min(*slot))
    }
    #[inline(always)]
    fn store(slot: &mut u32, value: u32) {
        *slot = value;
    }
}

/// A single lane, whose values are plain `f32`, `u32` and `bool`.
#[derive(Clone, Copy, Debug, Default)]
pub struct One<A = Exclusive>(PhantomData<A>);

impl One {
    /// One lane on the CPU.
    pub const HOST: Self = Self(PhantomData);
}

impl<A: Atomics> Lanes for One<A> {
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
    fn transpose<'a, const N: usize>(self, mut row: impl FnMut(usize) -> &'a [f32; N]) -> [f32; N] {
        *row(0)
    }
    #[inline(always)]
    fn atomic_add(self, counter: &mut u32, value: u32) -> u32 {
        A::add(counter, value)
    }
    #[inline(always)]
    fn atomic_min(self, slot: &mut u32, value: u32) -> u32 {
        A::min(slot, value)
    }
    #[inline(always)]
    fn atomic_store(self, slot: &mut u32, value: u32) {
        A::store(slot, value);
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
