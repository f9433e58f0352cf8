//! Seeded random numbers.
//!
//! Whatever is computed from them uses `libm` and not the platform's `exp`, `ln` or `sin`, so that a seed gives the
//! same events everywhere.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, Poisson, StandardNormal};

#[derive(Clone, Debug)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    /// Stream `number` of those for one `purpose`. All streams are independent.
    pub fn new(seed: u64, purpose: &str, number: u64) -> Self {
        let keys = purpose.bytes().map(u64::from).chain([number]);
        let stir = |mut stream: Xoshiro256PlusPlus, key| {
            Xoshiro256PlusPlus::seed_from_u64(stream.random::<u64>() ^ key)
        };
        Self(keys.fold(Xoshiro256PlusPlus::seed_from_u64(seed), stir))
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    #[inline]
    pub fn below(&mut self, limit: u32) -> u32 {
        self.0.random_range(0..limit)
    }

    /// Uniform from 0 to just below 1.
    #[inline]
    pub fn uniform(&mut self) -> f32 {
        self.0.random()
    }

    #[inline]
    pub fn chance(&mut self, probability: f32) -> bool {
        self.uniform() < probability
    }

    #[inline]
    pub fn normal(&mut self, mean: f32, sigma: f32) -> f32 {
        mean + sigma * self.0.sample::<f32, _>(StandardNormal)
    }

    #[inline]
    pub fn exponential(&mut self, mean: f32) -> f32 {
        mean * self.0.sample::<f32, _>(Exp1)
    }

    /// A falling spectrum from 0, in which a share of `(1 + x / scale)^-power` lies above `x`.
    #[inline]
    pub fn power_law(&mut self, scale: f32, power: f32) -> f32 {
        scale * libm::expm1f(self.exponential(1.0 / power))
    }

    /// A Poisson count, and 0 unless `mean` is positive.
    pub fn poisson(&mut self, mean: f32) -> u32 {
        Poisson::new(mean).map_or(0, |counts| self.0.sample(counts) as u32)
    }
}
