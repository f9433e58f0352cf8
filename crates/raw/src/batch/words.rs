//! The memory of a batch.

use std::fmt;
use std::ops::{Deref, DerefMut};

/// Memory that a caller lends to a batch, such as what a GPU can copy from directly.
pub type Lent = Box<dyn DerefMut<Target = [u64]> + Send + Sync>;

pub(super) enum Words {
    Own(Vec<u64>),
    Lent(Lent),
}

impl Words {
    /// Makes room for `len` words, and keeps the contents. Lent memory that is too small is given back.
    pub fn reserve(&mut self, len: usize) {
        match self {
            _ if self.len() >= len => {}
            Self::Own(words) => words.resize(len, 0),
            Self::Lent(_) => {
                *self = self.clone();
                self.reserve(len);
            }
        }
    }
}

impl Default for Words {
    fn default() -> Self {
        Self::Own(Vec::new())
    }
}

impl Clone for Words {
    fn clone(&self) -> Self {
        Self::Own(self.to_vec())
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} words", self.len())
    }
}

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        match self {
            Self::Own(words) => words,
            Self::Lent(words) => words,
        }
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut [u64] {
        match self {
            Self::Own(words) => words,
            Self::Lent(words) => words,
        }
    }
}
