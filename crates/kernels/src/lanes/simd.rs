//! SIMD lanes: AVX2, AVX-512 and NEON, through `fearless_simd`.

use bytemuck::Pod;
use fearless_simd::prelude::{Bytes, ExtractToken, Simd, SimdBase, SimdFloat, SimdInt, SimdMask};
use fearless_simd::{self as fs, f32x4, i16x32, u8x16};

use super::{Bits, Float, HALVES, Lanes, MAX_WIDTH, Mask, Select};

/// Makes the token `$simd` a [`Lanes`] of the given vector types. `$quad` transposes four values of each row,
/// `$native` says whether the processor's minimum and maximum treat ties and NaN as [`Float`] asks, and `$bytes` is its
/// module of [`super::bytes`].
macro_rules! lanes {
    ($simd:ty, $width:literal, $f:ident, $u:ident, $i:ident, $m:ident, $quad:ident, $native:literal, $bytes:ident) => {
        impl Lanes for $simd {
            const WIDTH: usize = $width;
            type F = $f<$simd>;
            type U = $u<$simd>;
            type M = $m<$simd>;

            #[inline(always)]
            fn splat(self, value: f32) -> Self::F {
                SimdBase::splat(self, value)
            }
            #[inline(always)]
            fn splat_u32(self, value: u32) -> Self::U {
                SimdBase::splat(self, value)
            }
            #[inline(always)]
            fn mask(self, bits: u32) -> Self::M {
                SimdMask::from_bitmask(self, bits.into())
            }
            #[inline(always)]
            fn gather(self, value: impl FnMut(usize) -> f32) -> Self::F {
                SimdBase::from_fn(self, value)
            }
            #[inline(always)]
            fn gather_u32(self, value: impl FnMut(usize) -> u32) -> Self::U {
                SimdBase::from_fn(self, value)
            }
            #[inline(always)]
            fn load(self, values: &[f32]) -> Self::F {
                SimdBase::from_slice(self, &values[..$width])
            }
            #[inline(always)]
            fn load_u32(self, values: &[u32]) -> Self::U {
                SimdBase::from_slice(self, &values[..$width])
            }
            #[inline(always)]
            fn load_bytes(self, bytes: &[u8; MAX_WIDTH]) -> Self::U {
                $bytes::widen(self, u8x16::from_slice(self, bytes))
            }
            #[inline(always)]
            fn halves_above(self, values: &[i16; HALVES], limits: &[i16; HALVES]) -> u32 {
                i16x32::from_slice(self, values).simd_gt(i16x32::from_slice(self, limits)).to_bitmask() as u32
            }
            #[inline(always)]
            fn prefetch<T>(self, address: *const T) {
                $bytes::prefetch(self, address.cast());
            }
            #[inline(always)]
            fn transpose<'a, T: Pod, const N: usize>(
                self,
                mut row: impl FnMut(usize) -> &'a T,
            ) -> [Self::F; N] {
                let mut rows = [&[0.0; N]; MAX_WIDTH];
                for lane in 0..$width {
                    rows[lane] = bytemuck::must_cast_ref(row(lane));
                }
                let mut columns = [self.splat(0.0); N];
                for (quad, out) in columns.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                    *out = $quad(self, &rows, quad);
                }
                for k in N / 4 * 4..N {
                    columns[k] = self.gather(|lane| rows[lane][k]);
                }
                columns
            }
        }

        impl Mask for $m<$simd> {
            #[inline(always)]
            fn any(self) -> bool {
                self.any_true()
            }
            #[inline(always)]
            fn bits(self) -> u32 {
                self.to_bitmask() as u32
            }
        }

        impl Select<$m<$simd>> for $f<$simd> {
            #[inline(always)]
            fn select(mask: $m<$simd>, yes: Self, no: Self) -> Self {
                fs::Select::select(mask, yes, no)
            }
        }

        impl Select<$m<$simd>> for $u<$simd> {
            #[inline(always)]
            fn select(mask: $m<$simd>, yes: Self, no: Self) -> Self {
                fs::Select::select(mask, yes, no)
            }
        }

        impl Float for $f<$simd> {
            type Mask = $m<$simd>;
            type Bits = $u<$simd>;

            #[inline(always)]
            fn like(self, value: f32) -> Self {
                self.token().splat(value)
            }
            #[inline(always)]
            fn lane(self, lane: usize) -> f32 {
                self[lane]
            }
            #[inline(always)]
            fn mul_add(self, a: Self, b: Self) -> Self {
                self.mul_add_precise(a, b)
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                SimdFloat::sqrt(self)
            }
            #[inline(always)]
            fn abs(self) -> Self {
                SimdBase::abs(self)
            }
            #[inline(always)]
            fn floor(self) -> Self {
                SimdFloat::floor(self)
            }
            #[inline(always)]
            fn lt(self, other: Self) -> Self::Mask {
                self.simd_lt(other)
            }
            #[inline(always)]
            fn le(self, other: Self) -> Self::Mask {
                self.simd_le(other)
            }
            #[inline(always)]
            fn equals(self, other: Self) -> Self::Mask {
                self.simd_eq(other)
            }
            #[inline(always)]
            fn to_bits(self) -> Self::Bits {
                self.bitcast()
            }
            #[inline(always)]
            fn to_int(self) -> Self::Bits {
                SimdFloat::to_int::<$i<$simd>>(self).bitcast()
            }
            #[inline(always)]
            fn at_least(self, bound: Self) -> Self {
                if $native { self.max(bound) } else { Mask::select(Float::gt(self, bound), self, bound) }
            }
            #[inline(always)]
            fn at_most(self, bound: Self) -> Self {
                if $native { self.min(bound) } else { Mask::select(Float::lt(self, bound), self, bound) }
            }
        }

        impl Bits for $u<$simd> {
            type Mask = $m<$simd>;
            type Float = $f<$simd>;

            #[inline(always)]
            fn like(self, value: u32) -> Self {
                self.token().splat_u32(value)
            }
            #[inline(always)]
            fn lane(self, lane: usize) -> u32 {
                self[lane]
            }
            #[inline(always)]
            fn store(self, out: &mut [u32]) {
                self.store_slice(&mut out[..$width]);
            }
            #[inline(always)]
            fn store_bytes(self, out: &mut [u8]) {
                let bytes: [u8; MAX_WIDTH] = $bytes::narrow(self.simd, self).into();
                out.as_chunks_mut::<$width>().0[0] = bytes.as_chunks().0[0];
            }
            #[inline(always)]
            fn store_halves(self, out: &mut [u16]) {
                let halves: [u16; $width] = core::array::from_fn(|lane| self[lane] as u16);
                out[..$width].copy_from_slice(&halves);
            }
            #[inline(always)]
            fn sum(self) -> u32 {
                self.reduce_sum()
            }
            #[inline(always)]
            fn running_sum(self) -> Self {
                let sum = self + self.shift_elements_right::<1>(0);
                let sum = sum + sum.shift_elements_right::<2>(0);
                let sum = sum + sum.shift_elements_right::<4>(0);
                sum + sum.shift_elements_right::<8>(0)
            }
            #[inline(always)]
            fn last(self) -> Self {
                self.like(self[$width - 1])
            }
            #[inline(always)]
            fn compress(self, kept: Self::Mask) -> Self {
                SimdBase::compress(self, kept)
            }
            #[inline(always)]
            fn wrapping_mul(self, other: Self) -> Self {
                self * other
            }
            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                self - other
            }
            #[inline(always)]
            fn lt(self, other: Self) -> Self::Mask {
                self.simd_lt(other)
            }
            #[inline(always)]
            fn equals(self, other: Self) -> Self::Mask {
                self.simd_eq(other)
            }
            #[inline(always)]
            fn reinterpret(self) -> Self::Float {
                self.bitcast()
            }
            #[inline(always)]
            fn to_float(self) -> Self::Float {
                SimdInt::to_float(self.cast_signed())
            }
        }
    };
}

