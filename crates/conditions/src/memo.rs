//! Remembers values for as long as they are valid, in bounded memory.
//!
//! Everything behind this crate's locks is sound between any two statements, so a panic elsewhere is harmless.

use std::any::TypeId;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use hitforge_pool::lock;

use crate::real_events::Fitness;
use crate::record::Erased;
use crate::{Moment, Result, Validity};

/// How many intervals of each value are kept. Events near a boundary come in no strict order, and
/// threads work on neighbouring batches, so one would not be enough.
const KEPT: usize = 3;

type Slot = Mutex<VecDeque<(Basis, Arc<Erased>)>>;

/// What a value inherits from the records that it was made from.
#[derive(Clone)]
pub(crate) struct Basis {
    pub validity: Validity,
    /// Those of their sources that cannot serve every real event.
    pub fitness: BTreeSet<Fitness>,
}

impl Basis {
    pub fn valid(validity: Validity) -> Self {
        Self { validity, fitness: BTreeSet::new() }
    }

    pub fn add(&mut self, other: Self) {
        self.validity = self.validity.within(other.validity);
        self.fitness.extend(other.fitness);
    }
}

/// The most recently used intervals of each value, by its type and a key.
#[derive(Default)]
pub(crate) struct Memo {
    slots: Mutex<HashMap<(TypeId, String), Arc<Slot>>>,
}

impl Memo {
    /// The value that is valid at `moment`. Threads that want the same value wait for one of them
    /// to build it, while others go on.
    pub fn get(
        &self,
        key: (TypeId, String),
        moment: Moment,
        build: &mut dyn FnMut() -> Result<(Basis, Arc<Erased>)>,
    ) -> Result<(Basis, Arc<Erased>)> {
        let slot = Arc::clone(lock(&self.slots).entry(key).or_default());
        let mut recent = lock(&slot);
        let known = recent.iter().position(|(basis, _)| basis.validity.contains(moment));
        let entry = match known.and_then(|index| recent.remove(index)) {
            Some(entry) => entry,
            None => {
                recent.truncate(KEPT - 1);
                build()?
            }
        };
        recent.push_front(entry.clone());
        Ok(entry)
    }
}
