//! Digis as the collections `DigiHBHE`, `DigiHO`, `DigiHF` and `HcalTrigPrim`, and back.

use arrow_array::ArrayRef;
use hitforge_conditions::hcal::Target;
use hitforge_kernels::hcal::digi_columns::{DescribeHcalDigis, ReadHcalFrames, SAMPLE_FIELDS};
use hitforge_kernels::hcal::frame::{Encoding, Sample};
use hitforge_kernels::hcal::unpack::Group;
use hitforge_kernels::hcal::{ElectronicsId, Format};
use hitforge_runtime::{Buffer, Collections, Columns, Queue, Rows};

use super::{Collection, DigiList, Digis};
use crate::{Error, Result};

/// The name of each [`Group`]'s collection.
static NAMES: [&str; 4] = ["DigiHBHE", "DigiHO", "DigiHF", "HcalTrigPrim"];
/// Presamples that put the sample of interest past the end of any QIE8 frame.
const NO_SOI: u8 = 15;

/// The column of each member of a [`Sample`], where the collection has one.
fn sample_columns(group: Group) -> [Option<&'static str>; SAMPLE_FIELDS] {
    let (adc, capid, marks) = (Some("adc"), Some("capid"), Some("marks"));
    match group {
        Group::Hbhe => [adc, capid, Some("tdc"), None, None, marks],
        Group::Ho => [adc, capid, None, None, None, marks],
        Group::Hf => [adc, capid, Some("tdc"), Some("trailingTdc"), None, marks],
        Group::Trigger => [Some("compressedEt"), None, None, None, Some("fineGrain"), marks],
    }
}

impl Digis<'_> {
    /// Adds the four collections to the output. On a GPU this waits once for each.
    pub fn add_to(&self, queue: &Queue, out: &mut Collections) -> Result<()> {
        for (group, collection) in Group::ALL.into_iter().zip([&self.hbhe, &self.ho, &self.hf, &self.trigger])
        {
            let name = std::slice::from_ref(&NAMES[group as usize]);
            out.add(name, queue.copy(collection.offsets())?, columns(queue, collection, group)?);
        }
        Ok(())
    }

    /// The digis that [`add_to`](Self::add_to) stored. `stored` gives a collection's array, with a row for each event.
    pub fn from_stored<'s>(queue: &Queue, stored: impl Fn(&str) -> Option<&'s ArrayRef>) -> Result<Self> {
        let load = |group: Group| {
            let name = NAMES[group as usize];
            let rows = Rows::of_column(stored(name), name).ok();
            let (list, samples) =
                rows.and_then(|rows| read(&rows, group)).ok_or(Error::StoredDigis { collection: name })?;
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

fn columns(queue: &Queue, collection: &Collection, group: Group) -> Result<Columns> {
    let (digis, rows) = (collection.view(), collection.len());
    let (mut det_id, mut electronics_id) = (queue.scratch(rows)?, queue.scratch(rows)?);
    let (mut ieta, mut iphi, mut depth) = (queue.scratch(rows)?, queue.scratch(rows)?, queue.scratch(rows)?);
    let (mut encoding, mut soi, mut flags) =
        (queue.scratch(rows)?, queue.scratch(rows)?, queue.scratch(rows)?);
    let mut starts = queue.scratch(rows + 1)?;
    let describe = DescribeHcalDigis {
        digis,
        det_id: det_id.write(),
        ieta: ieta.write(),
        iphi: iphi.write(),
        depth: depth.write(),
        electronics_id: electronics_id.write(),
        encoding: encoding.write(),
        soi: soi.write(),
        flags: flags.write(),
        samples: starts.write(),
    };
    queue.launch(rows, describe)?;

    let (samples, names) = (queue.total(&mut starts)?, sample_columns(group));
    let mut lists: [Option<(Buffer<u32>, Buffer<u8>)>; SAMPLE_FIELDS] = Default::default();
    let mut read = ReadHcalFrames {
        digis,
        starts: starts.read(),
        offsets: Default::default(),
        values: Default::default(),
    };
    for (field, list) in lists.iter_mut().enumerate().filter(|(field, _)| names[*field].is_some()) {
        let (offsets, values) = list.insert((queue.scratch(rows + 1)?, queue.scratch(samples)?));
        (read.offsets[field], read.values[field]) = (offsets.write(), values.write());
    }
    queue.launch(rows + 1, read)?;

    let columns = Columns::new()
        .with("detId", det_id)
        .with("ieta", ieta)
        .with("iphi", iphi)
        .with("depth", depth)
        .with("electronicsId", electronics_id)
        .with("encoding", encoding)
        .with("soi", soi)
        .with("flags", flags);
    let lists = names.into_iter().flatten().zip(lists.into_iter().flatten());
    Ok(lists.fold(columns, |columns, (name, (offsets, values))| columns.with_lists(name, offsets, values)))
}

/// The digis and samples of a stored collection, if it is one.
fn read(rows: &Rows, group: Group) -> Option<(DigiList, Vec<Sample>)> {
    let (ids, readouts) = (rows.numbers::<u32>("detId").ok()?, rows.numbers("electronicsId").ok()?);
    let (encodings, flags) = (rows.numbers("encoding").ok()?, rows.numbers("flags").ok()?);
    let sois = rows.numbers::<i16>("soi").ok()?;
    let mut lists = Vec::new();
    for (field, name) in
        sample_columns(group).into_iter().enumerate().filter_map(|(i, name)| Some((i, name?)))
    {
        let (offsets, values) = rows.lists::<u8>(name).ok()?;
        lists.push((field, offsets, values));
    }

    let (mut digis, mut samples) = (DigiList::new(), Vec::new());
    for event in rows.offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize) {
        let sorted = ids[event.clone()].is_sorted_by(|a, b| a < b);
        for row in event {
            let (first, count) = (samples.len(), (lists[0].1[row + 1] - lists[0].1[row]) as usize);
            let encoding = Encoding::from_code(encodings[row]);
            let fits = count <= Format::MAX_SAMPLES && encoding.samples(encoding.words(count)) == count;
            let belongs = Target::from_raw(ids[row]).raw() == Some(ids[row]) && Group::of(ids[row]) == group;
            if !sorted || !fits || !belongs || encoding.is_trigger() != (group == Group::Trigger) {
                return None;
            }
            samples.resize(first + count, [0; SAMPLE_FIELDS]);
            for (field, offsets, values) in &lists {
                let values = values[offsets[row] as usize..offsets[row + 1] as usize].get(..count)?;
                samples[first..].iter_mut().zip(values).for_each(|(sample, &value)| sample[*field] = value);
            }
            let format = Format::new(
                encoding,
                count,
                u8::try_from(sois[row]).map_or(NO_SOI, |soi| soi.min(NO_SOI)),
                flags[row],
            );
            digis.push_formatted(ids[row], ElectronicsId::from_raw(readouts[row]), format, &[]);
        }
        digis.end_event();
    }
    Some((digis, bytemuck::cast_vec(samples)))
}
