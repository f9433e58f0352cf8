//! ECAL's products as collections of the output, and its digis back from there.

use arrow_array::RecordBatch;
use bytemuck::Pod;
use hitforge_kernels::collection::Write;
use hitforge_kernels::ecal::columns::{
    Coordinates, Crystals, DigiColumns, EcalDigis, SrFlags, TriggerPrimitives, Uncalibrated,
    UncalibratedColumns,
};
use hitforge_kernels::ecal::dcc::TowerLosses;
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::multifit::Fit;
use hitforge_kernels::ecal::time::Time;
use hitforge_kernels::ecal::{
    EcalId, Frame, READOUT_TOWERS, READOUT_UNITS, ReadoutUnit, SrFlag, TOWERS, TowerId, TriggerPrimitive,
};
use hitforge_kernels::fault::Fault;
use hitforge_runtime::{Buffer, Collections, Columns, FaultLog, Queue, Table};

use super::hits::Hits;
use super::{Digis, Trigger, Unpacked};
use crate::{Error, Result, StoredDigis};

fn add_coordinates(queue: &Queue, rows: usize, crystals: Crystals<Write>) -> Result<()> {
    Ok(queue.launch(rows, Coordinates { crystals })?)
}

impl Hits {
    pub fn add_to(mut self, queue: &Queue, out: &mut Collections) -> Result<()> {
        add_coordinates(queue, self.order.total(), self.columns.write().crystal)?;
        out.add(self.order.offsets, self.columns);
        Ok(())
    }
}

/// Adds `UncalibEB` and `UncalibEE`, with a row for each digi.
pub(super) fn add_uncalibrated(
    queue: &Queue,
    digis: &Digis,
    fits: &Buffer<Fit>,
    times: &Buffer<Time>,
    out: &mut Collections,
) -> Result<()> {
    let mut columns = Columns::<Uncalibrated>::new(queue, digis.len())?;
    let crystals = digis.crystals.read();
    let kernel =
        UncalibratedColumns { crystals, fits: fits.read(), times: times.read(), out: columns.write() };
    queue.launch(digis.len(), kernel)?;
    add_coordinates(queue, digis.len(), columns.write().crystal)?;
    out.add(queue.copy(&digis.order.host_offsets)?, columns);
    Ok(())
}

impl Unpacked {
    /// Adds `DigiEB` and `DigiEE`, and with the trigger's data also `EcalTrigPrim` and `EcalSrFlag`.
    pub fn add_to(&self, queue: &Queue, out: &mut Collections) -> Result<()> {
        let digis = &self.digis;
        let mut columns = Columns::<EcalDigis>::new(queue, digis.len())?;
        let kernel = DigiColumns {
            crystals: digis.crystals.read(),
            frames: digis.frames.read(),
            out: columns.write(),
        };
        queue.launch(digis.len(), kernel)?;
        add_coordinates(queue, digis.len(), columns.write().crystal)?;
        out.add(queue.copy(&digis.order.host_offsets)?, columns);
        self.trigger.as_ref().map_or(Ok(()), |trigger| add_trigger(queue, trigger, out))
    }

    /// The stored digis of a job, which count as channels with data.
    pub(super) fn load(queue: &Queue, stored: &StoredDigis, log: &mut FaultLog) -> Result<Self> {
        let unpacked = Self::from_stored(queue, stored.table, stored.faults)?;
        log.count(EcalKind::Channels, unpacked.digis.len());
        Ok(unpacked)
    }

