//! The strip tracker's steps in order.

use std::sync::Arc;

use hitforge_conditions::strip::{self as records, UnpoweredModules};
use hitforge_conditions::{Kind, RecordSet, Snapshot};
use hitforge_kernels::collection::{Collection, Schema};
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::strip::buffer::FedBuffer;
use hitforge_kernels::strip::cluster::StripClusters;
use hitforge_kernels::strip::common_modes::StripCommonModes;
use hitforge_kernels::strip::digi_columns::StripDigis;
use hitforge_kernels::strip::index::Policy;
use hitforge_kernels::strip::{ModuleId, Partition};
use hitforge_raw::EventId;
use hitforge_runtime::{Choice, Collections, FaultLog, Queue, Table};

use super::index::Index;
use super::pedestals::Pedestals;
use super::vacant::missing_units;
use super::{Cabling, Clusterizer, Config, DigiArrays, Digis};

/// The records that are read if a source has them.
const OPTIONAL: &[Kind] = &[
    Kind::of::<records::ParticleGain>(),
    Kind::of::<records::BadApvs>(),
    Kind::of::<records::BadModules>(),
    Kind::of::<records::OfflineBadStrips>(),
    Kind::of::<UnpoweredModules>(),
];
use crate::wiring::{Channels, Group};
use crate::{Detector, Error, Keep, Raw, Result, StoredDigis};

/// The endcaps have a side each, as CMS runs them.
const PARTS: [&str; 5] = ["TIB", "TID", "TOB", "TEC-", "TEC+"];

pub struct Strip {
    config: Config,
    cabling: Cabling,
    pedestals: Pedestals,
    clusterizer: Clusterizer,
    keeps_digis: bool,
}

impl Detector for Strip {
    const FEDS: Subdetector = Subdetector::Strip;
    const PARTS: &[&str] = &PARTS;
    const PRESETS: &str = include_str!("presets.toml");
    const UNPACKING_KEYS: &[&str] = &["chain", "apv_emulator_check", "unpack_bad_channels"];
    const HITS: &[Schema] = &[<StripClusters>::SCHEMA];
    const DIGIS: &[Schema] = &[<StripDigis>::SCHEMA];
    const EXTRAS: &[Schema] = &[<StripCommonModes>::SCHEMA];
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
            pedestals: Pedestals::new(keep, snapshot),
            clusterizer: Clusterizer::new(config, keep.candidates, snapshot)?,
            keeps_digis: keep.digis,
        })
    }

    fn unpack(&self, queue: &Queue, raw: &Raw, choice: &Choice, log: &mut FaultLog) -> Result<Digis> {
        let index = Index::new(queue, raw, &self.cabling, self.config.policy(), log)?;
        let wants_only_clusters = !self.keeps_digis && choice.has(<StripClusters>::SCHEMA.names);
        let mut digis = if wants_only_clusters && index.unsuppressed.has_raw() {
            let stretches = self.pedestals.stretches(raw.batch.events(), &index.unsuppressed)?;
            index.suppressed_digis(queue, &self.clusterizer.suppressor, &stretches, log)?
        } else {
            index.digis(queue, log)?
        };
        if choice.names_any(<StripCommonModes>::SCHEMA.names) {
            digis.common_modes = Some(index.common_modes(queue)?);
        }
        Ok(digis)
    }

    fn add_extras(digis: &mut Digis, out: &mut Collections) -> Result<()> {
        let refusal =
            || Error::argument("SiStripCommonMode", "is not among stored digis: start from the RAW data");
        let (event_rows, columns) = digis.common_modes.take().ok_or_else(refusal)?;
        out.add(event_rows, columns);
        Ok(())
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
        events: &[EventId],
        mut digis: Digis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let stretches = self.pedestals.stretches(events, &digis.unsuppressed)?;
        self.clusterizer.suppressor.run(queue, &mut digis, &stretches, log)?;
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
        missing_units(raw.batch)?.into_iter().for_each(|fault| log.report(fault));
        Index::new(queue, raw, Cabling::by_fed_channel(), Policy::default(), log)?.digis(queue, log).map(drop)
    }

    fn readout_mode(words: &[u64]) -> Option<&'static str> {
        FedBuffer::open(words).ok().map(|buffer| buffer.mode.name())
    }
}

pub(super) fn part_of(module: ModuleId) -> &'static str {
    let [inner_barrel, inner_disks, outer_barrel, minus, plus] = PARTS;
    match (module.partition(), module.place()) {
        (Partition::Tib, _) => inner_barrel,
        (Partition::Tid, _) => inner_disks,
        (Partition::Tob, _) => outer_barrel,
        (Partition::Tec, [1, ..]) => minus,
        (Partition::Tec, _) => plus,
    }
}
