//! Which channels of a record have nominal constants, and which have measured ones from a patch.

use std::sync::Arc;

use crate::{Array, Arrays, Channel, Invalid};

/// The array in which a folder keeps them, for a nominal record that was patched.
const ARRAY: &str = "nominalIds";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NominalChannels(Arc<[u32]>);

impl NominalChannels {
    pub(crate) fn of(mut ids: Vec<u32>) -> Self {
        ids.sort();
        Self(ids.into())
    }

    pub fn contains(&self, channel: impl Channel) -> bool {
        self.0.binary_search(&channel.raw()).is_ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What is left after a patch of the sorted channels `patched`, of which `own` are nominal themselves.
    pub(crate) fn patched(&self, patched: &[u32], own: &Self) -> Self {
        let kept = self.0.iter().filter(|id| patched.binary_search(id).is_err());
        Self::of(kept.chain(own.0.iter()).copied().collect())
    }

    /// Adds them to the stored form of a record with `channels` channels, if they are only some of those.
    pub(crate) fn store<'a>(&'a self, arrays: Arrays<'a>, channels: usize, is_nominal: bool) -> Arrays<'a> {
        let goes_without_saying = self.0.len() == if is_nominal { channels } else { 0 };
        if goes_without_saying { arrays } else { arrays.with(ARRAY, Array::of(&self.0)) }
    }

    /// Those that the stored form of a record lists, if it does.
    pub(crate) fn or_stored(&self, arrays: &Arrays) -> Result<Self, Invalid> {
        if arrays.0.contains_key(ARRAY) { arrays.get(ARRAY).map(Self::of) } else { Ok(self.clone()) }
    }
}
