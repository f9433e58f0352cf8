//! Goes through event files on many threads, and takes the results in the order of the events.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use hitforge::job::Progress;
use hitforge::{Error, Result};
use hitforge_raw::{Input, Load, Loader, Reader, Selection};
use hitforge_runtime::{lock, ordered};

/// The fragments that a thread takes at a time. More would push them out of the cache.
const BATCH_BYTES: u64 = 2 << 20;

/// What a reader knows at its end.
pub(crate) struct Finished {
    /// The inputs that were opened, each with its format in words.
    pub formats: Vec<(Input, String)>,
    pub selection: Selection,
}

/// Gives each load of `reader` to one of the workers that `new_worker` makes, and each result to `take`, which tells
/// how many events there have been.
pub(crate) fn in_order<T: Send + 'static, W: FnMut(Load) -> Result<T> + Send + 'static>(
    reader: Reader,
    threads: NonZeroUsize,
    new_worker: impl Fn() -> Result<W>,
    mut take: impl FnMut(T) -> Result<u64>,
    mut watch: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Finished> {
    let loader = Arc::new(Mutex::new(Loader::new(reader)));
    let shared = loader.clone();
    let loads = std::iter::from_fn(move || lock(&shared).load(BATCH_BYTES));
    let workers = (0..threads.get()).map(|_| new_worker()).collect::<Result<_>>()?;
    for done in ordered::map(loads, workers).map_err(Error::Thread)? {
        let events = take(done?)?;
        let expected_events = lock(&loader).estimated_events();
        watch(Progress { events, expected_events }).continue_value().ok_or(Error::Interrupted)?;
    }
    let loader = lock(&loader);
    let reader = loader.reader();
    let formats = reader.formats().map(|(input, format)| (input.clone(), format)).collect();
    Ok(Finished { formats, selection: reader.selection().clone() })
}
