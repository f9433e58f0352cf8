//! Threads for the work that is shared out through `rayon`.

use std::num::NonZeroUsize;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// Starts a pool of so many `threads`, or of `rayon`'s usual number.
///
/// Work takes such a pool and not the global one, which may have lost its threads in a forked process.
///
/// # Errors
///
/// If the system starts no more threads.
pub fn thread_pool(threads: Option<NonZeroUsize>) -> Result<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get));
    builder.build().map_err(|cause| Error::Thread(std::io::Error::other(cause)))
}
