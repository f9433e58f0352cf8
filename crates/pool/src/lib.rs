//! Recycles large blocks of memory.
//!
//! Each batch needs much the same buffers as the one before. Fresh heap memory costs a page fault for every 4 KiB, and
//! fresh pinned memory a millisecond in the driver, so both come from a [`Pool`] and go back to it.
//!
//! ```
//! let pool = hitforge_pool::Pool::default();
//! let make = |bytes| Ok::<_, ()>(vec![0u8; bytes]);
//! let first = pool.take(5000, make)?.as_ptr();
//! assert_eq!(pool.take(6000, make)?.as_ptr(), first);
//! # Ok::<_, ()>(())
//! ```

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

const SMALLEST_BLOCK: usize = 4096;

type Shelves<B> = Mutex<HashMap<usize, Vec<B>>>;

fn lock<B>(shelves: &Shelves<B>) -> MutexGuard<'_, HashMap<usize, Vec<B>>> {
    shelves.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Idle blocks of type `B`, whose sizes are powers of two. They are freed with the pool.
pub struct Pool<B>(Arc<Shelves<B>>);

impl<B> Default for Pool<B> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<B> Pool<B> {
    /// A block of at least `bytes`: the last one of its size that came back, or else what `make(size)` gives.
    pub fn take<E>(&self, bytes: usize, make: impl FnOnce(usize) -> Result<B, E>) -> Result<Lease<B>, E> {
        let size = bytes.max(SMALLEST_BLOCK).next_power_of_two();
        let idle = lock(&self.0).get_mut(&size).and_then(Vec::pop);
        let block = idle.map_or_else(|| make(size), Ok)?;
        Ok(Lease { block: Some(block), size, home: Arc::downgrade(&self.0) })
    }
}

/// A block that goes back to its pool when dropped, on whichever thread.
pub struct Lease<B> {
    block: Option<B>,
    size: usize,
    home: Weak<Shelves<B>>,
}

impl<B> Deref for Lease<B> {
    type Target = B;

    fn deref(&self) -> &B {
        self.block.as_ref().expect("a lease holds its block until it is dropped")
    }
}

impl<B> DerefMut for Lease<B> {
    fn deref_mut(&mut self) -> &mut B {
        self.block.as_mut().expect("a lease holds its block until it is dropped")
    }
}

impl<B> Drop for Lease<B> {
    fn drop(&mut self) {
        if let Some(home) = self.home.upgrade() {
            lock(&home).entry(self.size).or_default().extend(self.block.take());
        }
    }
}
