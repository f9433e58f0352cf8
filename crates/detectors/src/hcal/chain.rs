//! The whole way from HCAL's fragments to its collections.

use std::sync::Arc;

use hitforge_conditions::hcal::ElectronicsMap;
use hitforge_conditions::{Kind, Snapshot};
use hitforge_kernels::hcal::HcalId;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_raw::EventId;
use hitforge_runtime::{Collections, FaultLog, Queue};

use super::{Cabling, Config, Digis, Reconstructor, UnpackConfig, hardware, unpack};
use crate::chain::{self, Keep, Raw};
use crate::{Result, StoredDigis};

/// Unpacks and reconstructs HCAL. To start from digis, use a [`Reconstructor`].
pub struct Chain {
    cabling: Arc<Cabling>,
    unpack: UnpackConfig,
    reconstructor: Reconstructor,
    keep: Keep,
}

impl Chain {
    /// The chain for the events to which `snapshot` applies.
    pub fn new(config: &Config, keep: Keep, snapshot: &Snapshot) -> Result<Self> {
        snapshot
            .require(&[vec![Kind::of::<ElectronicsMap>()], hardware::needed(config, snapshot)].concat())?;
        Ok(Self {
            cabling: Cabling::from_conditions(snapshot)?,
            unpack: config.unpack,
            reconstructor: Reconstructor::from_conditions(config, snapshot)?,
            keep,
        })
    }

    fn finish(
        &self,
        queue: &Queue,
        digis: &Digis,
        events: &[EventId],
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        self.reconstructor.add_hits(queue, digis, events, log, out)?;
        if self.keep.digis { digis.add_to(queue, out) } else { Ok(()) }
    }
}

impl chain::Chain for Chain {
    fn run(&self, queue: &Queue, raw: &Raw, log: &mut FaultLog, out: &mut Collections) -> Result<()> {
        let digis = unpack(queue, raw, &self.cabling, &self.unpack, log)?;
        self.finish(queue, &digis, raw.batch.events(), log, out)
    }

    fn has_constants(&self, det_id: u32) -> bool {
        HcalId::from_raw(det_id).is_some_and(|cell| self.reconstructor.has_constants(cell))
    }

    fn run_stored(
        &self,
        queue: &Queue,
        stored: &StoredDigis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let digis = Digis::from_stored(queue, |name| stored.table.column_by_name(name))?;
        log.count(HcalKind::Channels, digis.hbhe.len() + digis.hf.len() + digis.ho.len());
        self.finish(queue, &digis, stored.events, log, out)
    }
}
