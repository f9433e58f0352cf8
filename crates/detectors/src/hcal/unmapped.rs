//! From a batch's HCAL fragments to digis that have only their electronics ids.

use hitforge_kernels::fed::{Fragment, Subdetector};
use hitforge_kernels::hcal::unpack::{BOARDS_PER_FED, Fragments, Group, ListUnmappedFrames};
use hitforge_runtime::{FaultLog, Queue};

use super::unpack::index_boards;
use super::{Cabling, Collection, Digis, UnpackConfig};
use crate::Result;
use crate::chain::Raw;

/// Unpacks every frame of a batch. The digis of an event are in FED and byte order, and their ids are 0. Those of QIE10
/// are HF's, and those of the other chips HB's and HE's. On a GPU this waits once for each collection.
pub fn unpack_without_map<'a>(
    queue: &Queue,
    raw: &'a Raw,
    config: &UnpackConfig,
    log: &mut FaultLog,
) -> Result<Digis<'a>> {
    let list: Vec<Fragment> = raw.batch.fragments_of(Subdetector::Hcal).collect();
    let slots = list.len() * BOARDS_PER_FED;
    let first_slot = |event| list.partition_point(|own| (own.event as usize) < event) * BOARDS_PER_FED;
    let first_slots: Vec<_> = (0..=raw.batch.len()).map(|event| first_slot(event) as u32).collect();
    let uploaded = queue.upload(&list)?;
    let fragments = Fragments { list: uploaded.read(), words: raw.words() };
    let (boards, _) = index_boards(queue, fragments, Cabling::empty().view(queue)?, slots, log)?;

    let mut collection = |group: Group| -> Result<_> {
        let mut starts = queue.scratch(slots + 1)?;
        let count = ListUnmappedFrames {
            fragments,
            boards: boards.read(),
            group: group as u32,
            filter: config.filter_data_quality,
            reports: group == Group::Hbhe,
            counts: starts.write(),
            starts: Default::default(),
            digis: Default::default(),
            log: log.view(),
        };
        queue.launch(slots, count)?;
        queue.prefix_sum(&mut starts)?;
        let device_offsets = queue.pick(&starts, &first_slots)?;
        let offsets = queue.to_vec(&device_offsets)?;

        let mut digis = queue.scratch(offsets[offsets.len() - 1] as usize)?;
        let fill = ListUnmappedFrames {
            fragments,
            boards: boards.read(),
            group: group as u32,
            filter: config.filter_data_quality,
            reports: false,
            counts: Default::default(),
            starts: starts.read(),
            digis: digis.write(),
            log: log.view(),
        };
        queue.launch(slots, fill)?;
        Ok(Collection::in_batch(raw, digis, offsets, device_offsets))
    };
    Ok(Digis {
        hbhe: collection(Group::Hbhe)?,
        ho: collection(Group::Ho)?,
        hf: collection(Group::Hf)?,
        trigger: collection(Group::Trigger)?,
    })
}
