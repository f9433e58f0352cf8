//! The arithmetic that every algorithm is written in.
//!
//! A *lane* holds one channel. On the CPU a value of type [`Lanes::F`] is a SIMD register of 4, 8 or 16 lanes; on
//! the GPU it is one `f32`, and each thread has a channel of its own. Every operation here is an IEEE 754
//! operation with one correct result, so code that applies them in a fixed order, and never lets one lane
//! influence another, gives the same bits everywhere. Only the sign and payload of a NaN are left open.
//!
//! Whatever computes with lanes must be `#[inline(always)]`, closures included: the instruction set is enabled only in
//! the function that the back end enters, and a function left out of it makes a call for each operation.
//!
//! ```
//! use hitforge_kernels::lanes::{Float, Lanes, Mask, One};
//!
//! #[inline(always)]
//! fn above_pedestal<L: Lanes>(l: L, adc: L::F) -> L::F {
//!     adc.gt(l.splat(200.0)).select(adc - 200.0, l.splat(0.0))
//! }
//! assert_eq!(above_pedestal(One, 212.0), 12.0);
//! ```

#[cfg(not(target_arch = "nvptx64"))]
mod bytes;
mod one;
mod record;
#[cfg(not(target_arch = "nvptx64"))]
mod simd;

use core::ops::{
    Add, AddAssign, BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Div, Mul, MulAssign, Neg,
    Not, Shl, Shr, Sub, SubAssign,
};

use bytemuck::Pod;
pub use one::One;
pub(crate) use record::{Field, record};

/// The largest [`Lanes::WIDTH`], for sizing arrays that hold a value per lane.
pub const MAX_WIDTH: usize = 16;
/// The 16-bit values that fill the widest register.
pub const HALVES: usize = 2 * MAX_WIDTH;

/// A processor's way of working on [`Self::WIDTH`] channels at once. A value proves that the processor has it.
pub trait Lanes: Copy {
    const WIDTH: usize;
    /// An `f32` per lane.
    type F: Float<Mask = Self::M, Bits = Self::U>;
    /// A `u32` per lane.
    type U: Bits<Mask = Self::M, Float = Self::F>;
    /// A `bool` per lane.
    type M: Mask;

    /// `value` in every lane.
    fn splat(self, value: f32) -> Self::F;
    /// `value` in every lane.
    fn splat_u32(self, value: u32) -> Self::U;
    /// Lane `i` is bit `i` of `bits`.
    fn mask(self, bits: u32) -> Self::M;
    /// Lane `i` is `value(i)`.
    fn gather(self, value: impl FnMut(usize) -> f32) -> Self::F;
    /// Lane `i` is `value(i)`.
    fn gather_u32(self, value: impl FnMut(usize) -> u32) -> Self::U;
    /// The first [`Self::WIDTH`] values.
    fn load(self, values: &[f32]) -> Self::F;
    /// The first [`Self::WIDTH`] values.
    fn load_u32(self, values: &[u32]) -> Self::U;
    /// The first [`Self::WIDTH`] bytes.
    fn load_bytes(self, bytes: &[u8; MAX_WIDTH]) -> Self::U;
    /// Turns a row of `N` words per lane into columns: lane `i` of column `k` is word `k` of `row(i)`. For a struct, the
    /// macro `record!` names the columns.
    ///
    /// Rows move four words at a time, so this is several times faster than `N` calls of [`Self::gather`]. A GPU loads
    /// them as widely as their type is aligned.
    fn transpose<'a, T: Pod, const N: usize>(self, row: impl FnMut(usize) -> &'a T) -> [Self::F; N];

    /// Bit `i` says whether value `i` is above limit `i`. Here the lanes share the work of one channel.
    #[inline(always)]
    fn halves_above(self, values: &[i16; HALVES], limits: &[i16; HALVES]) -> u32 {
        let mut bits = 0;
        for i in 0..HALVES {
            bits |= u32::from(values[i] > limits[i]) << i;
        }
        bits
    }

    /// Asks for what is at `address` to be brought into the cache, if the processor can do that. Any address will do.
    #[inline(always)]
    fn prefetch<T>(self, _address: *const T) {}

    /// Asks for every cache line that `value` is on.
    #[inline(always)]
    fn prefetch_all<T: ?Sized>(self, value: &T) {
        self.prefetch_bytes(core::ptr::from_ref(value).cast(), size_of_val(value));
    }

    /// The same for any stretch of addresses.
    #[inline(always)]
    fn prefetch_bytes(self, start: *const u8, bytes: usize) {
        const LINE: usize = 64;
        for line in 0..bytes.div_ceil(LINE) {
            self.prefetch(start.wrapping_add(line * LINE));
        }
        self.prefetch(start.wrapping_add(bytes.saturating_sub(1)));
    }

    /// Lane `i` is `i`.
    #[inline(always)]
    fn numbers(self) -> Self::U {
        self.load_u32(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
    }

    /// True in the first `count` lanes.
    #[inline(always)]
    fn first(self, count: usize) -> Self::M {
        self.mask((1 << count.min(Self::WIDTH)) - 1)
    }
}

