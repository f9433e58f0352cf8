//! Fills the columns of each collection from CMSSW's objects.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use hitforge_detectors::hcal::DigiList;
use hitforge_kernels::collection::{Collection, Write};
use hitforge_kernels::ecal::columns::{Crystals, EcalDigis, SrFlags, TriggerPrimitives};
use hitforge_kernels::ecal::hit::{EcalHits, extra};
use hitforge_kernels::ecal::time::code;
use hitforge_kernels::ecal::{self, EcalId, Place};
use hitforge_kernels::hcal::HcalId;
use hitforge_kernels::hcal::collect::{HbheHits, HcalHits, HfHits};
use hitforge_kernels::hcal::digi_columns::{HcalDigis, ListHcalDigis};
use hitforge_kernels::strip::cluster::StripClusters;
use hitforge_kernels::strip::digi_columns::StripDigis;
use hitforge_kernels::strip::mode::Content;
use hitforge_raw::products::{
    Block, Cluster, EcalDigi, HcalDigi, Hit, Member, Object, Objects, ProductFile, SrFlag, StripDigi,
    TriggerPrimitive,
};
use hitforge_runtime::{Collections, Columns, Device, Extent, Queue, lists};

use crate::Result;

/// Where the objects of some events come from.
pub(super) enum Supply<'a> {
    Block(&'a mut Block),
    Nothing { events: usize },
}

impl Supply<'_> {
    fn read<T: Object>(&mut self, collection: &str) -> Result<Objects<T>> {
        match self {
            Self::Block(block) => Ok(block.read(collection)?),
            Self::Nothing { events } => Ok(Objects::empty(*events)),
        }
    }
}

/// A collection, in which the fields that are [`lacking`] have not been written.
pub(super) fn of(name: &str, supply: &mut Supply) -> Result<ArrayRef> {
    let maker = Maker { name, queue: Device::cpu().queue()? };
    match name {
        "RecHitEB" | "RecHitEE" => maker.by_row::<EcalHits, _>(supply, ecal_hit),
        "RecHitHBHE" => maker.by_row::<HbheHits, _>(supply, hbhe_hit),
        "RecHitHF" => maker.by_row::<HfHits, _>(supply, |out, row, hit| hcal_hit(&mut out.hit, row, hit)),
        "RecHitHO" => maker.by_row::<HcalHits, _>(supply, hcal_hit),
        "DigiEB" | "DigiEE" => maker.by_row::<EcalDigis, _>(supply, ecal_digi),
        "EcalTrigPrim" => maker.by_row::<TriggerPrimitives, _>(supply, primitive),
        "EcalSrFlag" => maker.by_row::<SrFlags, _>(supply, readout_flag),
        "SiStripDigi" => maker.by_row::<StripDigis, _>(supply, strip_digi),
        "SiStripCluster" => maker.clusters(&supply.read(name)?),
        _ => maker.hcal_digis(&supply.read(name)?),
    }
}

/// The fields of a collection that the file has nothing for.
pub(super) fn lacking(file: &ProductFile, collection: &str) -> Vec<&'static str> {
    const ONLY_OURS: [&str; 5] = ["quality", "statusFlags", "traw", "anodeCharge", "anodeStatus"];
    let optional: &[(_, &[_])] = match collection {
        "RecHitEB" | "RecHitEE" => {
            &[(Member::Flags, &["flags"]), (Member::Extra, &["extra", "chi2", "energyError", "timeError"])]
        }
        "RecHitHBHE" | "RecHitHF" | "RecHitHO" => &[
            (Member::Flags, &["flags"]),
            (Member::Chi2, &["chi2"]),
            (Member::RawEnergy, &["eraw"]),
            (Member::TdcTime, &["tdcTime"]),
        ],
        _ => &[],
    };
    let absent = optional.iter().filter(|(member, _)| !file.has(collection, *member));
    absent.flat_map(|(_, fields)| fields.iter().copied()).chain(ONLY_OURS).collect()
}

