//! Recycles large blocks of memory.
//!
//! Each batch needs much the same buffers as the one before. Fresh heap memory costs a page fault for every 4 KiB, and
//! fresh pinned memory a millisecond in the driver, so both come from a [`Pool`] and go back to it.
//!
//! ```
//! let pool = hitforge_pool::Pool::default();
//! let make = |bytes| Ok::<_, ()>(vec![0u8; bytes]);
//! let first = pool.take(6000, make)?.as_ptr();
//! assert_eq!(pool.take(5000, make)?.as_ptr(), first);
//! # Ok::<_, ()>(())
//! ```

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

const SMALLEST_BLOCK: usize = 4096;

struct Shelves<B> {
    idle: Mutex<BTreeMap<usize, Vec<B>>>,
    /// The process that made the pool.
    process: u32,
}

/// Locks a mutex, even if a thread has panicked with it. That panic reaches the caller by another way.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Idle blocks of type `B`, by size. They are freed with the pool.
pub struct Pool<B>(Arc<Shelves<B>>);

impl<B> Default for Pool<B> {
    fn default() -> Self {
        Self(Arc::new(Shelves { idle: Mutex::default(), process: std::process::id() }))
    }
}

impl<B> Pool<B> {
    /// A block of at least `bytes`: an idle one that is not much larger, or else what `make(size)` gives.
    pub fn take<E>(&self, bytes: usize, make: impl FnOnce(usize) -> Result<B, E>) -> Result<Lease<B>, E> {
        // Four sizes to each doubling, so that the next batch's slightly larger array is likely to fit too.
        let least = bytes.max(1).next_multiple_of((bytes.next_power_of_two() / 8).max(SMALLEST_BLOCK));
        let idle = lock(&self.0.idle)
            .range_mut(least..=2 * least)
            .find_map(|(&size, idle)| Some((size, idle.pop()?)));
        let (size, block) = idle.map_or_else(|| make(least).map(|block| (least, block)), Ok)?;
        Ok(Lease { block: Some(block), size, home: Arc::downgrade(&self.0) })
    }

    pub fn clear(&self) {
        lock(&self.0.idle).clear();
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
        let Some(home) = self.home.upgrade() else { return };
        let mut shelves = match home.idle.try_lock() {
            Ok(shelves) => shelves,
            // In a forked process, the thread that holds the lock is gone.
            Err(_) if home.process != std::process::id() => return,
            Err(_) => lock(&home.idle),
        };
        shelves.entry(self.size).or_default().extend(self.block.take());
    }
}
