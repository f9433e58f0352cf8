//! The electronics map as dense tables, which go to each GPU once.

use std::sync::{Arc, LazyLock};

use hitforge_conditions::hcal::{ElectronicsMap, Map};
use hitforge_conditions::{Error, Result, Snapshot};
use hitforge_kernels::hcal::ElectronicsId;
use hitforge_kernels::hcal::unpack::{CablingView, Group, Places};
use hitforge_runtime::Queue;

/// What the unpacker needs of the electronics map. Each table is one of a pair, for the precision chain and the trigger
/// chain, and has an entry for every [`ElectronicsId::table_index`].
pub struct Cabling {
    ids: [Arc<[u32]>; 2],
    places: [Arc<[u16]>; 2],
    layout: Places,
    /// The id at each place.
    pub(super) sorted: Arc<[u32]>,
}

impl Cabling {
    pub fn new(map: &Map) -> Result<Self> {
        let mut known: Vec<u32> = map.iter().filter_map(|(_, target)| target.raw()).collect();
        known.sort_unstable();
        known.dedup();
        let (mut sorted, mut starts) = (Vec::new(), [0; 5]);
        for group in Group::ALL {
            sorted.extend(known.iter().filter(|&&id| Group::of(id) == group));
            // Blocks are filled up with their last id, which keeps the row sorted.
            sorted.resize(sorted.len().next_multiple_of(Places::BLOCK), sorted.last().copied().unwrap_or(0));
            starts[group as usize + 1] = sorted.len() as u32;
        }
        if sorted.len() > usize::from(Places::AUXILIARY) {
            let count = known.len();
            return Err(Error::Inconsistent(format!(
                "hcal.electronics_map has {count} cells and towers, far more than HCAL"
            )));
        }

        let mut ids = [(); 2].map(|()| vec![0; ElectronicsId::TABLE_SIZE]);
        let mut places = [(); 2].map(|()| vec![Places::UNCABLED; ElectronicsId::TABLE_SIZE]);
        for (readout, target) in map.iter() {
            let (chain, index) = (usize::from(readout.is_trigger_chain()), readout.table_index());
            ids[chain][index] = target.raw().unwrap_or(0);
            places[chain][index] = target
                .raw()
                .map_or(Places::AUXILIARY, |id| sorted.partition_point(|&other| other < id) as u16);
        }
        Ok(Self {
            ids: ids.map(Arc::from),
            places: places.map(Arc::from),
            layout: Places { starts },
            sorted: sorted.into(),
        })
    }

    /// The tables of a map that has no channel.
    pub(super) fn empty() -> &'static Self {
        static EMPTY: LazyLock<Cabling> =
            LazyLock::new(|| Cabling::new(&Map::from_iter([])).expect("an empty map has no flaw"));
        &EMPTY
    }

    /// The tables of the map in `snapshot`, which are built once for as long as that map is valid.
    pub fn from_conditions(snapshot: &Snapshot) -> Result<Arc<Self>> {
        snapshot.derive((), |snapshot| Self::new(&*snapshot.get::<ElectronicsMap>()?))
    }

    /// The bits of the id of the cell or trigger tower that a channel reads, or 0.
    pub fn id(&self, readout: ElectronicsId) -> u32 {
        self.ids[usize::from(readout.is_trigger_chain())][readout.table_index()]
    }

    /// The tables on the device of `queue`.
    pub fn view(&self, queue: &Queue) -> hitforge_runtime::Result<CablingView<'_>> {
        Ok(CablingView {
            cells: queue.resident(&self.ids[0])?,
            towers: queue.resident(&self.ids[1])?,
            cell_places: queue.resident(&self.places[0])?,
            tower_places: queue.resident(&self.places[1])?,
            places: self.layout,
        })
    }
}