    /// What [`add_to`](Self::add_to) stored, from `events` with a row each, and their `faults`.
    pub fn from_stored(queue: &Queue, events: &RecordBatch, faults: &[Fault]) -> Result<Self> {
        let count = events.num_rows();
        let mut digis = vec![Vec::new(); count];
        for name in ["DigiEB", "DigiEE"] {
            let table = Table::<EcalDigis>::of(events, name)?;
            let stored = table.columns();
            for (event, row) in rows(table.events()) {
                let crystal = valid(name, stored.crystal.det_id[row], EcalId::from_raw)?;
                digis[event].push((crystal, Frame::from_words(stored.samples[row])));
            }
        }

        let mut primitives = vec![TriggerPrimitive::default(); count * TOWERS];
        let table = Table::<TriggerPrimitives>::of(events, "EcalTrigPrim")?;
        let stored = table.columns();
        for (event, row) in rows(table.events()) {
            let tower = valid("EcalTrigPrim", stored.det_id[row], TowerId::from_raw)?;
            primitives[event * TOWERS + tower.index()] = TriggerPrimitive::new(stored.word[row]);
        }

        let mut flags = vec![SrFlag::default(); count * READOUT_UNITS];
        let table = Table::<SrFlags>::of(events, "EcalSrFlag")?;
        let stored = table.columns();
        for (event, row) in rows(table.events()) {
            let unit = valid("EcalSrFlag", stored.det_id[row], ReadoutUnit::from_raw)?;
            flags[event * READOUT_UNITS + unit.index()] = SrFlag::new(stored.flag[row]);
        }

        let mut losses = vec![TowerLosses::default(); count * READOUT_TOWERS];
        faults.iter().for_each(|&fault| TowerLosses::note(&mut losses.as_mut_slice().into(), fault));
        Ok(Self {
            digis: Digis::from_host(queue, &digis)?,
            losses: queue.copy(&losses)?,
            trigger: Some(Trigger { primitives: queue.copy(&primitives)?, flags: queue.copy(&flags)? }),
        })
    }
}

/// Each row with its event.
fn rows(events: impl Iterator<Item = std::ops::Range<usize>>) -> impl Iterator<Item = (usize, usize)> {
    events.enumerate().flat_map(|(event, rows)| rows.map(move |row| (event, row)))
}

fn valid<T>(collection: &'static str, id: u32, from_raw: fn(u32) -> Option<T>) -> Result<T> {
    from_raw(id).ok_or(Error::StoredDigis { collection })
}

fn add_trigger(queue: &Queue, trigger: &Trigger, out: &mut Collections) -> Result<()> {
    let (offsets, rows) = present(queue, &trigger.primitives, TOWERS, |index, primitive| {
        Some((TowerId::from_index(index)?, primitive.word()?))
    })?;
    let columns = Columns::<TriggerPrimitives>::from_host(queue, rows.len(), |mut out| {
        for (row, (tower, word)) in rows.into_iter().enumerate() {
            out.det_id[row] = tower.raw();
            out.ieta[row] = tower.ieta() as i16;
            out.iphi[row] = tower.iphi() as i16;
            out.compressed_et[row] = TriggerPrimitive::COMPRESSED_ET.get(word) as u8;
            out.word[row] = word;
        }
    })?;
    out.add(offsets, columns);

    let (offsets, rows) = present(queue, &trigger.flags, READOUT_UNITS, |index, flag| {
        let flag = flag.value()?;
        Some((ReadoutUnit::from_index(index)?, flag))
    })?;
    let columns = Columns::<SrFlags>::from_host(queue, rows.len(), |mut out| {
        for (row, (unit, flag)) in rows.into_iter().enumerate() {
            out.det_id[row] = unit.raw();
            out.flag[row] = flag;
        }
    })?;
    out.add(offsets, columns);
    Ok(())
}

/// The event offsets and the rows of a table with `width` cells an event, some of them empty.
fn present<T: Pod, R>(
    queue: &Queue,
    table: &Buffer<T>,
    width: usize,
    row: impl Fn(usize, T) -> Option<R>,
) -> Result<(Buffer<u32>, Vec<R>)> {
    let mut offsets = vec![0];
    let mut rows = Vec::with_capacity(table.len());
    for cells in queue.to_vec(table)?.chunks(width) {
        rows.extend(cells.iter().enumerate().filter_map(|(index, &cell)| row(index, cell)));
        offsets.push(rows.len() as u32);
    }
    Ok((queue.copy(&offsets)?, rows))
}