/// A value that a mask of type `M` can choose lane by lane.
pub trait Select<M>: Copy {
    /// `yes` where `mask` is true and `no` elsewhere. [`Mask::select`] reads better.
    fn select(mask: M, yes: Self, no: Self) -> Self;
}

/// A `bool` per lane.
pub trait Mask:
    Copy
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + BitAndAssign
    + BitOrAssign
    + BitXorAssign
{
    fn any(self) -> bool;
    /// Bit `i` is lane `i`.
    fn bits(self) -> u32;

    /// `yes` in the true lanes and `no` in the others.
    #[inline(always)]
    fn select<T: Select<Self>>(self, yes: T, no: T) -> T {
        T::select(self, yes, no)
    }
}

/// An `f32` per lane. Plain `f32` is one, so scalar code can call the functions of [`crate::math`] too.
///
/// A comparison with NaN is false.
pub trait Float:
    Select<Self::Mask>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
    + Div<f32, Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    /// What a comparison gives.
    type Mask: Mask;
    /// The integers of as many lanes.
    type Bits: Bits<Mask = Self::Mask, Float = Self>;

    /// `value` in as many lanes as `self` has.
    fn like(self, value: f32) -> Self;
    fn lane(self, lane: usize) -> f32;
    /// `self * a + b`, rounded once.
    fn mul_add(self, a: Self, b: Self) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    /// The largest whole number that is not above `self`.
    fn floor(self) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn le(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    /// The IEEE bit pattern.
    fn to_bits(self) -> Self::Bits;
    /// Rounds towards zero, giving two's complement. Processors differ outside `i32`'s range, so stay within it.
    fn to_int(self) -> Self::Bits;

    #[inline(always)]
    fn gt(self, other: Self) -> Self::Mask {
        other.lt(self)
    }

    #[inline(always)]
    fn ge(self, other: Self) -> Self::Mask {
        other.le(self)
    }

    /// Neither infinite nor NaN.
    #[inline(always)]
    fn is_finite(self) -> Self::Mask {
        self.abs().le(self.like(f32::MAX))
    }

    /// The larger of the two; `bound` if they are equal or one is NaN.
    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        self.gt(bound).select(self, bound)
    }

    /// The smaller of the two; `bound` if they are equal or one is NaN.
    #[inline(always)]
    fn at_most(self, bound: Self) -> Self {
        self.lt(bound).select(self, bound)
    }
}

/// A `u32` per lane.
pub trait Bits:
    Select<Self::Mask>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + BitAnd<u32, Output = Self>
    + BitOr<u32, Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// What a comparison gives.
    type Mask: Mask;
    /// The floats of as many lanes.
    type Float: Float<Mask = Self::Mask, Bits = Self>;

    /// `value` in as many lanes as `self` has.
    fn like(self, value: u32) -> Self;
    fn lane(self, lane: usize) -> u32;
    /// Writes the lanes to the start of `out`.
    fn store(self, out: &mut [u32]);
    /// Writes the low byte of each lane to the start of `out`.
    fn store_bytes(self, out: &mut [u8]);
    /// Writes the low half of each lane to the start of `out`.
    fn store_halves(self, out: &mut [u16]);
    /// The sum of all lanes, modulo 2^32.
    fn sum(self) -> u32;
    /// Lane `i` is the sum of lanes 0 to `i`, modulo 2^32.
    fn running_sum(self) -> Self;
    /// The last lane's value, in every lane.
    fn last(self) -> Self;
    /// The values of the `kept` lanes in their order, and anything after them.
    fn compress(self, kept: Self::Mask) -> Self;
    /// The product, modulo 2^32.
    fn wrapping_mul(self, other: Self) -> Self;
    /// The sum, modulo 2^32.
    fn wrapping_add(self, other: Self) -> Self;
    /// The difference, modulo 2^32.
    fn wrapping_sub(self, other: Self) -> Self;
    /// `self < other`, unsigned.
    fn lt(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    /// The float with this bit pattern.
    fn reinterpret(self) -> Self::Float;
    /// The nearest float to this number, read as two's complement.
    fn to_float(self) -> Self::Float;

    /// Whether any of these bits is set.
    #[inline(always)]
    fn has(self, bits: u32) -> Self::Mask {
        !(self & bits).equals(self.like(0))
    }
}
