//! The strip steps in a row.

use hitforge_conditions::Snapshot;
use hitforge_runtime::{Collections, FaultLog, Queue, Rows};

use super::{Cabling, Clusterizer, Config, DigiArrays, Digis, unpack};
use crate::chain::{Keep, Raw};
use crate::{Result, StoredDigis};

/// From fragments to `SiStripCluster`, and to `SiStripDigi` if digis are kept.
pub struct Chain {
    config: Config,
    cabling: Cabling,
    rest: FromDigis,
}

impl Chain {
    /// The chain for one interval of the conditions.
    pub fn new(config: &Config, keep: Keep, snapshot: &Snapshot) -> Result<Self> {
        snapshot.require(&[&Cabling::RECORDS[..1], &Clusterizer::records(snapshot)].concat())?;
        Ok(Self {
            config: config.clone(),
            cabling: Cabling::new(snapshot)?,
            rest: FromDigis::new(config, keep, snapshot)?,
        })
    }
}

impl crate::chain::Chain for Chain {
    fn run(&self, queue: &Queue, raw: &Raw, log: &mut FaultLog, out: &mut Collections) -> Result<()> {
        self.rest.finish(queue, unpack(queue, raw, &self.cabling, &self.config, log)?, log, out)
    }

    fn has_constants(&self, det_id: u32) -> bool {
        self.rest.clusterizer.has_constants(det_id)
    }

    fn run_stored(
        &self,
        queue: &Queue,
        stored: &StoredDigis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let rows = Rows::of(stored.table, "SiStripDigi")?;
        let digis = DigiArrays {
            event_offsets: &rows.offsets,
            det_id: rows.numbers("detId")?,
            strip: rows.numbers("strip")?,
            adc: rows.numbers("adc")?,
            content: rows.numbers("content")?,
        };
        self.rest.run(queue, digis, log, out)
    }
}

/// The [`Chain`] after unpacking, which needs no cabling. From a stored `SiStripDigi` it gives the same clusters.
pub struct FromDigis {
    clusterizer: Clusterizer,
    remove_shots: bool,
    keep_digis: bool,
}

impl FromDigis {
    /// The steps for one interval of the conditions.
    pub fn new(config: &Config, keep: Keep, snapshot: &Snapshot) -> Result<Self> {
        let clusterizer = Clusterizer::new(config, keep.candidates, snapshot)?;
        Ok(Self { clusterizer, remove_shots: config.remove_apv_shots, keep_digis: keep.digis })
    }

    /// Reconstructs a batch of plain digis, and adds the same collections as the whole chain.
    pub fn run(
        &self,
        queue: &Queue,
        digis: DigiArrays,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        self.finish(queue, Digis::from_host(queue, self.clusterizer.modules(), digis, log)?, log, out)
    }

    fn finish(
        &self,
        queue: &Queue,
        mut digis: Digis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        if self.keep_digis {
            digis.add_to(queue, out)?;
        }
        if self.remove_shots {
            digis.remove_shots(queue, log)?;
        }
        self.clusterizer.run(queue, &digis, log)?.add_to(out);
        Ok(())
    }
}
