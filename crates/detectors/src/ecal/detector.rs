//! The ECAL's steps in order.

use std::sync::{Arc, LazyLock};

use hitforge_conditions::ecal::{ElectronicsMap, Wiring};
use hitforge_conditions::{Kind, RecordSet, Snapshot, Table};
use hitforge_kernels::collection::{Collection, Schema};
use hitforge_kernels::ecal::columns::{EcalDigis, SrFlags, TriggerPrimitives, Uncalibrated};
use hitforge_kernels::ecal::dcc::format::DccHeader;
use hitforge_kernels::ecal::hit::EcalHits;
use hitforge_kernels::ecal::{Dcc, EcalId};
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::position::Position;
use hitforge_raw::EventId;
use hitforge_runtime::{Choice, Collections, FaultLog, Queue};

use super::collections::add_uncalibrated;
use super::hits::Builder;
use super::multifit::{self, Fitter};
use super::time::Timer;
use super::unpack::unpack_from;
use super::{Blocks, Cabling, Config, Unpacked, unpack};
use crate::wiring::{Channels, Group};
use crate::{Detector, Keep, Raw, Result, StoredDigis};

const HITS: &[&str] = <EcalHits>::SCHEMA.names;
const FITS: &[&str] = <Uncalibrated>::SCHEMA.names;
/// The fields of those that depend on the time fit, and those that depend on the amplitude's error.
const OF_TIME: &[&str] =
    &["time", "timeError", "flags", "quality", "extra", "jitter", "jitterError", "uncorrectedJitter", "aux"];
const OF_ERROR: &[&str] = &["energyError", "quality", "extra", "amplitudeError"];

pub struct Ecal {
    keep: Keep,
    cabling: Cabling,
    fitter: Fitter,
    timer: Timer,
    builder: Builder,
}

impl Detector for Ecal {
    const FEDS: Subdetector = Subdetector::Ecal;
    const PRESETS: &str = include_str!("presets.toml");
    const HITS: &[Schema] = &[<EcalHits>::SCHEMA, <Uncalibrated>::SCHEMA];
    const DIGIS: &[Schema] = &[<EcalDigis>::SCHEMA, <TriggerPrimitives>::SCHEMA, <SrFlags>::SCHEMA];
    const HAS_POSITIONS: bool = true;

    type Config = Config;
    type Digis<'a> = Unpacked;

    /// Dead front ends that are to be recovered also need the trigger's scale.
    fn records(config: &Config, _: &Snapshot) -> Vec<Kind> {
        let mut records = vec![Kind::of::<ElectronicsMap>()];
        for kind in [multifit::RECORDS, &config.time.method.records(), &Builder::records(config)].concat() {
            if !records.iter().any(|listed| listed.name == kind.name) {
                records.push(kind);
            }
        }
        records
    }

    fn new(config: &Config, keep: Keep, snapshot: &Snapshot) -> Result<Self> {
        config.validate()?;
        Ok(Self {
            keep,
            cabling: Cabling::from_conditions(snapshot)?,
            fitter: Fitter::from_conditions(&config.fit, snapshot)?,
            timer: Timer::from_conditions(&config.time, snapshot)?,
            builder: Builder::from_conditions(config, snapshot)?,
        })
    }

    fn unpack(&self, queue: &Queue, raw: &Raw, choice: &Choice, log: &mut FaultLog) -> Result<Unpacked> {
        let blocks = if self.keep.digis || self.builder.recovers() { Blocks::All } else { Blocks::Crystals };
        // A schema names the barrel first, or has one name for both.
        let [barrel, endcaps] = [0, 1].map(|part| {
            let mut schemas = Self::HITS.iter().chain(Self::DIGIS);
            schemas.any(|schema| choice.has(&[schema.names[part % schema.names.len()]]))
        });
        let is_wanted = |fed: u16| {
            Dcc::from_fed(fed.into()).is_none_or(|dcc| if dcc.is_barrel() { barrel } else { endcaps })
        };
        unpack_from(queue, raw, is_wanted, &self.cabling, blocks, log)
    }

