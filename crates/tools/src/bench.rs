//! Times a job: each kernel, the whole reconstruction in memory, and file to file.
//!
//! Every measurement goes through all events of the job in turn, so that they do not stay in the cache. Each starts with
//! a warm-up, whose output must have the digest that one thread of the CPU gives.

use std::fmt;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use hitforge::{DetectorId, Device, Error, ErrorKind, Hits, Job, Result};
use hitforge_raw::Batch;
use hitforge_runtime::Queue;
use serde::Serialize;

use crate::Digest;

/// The least time that one repeat takes. It goes through the events as often as that needs.
const REPEAT: Duration = Duration::from_millis(400);

const ONE_AT_A_TIME: &str = "in memory, one event at a time";

/// The median of repeated runs, and their range.
#[derive(Serialize)]
struct Rate {
    name: &'static str,
    threads: usize,
    events_per_second: f64,
    range: [f64; 2],
}

/// The same for the time of one kernel, or of what the host does between them.
#[derive(Serialize)]
struct Stage {
    name: &'static str,
    /// The items that it is launched for, such as channels or modules.
    items_per_event: f64,
    microseconds_per_event: f64,
    range: [f64; 2],
}

/// The measurements on one device, as text or as JSON.
#[derive(Serialize)]
pub struct Report {
    device: String,
    events: usize,
    bytes_per_event: usize,
    digest: String,
    /// The kernels, one batch at a time on one thread.
    stages: Vec<Stage>,
    rates: Vec<Rate>,
    /// The bytes that are in use afterwards.
    gpu_memory: Option<usize>,
}

/// The median of `values`, and their range.
fn spread(mut values: Vec<f64>) -> (f64, [f64; 2]) {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2], [values[0], values[values.len() - 1]])
}

/// Measures `job` on its device, `repeats` times over. Its events are held in memory. Output files go to `scratch`.
pub fn measure(job: &Job, repeats: usize, scratch: &Path) -> Result<Report> {
    let mut batches = job.batches(job.batch_size())?;
    let mut singles = job.batches(0)?;
    if singles.is_empty() {
        return Err(Error::Other { kind: ErrorKind::Usage, cause: "there is no event to time".into() });
    }
    let bench = Bench { job, repeats, digest: digest(job, &Device::cpu().queue()?, &mut singles)? };
    let events = singles.len();
    let threads = job.threads.get();
    let bytes_per_event = singles.iter().map(|batch| size_of_val(batch.words())).sum::<usize>() / events;

    let stages = bench.stages(&mut batches, events)?;
    let mut rates = vec![bench.in_memory(ONE_AT_A_TIME, &singles, 1)?];
    if threads >= DetectorId::ALL.len() {
        rates.push(bench.side_by_side(&mut singles)?);
    }
    rates.push(bench.in_memory("in memory", &batches, 1)?);
    if threads > 1 {
        rates.push(bench.in_memory("in memory", &batches, threads)?);
    }
    drop((batches, singles));
    let folder = tempfile::tempdir_in(scratch).map_err(Error::writing(scratch))?;
    for (name, file) in [("file to Arrow", "hits.arrow"), ("file to Parquet", "hits.parquet")] {
        rates.push(bench.file_to_file(name, &folder.path().join(file))?);
    }
    let gpu_memory = job.device.memory_in_use()?;
    let device = job.device.to_string();
    Ok(Report {
        device,
        events,
        bytes_per_event,
        digest: bench.digest.to_string(),
        stages,
        rates,
        gpu_memory,
    })
}

fn digest(job: &Job, queue: &Queue, batches: &mut [Batch]) -> Result<Digest> {
    digest_of(batches, |batch| job.reconstruction.run(queue, batch))
}

fn digest_of(batches: &mut [Batch], mut run: impl FnMut(&mut Batch) -> Result<Vec<Hits>>) -> Result<Digest> {
    let mut digest = Digest::default();
    for batch in batches {
        run(batch)?.iter().for_each(|hits| digest.add(&hits.table));
    }
    Ok(digest)
}

fn events_per_second(
    batches: &mut [Batch],
    mut run: impl FnMut(&mut Batch) -> Result<Vec<Hits>>,
) -> Result<f64> {
    let start = Instant::now();
    let mut events = 0;
    while start.elapsed() < REPEAT {
        for batch in batches.iter_mut() {
            run(batch)?;
            events += batch.len();
        }
    }
    Ok(events as f64 / start.elapsed().as_secs_f64())
}

struct Bench<'a> {
    job: &'a Job,
    repeats: usize,
    digest: Digest,
}

