//! Collects the faults and counts that kernels report.

use hitforge_kernels::fault::{Fault, Kind, Log};

use crate::Result;
use crate::device::{Buffer, Queue};

/// Room for the faults of an ordinary batch. A batch with more is run a second time.
const USUAL_FAULTS: usize = 1 << 14;

/// The faults and counts of one batch, while it runs.
pub struct FaultLog {
    counts: Buffer<u32>,
    faults: Buffer<Fault>,
    from_host: Findings,
}

impl FaultLog {
    /// Does `work` with a fresh log, and returns its result and what it reported. No fault is ever dropped: if they
    /// do not fit, `work` is done again with enough room.
    pub fn record<T>(queue: &Queue, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<(T, Findings)> {
        let mut room = USUAL_FAULTS;
        loop {
            let (counts, faults) = (queue.zeroed(Kind::COUNT + 1)?, queue.scratch(room)?);
            let mut log = Self { counts, faults, from_host: Findings::default() };
            let product = work(&mut log)?;
            let counts = queue.to_vec(&log.counts)?;
            let reported = counts[Kind::COUNT] as usize;
            if reported <= room {
                let mut findings = log.from_host;
                findings.add(queue.fetch(&log.faults, 0, reported)?, counts.into_iter().map(u64::from));
                return Ok((product, findings));
            }
            room = reported;
        }
    }

    /// The log, for a kernel to report to.
    pub fn view(&mut self) -> Log<'_> {
        Log { counts: self.counts.write(), faults: self.faults.write() }
    }

    /// Records a fault that the host found.
    pub fn report(&mut self, fault: Fault) {
        self.from_host.faults.push(fault);
    }

    /// Counts something normal that the host found.
    pub fn count(&mut self, kind: impl Into<Kind>, times: usize) {
        self.from_host.counts[kind.into().index()] += times as u64;
    }
}

/// What was reported for a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Findings {
    /// The errors and warnings, by event, FED, kind and place.
    pub faults: Vec<Fault>,
    counts: Vec<u64>,
}

impl Default for Findings {
    fn default() -> Self {
        Self { faults: Vec::new(), counts: vec![0; Kind::COUNT] }
    }
}

impl Findings {
    /// Adds faults, and a count for each kind.
    pub(crate) fn add(
        &mut self,
        faults: impl IntoIterator<Item = Fault>,
        counts: impl IntoIterator<Item = u64>,
    ) {
        self.faults.extend(faults);
        self.faults.sort_unstable();
        self.counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }

    /// Adds what else was reported for the same batch.
    pub(crate) fn merge(&mut self, other: Self) {
        self.add(other.faults, other.counts);
    }

    /// The faults of one kind.
    pub fn of(&self, kind: impl Into<Kind>) -> impl Iterator<Item = &Fault> {
        let kind = kind.into();
        self.faults.iter().filter(move |fault| fault.kind == kind)
    }

    /// How often something normal was counted.
    pub fn count(&self, kind: impl Into<Kind>) -> u64 {
        self.counts[kind.into().index()]
    }
}
