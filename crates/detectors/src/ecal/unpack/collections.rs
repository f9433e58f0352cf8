//! Digis, trigger primitives and flags as collections of the output, and back.

use arrow_array::RecordBatch;
use hitforge_kernels::ecal::dcc::TowerLosses;
use hitforge_kernels::ecal::{
    DigiColumns, EcalId, Frame, READOUT_TOWERS, READOUT_UNITS, ReadoutUnit, SAMPLES, SrFlag, TOWERS, TowerId,
    TriggerPrimitive,
};
use hitforge_kernels::fault::Fault;
use hitforge_runtime::{Buffer, Collections, Columns, Element, Queue, Rows};

use super::{Trigger, Unpacked};
use crate::ecal::Digis;
use crate::ecal::coordinates::crystal_columns;
use crate::{Error, Result};

const BARREL: &str = "DigiEB";
const ENDCAPS: &str = "DigiEE";
const PRIMITIVES: &str = "EcalTrigPrim";
const FLAGS: &str = "EcalSrFlag";

impl Unpacked {
    /// Adds `DigiEB` and `DigiEE`, and with the trigger's data also `EcalTrigPrim` and `EcalSrFlag`.
    pub fn add_collections(&self, queue: &Queue, out: &mut Collections) -> Result<()> {
        add_digis(queue, &self.digis, out)?;
        self.trigger.as_ref().map_or(Ok(()), |trigger| add_trigger(queue, trigger, out))
    }

    /// What [`add_collections`](Self::add_collections) stored, from `events` with a row each, and their `faults`.
    pub fn from_collections(queue: &Queue, events: &RecordBatch, faults: &[Fault]) -> Result<Self> {
        let count = events.num_rows();
        let mut digis = vec![Vec::new(); count];
        for name in [BARREL, ENDCAPS] {
            each_row(
                events,
                name,
                |rows| Ok(rows.arrays::<u16, SAMPLES>("samples")?),
                |event, id, samples| {
                    digis[event].push((EcalId::from_raw(id)?, Frame::from_words(samples)));
                    Some(())
                },
            )?;
        }
        let mut primitives = vec![TriggerPrimitive::default(); count * TOWERS];
        each_row(
            events,
            PRIMITIVES,
            |rows| Ok(rows.numbers::<u16>("word")?),
            |event, id, word| {
                primitives[event * TOWERS + TowerId::from_raw(id)?.index()] = TriggerPrimitive::new(word);
                Some(())
            },
        )?;
        let mut flags = vec![SrFlag::default(); count * READOUT_UNITS];
        each_row(
            events,
            FLAGS,
            |rows| Ok(rows.numbers::<u8>("flag")?),
            |event, id, flag| {
                flags[event * READOUT_UNITS + ReadoutUnit::from_raw(id)?.index()] = SrFlag::new(flag);
                Some(())
            },
        )?;
        let mut losses = vec![TowerLosses::default(); count * READOUT_TOWERS];
        faults.iter().for_each(|&fault| TowerLosses::note(&mut losses, fault));
        Ok(Self {
            digis: Digis::from_host(queue, &digis)?,
            losses: queue.copy(&losses)?,
            trigger: Some(Trigger { primitives: queue.copy(&primitives)?, flags: queue.copy(&flags)? }),
        })
    }
}

fn add_digis(queue: &Queue, digis: &Digis, out: &mut Collections) -> Result<()> {
    let (mut det_id, mut samples) = (queue.scratch(digis.len())?, queue.scratch(digis.len())?);
    let (crystals, frames) = (digis.crystals.read(), digis.frames.read());
    queue.launch(
        digis.len(),
        DigiColumns { crystals, frames, det_id: det_id.write(), samples: samples.write() },
    )?;
    let columns = crystal_columns(queue, det_id)?.with("samples", samples.cast::<[u16; SAMPLES]>());
    out.add(&[BARREL, ENDCAPS], queue.copy(&digis.order.host_offsets)?, columns);
    Ok(())
}

fn add_trigger(queue: &Queue, trigger: &Trigger, out: &mut Collections) -> Result<()> {
    let (offsets, rows) = present(queue, &trigger.primitives, TOWERS, |index, primitive| {
        Some((TowerId::from_index(index)?, primitive.word()?))
    })?;
    let columns = Columns::new()
        .with("detId", column(queue, &rows, |(tower, _)| tower.raw())?)
        .with("ieta", column(queue, &rows, |(tower, _)| tower.ieta() as i16)?)
        .with("iphi", column(queue, &rows, |(tower, _)| tower.iphi() as i16)?)
        .with(
            "compressedEt",
            column(queue, &rows, |(_, word)| TriggerPrimitive::COMPRESSED_ET.get(word) as u8)?,
        )
        .with("word", column(queue, &rows, |(_, word)| word)?);
    out.add(&[PRIMITIVES], offsets, columns);

    let (offsets, rows) = present(queue, &trigger.flags, READOUT_UNITS, |index, flag| {
        let flag = flag.value()?;
        Some((ReadoutUnit::from_index(index)?, flag))
    })?;
    let columns = Columns::new()
        .with("detId", column(queue, &rows, |(unit, _)| unit.raw())?)
        .with("flag", column(queue, &rows, |(_, flag)| flag)?);
    out.add(&[FLAGS], offsets, columns);
    Ok(())
}

/// The event offsets and the rows of a table with `width` cells an event, some of them empty.
fn present<T: bytemuck::Pod, R>(
    queue: &Queue,
    table: &Buffer<T>,
    width: usize,
    row: impl Fn(usize, T) -> Option<R>,
) -> Result<(Buffer<u32>, Vec<R>)> {
    let (mut offsets, mut rows) = (vec![0], Vec::with_capacity(table.len()));
    for cells in queue.to_vec(table)?.chunks(width) {
        rows.extend(cells.iter().enumerate().filter_map(|(index, &cell)| row(index, cell)));
        offsets.push(rows.len() as u32);
    }
    Ok((queue.copy(&offsets)?, rows))
}

fn column<R: Copy, T: Element>(queue: &Queue, rows: &[R], value: impl Fn(R) -> T) -> Result<Buffer<T>> {
    Ok(queue.copy(&rows.iter().copied().map(value).collect::<Vec<_>>())?)
}

/// Gives `take` the event, the id and the value of a `field` in each row of a stored collection. It answers `None` to
/// an id that names nothing.
fn each_row<T: Copy>(
    events: &RecordBatch,
    name: &str,
    field: impl FnOnce(&Rows) -> Result<&[T]>,
    mut take: impl FnMut(usize, u32, T) -> Option<()>,
) -> Result<()> {
    let rows = Rows::of(events, name)?;
    let (ids, values) = (rows.numbers::<u32>("detId")?, field(&rows)?);
    for (event, ends) in rows.offsets.windows(2).enumerate() {
        let own = ends[0] as usize..ends[1] as usize;
        for (&id, &value) in ids[own.clone()].iter().zip(&values[own]) {
            take(event, id, value).ok_or_else(|| {
                Error::argument(name, format!("of the input holds {id:#x}, which is no valid id"))
            })?;
        }
    }
    Ok(())
}