impl Bench<'_> {
    fn check(&self, name: &str, found: Digest) -> Result<()> {
        if found == self.digest {
            return Ok(());
        }
        let cause =
            format!("{name} on {} gives the digest {found}, and not {}", self.job.device, self.digest);
        Err(Error::Other { kind: ErrorKind::Device, cause: cause.into() })
    }

    fn rate(
        &self,
        name: &'static str,
        threads: usize,
        mut repeat: impl FnMut() -> Result<f64>,
    ) -> Result<Rate> {
        let (events_per_second, range) = spread((0..self.repeats).map(|_| repeat()).collect::<Result<_>>()?);
        Ok(Rate { name, threads, events_per_second, range })
    }

    fn stages(&self, batches: &mut [Batch], events: usize) -> Result<Vec<Stage>> {
        let queue = self.job.device.queue()?;
        self.check("timing the kernels", digest(self.job, &queue, batches)?)?;
        let per_event = |time: Duration| time.as_secs_f64() * 1e6 / events as f64;
        let mut stages = vec![("host and copies", 0, vec![0.0; self.repeats])];
        for repeat in 0..self.repeats {
            let start = Instant::now();
            let run = |batch| self.job.reconstruction.run(&queue, batch).map(drop);
            let (done, launches) = queue.profile(|| batches.iter_mut().try_for_each(run));
            stages[0].2[repeat] =
                per_event(start.elapsed() - launches.iter().map(|launch| launch.time).sum());
            done?;
            for launch in launches {
                let known = stages.iter().position(|(name, ..)| *name == launch.name).unwrap_or(stages.len());
                if known == stages.len() {
                    stages.push((launch.name, 0, vec![0.0; self.repeats]));
                }
                stages[known].1 += launch.items;
                stages[known].2[repeat] += per_event(launch.time);
            }
        }
        let stage = |(name, items, times): (_, usize, _)| {
            let (microseconds_per_event, range) = spread(times);
            Stage {
                name,
                items_per_event: items as f64 / (events * self.repeats) as f64,
                microseconds_per_event,
                range,
            }
        };
        Ok(stages.into_iter().map(stage).collect())
    }

    /// From fragments in the host's memory to hits there. Each thread has a share of the batches, or copies of them.
    fn in_memory(&self, name: &'static str, batches: &[Batch], threads: usize) -> Result<Rate> {
        let mut shares = Vec::new();
        let mut found = Digest::default();
        for thread in 0..threads {
            let queue = self.job.device.queue()?;
            let mut own = Vec::new();
            for index in (thread..batches.len().max(2 * threads)).step_by(threads) {
                let mut batch = [batches[index % batches.len()].clone()];
                let digest = digest(self.job, &queue, &mut batch)?;
                found = if index < batches.len() { found.and(digest) } else { found };
                own.extend(batch);
            }
            shares.push((queue, own));
        }
        self.check(name, found)?;

        let together = Barrier::new(threads);
        let work = |(queue, own): &mut (Queue, Vec<Batch>)| -> Result<f64> {
            together.wait();
            events_per_second(own, |batch| self.job.reconstruction.run(queue, batch))
        };
        self.rate(name, threads, || {
            std::thread::scope(|scope| {
                let running: Vec<_> = shares.iter_mut().map(|share| scope.spawn(|| work(share))).collect();
                running.into_iter().map(|thread| thread.join().expect("no thread panics")).sum()
            })
        })
    }

    /// The same for one event at a time, with a thread for each detector.
    fn side_by_side(&self, singles: &mut [Batch]) -> Result<Rate> {
        let device = &self.job.device;
        let queues: Vec<_> = DetectorId::ALL.iter().map(|_| device.queue()).collect::<Result<_, _>>()?;
        let mut queues: [Queue; DetectorId::ALL.len()] =
            queues.try_into().ok().expect("there is one for each detector");
        let threads = queues.len();
        let mut run = |batch: &mut Batch| self.job.reconstruction.run_side_by_side(&mut queues, batch);
        self.check(ONE_AT_A_TIME, digest_of(singles, &mut run)?)?;
        self.rate(ONE_AT_A_TIME, threads, || events_per_second(singles, &mut run))
    }

    /// A whole job but for its conditions, which are loaded already. The inputs are read several times over.
    fn file_to_file(&self, name: &'static str, path: &Path) -> Result<Rate> {
        let mut found = Digest::default();
        self.job.stream()?.try_for_each(|table| table.map(|table| found.add(&table)))?;
        self.check(name, found)?;

        let write = |job: &Job| {
            let start = Instant::now();
            let events = job.write(path, |_| ControlFlow::Continue(()))?.summary.events;
            let elapsed = start.elapsed();
            std::fs::remove_file(path).map_err(Error::writing(path))?;
            Ok::<_, Error>((events as f64, elapsed))
        };
        let times = (4 * REPEAT).div_duration_f64(write(self.job)?.1).ceil() as usize;
        let mut longer = Job { inputs: vec![self.job.inputs.clone(); times].concat(), ..self.job.clone() };
        longer.reading.selection.limit = self.job.reading.selection.limit.map(|limit| limit * times as u64);
        self.rate(name, longer.threads.get(), || {
            write(&longer).map(|(events, time)| events / time.as_secs_f64())
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device, events, digest, .. } = self;
        writeln!(
            f,
            "{device}: {events} events of {:.2} MB, digest {digest}\n",
            self.bytes_per_event as f64 / 1e6
        )?;
        writeln!(f, "{:<32}{:>14}{:>14}   range", "stage", "items/event", "µs/event")?;
        for Stage { name, items_per_event, microseconds_per_event: time, range: [low, high] } in &self.stages
        {
            writeln!(f, "{name:<32}{items_per_event:>14.0}{time:>14.1}   {low:.1} to {high:.1}")?;
        }
        write!(f, "\n{:<32}{:>8}{:>10}{:>10}   range", "whole job", "threads", "ms/event", "events/s")?;
        for Rate { name, threads, events_per_second: rate, range: [low, high] } in &self.rates {
            write!(f, "\n{name:<32}{threads:>8}{:>10.3}{rate:>10.1}   {low:.1} to {high:.1}", 1e3 / rate)?;
        }
        self.gpu_memory.map_or(Ok(()), |bytes| write!(f, "\n\nGPU memory in use: {} MiB", bytes >> 20))
    }
}
