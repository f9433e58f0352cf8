//! Digis as the collections `DigiHBHE`, `DigiHO`, `DigiHF` and `HcalTrigPrim`, and back.

use arrow_array::RecordBatch;
use hitforge_conditions::hcal::Target;
use hitforge_kernels::collection::Collection as _;
use hitforge_kernels::hcal::digi_columns::{CountHcalSamples, HcalDigis, ListHcalDigis};
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::frame::{Encoding, Sample};
use hitforge_kernels::hcal::unpack::Group;
use hitforge_kernels::hcal::{ElectronicsId, Format};
use hitforge_runtime::{Collections, Columns, Extent, FaultLog, Queue, Table};

use super::charges::Chips;
use super::{DigiList, Digis};
use crate::{Error, Result, StoredDigis};

/// Presamples that put the sample of interest past the end of any QIE8 frame.
const NO_SOI: u8 = 15;

impl Digis<'_> {
    /// Adds the four collections to the output. On a GPU this waits once for each.
    pub fn add_to(&self, queue: &Queue, out: &mut Collections) -> Result<()> {
        self.add_with_charges(queue, None, out)
    }

    /// Does the same. With `chips`, a collection whose charges the job names gets them.
    pub(super) fn add_with_charges(
        &self,
        queue: &Queue,
        chips: Option<&Chips>,
        out: &mut Collections,
    ) -> Result<()> {
        for (group, collection) in [&self.hbhe, &self.ho, &self.hf, &self.trigger].into_iter().enumerate() {
            let digis = collection.view();
            let rows = collection.len();
            let mut starts = queue.scratch(rows + 1)?;
            queue.launch(rows, CountHcalSamples { digis, counts: starts.write() })?;
            let extent =
                Extent { rows, values: queue.total(&mut starts)?, only: Some(group), ..Extent::default() };
            let mut columns = Columns::<HcalDigis>::with_extent(queue, extent)?;
            queue.launch(rows + 1, ListHcalDigis { digis, starts: starts.read(), out: columns.write() })?;
            out.add(queue.copy(collection.offsets())?, columns);
            if let Some(chips) =
                chips.filter(|_| out.choice().names(<HcalDigis>::SCHEMA.names[group], "charge"))
            {
                out.widen_last(chips.charges(queue, collection)?);
            }
        }
        Ok(())
    }

    /// The stored digis of a job, which count as channels with data.
    pub(super) fn load(queue: &Queue, stored: &StoredDigis, log: &mut FaultLog) -> Result<Self> {
        let digis = Self::from_stored(queue, stored.table)?;
        log.count(HcalKind::Channels, digis.hbhe.len() + digis.hf.len() + digis.ho.len());
        Ok(digis)
    }

    /// The digis that [`add_to`](Self::add_to) stored, from `events` with a row each.
    pub fn from_stored(queue: &Queue, events: &RecordBatch) -> Result<Self> {
        let load = |group: Group| {
            let collection = <HcalDigis>::SCHEMA.names[group as usize];
            let table = Table::<HcalDigis>::of(events, collection)?;
            if table.events().flatten().next().is_some_and(|first| table.columns().det_id[first] == 0) {
                return Err(Error::UnmappedDigis { collection });
            }
            let (list, samples) = read(&table, group).ok_or(Error::StoredDigis { collection })?;
            list.upload_samples(queue, &samples)
        };
        Ok(Self {
            hbhe: load(Group::Hbhe)?,
            ho: load(Group::Ho)?,
            hf: load(Group::Hf)?,
            trigger: load(Group::Trigger)?,
        })
    }
}

/// The digis and samples of a stored collection, if they are in order.
fn read(table: &Table<HcalDigis>, group: Group) -> Option<(DigiList, Vec<Sample>)> {
    let mut stored = table.columns();
    let mut digis = DigiList::new();
    let mut samples = Vec::new();
    for event in table.events() {
        let is_sorted = stored.det_id[event.clone()].is_sorted_by(|a, b| a < b);
        for row in event {
            let id = stored.det_id[row];
            let count = stored.adc.of(row).len();
            let encoding = Encoding::from_code(stored.encoding[row]);
            let fits = count <= Format::MAX_SAMPLES && encoding.samples(encoding.words(count)) == count;
            let belongs = Target::from_raw(id).raw() == Some(id) && Group::of(id) == group;
            if !is_sorted || !fits || !belongs || encoding.is_trigger() != (group == Group::Trigger) {
                return None;
            }
            let first = samples.len();
            samples.resize(first + count, [0; size_of::<Sample>()]);
            for (member, lists) in
                stored.samples().iter().enumerate().filter(|(_, own)| !own.offsets.is_empty())
            {
                let values = lists.of(row).get(..count)?;
                samples[first..].iter_mut().zip(values).for_each(|(sample, &value)| sample[member] = value);
            }
            let presamples = u8::try_from(stored.soi[row]).map_or(NO_SOI, |soi| soi.min(NO_SOI));
            let format = Format::new(encoding, count, presamples, stored.flags[row]);
            digis.push_formatted(id, ElectronicsId::from_raw(stored.electronics_id[row]), format, &[]);
        }
        digis.end_event();
    }
    Some((digis, bytemuck::cast_vec(samples)))
}
