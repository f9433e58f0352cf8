//! Counts the memory that a queue's buffers hold.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Error, Result};

pub(crate) struct Ledger {
    held: Arc<AtomicUsize>,
    pub peak: std::cell::Cell<usize>,
    pub limit: usize,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { held: Arc::default(), peak: 0.into(), limit: usize::MAX }
    }
}

impl Ledger {
    /// Counts `bytes` until the claim is dropped.
    pub fn claim(&self, bytes: usize) -> Result<Claim> {
        let held = self.held.load(Relaxed).saturating_add(bytes);
        if held > self.limit {
            return Err(Error::OutOfMemory { bytes });
        }
        self.held.fetch_add(bytes, Relaxed);
        self.peak.set(self.peak.get().max(held));
        Ok(Claim { held: self.held.clone(), bytes })
    }
}

pub(crate) struct Claim {
    held: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes, Relaxed);
    }
}
