//! A choice of FEDs.

use std::str::FromStr;

use hitforge_kernels::fed::{FedId, Subdetector};

/// A set of FED ids. Its text is ids, ranges and subdetectors, separated by commas.
///
/// ```
/// let feds: hitforge_raw::Feds = "601-603, 700,tcds".parse().unwrap();
/// assert_eq!(feds.iter().take(5).collect::<Vec<_>>(), [601, 602, 603, 700, 1024]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feds([u64; FedId::COUNT / 64]);

fn ids() -> impl Iterator<Item = u16> {
    0..FedId::COUNT as u16
}

impl Feds {
    pub const ALL: Self = Self([u64::MAX; FedId::COUNT / 64]);

    pub fn contains(&self, fed: u16) -> bool {
        self.0.get(usize::from(fed / 64)).is_some_and(|bits| bits >> (fed % 64) & 1 == 1)
    }

    /// The ids, rising.
    pub fn iter(&self) -> impl Iterator<Item = u16> {
        ids().filter(|&fed| self.contains(fed))
    }

    /// Adds the ids of another set.
    pub fn join(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own |= more);
    }
}

impl Default for Feds {
    /// The empty set.
    fn default() -> Self {
        Self([0; FedId::COUNT / 64])
    }
}

impl Extend<u16> for Feds {
    /// A number above 4095 is no id, and is passed over.
    fn extend<I: IntoIterator<Item = u16>>(&mut self, feds: I) {
        for fed in feds {
            if let Some(bits) = self.0.get_mut(usize::from(fed / 64)) {
                *bits |= 1 << (fed % 64);
            }
        }
    }
}

impl FromStr for Feds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut feds = Self::default();
        for word in text.split(',').map(str::trim) {
            let id = |text: &str| text.trim().parse().ok().and_then(FedId::new).map(FedId::get);
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let own: Vec<_> = match id(first).zip(id(last)) {
                Some((first, last)) => (first..=last).collect(),
                None => ids().filter(|&fed| Subdetector::of(fed).name().eq_ignore_ascii_case(word)).collect(),
            };
            if own.is_empty() {
                return Err(format!(
                    "{word:?} names no FED: give ids from 0 to 4095, rising ranges such as 601-654, or subdetectors \
                     such as ecal, hcal and strip"
                ));
            }
            feds.extend(own);
        }
        Ok(feds)
    }
}
