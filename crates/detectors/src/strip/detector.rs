//! The strip tracker's steps in order.

use std::sync::Arc;

use hitforge_conditions::strip::{self as records, UnpoweredModules};
use hitforge_conditions::{Kind, RecordSet, Snapshot};
use hitforge_kernels::collection::{Collection, Schema};
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::strip::buffer::FedBuffer;
use hitforge_kernels::strip::cluster::StripClusters;
use hitforge_kernels::strip::digi_columns::StripDigis;
use hitforge_kernels::strip::index::Policy;
use hitforge_kernels::strip::{ModuleId, Partition};
use hitforge_raw::EventId;
use hitforge_runtime::{Choice, Collections, FaultLog, Queue, Table};

use super::unpack::unpack_with;
use super::{Cabling, Clusterizer, Config, DigiArrays, Digis, unpack};

/// The records that are read if a source has them.
const OPTIONAL: &[Kind] = &[
    Kind::of::<records::ParticleGain>(),
    Kind::of::<records::BadApvs>(),
    Kind::of::<records::BadModules>(),
    Kind::of::<records::OfflineBadStrips>(),
    Kind::of::<UnpoweredModules>(),
];
use crate::wiring::{Channels, Group};
use crate::{Detector, Keep, Raw, Result, StoredDigis};

/// The endcaps have a side each, as CMS runs them.
const PARTS: [&str; 5] = ["TIB", "TID", "TOB", "TEC-", "TEC+"];

pub struct Strip {
    config: Config,
    cabling: Cabling,
    clusterizer: Clusterizer,
}

impl Detector for Strip {
    const FEDS: Subdetector = Subdetector::Strip;
    const PARTS: &[&str] = &PARTS;
    const PRESETS: &str = include_str!("presets.toml");
    const UNPACKING_KEYS: &[&str] = &["chain", "apv_emulator_check", "unpack_bad_channels"];
    const HITS: &[Schema] = &[<StripClusters>::SCHEMA];
    const DIGIS: &[Schema] = &[<StripDigis>::SCHEMA];
    const ARE_DIGIS_FIRST: bool = true;

    type Config = Config;
    type Digis<'a> = Digis;

    fn records(_: &Config, snapshot: &Snapshot) -> Vec<Kind> {
        let supplied = OPTIONAL.iter().copied().filter(|&kind| snapshot.sources().supplies(kind)).collect();
        [vec![Kind::of::<records::Cabling>()], Clusterizer::records(snapshot), supplied].concat()
    }

    fn new(config: &Config, keep: Keep, snapshot: &Snapshot) -> Result<Self> {
        Ok(Self {
            config: config.clone(),
            cabling: Cabling::new(snapshot)?,
            clusterizer: Clusterizer::new(config, keep.candidates, snapshot)?,
        })
    }

    fn unpack(&self, queue: &Queue, raw: &Raw, _: &Choice, log: &mut FaultLog) -> Result<Digis> {
        unpack(queue, raw, &self.cabling, &self.config, log)
    }

    fn store(&self, queue: &Queue, digis: &Digis, out: &mut Collections) -> Result<()> {
        digis.add_to(queue, out)
    }

    fn load<'a>(&self, queue: &Queue, stored: &StoredDigis, log: &mut FaultLog) -> Result<Self::Digis<'a>> {
        let table = Table::<StripDigis>::of(stored.table, "SiStripDigi")?;
        let StripDigis { det_id, strip, adc, content } = &table.columns();
        let arrays = DigiArrays { event_offsets: table.offsets(), det_id, strip, adc, content };
        Digis::from_host(queue, self.clusterizer.modules(), arrays, log)
    }

    fn reconstruct(
        &self,
        queue: &Queue,
        _: &[EventId],
        digis: Digis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        self.clusterizer.run(queue, digis, log, out)
    }

    fn has_constants(&self, det_id: u32) -> bool {
        self.clusterizer.has_constants(det_id)
    }

    fn ids(&self, _: &str) -> Arc<[u32]> {
        self.clusterizer.modules().det_ids.clone()
    }

    fn channels(snapshot: &Snapshot) -> hitforge_conditions::Result<Channels> {
        let cabling = snapshot.get::<records::Cabling>()?;
        Ok(Box::new(move |take| {
            for (channel, connection) in cabling.iter() {
                let Some(module) = ModuleId::from_raw(connection.det_id) else { continue };
                take(module.raw(), &[Group::Subdetector(part_of(module)), Group::Fed(channel.fed())]);
            }
        }))
    }

    fn unpowered_modules(snapshot: &Snapshot) -> hitforge_conditions::Result<usize> {
        UnpoweredModules::count(snapshot)
    }

    fn add_stand_in_maps(set: &mut RecordSet) {
        set.insert::<records::Cabling>(hitforge_conditions::Table::from_iter([]));
        set.insert::<records::Modules>(hitforge_conditions::Table::from_iter([]));
    }

    fn check(queue: &Queue, raw: &Raw, log: &mut FaultLog) -> Result<()> {
        unpack_with(queue, raw, Cabling::by_fed_channel(), Policy::default(), log).map(drop)
    }

    fn readout_mode(words: &[u64]) -> Option<&'static str> {
        FedBuffer::open(words).ok().map(|buffer| buffer.mode.name())
    }
}

fn part_of(module: ModuleId) -> &'static str {
    let [inner_barrel, inner_disks, outer_barrel, minus, plus] = PARTS;
    match (module.partition(), module.place()) {
        (Partition::Tib, _) => inner_barrel,
        (Partition::Tid, _) => inner_disks,
        (Partition::Tob, _) => outer_barrel,
        (Partition::Tec, [1, ..]) => minus,
        (Partition::Tec, _) => plus,
    }
}
