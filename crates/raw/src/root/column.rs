//! Goes through a branch's entries, and leaves the decompression to whoever first wants their bytes.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::basket::Basket;
use super::object::Cursor;
use super::tree::{BasketPlace, Branch, Home};
use crate::error::{Result, malformed};
use crate::storage::Storage;

pub(crate) struct Column {
    name: String,
    baskets: Vec<BasketPlace>,
    /// The basket of the entry asked for last. Earlier ones live only as long as their entries do.
    current: Option<Arc<SharedBasket>>,
}

struct SharedBasket {
    place: BasketPlace,
    basket: OnceLock<Result<Basket>>,
}

/// One entry of a branch, not read yet.
pub(crate) struct Entry {
    shared: Arc<SharedBasket>,
    index: usize,
}

impl Column {
    pub fn new(branch: &Branch) -> Self {
        Self { name: branch.name.clone(), baskets: branch.baskets.clone(), current: None }
    }

    fn place(&self, entry: u64) -> Option<&BasketPlace> {
        let place = self.baskets.get(self.baskets.partition_point(|place| place.entries.end <= entry))?;
        place.entries.contains(&entry).then_some(place)
    }

    pub fn entry(&mut self, entry: u64) -> Result<Entry> {
        let shared = match self.current.take().filter(|shared| shared.place.entries.contains(&entry)) {
            Some(shared) => shared,
            None => {
                let missing = || malformed!("no basket of the branch {} holds this entry", self.name);
                let place = self.place(entry).ok_or_else(missing)?.clone();
                Arc::new(SharedBasket { place, basket: OnceLock::new() })
            }
        };
        self.current = Some(shared.clone());
        Ok(Entry { index: (entry - shared.place.entries.start) as usize, shared })
    }

    /// The first entry after the basket that holds `entry`, if any basket does.
    pub fn basket_end(&self, entry: u64) -> Option<u64> {
        self.place(entry).map(|place| place.entries.end)
    }
}

impl Entry {
    /// The bytes of the file that hold the entry's basket.
    pub fn basket_bytes(&self) -> Option<Range<u64>> {
        match &self.shared.place.home {
            Home::File(bytes) => Some(bytes.clone()),
            Home::Tree(_) => None,
        }
    }

    pub fn decode<T>(
        &self,
        storage: &Storage,
        decode: impl FnOnce(&mut Cursor<'_>) -> Result<T>,
    ) -> Result<T> {
        let decoded = self.bytes(storage).and_then(|bytes| decode(&mut Cursor::new(bytes, 0)));
        decoded.map_err(|problem| match self.basket_bytes() {
            Some(bytes) => problem.at(bytes.start),
            None => problem,
        })
    }

    fn bytes(&self, storage: &Storage) -> Result<&[u8]> {
        let SharedBasket { place, basket } = &*self.shared;
        let basket = match &place.home {
            Home::File(bytes) => {
                basket.get_or_init(|| Basket::read(storage, bytes)).as_ref().map_err(Clone::clone)?
            }
            Home::Tree(basket) => basket,
        };
        if basket.entries() != place.entries.end - place.entries.start {
            return Err(malformed!("a basket and its branch disagree on the number of entries"));
        }
        basket.entry(self.index)
    }
}
