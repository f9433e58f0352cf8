//! The modules and the cabling, as the kernels take them.

use std::sync::{Arc, LazyLock};

use hitforge_conditions::strip::{self as records, StripSet};
use hitforge_conditions::{Error, Kind, Snapshot};
use hitforge_kernels::strip::digi::{MODULE_STRIDE, Spans};
use hitforge_kernels::strip::index::{self, Link};
use hitforge_kernels::strip::{APV_STRIPS, ElectronicsId, MAX_PAIRS, ModuleId, PAIR_STRIPS};
use hitforge_runtime::Queue;

use crate::Result;

/// The modules that digis can belong to, in the order of their ids. Clones share their memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modules {
    pub(super) det_ids: Arc<[u32]>,
    pub(super) strips: Arc<[u16]>,
}

impl Modules {
    /// Those of the record `strip.modules`.
    pub fn new(snapshot: &Snapshot) -> Result<Self, Error> {
        let modules = snapshot.derive((), |snapshot| {
            let table = snapshot.get::<records::Modules>()?;
            Ok(Self {
                det_ids: table.iter().map(|(module, _)| module.raw()).collect(),
                strips: table.iter().map(|(_, &apvs)| u16::from(apvs) * APV_STRIPS as u16).collect(),
            })
        })?;
        Ok(Self::clone(&modules))
    }

    pub(super) fn find(&self, det_id: u32) -> Option<usize> {
        self.det_ids.binary_search(&det_id).ok()
    }

    /// The spans that suit a queue.
    pub(super) fn spans(&self, queue: &Queue) -> Spans {
        Spans::new(self.det_ids.len(), if queue.is_wide() { 1 } else { Spans::MAX_SIZE })
    }
}

/// The module and APV pair of each FED channel. Clones share their memory.
#[derive(Clone, Debug)]
pub struct Cabling {
    pub(super) modules: Modules,
    links: Arc<[Link]>,
}

impl Cabling {
    pub const RECORDS: [Kind; 2] = [Kind::of::<records::Cabling>(), Kind::of::<records::Modules>()];

    /// The cabling of the conditions. The failure of a channel whose strips they all mark as bad is no fault.
    pub fn new(snapshot: &Snapshot) -> Result<Self> {
        snapshot.require(&Self::RECORDS)?;
        Ok(Self::clone(&*snapshot.derive((), Self::build)?))
    }

    fn build(snapshot: &Snapshot) -> Result<Self, Error> {
        let (modules, bad) = (Modules::new(snapshot)?, StripSet::all_bad(snapshot)?);
        let mut links = vec![Link::NONE; ElectronicsId::COUNT];
        let mut readers = vec![None; modules.det_ids.len() * MAX_PAIRS];
        for (channel, connection) in snapshot.get::<records::Cabling>()?.iter() {
            let det_id = connection.det_id;
            let Some((module, id)) = modules.find(det_id).zip(ModuleId::from_raw(det_id)) else {
                return Err(Error::Inconsistent(format!(
                    "strip.cabling connects {channel} to module {det_id}, which strip.modules does not list"
                )));
            };
            let pair = connection.pair(usize::from(modules.strips[module]) / PAIR_STRIPS);
            if let Some(other) = readers[module * MAX_PAIRS + pair].replace(channel) {
                return Err(Error::Inconsistent(format!(
                    "strip.cabling connects both {other} and {channel} to APV pair {pair} of module {det_id}, which \
                     has {} strips in strip.modules",
                    modules.strips[module]
                )));
            }
            let strips = (pair * PAIR_STRIPS) as u16..((pair + 1) * PAIR_STRIPS) as u16;
            links[channel.index()] = Link::new(module, pair, !bad.covers(id, strips));
        }
        Ok(Self { modules, links: links.into() })
    }

    /// No cabling: each FED channel stands for a module of its own, with the id `fed << 16 | channel`.
    ///
    /// This is CMSSW's `UseFedKey`. Its digis cannot be clustered, and bad status bits are counted but are no faults,
    /// since unconnected channels have them too.
    pub fn by_fed_channel() -> &'static Self {
        static CABLING: LazyLock<Cabling> = LazyLock::new(|| Cabling {
            modules: Modules {
                det_ids: ElectronicsId::all().map(ElectronicsId::raw).collect(),
                strips: vec![MODULE_STRIDE as u16; ElectronicsId::COUNT].into(),
            },
            links: (0..ElectronicsId::COUNT).map(|channel| Link::new(channel, 0, false)).collect(),
        });
        &CABLING
    }

    pub(super) fn view(&self, queue: &Queue) -> Result<index::Cabling<'_>> {
        Ok(index::Cabling {
            links: queue.resident(&self.links)?,
            det_ids: queue.resident(&self.modules.det_ids)?,
            strips: queue.resident(&self.modules.strips)?,
        })
    }
}
