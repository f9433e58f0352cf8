//! The strips' pedestals, and their noise before and after the common mode, from virgin raw data.
//!
//! [`hitforge_kernels::strip::pedestals`] tells what is added up. The sums of the whole tracker are large, so nothing is
//! allocated for events without virgin raw strips.

mod apv;
mod batch;
mod results;
mod sums;
mod survey;

use std::sync::Arc;

use hitforge_conditions::strip as records;
use hitforge_conditions::{Kind, Record, Snapshot};
use hitforge_kernels::strip::MAX_PAIRS;
use hitforge_kernels::strip::apv::Values;
use hitforge_kernels::strip::index::Policy;
use hitforge_kernels::strip::pedestals::{ApvGuide, SurveyStrips};
use hitforge_raw::EventId;
use hitforge_runtime::{FaultLog, HostArray, Queue};

use self::batch::Batch;
use self::sums::Sums;
use super::{Cabling, Modules, Strip};
use crate::pedestals::{Measured, Meter, Share, Wishes};
use crate::{Config, Error, Result, Start};

/// The events from the start of the job that the survey keeps in memory.
const SURVEYED_EVENTS: u64 = 16;

pub struct PedestalMeter {
    wishes: Wishes,
    policy: Policy,
    cabling: Cabling,
    connections: Arc<<records::Cabling as Record>::Data>,
}

/// What one thread has gathered in a pass.
pub struct Gathered {
    /// Those by which it is laid out.
    modules: Modules,
    /// The values of each surveyed event.
    events: Vec<HostArray<[Values; 2]>>,
}

/// What the threads of the last pass share.
pub struct Surveyed {
    /// Those that the APVs belong to.
    modules: Modules,
    guides: Arc<[ApvGuide]>,
    sums: Sums,
}

impl Meter for PedestalMeter {
    type Detector = Strip;
    const SURVEYS: &[u64] = &[SURVEYED_EVENTS];

    type Digis<'a> = Batch<'a>;
    /// There is none if the survey met no virgin raw strip.
    type Guide = Option<Surveyed>;
    type Sums = Gathered;

    fn records(_: &Snapshot) -> Vec<Kind> {
        Cabling::RECORDS.into()
    }

    fn new(config: &Config, wishes: Wishes, snapshot: &Snapshot) -> Result<Self> {
        Ok(Self {
            wishes,
            policy: config.strip.policy(),
            cabling: Cabling::new(snapshot)?,
            connections: snapshot.get::<records::Cabling>()?,
        })
    }

    fn digis<'a>(&self, queue: &Queue, start: Start<'a>, log: &mut FaultLog) -> Result<Batch<'a>> {
        match start {
            Start::Raw(raw) => Batch::from_raw(queue, raw, &self.cabling, self.policy, log),
            Start::Digis(stored) => Batch::from_stored(queue, stored, &self.cabling.modules),
        }
    }

    fn start(&self, _: &Queue, _: usize) -> Result<Gathered> {
        Ok(Gathered { modules: self.cabling.modules.clone(), events: Vec::new() })
    }

    fn add(
        &self,
        Share { sums: gathered, queue }: &mut Share<Gathered>,
        events: &[EventId],
        batch: &Batch,
        pass: usize,
        guide: &Self::Guide,
    ) -> Result<()> {
        self.expect_own(&gathered.modules)?;
        if pass < Self::SURVEYS.len() {
            let pairs = gathered.modules.det_ids.len() * MAX_PAIRS;
            for &event in &batch.virgin_raw {
                let mut values = queue.scratch(pairs)?;
                let first_slot = (event * pairs) as u32;
                queue.launch(
                    pairs,
                    SurveyStrips { channels: batch.view(), first_slot, pairs: values.write() },
                )?;
                gathered.events.push(queue.download(values)?.wait()?);
            }
        } else if let Some(Surveyed { modules, guides, sums }) = guide
            && !batch.virgin_raw.is_empty()
        {
            self.expect_own(modules)?;
            sums.add(queue, batch.view(), events.len(), guides)?;
        }
        Ok(())
    }

    fn refine(&self, shares: Vec<Share<Gathered>>, _: usize, _: &Self::Guide) -> Result<Self::Guide> {
        shares.iter().try_for_each(|share| self.expect_own(&share.sums.modules))?;
        let events = shares.iter().flat_map(|share| &share.sums.events);
        let events = Vec::from_iter(events.map(|pairs| pairs.as_flattened()));
        Ok(events.first().map(|apvs| Surveyed {
            modules: self.cabling.modules.clone(),
            guides: survey::guides(&events),
            sums: Sums::new(&shares[0].queue, apvs.len() / 2),
        }))
    }

    fn finish(&self, shares: Vec<Share<Gathered>>, guide: &Self::Guide, out: &mut Measured) -> Result<()> {
        let Some(Surveyed { modules, guides, sums }) = guide else {
            out.warnings.push(format!(
                "the strips were not measured: none of the first {SURVEYED_EVENTS} events has them in virgin raw mode"
            ));
            return Ok(());
        };
        self.expect_own(modules)?;
        results::write(self, guides, &sums.take(&shares[0].queue)?, out);
        Ok(())
    }
}

impl PedestalMeter {
    fn expect_own(&self, modules: &Modules) -> Result<()> {
        if *modules == self.cabling.modules {
            return Ok(());
        }
        Err(Error::argument("strip.modules", "changes among the events: measure each of its intervals apart"))
    }
}
