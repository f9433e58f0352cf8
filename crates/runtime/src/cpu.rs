//! The CPU back end: picks an instruction set at run time, and enters a kernel with it.

#[cfg(target_arch = "aarch64")]
use fearless_simd::aarch64::Neon;
#[cfg(target_arch = "x86_64")]
use fearless_simd::x86::{Avx2, Avx512};
use fearless_simd::{Level, Simd};
use hitforge_kernels::kernel::{Kernel, rehearsal};
use hitforge_kernels::lanes::{Lanes, One};

#[derive(Clone, Copy)]
pub(crate) enum Cpu {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512, Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    Scalar,
    /// One lane, treated as a GPU would treat it, so that tests find what would fail there.
    Rehearsal,
}

impl Cpu {
    /// What this CPU can do, the fastest first.
    pub fn available() -> Vec<Self> {
        let level = Level::new();
        #[cfg(target_arch = "x86_64")]
        let simd = [
            level.as_avx512().zip(level.as_avx2()).map(|(wide, narrow)| Self::Avx512(wide, narrow)),
            level.as_avx2().map(Self::Avx2),
        ];
        #[cfg(target_arch = "aarch64")]
        let simd = [level.as_neon().map(Self::Neon)];
        simd.into_iter().flatten().chain([Self::Scalar, Self::Rehearsal]).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(..) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Scalar => "scalar",
            Self::Rehearsal => "rehearsal",
        }
    }

    pub fn launch<K: Kernel>(self, items: usize, kernel: &mut K) {
        match self {
            // A kernel of one lane gains from fused multiply-add and bit counts, but not from wider registers.
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(wide, narrow) => match const { K::VECTOR } {
                true => enter(wide, wide, kernel, items),
                false => enter(narrow, One, kernel, items),
            },
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => enter_with(simd, kernel, items),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => enter_with(simd, kernel, items),
            Self::Scalar => one_lane(kernel, items),
            Self::Rehearsal => rehearsal::run(kernel, items),
        }
    }
}

fn enter_with<S: Simd + Lanes, K: Kernel>(simd: S, kernel: &mut K, items: usize) {
    if const { K::VECTOR } { enter(simd, simd, kernel, items) } else { enter(simd, One, kernel, items) }
}

/// Runs the kernel on lanes `l`, in a function that is compiled with the instructions of `simd`.
#[inline(never)]
fn enter<S: Simd, L: Lanes, K: Kernel>(simd: S, l: L, kernel: &mut K, items: usize) {
    simd.vectorize(
        #[inline(always)]
        move || run(l, kernel, items),
    );
}

#[inline(never)]
fn one_lane<K: Kernel>(kernel: &mut K, items: usize) {
    run(One, kernel, items);
}

/// As a parameter, `kernel` is known not to overlap what its views point to, so the views stay in registers.
#[inline(always)]
fn run<L: Lanes, K: Kernel>(l: L, kernel: &mut K, items: usize) {
    kernel.unwatch();
    kernel.run(l, 0..items);
}