pub(super) fn without(collection: ArrayRef, fields: &[&str]) -> ArrayRef {
    let events = collection.as_list::<i32>();
    let rows = events.values().as_struct();
    let all = rows.fields().iter().cloned().zip(rows.columns().iter().cloned());
    let kept: Vec<_> = all.filter(|(field, _)| !fields.contains(&field.name().as_str())).collect();
    lists(events.offsets().inner().clone(), std::sync::Arc::new(arrow_array::StructArray::from(kept)))
}

struct Maker<'a> {
    name: &'a str,
    queue: Queue,
}

impl Maker<'_> {
    /// Room for the objects, in whose fields that are lists there are so many `values`.
    fn columns<C: Collection, T: Object>(&self, objects: &Objects<T>, values: usize) -> Result<Columns<C>> {
        let only = C::SCHEMA.names.iter().position(|own| *own == self.name);
        let extent = Extent { rows: objects.rows.len(), values, only, ..Extent::default() };
        Ok(Columns::with_extent(&self.queue, extent)?)
    }

    fn finish<C: Collection>(&self, offsets: &[u32], columns: Columns<C>) -> Result<ArrayRef> {
        let mut out = Collections::default();
        out.add(self.queue.copy(offsets)?, columns);
        Ok(out.download(&self.queue)?.remove(0).1)
    }

    fn by_row<C: Collection, T: Object>(
        &self,
        supply: &mut Supply,
        set: impl Fn(&mut C::With<Write>, usize, &T),
    ) -> Result<ArrayRef> {
        let objects = supply.read::<T>(self.name)?;
        let mut columns = self.columns::<C, _>(&objects, 0)?;
        {
            let mut out = columns.write();
            objects.rows.iter().enumerate().for_each(|(row, object)| set(&mut out, row, object));
        }
        self.finish(&objects.offsets, columns)
    }

    fn clusters(&self, clusters: &Objects<Cluster>) -> Result<ArrayRef> {
        let values = clusters.rows.iter().map(|cluster| cluster.amplitudes.len()).sum();
        let mut columns = self.columns::<StripClusters, _>(clusters, values)?;
        let mut out = columns.write();
        let mut end = 0;
        out.adcs.offsets[0] = 0;
        for (row, cluster) in clusters.rows.iter().enumerate() {
            out.det_id[row] = cluster.module;
            out.first_strip[row] = cluster.first_strip;
            out.size[row] = cluster.amplitudes.len().try_into().unwrap_or(u16::MAX);
            out.barycenter[row] = cluster.barycenter;
            out.charge[row] = cluster.charge;
            end += cluster.amplitudes.len();
            out.adcs.offsets[row + 1] = end as u32;
        }
        // The amplitudes are mostly in the clusters' order already.
        let mut end = 0;
        for run in clusters.rows.chunk_by(|a, b| a.amplitudes.end == b.amplitudes.start) {
            let amplitudes = &clusters.values[run[0].amplitudes.start..run[run.len() - 1].amplitudes.end];
            out.adcs.values[end..end + amplitudes.len()].copy_from_slice(amplitudes);
            end += amplitudes.len();
        }
        self.finish(&clusters.offsets, columns)
    }

    /// The frames are decoded by the kernel that lists those of our own unpacker.
    fn hcal_digis(&self, digis: &Objects<HcalDigi>) -> Result<ArrayRef> {
        let mut list = DigiList::new();
        let mut starts = vec![0];
        let mut samples = 0;
        for event in digis.events() {
            for digi in event {
                list.push_formatted(
                    digi.cell.raw(),
                    digi.readout,
                    digi.format,
                    &digis.values[digi.words.clone()],
                );
                samples += digi.format.samples();
                starts.push(samples as u32);
            }
            list.end_event();
        }
        let mut columns = self.columns::<HcalDigis, _>(digis, samples)?;
        let kernel = ListHcalDigis { digis: list.view(), starts: starts[..].into(), out: columns.write() };
        self.queue.launch(starts.len(), kernel)?;
        self.finish(&digis.offsets, columns)
    }
}

