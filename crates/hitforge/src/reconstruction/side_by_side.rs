//! One batch on several threads, for a caller who waits for that batch alone.

use hitforge_detectors::{Chain, Raw, Start};
use hitforge_kernels::fed::Subdetector;
use hitforge_raw::Batch;
use hitforge_runtime::{Collections, Findings, Queue};

use super::events::Events;
use super::{Hits, Reconstruction};
use crate::{DetectorId, Result};

/// The threads that check CRCs while the fragments are copied to the device.
const CRC_THREADS: usize = DetectorId::ALL.len() - 1;

impl Reconstruction {
    /// Gives what [`run`](Self::run) gives, but sooner: each detector has a queue, and a thread of `rayon`'s pool. The
    /// queues must be of one [`Device`](crate::Device). Many batches are done sooner with a thread for each.
    pub fn run_side_by_side(
        &self,
        queues: &mut [Queue; DetectorId::ALL.len()],
        batch: &mut Batch,
    ) -> Result<Vec<Hits>> {
        self.prepare(batch);
        let interval = (!batch.is_empty()).then(|| self.interval(batch, 0)).transpose()?;
        let Some(interval) = interval.filter(|interval| self.end_of_piece(interval, batch, 0) == batch.len())
        else {
            return self.run(&queues[0], batch);
        };

        let wanted: Vec<Subdetector> =
            self.settings.detectors.iter().map(|detector| detector.feds()).collect();
        let (words, checks) = batch.crc_checks(&wanted, CRC_THREADS);
        let words = rayon::in_place_scope(|scope| {
            checks.for_each(|check| scope.spawn(|_| check()));
            let words = queues[0].copy(words)?;
            queues[0].wait().map(|()| words)
        })?;
        let raw = Raw::with_words(batch, words);

        let work = |chain: &Chain, queue: &Queue| -> Result<_> {
            let (mut collections, findings) = Collections::settle(queue, &self.choice, |log, out| {
                chain.run(queue, Start::Raw(&raw), log, out)
            })?;
            let faults = raw.batch.host_faults().chain(findings.faults.iter().copied());
            interval.select(queue, &mut collections, raw.batch.events(), faults)?;
            Ok((collections.download(queue)?, findings))
        };
        let run = |chain: &Chain, queue: &Queue| {
            let product = work(chain, queue);
            // After an error, kernels that read the fragments may still be queued.
            queue.wait()?;
            product
        };
        let mut products: Vec<_> = interval.chains.iter().map(|_| None).collect();
        rayon::in_place_scope(|scope| {
            let tasks = interval.chains.iter().zip(queues).zip(&mut products);
            let mut tasks = tasks.map(|((chain, queue), product)| move || *product = Some(run(chain, queue)));
            // The strips take longest, so they do not wait for a thread to wake.
            let last = tasks.next_back();
            tasks.for_each(|mut task| scope.spawn(move |_| task()));
            last.into_iter().for_each(|mut task| task());
        });

        let (mut collections, mut findings) = (Vec::new(), Findings::default());
        findings.add(batch.host_faults(), []);
        for product in products.into_iter().flatten() {
            let (more, found) = product?;
            collections.extend(more);
            findings.merge(found);
        }
        Ok(vec![interval.hits(batch, collections, findings)])
    }
}
