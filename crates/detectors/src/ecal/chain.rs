//! The ECAL's steps in order.

use hitforge_conditions::ecal::ElectronicsMap;
use hitforge_conditions::{Kind, Snapshot};
use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_raw::EventId;
use hitforge_runtime::{Collections, FaultLog, Queue};

use super::hits::{Builder, add_uncalibrated};
use super::multifit::{self, Fitter};
use super::time::Timer;
use super::{Blocks, Cabling, Config, Unpacked, unpack};
use crate::chain::{Keep, Raw};
use crate::{Result, StoredDigis};

/// The reconstruction of the ECAL, with the conditions of one interval of validity.
pub struct Chain {
    keep: Keep,
    cabling: Cabling,
    fitter: Fitter,
    timer: Timer,
    builder: Builder,
}

impl Chain {
    /// The records that `config` needs. Dead front ends that are to be recovered also need the trigger's scale.
    pub fn records(config: &Config) -> Vec<Kind> {
        let mut records = vec![Kind::of::<ElectronicsMap>()];
        for kind in [multifit::RECORDS, &config.time.method.records(), &Builder::records(config)].concat() {
            if !records.iter().any(|listed| listed.name == kind.name) {
                records.push(kind);
            }
        }
        records
    }

    /// Builds the tables of each step, or takes them from an earlier chain if their records are the same.
    pub fn new(config: &Config, keep: Keep, snapshot: &Snapshot) -> Result<Self> {
        config.validate()?;
        snapshot.require(&Self::records(config))?;
        Ok(Self {
            keep,
            cabling: Cabling::from_conditions(snapshot)?,
            fitter: Fitter::from_conditions(&config.fit, snapshot)?,
            timer: Timer::from_conditions(&config.time, snapshot)?,
            builder: Builder::from_conditions(config, snapshot)?,
        })
    }

    /// Does all that follows the unpacker, to what it gave or to [stored digis](Unpacked::from_collections).
    pub fn run_unpacked(
        &self,
        queue: &Queue,
        events: &[EventId],
        unpacked: &Unpacked,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let digis = &unpacked.digis;
        let fits = self.fitter.fit(queue, &digis.frames, &digis.crystals)?;
        let times =
            self.timer.time(queue, self.fitter.channels(queue, &digis.frames, &digis.crystals)?, &fits)?;
        self.builder.build(queue, events, unpacked, &fits, &times, log)?.add_to(queue, out)?;
        if self.keep.uncalibrated {
            add_uncalibrated(queue, digis, &fits, &times, out)?;
        }
        if self.keep.digis {
            unpacked.add_collections(queue, out)?;
        }
        Ok(())
    }
}

impl crate::chain::Chain for Chain {
    fn run(&self, queue: &Queue, raw: &Raw, log: &mut FaultLog, out: &mut Collections) -> Result<()> {
        let blocks = if self.keep.digis || self.builder.recovers() { Blocks::All } else { Blocks::Crystals };
        let unpacked = unpack(queue, raw, &self.cabling, blocks, log)?;
        self.run_unpacked(queue, raw.batch.events(), &unpacked, log, out)
    }

    fn has_constants(&self, det_id: u32) -> bool {
        EcalId::from_raw(det_id).is_some_and(|crystal| self.builder.has_constants(crystal))
    }

    fn run_stored(
        &self,
        queue: &Queue,
        stored: &StoredDigis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let unpacked = Unpacked::from_collections(queue, stored.table, stored.faults)?;
        log.count(EcalKind::Channels, unpacked.digis.frames.len());
        self.run_unpacked(queue, stored.events, &unpacked, log, out)
    }
}
