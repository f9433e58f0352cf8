//! SIMD lanes: AVX2, AVX-512 and NEON, through `fearless_simd`.

use fearless_simd::prelude::{Bytes, ExtractToken, Simd, SimdBase, SimdFloat, SimdInt, SimdMask};
use fearless_simd::{self as fs, f32x4, u8x16};

use super::{Bits, Float, Lanes, MAX_WIDTH, Mask, Select};

/// Makes the token `$simd` a [`Lanes`] of the given vector types. `$join` builds one vector from groups of four, and
/// `$bytes` is its module of [`super::bytes`].
macro_rules! lanes {
    ($simd:ty, $width:literal, $f:ident, $u:ident, $i:ident, $m:ident, $join:ident, $bytes:ident) => {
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
            fn prefetch<T>(self, values: &[T], index: usize) {
                $bytes::prefetch(self, values.as_ptr().wrapping_add(index).cast());
            }
            #[inline(always)]
            fn transpose<'a, const N: usize>(
                self,
                mut row: impl FnMut(usize) -> &'a [f32; N],
            ) -> [Self::F; N] {
                let mut rows = [&[0.0; N]; MAX_WIDTH];
                for lane in 0..$width {
                    rows[lane] = row(lane);
                }
                let mut columns = [self.splat(0.0); N];
                for (quad, out) in columns.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                    // Unzipping twice sorts the lanes back into order, if each vector holds consecutive rows.
                    const ROWS: usize = $width / 4;
                    let a = $join(self, &rows[..ROWS], quad);
                    let b = $join(self, &rows[ROWS..2 * ROWS], quad);
                    let c = $join(self, &rows[2 * ROWS..3 * ROWS], quad);
                    let d = $join(self, &rows[3 * ROWS..4 * ROWS], quad);
                    let ((even_ab, odd_ab), (even_cd, odd_cd)) = (a.deinterleave(b), c.deinterleave(d));
                    (out[0], out[2]) = even_ab.deinterleave(even_cd);
                    (out[1], out[3]) = odd_ab.deinterleave(odd_cd);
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
            fn all(self) -> bool {
                self.all_true()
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
            fn store(self, out: &mut [f32]) {
                self.store_slice(&mut out[..$width]);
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
            fn low_bytes(self) -> [u8; MAX_WIDTH] {
                $bytes::narrow(self.simd, self).into()
            }
            #[inline(always)]
            fn sum(self) -> u32 {
                self.reduce_sum()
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

#[cfg(target_arch = "x86_64")]
mod x86 {
    use fearless_simd::x86::{Avx2, Avx512};
    use fearless_simd::{SimdCombine, f32x8, f32x16, i32x8, i32x16, mask32x8, mask32x16, u32x8, u32x16};

    use super::*;
    use crate::lanes::bytes::{avx2, avx512};

    #[inline(always)]
    fn two_rows<S: Simd, const N: usize>(simd: S, rows: &[&[f32; N]], quad: usize) -> f32x8<S> {
        one_row(simd, rows, quad).combine(one_row(simd, &rows[1..], quad))
    }

    #[inline(always)]
    fn four_rows<S: Simd, const N: usize>(simd: S, rows: &[&[f32; N]], quad: usize) -> f32x16<S> {
        two_rows(simd, rows, quad).combine(two_rows(simd, &rows[2..], quad))
    }

    lanes!(Avx2, 8, f32x8, u32x8, i32x8, mask32x8, two_rows, avx2);
    lanes!(Avx512, 16, f32x16, u32x16, i32x16, mask32x16, four_rows, avx512);
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use fearless_simd::aarch64::Neon;
    use fearless_simd::{i32x4, mask32x4, u32x4};

    use super::*;
    use crate::lanes::bytes::neon;

    lanes!(Neon, 4, f32x4, u32x4, i32x4, mask32x4, one_row, neon);
}
