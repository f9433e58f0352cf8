//! Works on a sequence in parallel, and gives the results in order, with bounded memory.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use hitforge_pool::lock;

/// The results of [`map`]. Dropping it stops the threads, once they have finished what they are working on.
pub struct Ordered<T, E> {
    /// For each piece of work that was handed out, in that order, where its result will arrive.
    promises: Option<Receiver<Receiver<Result<T, E>>>>,
    threads: Vec<JoinHandle<()>>,
}

struct Dispenser<I, T, E> {
    work: I,
    promises: SyncSender<Receiver<Result<T, E>>>,
}

impl<W, I: Iterator<Item = W>, T, E> Dispenser<I, T, E> {
    /// The next piece of work and the way to its place in the order. It waits while the consumer is far behind.
    fn next(&mut self) -> Option<(W, SyncSender<Result<T, E>>)> {
        let (result, promise) = sync_channel(1);
        let work = self.work.next()?;
        self.promises.send(promise).ok()?;
        Some((work, result))
    }
}

/// Applies the `workers`, each on a thread of its own, to the items of `work`. At most about one and a half times as
/// many results as there are workers exist at a time. The first error, in order, ends the sequence.
pub fn map<W: 'static, T: Send + 'static, E: Send + 'static>(
    work: impl Iterator<Item = W> + Send + 'static,
    workers: Vec<impl FnMut(W) -> Result<T, E> + Send + 'static>,
) -> io::Result<Ordered<T, E>> {
    let (promises, receiver) = sync_channel(workers.len() + workers.len() / 2);
    let dispenser = Arc::new(Mutex::new(Dispenser { work: work.fuse(), promises }));
    let spawn = |mut worker: Box<dyn FnMut(W) -> Result<T, E> + Send>| {
        let dispenser = dispenser.clone();
        let next = move || lock(&dispenser).next();
        std::thread::Builder::new().spawn(move || {
            while let Some((work, result)) = next() {
                if result.send(worker(work)).is_err() {
                    break;
                }
            }
        })
    };
    let mut ordered = Ordered { promises: Some(receiver), threads: Vec::new() };
    for worker in workers {
        ordered.threads.push(spawn(Box::new(worker))?);
    }
    Ok(ordered)
}

impl<T, E> Ordered<T, E> {
    /// Stops the threads. A panic in one is a fault of ours, and must not look like the end of the input.
    fn stop(&mut self) {
        self.promises = None;
        for thread in std::mem::take(&mut self.threads) {
            match thread.join() {
                Err(panic) if !std::thread::panicking() => std::panic::resume_unwind(panic),
                _ => {}
            }
        }
    }
}

impl<T, E> Iterator for Ordered<T, E> {
    type Item = Result<T, E>;

    fn next(&mut self) -> Option<Result<T, E>> {
        let result = self.promises.as_ref()?.recv().and_then(|promise| promise.recv()).ok();
        if !matches!(result, Some(Ok(_))) {
            self.stop();
        }
        result
    }
}

impl<T, E> Drop for Ordered<T, E> {
    fn drop(&mut self) {
        self.stop();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::time::Duration;

    use super::*;

    fn uneven(n: u64) -> Result<u64, ()> {
        std::thread::sleep(Duration::from_micros(n * 37 % 500));
        if n == 60 { Err(()) } else { Ok(n) }
    }

    #[test]
    fn results_keep_their_order_up_to_the_first_error() {
        let results: Vec<_> = map(0.., vec![uneven; 4]).unwrap().map(Result::ok).collect();
        assert_eq!(results, (0..60).map(Some).chain([None]).collect::<Vec<_>>());
    }

    #[test]
    fn work_does_not_run_far_ahead_of_the_consumer() {
        let started = Arc::new(AtomicU64::new(0));
        let counter = started.clone();
        let worker = move |_: u64| Ok::<_, ()>(counter.fetch_add(1, Ordering::Relaxed));
        for (taken, _) in (1..=50).zip(map(0.., vec![worker; 3]).unwrap()) {
            assert!(started.load(Ordering::Relaxed) <= taken + 6);
        }
    }

    #[test]
    #[should_panic = "a fault of ours"]
    fn a_panic_is_not_taken_for_the_end() {
        map(0..9, vec![|n: u64| if n == 5 { panic!("a fault of ours") } else { Ok::<_, ()>(n) }; 2])
            .unwrap()
            .for_each(drop);
    }
}
