//! The electronics map, as the unpacker reads it.

use core::ops::Range;

use crate::hcal::frame::Encoding;
use crate::hcal::{ElectronicsId, HcalId, Subdetector};
use crate::kernel::{In, argument};

/// The electronics ids of one uHTR in one chain.
const UHTR_CHANNELS: usize = 512;

/// A collection of digis. They are in the order of their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Hbhe,
    Ho,
    Hf,
    Trigger,
}

impl Group {
    pub const ALL: [Self; 4] = [Self::Hbhe, Self::Ho, Self::Hf, Self::Trigger];

    /// The collection of the cell or trigger tower with the bits `id`.
    pub fn of(id: u32) -> Self {
        match HcalId::from_raw(id).map(HcalId::subdetector) {
            Some(Subdetector::Hb | Subdetector::He) => Self::Hbhe,
            Some(Subdetector::Ho) => Self::Ho,
            Some(Subdetector::Hf) => Self::Hf,
            None => Self::Trigger,
        }
    }
}

argument! {
    /// The places of the map's cells and towers in a row that is sorted by id.
    #[derive(Clone, Copy, Debug)]
    pub struct Places {
        /// Where each [`Group`] starts, and where the last ends. Each is a multiple of [`Self::BLOCK`].
        pub starts: [u32; 5],
    }
}

impl Places {
    /// The places that are counted and gathered together.
    pub const BLOCK: usize = crate::ranked::WORD;
    /// In place of a place: the map does not have the channel.
    pub const UNCABLED: u16 = u16::MAX;
    /// In place of a place: the channel reads no cell, but a calibration diode, the ZDC or the like.
    pub const AUXILIARY: u16 = u16::MAX - 1;

    #[inline(always)]
    pub fn count(self) -> usize {
        self.starts[4] as usize
    }

    #[inline(always)]
    pub fn blocks(self, group: Group) -> Range<usize> {
        let block = |i: usize| self.starts[i] as usize / Self::BLOCK;
        block(group as usize)..block(group as usize + 1)
    }

    /// The places of the cells that can send a frame in `encoding`.
    #[inline(always)]
    pub(super) fn of(self, encoding: Encoding) -> Range<usize> {
        let [hbhe, ho, hf, trigger, end] = self.starts;
        let places = match encoding {
            Encoding::Qie11He | Encoding::Qie11Hb => hbhe..ho,
            Encoding::Qie10 => hf..trigger,
            Encoding::Qie8Packed | Encoding::Qie8Verbose | Encoding::Qie8Plain => hbhe..trigger,
            Encoding::TriggerUhtr | Encoding::TriggerHtr => trigger..end,
        };
        places.start as usize..places.end as usize
    }
}

argument! {
    /// The map on a device. Its tables have an entry for each [`ElectronicsId::table_index`].
    #[derive(Clone, Copy)]
    pub struct CablingView<'a> {
        /// The id of each precision channel's cell, or 0.
        pub cells: In<'a, u32>,
        /// The id of each trigger channel's tower, or 0.
        pub towers: In<'a, u32>,
        pub cell_places: In<'a, u16>,
        pub tower_places: In<'a, u16>,
        /// How the places are shared out.
        pub places: Places,
    }
}

impl<'a> CablingView<'a> {
    /// The id of the cell or tower that a channel reads, or 0.
    #[inline(always)]
    pub fn id(&self, readout: ElectronicsId) -> u32 {
        (if readout.is_trigger_chain() { self.towers } else { self.cells })[readout.table_index()]
    }

    /// The place of the cell or tower that a channel reads.
    #[inline(always)]
    pub(super) fn place(&self, readout: ElectronicsId) -> u16 {
        self.places_in_chain(readout)[readout.table_index()]
    }

    /// The places of all channels that are on the same uHTR as `readout`, and in the same chain.
    #[inline(always)]
    pub(super) fn uhtr_places(&self, readout: ElectronicsId) -> &'a [u16; UHTR_CHANNELS] {
        &self.places_in_chain(readout).as_chunks().0[readout.table_index() / UHTR_CHANNELS]
    }

    /// The places of the channels on the same board as `first`, from that one on.
    #[inline(always)]
    pub(super) fn places_from(&self, first: ElectronicsId) -> &'a [u16] {
        &self.places_in_chain(first)[first.table_index()..]
    }

    /// Whether any cell is read by the same uHTR as `readout`.
    #[inline(always)]
    pub(super) fn has_cells_on(&self, readout: ElectronicsId) -> bool {
        self.uhtr_places(readout).iter().any(|&place| place < Places::AUXILIARY)
    }

    #[inline(always)]
    fn places_in_chain(&self, readout: ElectronicsId) -> &'a [u16] {
        (if readout.is_trigger_chain() { self.tower_places } else { self.cell_places }).slice()
    }
}
