//! Sums that threads fill on their own, and then merge.

use std::collections::{BTreeMap, HashMap};

/// A total that another of its kind can be added to.
pub trait Merge {
    fn merge(&mut self, other: Self);
}

impl Merge for bool {
    fn merge(&mut self, other: Self) {
        *self |= other;
    }
}

impl Merge for u64 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl<T: Merge> Merge for [T; 2] {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(own, other)| own.merge(other));
    }
}

/// Element by element. A vector is only as long as it has needed to be.
impl<T: Merge + Default> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.resize_with(self.len().max(other.len()), T::default);
        self.iter_mut().zip(other).for_each(|(own, other)| own.merge(other));
    }
}

impl<K: Ord, T: Merge + Default> Merge for BTreeMap<K, T> {
    fn merge(&mut self, other: Self) {
        other.into_iter().for_each(|(key, other)| self.entry(key).or_default().merge(other));
    }
}

impl Merge for HashMap<u32, u64> {
    fn merge(&mut self, other: Self) {
        other.into_iter().for_each(|(key, count)| *self.entry(key).or_default() += count);
    }
}

/// Implements [`Merge`] for a struct by merging each of its fields.
macro_rules! merge_fields {
    ($name:ty: $($field:ident),*) => {
        impl $crate::tally::Merge for $name {
            fn merge(&mut self, Self { $($field),* }: Self) {
                $($crate::tally::Merge::merge(&mut self.$field, $field);)*
            }
        }
    };
}
pub(crate) use merge_fields;

/// The element at `index`, for which the vector grows if it must.
pub fn at<T: Default>(all: &mut Vec<T>, index: usize) -> &mut T {
    if index >= all.len() {
        all.resize_with(index + 1, T::default);
    }
    &mut all[index]
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Mean {
    sum: f64,
    pub count: u64,
}

impl Mean {
    pub fn of(sum: f64, count: u64) -> Self {
        Self { sum, count }
    }

    pub fn add(&mut self, value: f64) {
        self.merge(Self { sum: value, count: 1 });
    }

    /// There is none without a value, or if a NaN stood for one that the file lacks.
    pub fn get(self) -> Option<f64> {
        Some(self.sum / self.count as f64).filter(|mean| mean.is_finite())
    }
}

impl Merge for Mean {
    fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.count += other.count;
    }
}
