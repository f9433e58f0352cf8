//! Which FED or board reads each channel, and which subdetector it is in, as the electronics maps tell.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use hitforge_conditions::hcal::Target;
use hitforge_conditions::{Record, Snapshot, ecal, hcal, strip};
use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::hcal::ElectronicsId;
use hitforge_kernels::hcal::unpack::dcc;
use hitforge_kernels::strip::{ModuleId, Partition};

use crate::{DetectorId, Result};

/// The parts of the tracker. The endcaps have a side each, as CMS runs them.
pub const STRIP_SUBDETECTORS: [&str; 5] = ["TIB", "TID", "TOB", "TEC-", "TEC+"];

/// A set of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    /// A part of a detector, such as `EB` or `TOB`.
    Subdetector(&'static str),
    /// What a FED reads.
    Fed(u16),
    /// A uTCA crate of HCAL. Which FEDs read it is not in the map.
    Crate(u32),
    /// A board of HCAL, by the electronics id of its first channel.
    Board(u32),
}

impl Group {
    /// The board that reads a channel.
    pub fn board(channel: ElectronicsId) -> Self {
        let first = if channel.is_utca() { ElectronicsId::utca } else { ElectronicsId::vme };
        Self::Board(first(channel.dcc(), channel.spigot(), 0, 0).raw())
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subdetector(name) => f.write_str(name),
            Self::Fed(fed) => write!(f, "FED {fed}"),
            Self::Crate(number) => write!(f, "crate {number}"),
            Self::Board(id) => write!(f, "board {id}"),
        }
    }
}

enum Map {
    Ecal(Arc<<ecal::ElectronicsMap as Record>::Data>),
    Hcal(Arc<hcal::Map>),
    Strip(Arc<<strip::Cabling as Record>::Data>),
}

/// One detector's map, turned around when that is first needed.
pub struct Wiring {
    map: Map,
    groups: OnceLock<BTreeMap<Group, Vec<u32>>>,
}

impl Wiring {
    /// That of the events to which `snapshot` applies.
    pub fn new(detector: DetectorId, snapshot: &Snapshot) -> Result<Arc<Self>> {
        Ok(snapshot.derive(detector, |snapshot| {
            let map = match detector {
                DetectorId::Ecal => Map::Ecal(snapshot.get::<ecal::ElectronicsMap>()?),
                DetectorId::Hcal => Map::Hcal(snapshot.get::<hcal::ElectronicsMap>()?),
                DetectorId::Strip => Map::Strip(snapshot.get::<strip::Cabling>()?),
            };
            Ok(Self { map, groups: OnceLock::new() })
        })?)
    }

    /// The detector ids of each group that the map has.
    pub fn groups(&self) -> &BTreeMap<Group, Vec<u32>> {
        self.groups.get_or_init(|| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            self.map.each_channel(|det_id, own| {
                own.iter().for_each(|&group| groups.entry(group).or_default().push(det_id));
            });
            groups
        })
    }
}

impl Map {
    fn each_channel(&self, mut take: impl FnMut(u32, &[Group])) {
        match self {
            Self::Ecal(map) => {
                for (crystal, channel) in EcalId::all().filter_map(|id| Some((id, map.channel(id)?))) {
                    let part = Group::Subdetector(if crystal.is_barrel() { "EB" } else { "EE" });
                    take(crystal.raw(), &[part, Group::Fed(channel.dcc().fed() as u16)]);
                }
            }
            Self::Hcal(map) => {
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
            }
            Self::Strip(cabling) => {
                for (channel, connection) in cabling.iter() {
                    let Some(module) = ModuleId::from_raw(connection.det_id) else { continue };
                    take(
                        module.raw(),
                        &[Group::Subdetector(strip_subdetector(module)), Group::Fed(channel.fed())],
                    );
                }
            }
        }
    }
}

fn strip_subdetector(module: ModuleId) -> &'static str {
    let [inner_barrel, inner_disks, outer_barrel, minus, plus] = STRIP_SUBDETECTORS;
    match (module.partition(), module.place()) {
        (Partition::Tib, _) => inner_barrel,
        (Partition::Tid, _) => inner_disks,
        (Partition::Tob, _) => outer_barrel,
        (Partition::Tec, [1, ..]) => minus,
        (Partition::Tec, _) => plus,
    }
}
