//! From DCC fragments to digis. The steps and the checks are described in [`hitforge_kernels::ecal::dcc`].

mod cabling;

pub use cabling::Cabling;
use hitforge_kernels::ecal::dcc::format::tower::CRYSTAL_WORDS;
use hitforge_kernels::ecal::dcc::{CheckTowers, FillDigis, IndexDcc, TowerLosses, UnpackTrigger};
use hitforge_kernels::ecal::{
    DigiLayout, READOUT_TOWERS, READOUT_UNITS, SrFlag, TOWERS, TOWERS_PER_DCC, TriggerPrimitive,
};
use hitforge_kernels::fed::{Fragment, Subdetector};
use hitforge_runtime::{Buffer, FaultLog, Queue};

use super::{DigiOrder, Digis};
use crate::Result;
use crate::chain::Raw;

pub struct Unpacked {
    /// The frames that passed the checks.
    pub digis: Digis,
    /// What failed them, for the recovery of dead channels: [`READOUT_TOWERS`] an event.
    pub losses: Buffer<TowerLosses>,
    /// The trigger's data, if it was asked for.
    pub trigger: Option<Trigger>,
}

/// The trigger's data, as tables by event and dense index.
pub struct Trigger {
    /// [`TOWERS`] an event.
    pub primitives: Buffer<TriggerPrimitive>,
    /// [`READOUT_UNITS`] an event.
    pub flags: Buffer<SrFlag>,
}

/// The blocks to read. All are checked in either case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocks {
    Crystals,
    /// Also the trigger primitives and the selective-readout flags.
    All,
}

/// Unpacks the ECAL fragments of a batch. What is damaged goes to `log`. It waits for the queue once.
pub fn unpack(
    queue: &Queue,
    raw: &Raw,
    cabling: &Cabling,
    read: Blocks,
    log: &mut FaultLog,
) -> Result<Unpacked> {
    unpack_from(queue, raw, |_| true, cabling, read, log)
}

/// Does the same for some FEDs.
pub(super) fn unpack_from(
    queue: &Queue,
    raw: &Raw,
    is_wanted: impl Fn(u16) -> bool,
    cabling: &Cabling,
    read: Blocks,
    log: &mut FaultLog,
) -> Result<Unpacked> {
    let (events, words, cabling) = (raw.batch.len(), raw.words(), cabling.view(queue)?);
    let listed: Vec<Fragment> =
        raw.batch.fragments_of(Subdetector::Ecal).filter(|own| is_wanted(own.fed)).collect();
    let uploaded = queue.upload(&listed)?;
    let fragments = uploaded.read();

    let mut index = queue.scratch(listed.len())?;
    let mut blocks = queue.scratch(listed.len() * TOWERS_PER_DCC)?;
    let mut crystal_count = queue.zeroed(1)?;
    let mut losses = queue.zeroed(events * READOUT_TOWERS)?;
    let kernel = IndexDcc {
        words,
        fragments,
        cabling,
        index: index.write(),
        blocks: blocks.write(),
        crystal_count: crystal_count.counters(),
        losses: losses.write(),
        log: log.view(),
    };
    queue.launch(listed.len(), kernel)?;

    let layout = DigiLayout { events: events as u32 };
    let mut present = queue.zeroed(layout.words())?;
    let mut found =
        queue.scratch(listed.iter().map(|fragment| fragment.len as usize / CRYSTAL_WORDS).sum())?;
    let kernel = CheckTowers {
        words,
        fragments,
        index: index.read(),
        blocks: blocks.read(),
        cabling,
        present: present.counters(),
        layout,
        found: found.write(),
        losses: losses.write(),
        log: log.view(),
    };
    queue.launch(blocks.len(), kernel)?;

    let mut trigger = None;
    if read == Blocks::All {
        let (mut primitives, mut flags) =
            (queue.zeroed(events * TOWERS)?, queue.zeroed(events * READOUT_UNITS)?);
        let kernel = UnpackTrigger {
            words,
            fragments,
            index: index.read(),
            cabling,
            primitives: primitives.write(),
            flags: flags.write(),
        };
        queue.launch(listed.len() * UnpackTrigger::ITEMS_PER_FRAGMENT, kernel)?;
        trigger = Some(Trigger { primitives, flags });
    }

    let order = DigiOrder::new(queue, layout, present)?;
    let (mut crystals, mut frames) = (queue.scratch(order.total())?, queue.scratch(order.total())?);
    let kernel = FillDigis {
        words,
        found: found.read(),
        crystal_count: crystal_count.read(),
        lookup: order.lookup(),
        crystals: crystals.write(),
        frames: frames.write(),
    };
    queue.launch(found.len(), kernel)?;
    Ok(Unpacked { digis: Digis { crystals, frames, order }, losses, trigger })
}
