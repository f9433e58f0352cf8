//! The whole way from HCAL's fragments to its collections.

use std::sync::Arc;

use hitforge_conditions::hcal::ElectronicsMap;
use hitforge_conditions::{Kind, Snapshot};

use super::{Cabling, Config, Reconstructor, UnpackConfig, records, unpack};
use crate::Result;
use crate::chain::{self, Keep, Raw};
use crate::columns::Collections;
use crate::device::Queue;
use crate::log::FaultLog;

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
            .require(&[vec![Kind::of::<ElectronicsMap>()], records::needed(config, snapshot)].concat())?;
        Ok(Self {
            cabling: Cabling::from_conditions(snapshot)?,
            unpack: config.unpack,
            reconstructor: Reconstructor::from_conditions(config, snapshot)?,
            keep,
        })
    }
}

impl chain::Chain for Chain {
    fn run(&self, queue: &Queue, raw: &Raw, log: &mut FaultLog, out: &mut Collections) -> Result<()> {
        let digis = unpack(queue, raw, &self.cabling, &self.unpack, log)?;
        self.reconstructor.add_hits(queue, &digis, raw.batch.events(), log, out)?;
        if self.keep.digis { digis.add_to(queue, out) } else { Ok(()) }
    }
}