fn crystal(out: &mut Crystals<Write>, row: usize, id: EcalId) {
    out.det_id[row] = id.raw();
    match id.place() {
        Place::Barrel { ieta, iphi } => {
            out.ieta_or_ix[row] = ieta as i16;
            out.iphi_or_iy[row] = iphi as i16;
        }
        Place::Endcap { ix, iy, iz } => {
            out.ieta_or_ix[row] = ix as i16;
            out.iphi_or_iy[row] = iy as i16;
            out.iz[row] = iz as i8;
        }
    }
}

/// The energy's error in GeV that an ECAL hit's `extra` stands for, as `EcalRecHit::energyError` gives it.
pub fn energy_error(extra: u32) -> f32 {
    const GEV_PER_COUNT: [f64; 8] = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2];
    (f64::from(extra::ERROR_SIGNIFICAND.get(extra))
        * GEV_PER_COUNT[extra::ERROR_EXPONENT.get(extra) as usize]) as f32
}

fn ecal_hit(out: &mut EcalHits<Write>, row: usize, hit: &Hit) {
    crystal(&mut out.crystal, row, EcalId::from_raw(hit.id).expect("the reader has checked it"));
    out.energy[row] = hit.energy;
    out.energy_error[row] = energy_error(hit.extra);
    out.time[row] = hit.time;
    out.time_error[row] = code::error_ns(extra::TIME_CODE.get(hit.extra) as u8);
    out.chi2[row] = extra::CHI2.get(hit.extra) as f32 / extra::CHI2.max() as f32 * extra::MAX_CHI2;
    out.flags[row] = hit.flags;
    out.extra[row] = hit.extra;
}

fn hcal_hit(out: &mut HcalHits<Write>, row: usize, hit: &Hit) {
    let cell = HcalId::from_raw(hit.id).expect("the reader has checked it");
    out.det_id[row] = hit.id;
    out.ieta[row] = cell.ieta() as i8;
    out.iphi[row] = cell.iphi() as u8;
    out.depth[row] = cell.depth() as u8;
    out.energy[row] = hit.energy;
    out.time[row] = hit.time;
    out.flags[row] = hit.flags;
}

fn hbhe_hit(out: &mut HbheHits<Write>, row: usize, hit: &Hit) {
    hcal_hit(&mut out.hit, row, hit);
    out.chi2[row] = hit.chi2;
    out.raw_energy[row] = hit.raw_energy;
    out.tdc_time[row] = hit.tdc_time;
}

fn ecal_digi(out: &mut EcalDigis<Write>, row: usize, digi: &EcalDigi) {
    crystal(&mut out.crystal, row, digi.crystal);
    out.samples[row] = digi.samples;
}

fn primitive(
    out: &mut TriggerPrimitives<Write>,
    row: usize,
    &TriggerPrimitive { tower, word }: &TriggerPrimitive,
) {
    out.det_id[row] = tower.raw();
    out.ieta[row] = tower.ieta() as i16;
    out.iphi[row] = tower.iphi() as i16;
    out.compressed_et[row] = ecal::TriggerPrimitive::COMPRESSED_ET.get(word) as u8;
    out.word[row] = word;
}

fn readout_flag(out: &mut SrFlags<Write>, row: usize, flag: &SrFlag) {
    out.det_id[row] = flag.unit.raw();
    out.flag[row] = flag.flag;
}

fn strip_digi(out: &mut StripDigis<Write>, row: usize, digi: &StripDigi) {
    out.det_id[row] = digi.module;
    out.strip[row] = digi.strip;
    out.adc[row] = digi.adc;
    out.content[row] = Content::ZeroSuppressed as u8;
}
