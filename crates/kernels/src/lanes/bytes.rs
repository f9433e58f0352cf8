//! What each instruction set does its own way: bytes to lanes, lanes to bytes, and prefetching.

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2 {
    use core::arch::x86_64::*;

    use fearless_simd::x86::Avx2;
    use fearless_simd::{SimdInto, kernel, u8x16, u32x8};

    kernel!(
        #[inline(always)]
        pub fn widen(simd: Avx2, bytes: u8x16<Avx2>) -> u32x8<Avx2> {
            _mm256_cvtepu8_epi32(bytes.into()).simd_into(simd)
        }
    );

    kernel!(
        #[inline(always)]
        pub fn narrow(simd: Avx2, values: u32x8<Avx2>) -> u8x16<Avx2> {
            let halves = _mm256_shuffle_epi8(values.into(), _mm256_set1_epi32(0x0c08_0400));
            _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves))
                .simd_into(simd)
        }
    );

    kernel!(
        #[inline(always)]
        pub fn prefetch(_simd: Avx2, address: *const i8) {
            _mm_prefetch::<_MM_HINT_T0>(address);
        }
    );
}

#[cfg(target_arch = "x86_64")]
pub(super) mod avx512 {
    use core::arch::x86_64::*;

    use fearless_simd::x86::Avx512;
    use fearless_simd::{SimdInto, kernel, u8x16, u32x16};

    kernel!(
        #[inline(always)]
        pub fn widen(simd: Avx512, bytes: u8x16<Avx512>) -> u32x16<Avx512> {
            _mm512_cvtepu8_epi32(bytes.into()).simd_into(simd)
        }
    );

    kernel!(
        #[inline(always)]
        pub fn narrow(simd: Avx512, values: u32x16<Avx512>) -> u8x16<Avx512> {
            _mm512_cvtepi32_epi8(values.into()).simd_into(simd)
        }
    );

    kernel!(
        #[inline(always)]
        pub fn prefetch(_simd: Avx512, address: *const i8) {
            _mm_prefetch::<_MM_HINT_T0>(address);
        }
    );
}

#[cfg(target_arch = "aarch64")]
pub(super) mod neon {
    use fearless_simd::aarch64::Neon;
    use fearless_simd::{SimdBase, u8x16, u32x4};

    #[inline(always)]
    pub fn widen(simd: Neon, bytes: u8x16<Neon>) -> u32x4<Neon> {
        u32x4::from_fn(simd, |lane| bytes[lane].into())
    }

    #[inline(always)]
    pub fn narrow(simd: Neon, values: u32x4<Neon>) -> u8x16<Neon> {
        u8x16::from_fn(simd, |lane| values[lane % 4] as u8)
    }

    /// Stable Rust has no safe way to ask for it here.
    #[inline(always)]
    pub fn prefetch(_: Neon, _: *const i8) {}
}