/// Values `4 * quad..4 * quad + 4` of one row.
#[inline(always)]
fn one_row<S: Simd, const N: usize>(simd: S, rows: &[&[f32; N]], quad: usize) -> f32x4<S> {
    f32x4::from_slice(simd, &rows[0][4 * quad..][..4])
}

/// The four columns of vectors that hold four values of each of some consecutive rows. Unzipping twice sorts them.
macro_rules! unzip {
    ($a:expr, $b:expr, $c:expr, $d:expr) => {{
        let (even_ab, odd_ab) = $a.deinterleave($b);
        let (even_cd, odd_cd) = $c.deinterleave($d);
        let (first, third) = even_ab.deinterleave(even_cd);
        let (second, fourth) = odd_ab.deinterleave(odd_cd);
        [first, second, third, fourth]
    }};
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use core::arch::x86_64::{__m256, _mm256_shuffle_ps, _mm256_unpackhi_ps, _mm256_unpacklo_ps};

    use fearless_simd::x86::{Avx2, Avx512};
    use fearless_simd::{
        SimdCombine, SimdInto, f32x8, f32x16, i32x8, i32x16, mask32x8, mask32x16, u32x8, u32x16,
    };

    use super::*;
    use crate::lanes::bytes::{avx2, avx512};

    fs::kernel!(
        /// Transposes the low halves of four vectors, and the high halves. AVX2 is slow to move values between halves.
        #[inline(always)]
        fn transpose_halves(_simd: Avx2, a: __m256, b: __m256, c: __m256, d: __m256) -> [__m256; 4] {
            let low_ab = _mm256_unpacklo_ps(a, b);
            let low_cd = _mm256_unpacklo_ps(c, d);
            let high_ab = _mm256_unpackhi_ps(a, b);
            let high_cd = _mm256_unpackhi_ps(c, d);
            [
                _mm256_shuffle_ps::<0x44>(low_ab, low_cd),
                _mm256_shuffle_ps::<0xee>(low_ab, low_cd),
                _mm256_shuffle_ps::<0x44>(high_ab, high_cd),
                _mm256_shuffle_ps::<0xee>(high_ab, high_cd),
            ]
        }
    );

    /// A quad of the first row, and of the one `apart` from it.
    #[inline(always)]
    fn two_rows<S: Simd, const N: usize>(simd: S, rows: &[&[f32; N]], apart: usize, quad: usize) -> f32x8<S> {
        one_row(simd, rows, quad).combine(one_row(simd, &rows[apart..], quad))
    }

    #[inline(always)]
    fn four_rows<S: Simd, const N: usize>(simd: S, rows: &[&[f32; N]], quad: usize) -> f32x16<S> {
        two_rows(simd, rows, 1, quad).combine(two_rows(simd, &rows[2..], 1, quad))
    }

    #[inline(always)]
    fn quad_of_8<const N: usize>(simd: Avx2, rows: &[&[f32; N]], quad: usize) -> [f32x8<Avx2>; 4] {
        let a = two_rows(simd, rows, 4, quad);
        let b = two_rows(simd, &rows[1..], 4, quad);
        let c = two_rows(simd, &rows[2..], 4, quad);
        let d = two_rows(simd, &rows[3..], 4, quad);
        let [a, b, c, d] = transpose_halves(simd, a.into(), b.into(), c.into(), d.into());
        [a.simd_into(simd), b.simd_into(simd), c.simd_into(simd), d.simd_into(simd)]
    }

    #[inline(always)]
    fn quad_of_16<const N: usize>(simd: Avx512, rows: &[&[f32; N]], quad: usize) -> [f32x16<Avx512>; 4] {
        let a = four_rows(simd, rows, quad);
        let b = four_rows(simd, &rows[4..], quad);
        unzip!(a, b, four_rows(simd, &rows[8..], quad), four_rows(simd, &rows[12..], quad))
    }

    lanes!(Avx2, 8, f32x8, u32x8, i32x8, mask32x8, quad_of_8, true, avx2);
    lanes!(Avx512, 16, f32x16, u32x16, i32x16, mask32x16, quad_of_16, true, avx512);
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use fearless_simd::aarch64::Neon;
    use fearless_simd::{i32x4, mask32x4, u32x4};

    use super::*;
    use crate::lanes::bytes::neon;

    #[inline(always)]
    fn quad_of_4<const N: usize>(simd: Neon, rows: &[&[f32; N]], quad: usize) -> [f32x4<Neon>; 4] {
        let a = one_row(simd, rows, quad);
        let b = one_row(simd, &rows[1..], quad);
        unzip!(a, b, one_row(simd, &rows[2..], quad), one_row(simd, &rows[3..], quad))
    }

    lanes!(Neon, 4, f32x4, u32x4, i32x4, mask32x4, quad_of_4, false, neon);
}
