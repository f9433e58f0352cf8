//! One detector's measurement while the threads of a job add to it.

use std::sync::{Arc, Mutex};

use hitforge_conditions::Snapshot;
use hitforge_raw::EventId;
use hitforge_runtime::{Collections, Device, FaultLog, Queue, lock};

use super::{Measured, Meter, Share, Wishes};
use crate::chain::AnyDetector;
use crate::{Chain, Config, DetectorId, Result, Start, ecal, hcal, strip};

/// The measurement of any detector. Its clones share their sums.
#[derive(Clone)]
pub struct Measurement {
    pub detector: DetectorId,
    /// Its meter's [`SURVEYS`](Meter::SURVEYS).
    pub surveys: &'static [u64],
    state: Arc<dyn AnyState>,
}

impl Measurement {
    /// A measurement before its first pass.
    pub fn new(detector: DetectorId, wishes: Wishes, device: &Device) -> Self {
        let new = match detector {
            DetectorId::Ecal => Self::of::<ecal::PedestalMeter>,
            DetectorId::Hcal => Self::of::<hcal::PedestalMeter>,
            DetectorId::Strip => Self::of::<strip::PedestalMeter>,
        };
        new(detector, wishes, device.clone())
    }

    fn of<M: Meter>(detector: DetectorId, wishes: Wishes, device: Device) -> Self {
        let pass = Pass::<M> {
            number: 0,
            guide: Arc::default(),
            idle: Vec::new(),
            earliest: None,
            has_simulation: false,
        };
        Self { detector, surveys: M::SURVEYS, state: Arc::new(State { wishes, device, pass: pass.into() }) }
    }

    /// A chain that gives no collection, and adds each batch to the pass under way. So it must be run only once on each.
    pub fn chain(&self, config: &Config, snapshot: &Snapshot) -> Result<Chain> {
        self.state.clone().chain(config, snapshot)
    }

    /// Ends the pass under way. The last one adds its results to `out`.
    pub fn end_pass(&self, out: &mut Measured) -> Result<()> {
        self.state.end_pass(out)
    }
}

struct State<M: Meter> {
    wishes: Wishes,
    device: Device,
    pass: Mutex<Pass<M>>,
}

struct Pass<M: Meter> {
    number: usize,
    guide: Arc<M::Guide>,
    /// The shares that no thread is adding to. There are only as many as keep the threads from waiting.
    idle: Vec<Share<M::Sums>>,
    /// The lowest run, luminosity block and event so far, with its meter.
    earliest: Option<((u32, u32, u64), Arc<M>)>,
    has_simulation: bool,
}

impl<M: Meter> State<M> {
    fn add(&self, meter: &Arc<M>, events: &[EventId], digis: &M::Digis<'_>) -> Result<()> {
        let Some(first) = events.iter().map(|id| (id.run, id.lumi, id.event)).min() else { return Ok(()) };
        let mut pass = lock(&self.pass);
        if pass.earliest.as_ref().is_none_or(|(earliest, _)| first < *earliest) {
            pass.earliest = Some((first, meter.clone()));
        }
        pass.has_simulation |= events.iter().any(|id| !id.is_real);
        let number = pass.number;
        let guide = pass.guide.clone();
        let idle = pass.idle.pop();
        drop(pass);

        let mut share = match idle {
            Some(share) => share,
            None => {
                let queue = self.device.queue()?;
                Share { sums: meter.start(&queue, number)?, queue }
            }
        };
        let queued = meter.add(&mut share, events, digis, number, &guide);
        // Also after an error, no kernel may outlive the batch.
        share.queue.wait()?;
        lock(&self.pass).idle.push(share);
        queued
    }
}

/// A [`State`] without the type of its meter.
trait AnyState: Send + Sync {
    fn chain(self: Arc<Self>, config: &Config, snapshot: &Snapshot) -> Result<Chain>;
    fn end_pass(&self, out: &mut Measured) -> Result<()>;
}

impl<M: Meter> AnyState for State<M> {
    fn chain(self: Arc<Self>, config: &Config, snapshot: &Snapshot) -> Result<Chain> {
        snapshot.require(&M::records(snapshot))?;
        let meter = Arc::new(M::new(config, self.wishes, snapshot)?);
        Chain::around::<M::Detector>(Box::new(Adder { meter, state: self }), snapshot)
    }

    fn end_pass(&self, out: &mut Measured) -> Result<()> {
        let mut pass = lock(&self.pass);
        let shares = std::mem::take(&mut pass.idle);
        match pass.earliest.take() {
            Some((_, meter)) if pass.number < M::SURVEYS.len() => {
                pass.guide = meter.refine(shares, pass.number, &pass.guide)?.into();
            }
            Some((_, meter)) => meter.finish(shares, &pass.guide, out)?,
            None => {}
        }
        if pass.has_simulation {
            out.records.mark_simulated();
        }
        pass.number += 1;
        Ok(())
    }
}

/// What stands in a chain, in the place of the detector.
struct Adder<M: Meter> {
    meter: Arc<M>,
    state: Arc<State<M>>,
}

impl<M: Meter> AnyDetector for Adder<M> {
    fn run(
        &self,
        queue: &Queue,
        start: Start,
        _: bool,
        log: &mut FaultLog,
        _: &mut Collections,
    ) -> Result<()> {
        // A log that overflows has its work done again. So the unpacker has its own, and the sums are outside it.
        let (digis, findings) = FaultLog::record(queue, |log| self.meter.digis(queue, start, log))?;
        log.adopt(findings);
        let events = match start {
            Start::Raw(raw) => raw.batch.events(),
            Start::Digis(stored) => stored.events,
        };
        self.state.add(&self.meter, events, &digis)
    }

    fn has_constants(&self, _: u32) -> bool {
        true
    }

    fn ids(&self, _: &str) -> Arc<[u32]> {
        Arc::default()
    }
}
