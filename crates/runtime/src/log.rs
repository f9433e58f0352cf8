//! Collects the faults and counts that kernels report.

use std::ops::AddAssign;

use hitforge_kernels::fault::{Fault, Kind, Log};
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::summed_pulse::SummedPulse;
use hitforge_kernels::strip::fault::StripKind;

use crate::{Buffer, Error, Queue, Result};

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
    pub fn record<T, E: From<Error>>(
        queue: &Queue,
        mut work: impl FnMut(&mut Self) -> Result<T, E>,
    ) -> Result<(T, Findings), E> {
        let mut room = USUAL_FAULTS;
        loop {
            let (counts, faults) = (queue.zeroed(Log::COUNTS)?, queue.scratch(room)?);
            let mut log = Self { counts, faults, from_host: Findings::default() };
            let product = work(&mut log)?;
            let counts = queue.to_vec(&log.counts)?;
            let reported = counts[Kind::COUNT] as usize;
            if reported <= room {
                let mut findings = log.from_host;
                findings
                    .add(queue.fetch(&log.faults, 0, reported)?, counts.iter().map(|&count| count.into()));
                let pulses = counts[Log::FIRST_PULSE_COUNT..].chunks(SummedPulse::COUNTS);
                findings.pulses.iter_mut().zip(pulses).for_each(|(sum, counts)| sum.add_counts(counts));
                findings.add_feds(&counts[Log::FIRST_FED_COUNT..]);
                return Ok((product, findings));
            }
            room = reported;
        }
    }

    pub fn view(&mut self) -> Log<'_> {
        Log { counts: self.counts.counters(), faults: self.faults.write() }
    }

    /// Waits, and returns how often the kernels have counted something so far.
    pub fn counted(&self, queue: &Queue, kind: impl Into<Kind>) -> Result<usize> {
        let [count] = queue.get(&self.counts, [kind.into().index()])?;
        Ok(count as usize)
    }

    /// Records a fault that the host found.
    pub fn report(&mut self, fault: Fault) {
        self.from_host.faults.push(fault);
    }

    /// Takes over what another log has recorded of the same batch.
    pub fn adopt(&mut self, findings: Findings) {
        self.from_host.merge(findings);
    }

    /// Counts something normal that the host found.
    pub fn count(&mut self, kind: impl Into<Kind>, times: usize) {
        self.from_host.counts[kind.into().index()] += times as u64;
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Findings {
    /// The errors and warnings, by event, FED, kind and place.
    pub faults: Vec<Fault>,
    counts: Vec<u64>,
    /// The channels of each FED of the detectors whose maps may lack some.
    pub feds: Vec<(u16, Channels)>,
    /// The pulses of HB and HE, of HO, and of HF.
    pub pulses: [SummedPulse; SummedPulse::PARTS],
}

/// How many channels had data, and how many of them the conditions do not know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channels {
    /// All with data.
    pub seen: u64,
    /// Those of them that are unknown.
    pub unknown: u64,
}

impl AddAssign for Channels {
    fn add_assign(&mut self, more: Self) {
        self.seen += more.seen;
        self.unknown += more.unknown;
    }
}

impl Default for Findings {
    fn default() -> Self {
        Self {
            faults: Vec::new(),
            counts: vec![0; Kind::COUNT],
            feds: Vec::new(),
            pulses: Default::default(),
        }
    }
}

impl Findings {
    /// Adds faults, and a count for each kind.
    pub fn add(&mut self, faults: impl IntoIterator<Item = Fault>, counts: impl IntoIterator<Item = u64>) {
        self.faults.extend(faults);
        // Real events have a hundred faults each, which a GPU reports in no order. To compare them all would take half as
        // long as the strips' kernels.
        let fragment = |fault: &Fault| (fault.event, fault.fed);
        radsort::sort_by_key(&mut self.faults, fragment);
        self.faults.chunk_by_mut(|a, b| fragment(a) == fragment(b)).for_each(<[_]>::sort_unstable);
        self.counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }

    /// Adds what [`Log::count_channels`] counted.
    fn add_feds(&mut self, counts: &[u32]) {
        // Few FED ids are in use. To look at each would take a tenth as long as unpacking ECAL.
        const STRETCH: usize = 32;
        let stretches = counts.as_chunks().0.chunks(STRETCH).zip((0..).step_by(STRETCH));
        let used =
            stretches.filter(|(own, _)| own.as_flattened().iter().fold(0, |any, count| any | count) != 0);
        let feds = used.flat_map(|(own, first)| (first..).zip(own));
        for (fed, &[seen, unknown]) in feds.filter(|(_, [seen, _])| *seen > 0) {
            let [channels, uncabled] = match Subdetector::of(fed) {
                Subdetector::Strip => [StripKind::Channels, StripKind::Uncabled].map(Kind::from),
                _ => [HcalKind::Channels, HcalKind::Uncabled].map(Kind::from),
            };
            self.counts[channels.index()] += u64::from(seen);
            self.counts[uncabled.index()] += u64::from(unknown);
            self.feds.push((fed, Channels { seen: seen.into(), unknown: unknown.into() }));
        }
    }

    /// Adds what else was reported for the same batch.
    pub fn merge(&mut self, other: Self) {
        self.add(other.faults, other.counts);
        self.feds.extend(other.feds);
        self.pulses.iter_mut().zip(other.pulses).for_each(|(sum, more)| sum.merge(more));
    }

    pub fn of(&self, kind: impl Into<Kind>) -> impl Iterator<Item = &Fault> {
        let kind = kind.into();
        self.faults.iter().filter(move |fault| fault.kind == kind)
    }

    /// How often something normal was counted.
    pub fn count(&self, kind: impl Into<Kind>) -> u64 {
        self.counts[kind.into().index()]
    }
}
