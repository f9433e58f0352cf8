//! From a batch's HCAL fragments to its digis. [`hitforge_kernels::hcal::unpack`] tells how.

use hitforge_kernels::fed::{Fragment, Subdetector};
use hitforge_kernels::hcal::unpack::{
    BOARDS_PER_FED, Board, CablingView, Fragments, GatherHcalDigis, Group, IndexHcalBoards, ListHcalChannels,
    MarkHcalClaims, Places, SettleHcalRepeats,
};
use hitforge_runtime::{Buffer, FaultLog, Queue, Ranked};
use serde::{Deserialize, Serialize};

use super::{Cabling, Collection, Digis};
use crate::Result;
use crate::chain::Raw;

/// The threads of a GPU that share a board, which has about a hundred frames.
const GPU_PARTS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnpackConfig {
    /// Whether QIE8 and QIE11 frames with a link or capacitor error are dropped, each with a fault, as in CMSSW. If not, they become
    /// digis with those flags, and their hits may be wrong. QIE10 frames are never dropped.
    pub filter_data_quality: bool,
}

impl Default for UnpackConfig {
    fn default() -> Self {
        Self { filter_data_quality: true }
    }
}

/// The boards of each fragment, and for a prefix sum the room that each one's digis need.
pub(super) fn index_boards(
    queue: &Queue,
    fragments: Fragments,
    cabling: CablingView,
    count: usize,
    log: &mut FaultLog,
) -> Result<(Buffer<Board>, Buffer<u32>)> {
    let mut boards = queue.scratch(count)?;
    let mut counts = queue.scratch(count + 1)?;
    let kernel = IndexHcalBoards {
        fragments,
        cabling,
        boards: boards.write(),
        counts: counts.write(),
        log: log.view(),
    };
    queue.launch(count, kernel)?;
    Ok((boards, counts))
}

/// Unpacks the HCAL fragments of a batch. The digis point into `raw`. On a GPU this waits twice.
pub fn unpack<'a>(
    queue: &Queue,
    raw: &'a Raw,
    cabling: &Cabling,
    config: &UnpackConfig,
    log: &mut FaultLog,
) -> Result<Digis<'a>> {
    let list: Vec<Fragment> = raw.batch.fragments_of(Subdetector::Hcal).collect();
    let (events, slots) = (raw.batch.len(), list.len() * BOARDS_PER_FED);
    let list = queue.upload(&list)?;
    let (fragments, map) = (Fragments { list: list.read(), words: raw.words() }, cabling.view(queue)?);

    let (boards, mut offsets) = index_boards(queue, fragments, map, slots, log)?;

    let parts = if queue.is_wide() { GPU_PARTS } else { 1 };
    let items = slots * parts as usize;
    let (mut listed, mut extents) = (queue.scratch(queue.total(&mut offsets)?)?, queue.scratch(items)?);
    let (mut claims, mut count) = (queue.filled(events * map.places.count(), 0xff)?, queue.zeroed(1)?);
    let channels = ListHcalChannels {
        fragments,
        boards: boards.read(),
        parts,
        offsets: offsets.read(),
        cabling: map,
        filter: config.filter_data_quality,
        listed: listed.write(),
        extents: extents.write(),
        claims: claims.counters(),
        count: count.counters(),
        log: log.view(),
    };
    queue.launch(items / ListHcalChannels::parts_per_item(parts), channels)?;

    let per_event = map.places.count() / Places::BLOCK;
    let mut claimed = queue.scratch(events * per_event)?;
    queue.launch(claimed.len(), MarkHcalClaims { claims: claims.read(), claimed: claimed.write() })?;
    let claimed = Ranked::new(queue, claimed)?;
    let first_blocks =
        |event| Group::ALL.map(|group| (event * per_event + map.places.blocks(group).start) as u32);
    let first_blocks =
        Vec::from_iter((0..events).flat_map(first_blocks).chain([(events * per_event) as u32]));
    let count = queue.download(count)?;
    // The claims before each collection of each event, and last all of them.
    let before = queue.to_vec(&claimed.before(queue, &first_blocks)?)?;
    if count.wait()?[0] > before[before.len() - 1] {
        for reports in [false, true] {
            let repeats = SettleHcalRepeats {
                reports,
                fragments: fragments.list,
                parts,
                extents: extents.read(),
                listed: listed.read(),
                claims: claims.counters(),
                cabling: map,
                log: log.view(),
            };
            queue.launch(items, repeats)?;
        }
    }

    let gather = |group: Group| -> Result<_> {
        let blocks = map.places.blocks(group);
        let mut offsets = vec![0];
        for event in 0..events {
            let own = event * Group::ALL.len() + group as usize;
            offsets.push(offsets[event] + before[own + 1] - before[own]);
        }
        let (mut digis, device_offsets) = (queue.scratch(offsets[events] as usize)?, queue.copy(&offsets)?);
        let kernel = GatherHcalDigis {
            listed: listed.read(),
            claims: claims.read(),
            claimed: claimed.view(),
            ids: queue.resident(&cabling.sorted)?,
            first_block: blocks.start as u32,
            blocks: blocks.len() as u32,
            offsets: device_offsets.read(),
            digis: digis.write(),
        };
        queue.launch(events * blocks.len() * Places::BLOCK, kernel)?;
        Ok(Collection::in_batch(raw, digis, offsets, device_offsets))
    };
    Ok(Digis {
        hbhe: gather(Group::Hbhe)?,
        ho: gather(Group::Ho)?,
        hf: gather(Group::Hf)?,
        trigger: gather(Group::Trigger)?,
    })
}
