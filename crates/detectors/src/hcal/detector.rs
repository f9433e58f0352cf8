//! The HCAL's steps in order.

use std::sync::{Arc, LazyLock, OnceLock};

use hitforge_conditions::hcal::{ElectronicsMap, Map, QieType, Target};
use hitforge_conditions::{Kind, RecordSet, Snapshot};
use hitforge_kernels::collection::{Collection, Schema};
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::hcal::collect::{HbheHits, HcalHits, HfHits};
use hitforge_kernels::hcal::digi_columns::HcalDigis;
use hitforge_kernels::hcal::unpack::{amc13, dcc};
use hitforge_kernels::hcal::{HcalId, Segmentation, Subdetector as Part};
use hitforge_kernels::position::Position;
use hitforge_raw::EventId;
use hitforge_runtime::{Choice, Collections, FaultLog, Queue};

use super::charges::Chips;
use super::{Cabling, Config, Digis, Reconstructor, UnpackConfig, hardware, unpack, unpack_without_map};
use crate::wiring::{Channels, Group};
use crate::{Detector, Keep, Raw, Result, StoredDigis};

pub struct Hcal {
    /// Without one, the digis have no cells, and give no hits.
    cabling: Option<Arc<Cabling>>,
    unpack: UnpackConfig,
    reconstructor: Reconstructor,
    chips: Chips,
    positions: OnceLock<Arc<[Position]>>,
}

impl Hcal {
    /// The same without its map.
    #[must_use]
    pub fn without_map(self) -> Self {
        Self { cabling: None, ..self }
    }
}

impl Detector for Hcal {
    const FEDS: Subdetector = Subdetector::Hcal;
    const PRESETS: &str = include_str!("presets.toml");
    const UNPACKING_KEYS: &[&str] = &["extra_feds", "unpack.filter_data_quality"];
    const HITS: &[Schema] = &[<HbheHits>::SCHEMA, <HfHits>::SCHEMA, <HcalHits>::SCHEMA];
    const DIGIS: &[Schema] = &[<HcalDigis>::SCHEMA];
    const HAS_POSITIONS: bool = true;

    type Config = Config;
    type Digis<'a> = Digis<'a>;

    fn records(config: &Config, snapshot: &Snapshot) -> Vec<Kind> {
        [vec![Kind::of::<ElectronicsMap>()], hardware::needed(config, snapshot)].concat()
    }

    fn new(config: &Config, _: Keep, snapshot: &Snapshot) -> Result<Self> {
        Ok(Self {
            cabling: Some(Cabling::from_conditions(snapshot)?),
            unpack: config.unpack,
            reconstructor: Reconstructor::from_conditions(config, snapshot)?,
            chips: Chips::from_conditions(snapshot)?,
            positions: OnceLock::new(),
        })
    }

    fn unpack<'a>(&self, queue: &Queue, raw: &'a Raw, _: &Choice, log: &mut FaultLog) -> Result<Digis<'a>> {
        match &self.cabling {
            Some(cabling) => unpack(queue, raw, cabling, &self.unpack, log),
            None => unpack_without_map(queue, raw, &self.unpack, log),
        }
    }

    fn store(&self, queue: &Queue, digis: &Digis, out: &mut Collections) -> Result<()> {
        digis.add_with_charges(queue, Some(&self.chips), out)
    }

    fn load<'a>(&self, queue: &Queue, stored: &StoredDigis, log: &mut FaultLog) -> Result<Digis<'a>> {
        Digis::load(queue, stored, log)
    }

    fn reconstruct(
        &self,
        queue: &Queue,
        events: &[EventId],
        digis: Digis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let digis = if self.cabling.is_some() { digis } else { Digis::none(queue, events.len())? };
        self.reconstructor.add_hits(queue, &digis, events, log, out)
    }

    fn has_constants(&self, det_id: u32) -> bool {
        HcalId::from_raw(det_id).is_some_and(|cell| self.reconstructor.has_constants(cell))
    }

    fn positions(&self) -> Arc<[Position]> {
        let position = |cell: HcalId| {
            let is_upgraded = self.chips.types.get(cell) == Some(&QieType::QIE11);
            cell.position(if is_upgraded { Segmentation::Phase1 } else { Segmentation::Phase0 })
        };
        self.positions.get_or_init(|| HcalId::all().map(position).collect()).clone()
    }

    fn ids(&self, collection: &str) -> Arc<[u32]> {
        /// In the order of [`Hcal::HITS`].
        static IDS: LazyLock<[Arc<[u32]>; 3]> = LazyLock::new(|| {
            [&[Part::Hb, Part::He][..], &[Part::Hf], &[Part::Ho]].map(|parts| {
                HcalId::all().filter(|id| parts.contains(&id.subdetector())).map(HcalId::raw).collect()
            })
        });
        let place = Self::HITS.iter().position(|schema| schema.names == [collection]);
        place.map(|place| IDS[place].clone()).unwrap_or_default()
    }

    fn channels(snapshot: &Snapshot) -> hitforge_conditions::Result<Channels> {
        let map = snapshot.get::<ElectronicsMap>()?;
        Ok(Box::new(move |take| {
            for (channel, target) in map.iter() {
                let Target::Cell(cell) = target else { continue };
                let unit = match channel.is_utca() {
                    true => Group::Crate(channel.crate_id()),
                    false => Group::Fed(dcc::FIRST_FED + channel.dcc() as u16),
                };
                take(
                    cell.raw(),
                    &[Group::Subdetector(cell.subdetector().name()), unit, Group::board(channel)],
                );
            }
        }))
    }

    fn add_stand_in_maps(records: &mut RecordSet) {
        records.insert::<ElectronicsMap>(Map::from_iter([]));
    }

    fn check(queue: &Queue, raw: &Raw, log: &mut FaultLog) -> Result<()> {
        unpack(queue, raw, Cabling::empty(), &UnpackConfig::default(), log).map(drop)
    }

    fn readout_mode(words: &[u64]) -> Option<&'static str> {
        let [_, header, _, ..] = *words else { return None };
        Some(if amc13::VERSION.is_set(header) { "uTCA" } else { "VME" })
    }
}
