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
    baskets: Arc<[BasketPlace]>,
    /// The basket of the entry asked for last. Earlier ones live only as long as their entries do.
    current: Option<Arc<SharedBasket>>,
}

struct SharedBasket {
    /// All of the branch's baskets, and which of them this is.
    places: Arc<[BasketPlace]>,
    number: usize,
    basket: OnceLock<Result<Basket>>,
}

impl SharedBasket {
    fn place(&self) -> &BasketPlace {
        &self.places[self.number]
    }

    fn read(&self, storage: &Storage, bytes: &Range<u64>) -> Result<Basket> {
        storage.expect(self.places[self.number..].iter().filter_map(BasketPlace::bytes));
        Basket::read(storage, bytes)
    }
}

/// One entry of a branch, not read yet.
pub(crate) struct Entry {
    shared: Arc<SharedBasket>,
    index: usize,
}

impl Column {
    pub fn new(branch: &Branch) -> Self {
        Self { name: branch.name.clone(), baskets: branch.baskets[..].into(), current: None }
    }

    /// The number of the basket that holds `entry`.
    fn find(&self, entry: u64) -> Option<usize> {
        let number = self.baskets.partition_point(|place| place.entries.end <= entry);
        self.baskets.get(number)?.entries.contains(&entry).then_some(number)
    }

    pub fn entry(&mut self, entry: u64) -> Result<Entry> {
        let shared = match self.current.take().filter(|shared| shared.place().entries.contains(&entry)) {
            Some(shared) => shared,
            None => {
                let missing = || malformed!("no basket of the branch {} holds this entry", self.name);
                let number = self.find(entry).ok_or_else(missing)?;
                Arc::new(SharedBasket { places: self.baskets.clone(), number, basket: OnceLock::new() })
            }
        };
        self.current = Some(shared.clone());
        Ok(Entry { index: (entry - shared.place().entries.start) as usize, shared })
    }

    /// The first entry after the basket that holds `entry`, if any basket does.
    pub fn basket_end(&self, entry: u64) -> Option<u64> {
        self.find(entry).map(|number| self.baskets[number].entries.end)
    }
}

impl Entry {
    /// The bytes of the file that hold the entry's basket.
    pub fn basket_bytes(&self) -> Option<Range<u64>> {
        self.shared.place().bytes()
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
        let place = self.shared.place();
        let basket = match &place.home {
            Home::File(bytes) => self
                .shared
                .basket
                .get_or_init(|| self.shared.read(storage, bytes))
                .as_ref()
                .map_err(Clone::clone)?,
            Home::Tree(basket) => basket,
        };
        if basket.entries() != place.entries.end - place.entries.start {
            return Err(malformed!("a basket and its branch disagree on the number of entries"));
        }
        basket.entry(self.index)
    }
}