    fn store(&self, queue: &Queue, unpacked: &Unpacked, out: &mut Collections) -> Result<()> {
        unpacked.add_to(queue, out)
    }

    fn load<'a>(&self, queue: &Queue, stored: &StoredDigis, log: &mut FaultLog) -> Result<Self::Digis<'a>> {
        Unpacked::load(queue, stored, log)
    }

    fn reconstruct(
        &self,
        queue: &Queue,
        events: &[EventId],
        unpacked: Unpacked,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let digis = &unpacked.digis;
        let choice = out.choice().clone();
        let fitted = if self.keep.uncalibrated { [HITS, FITS].concat() } else { HITS.to_vec() };
        let channels = self.fitter.channels(queue, &digis.frames, &digis.crystals)?;
        let fits = self.fitter.fit_channels(queue, channels, digis.len(), choice.needs(&fitted, OF_ERROR))?;
        let times = match choice.needs(&fitted, OF_TIME) {
            true => self.timer.time(queue, channels, &fits)?,
            false => queue.zeroed(digis.len())?,
        };
        if choice.has(HITS) {
            self.builder.build(queue, events, &unpacked, &fits, &times, log)?.add_to(queue, out)?;
        }
        if self.keep.uncalibrated && choice.has(FITS) {
            add_uncalibrated(queue, digis, &fits, &times, out)?;
        }
        Ok(())
    }

    fn has_constants(&self, det_id: u32) -> bool {
        EcalId::from_raw(det_id).is_some_and(|crystal| self.builder.has_constants(crystal))
    }

    fn positions(&self) -> Arc<[Position]> {
        static ALL: LazyLock<Arc<[Position]>> =
            LazyLock::new(|| EcalId::all().map(EcalId::position).collect());
        ALL.clone()
    }

    fn ids(&self, collection: &str) -> Arc<[u32]> {
        static PARTS: LazyLock<[Arc<[u32]>; 2]> = LazyLock::new(|| {
            [true, false]
                .map(|barrel| EcalId::all().filter(|id| id.is_barrel() == barrel).map(EcalId::raw).collect())
        });
        PARTS[usize::from(collection.ends_with("EE"))].clone()
    }

    fn channels(snapshot: &Snapshot) -> hitforge_conditions::Result<Channels> {
        let map = snapshot.get::<ElectronicsMap>()?;
        Ok(Box::new(move |take| {
            for (crystal, channel) in EcalId::all().filter_map(|id| Some((id, map.channel(id)?))) {
                let part = Group::Subdetector(if crystal.is_barrel() { "EB" } else { "EE" });
                take(crystal.raw(), &[part, Group::Fed(channel.dcc().fed() as u16)]);
            }
        }))
    }

    /// The map must have a channel for every crystal of the endcaps.
    fn add_stand_in_maps(records: &mut RecordSet) {
        let cards = Dcc::all().filter(|dcc| !dcc.is_barrel());
        let towers =
            cards.flat_map(|dcc| (1..=dcc.last_tower()).map(move |tower| [dcc.number() as u8, tower as u8]));
        let wiring = |[dcc, tower]: [u8; 2], place: u8| Wiring {
            dcc,
            tower,
            strip: 1 + place / 5,
            xtal: 1 + place % 5,
            tcc: 1,
            tcc_tower: 1,
        };
        let channels = towers.flat_map(|tower| (0..25).map(move |place| wiring(tower, place)));
        let crystals = EcalId::all().filter(|crystal| !crystal.is_barrel());
        records.insert::<ElectronicsMap>(Table::from_iter(crystals.zip(channels)));
    }

    fn check(queue: &Queue, raw: &Raw, log: &mut FaultLog) -> Result<()> {
        static CABLING: LazyLock<Cabling> = LazyLock::new(Cabling::barrel_only);
        unpack(queue, raw, &CABLING, Blocks::Crystals, log).map(drop)
    }

    fn readout_mode(words: &[u64]) -> Option<&'static str> {
        Some(DccHeader::of(words)?.readout().name())
    }
}
