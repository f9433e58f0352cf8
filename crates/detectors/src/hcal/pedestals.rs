//! HCAL's pedestals and their covariances, by capacitor.
//!
//! They are in fC. Those of a cell without QIE constants are in ADC counts, such that the reconstruction gets the right
//! charges from them with any constants. A SiPM's dark current is part of what is measured, unless its bias is off. So its
//! constants go to the records that the reconstruction takes them from: the effective ones, if that uses them.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::Zeroable;
use hitforge_conditions::hcal::{
    Cells, ChannelQuality, Covariances, EffectivePedestalWidths, EffectivePedestals, ElectronicsMap,
    Pedestal, PedestalCovariances, PedestalWidths, Pedestals, QieData, QieType, QieTypes,
};
use hitforge_conditions::{Kind, Record, RecordSet, Snapshot};
use hitforge_kernels::hcal::HcalId;
use hitforge_kernels::hcal::pedestals::{
    CAPACITORS, CHIPS, CODES, FIRSTS, FRAMES, PAIRS, PARTS_OF_UNIT, POSITIONS, PRODUCTS, Qie, SAMPLES,
    SECONDS, SQUARES, SumHcalPedestals, WORDS, frame_kind, pair, scale,
};
use hitforge_kernels::hcal::qie::Scale;
use hitforge_raw::EventId;
use hitforge_runtime::{Buffer, FaultLog, Queue};
use rayon::prelude::*;

use super::hardware::is_absence;
use super::{Cabling, Digis, Hcal, UnpackConfig, unpack};
use crate::pedestals::{
    Attendance, Flagged, Flags, Flaw, LEAST_EVENTS, Layout, Measured, Meter, Reading, Share, Totals, Windows,
    Wishes, covariance, judge,
};
use crate::wiring::{Group, Wiring};
use crate::{Config, Detector, DetectorId, Result, Start};

const LAYOUT: Layout = Layout { channels: HcalId::COUNT, words: WORDS };
/// Each capacitor needs so many samples.
const LEAST_SAMPLES: i128 = LEAST_EVENTS as i128 / 4;

/// The bits of `CondFormats/HcalObjects/interface/HcalChannelStatus.h` (cms-sw/cmssw 05d93b38aa2c).
const DEAD: u32 = 1 << 5;
const HOT: u32 = 1 << 6;

pub struct PedestalMeter {
    wishes: Wishes,
    unpack: UnpackConfig,
    is_effective: bool,
    cabling: Arc<Cabling>,
    wiring: Wiring,
    /// By dense index.
    qies: Arc<[Qie]>,
    statuses: Option<Arc<Cells<u32>>>,
}

/// A record, unless no source has it for this run.
fn if_any<R: Record>(snapshot: &Snapshot) -> hitforge_conditions::Result<Option<Arc<R::Data>>> {
    match snapshot.get::<R>() {
        Err(error) if is_absence::<R>(&error) => Ok(None),
        found => found.map(Some),
    }
}

fn qies(snapshot: &Snapshot) -> hitforge_conditions::Result<Arc<[Qie]>> {
    let coders = if_any::<QieData>(snapshot)?;
    let chips = if_any::<QieTypes>(snapshot)?;
    let qie = |cell: HcalId| {
        let chip = chips.as_ref().and_then(|chips| chips.get(cell));
        Some(Qie { coder: *coders.as_ref()?.get(cell)?, chips: chip.map_or(u32::MAX, |chip| 1 << chip.0) })
    };
    Ok(HcalId::all().map(|cell| qie(cell).unwrap_or(Qie::zeroed())).collect())
}

impl Meter for PedestalMeter {
    type Detector = Hcal;
    /// The inputs may be runs of different crates, so all are surveyed.
    const SURVEYS: &[u64] = &[u64::MAX];

    type Digis<'a> = Digis<'a>;
    type Guide = Windows;
    type Sums = Buffer<u32>;

    fn records(_: &Snapshot) -> Vec<Kind> {
        vec![Kind::of::<ElectronicsMap>()]
    }

    fn new(config: &Config, wishes: Wishes, snapshot: &Snapshot) -> Result<Self> {
        Ok(Self {
            wishes,
            unpack: config.hcal.unpack,
            is_effective: config.hcal.hbhe.effective_pedestals,
            cabling: Cabling::from_conditions(snapshot)?,
            wiring: Wiring::new(Hcal::channels(snapshot)?),
            qies: Arc::unwrap_or_clone(snapshot.derive((), qies)?),
            statuses: if wishes.status { snapshot.optional::<ChannelQuality>()? } else { None },
        })
    }

    fn digis<'a>(&self, queue: &Queue, start: Start<'a>, log: &mut FaultLog) -> Result<Digis<'a>> {
        match start {
            Start::Raw(raw) => unpack(queue, raw, &self.cabling, &self.unpack, log),
            Start::Digis(stored) => Digis::load(queue, stored, log),
        }
    }

    fn start(&self, queue: &Queue, pass: usize) -> Result<Buffer<u32>> {
        LAYOUT.start(queue, pass)
    }

    fn add(
        &self,
        share: &mut Share<Buffer<u32>>,
        events: &[EventId],
        digis: &Digis,
        _: usize,
        windows: &Windows,
    ) -> Result<()> {
        [&digis.hbhe, &digis.hf, &digis.ho].into_iter().try_for_each(|own| {
            windows.add(share, events, own.offsets(), |queue, pass| {
                let kernel = SumHcalPedestals { digis: own.view(), qies: queue.resident(&self.qies)?, pass };
                Ok(queue.launch(own.len(), kernel)?)
            })
        })
    }

    fn refine(&self, shares: Vec<Share<Buffer<u32>>>, _: usize, _: &Windows) -> Result<Windows> {
        Windows::of_survey(shares, LAYOUT)
    }

    fn finish(&self, shares: Vec<Share<Buffer<u32>>>, _: &Windows, out: &mut Measured) -> Result<()> {
        let totals = Totals::new(shares, LAYOUT)?;
        let mut flags = Flags::new(DetectorId::Hcal);
        let frames =
            |det_id| totals.get::<{ 2 * CHIPS }>(index(cell(det_id)), FRAMES).iter().sum::<i128>() as u64;
        let attendance = Attendance::new(&self.wiring, |group| matches!(group, Group::Board(_)), frames);
        attendance.object(DetectorId::Hcal, "boards", out);
        attendance
            .silent
            .iter()
            .for_each(|&det_id| flags.add(cell(det_id), Flaw::Dead, "sent no sound frame".into()));

        let mut parts = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        let cells = Vec::from_iter(HcalId::all()).into_par_iter();
        for (reading, own) in Vec::from_par_iter(cells.filter_map(|id| self.read(&totals, id))) {
            parts.entry((own.id.subdetector().name(), own.chip)).or_default().extend([(reading, own)]);
        }
        let mut measured = Vec::new();
        for ((subdetector, chip), (readings, constants)) in parts {
            let gets_constants =
                judge(&format!("{subdetector} {}", QieType::NAMES[chip]), &readings, &mut flags, out);
            measured.extend(
                constants.into_iter().zip(gets_constants).filter_map(|(own, gets)| gets.then_some(own)),
            );
        }
        self.add_records(&measured, out);

        let flagged = flags.into_list();
        if self.wishes.status && !flagged.is_empty() {
            out.records
                .insert::<ChannelQuality>(Cells::from_iter(flagged.iter().map(|own| self.status(own))));
        }
        out.flagged.extend(flagged);
        Ok(())
    }
}

fn cell(det_id: u32) -> HcalId {
    HcalId::from_raw(det_id).expect("the map has only cells")
}

fn index(cell: HcalId) -> usize {
    cell.dense_index().expect("the map has only cells of the detector")
}

/// What is written of a cell.
struct Constants {
    id: HcalId,
    chip: usize,
    is_adc: bool,
    means: [f64; CAPACITORS],
    covariances: [[f64; CAPACITORS]; CAPACITORS],
}

impl Constants {
    /// Converts them from units of the narrowest bin. It undoes the interpolation by which pedestals in counts are read.
    fn convert_to_counts(&mut self, scale: Scale) {
        let centre = |adc: u8| f64::from(scale.bin(adc).centre);
        let mut steps = [0.0; CAPACITORS];
        for (mean, step) in self.means.iter_mut().zip(&mut steps) {
            let below = (1..scale.max_adc()).take_while(|&adc| centre(adc) <= *mean).last().unwrap_or(0);
            *step = centre(below + 1) - centre(below);
            *mean = f64::from(below) + (*mean - centre(below)) / *step;
        }
        self.covariances = from_fn(|i| from_fn(|j| self.covariances[i][j] / (steps[i] * steps[j])));
    }
}

impl PedestalMeter {
    /// What a cell showed, if it had a frame. Frames of several chips, or in several units, give no constants.
    fn read(&self, totals: &Totals, id: HcalId) -> Option<(Reading<HcalId>, Constants)> {
        const ALL_PAIRS: usize = CAPACITORS * CAPACITORS;
        let channel = index(id);
        let frames: [i128; 2 * CHIPS] = totals.get(channel, FRAMES);
        let kinds = (0..CHIPS).flat_map(|chip| [(chip, true), (chip, false)]);
        let mut kinds = kinds.filter(|&(chip, is_in_fc)| frames[frame_kind(chip, is_in_fc)] > 0);
        let (chip, is_in_fc) = kinds.next()?;

        let [pairs, firsts, seconds, products] =
            [PAIRS, FIRSTS, SECONDS, PRODUCTS].map(|series| totals.get::<ALL_PAIRS>(channel, series));
        let unit = f64::from(PARTS_OF_UNIT);
        let mean = |own: usize| firsts[own] as f64 / pairs[own].max(1) as f64 / unit;
        let of_pair =
            |own: usize| covariance(pairs[own], products[own], firsts[own] * seconds[own]) / (unit * unit);
        let mut constants = Constants {
            id,
            chip,
            is_adc: !is_in_fc,
            means: from_fn(|i| mean(pair(i, i))),
            covariances: from_fn(|i| from_fn(|j| of_pair(pair(i, j)))),
        };

        let [samples, codes] = [SAMPLES, CODES].map(|series| totals.get::<POSITIONS>(channel, series));
        let positions = samples.iter().zip(codes).take_while(|(samples, _)| **samples > 0);
        let profile = Vec::from_iter(positions.map(|(&samples, codes)| codes as f64 / samples as f64));
        let [squares] = totals.get(channel, SQUARES);
        let of_means: f64 = profile.iter().zip(codes).map(|(mean, codes)| mean * codes as f64).sum();
        let scatter =
            ((squares as f64 - of_means).max(0.0) / samples.iter().sum::<i128>().max(1) as f64).sqrt();

        // The noise is judged in widths of the pedestal's bin.
        let adc = profile.first().map_or(0, |mean| mean.round() as u8);
        let step = |i: usize| match is_in_fc {
            true => f64::from(self.qies[channel].coder.step(scale(chip), adc, i)),
            false => f64::from(scale(chip).bin(adc).width),
        };
        let variances = (0..CAPACITORS).map(|i| constants.covariances[i][i] / (step(i) * step(i)));
        let noise = (variances.sum::<f64>() / CAPACITORS as f64).sqrt();
        let is_whole = kinds.next().is_none() && (0..CAPACITORS).all(|i| pairs[pair(i, i)] >= LEAST_SAMPLES);
        let reading = Reading {
            id,
            seen: frames.iter().sum::<i128>() as u64,
            kept: samples[0] as u64,
            profile,
            scatter,
            noise: is_whole.then_some(noise),
        };
        if !is_in_fc {
            constants.convert_to_counts(scale(chip));
        }
        Some((reading, constants))
    }

    fn add_records(&self, measured: &[Constants], out: &mut Measured) {
        fn add<R: Record<Data = Cells<V>>, V>(
            set: &mut RecordSet,
            cells: &[&Constants],
            value: fn(&Constants) -> V,
        ) {
            if !cells.is_empty() {
                set.insert::<R>(Cells::from_iter(cells.iter().map(|own| (own.id, value(own)))));
            }
        }
        let means = |own: &Constants| Pedestal::new(own.means.map(|mean| mean as f32), own.is_adc);
        let widths =
            |own: &Constants| Pedestal::new(from_fn(|i| own.covariances[i][i].sqrt() as f32), own.is_adc);
        let is_effective = |own: &&Constants| self.is_effective && own.chip == QieType::QIE11.0 as usize;
        let (effective, plain): (Vec<_>, Vec<_>) = measured.iter().partition(is_effective);
        add::<Pedestals, _>(&mut out.records, &plain, means);
        add::<PedestalWidths, _>(&mut out.records, &plain, widths);
        add::<EffectivePedestals, _>(&mut out.records, &effective, means);
        add::<EffectivePedestalWidths, _>(&mut out.records, &effective, widths);
        add::<PedestalCovariances, _>(&mut out.records, &Vec::from_iter(measured), |own| {
            Covariances::new(own.covariances.map(|row| row.map(|value| value as f32)), own.is_adc)
        });
        if let cells @ 1.. = measured.iter().filter(|own| own.is_adc).count() {
            out.warnings.push(format!(
                "hcal.qie_data has no constants for the chips of {cells} cells, so their pedestals are in ADC counts and not in fC"
            ));
        }
    }

    /// The status word of a flagged cell, which keeps the bits of the one in the conditions.
    fn status(&self, flagged: &Flagged) -> (HcalId, u32) {
        let id = cell(flagged.det_id);
        let earlier = self.statuses.as_ref().and_then(|statuses| statuses.get(id)).copied().unwrap_or(0);
        (id, earlier | if flagged.flaw == Flaw::Noisy { HOT } else { DEAD })
    }
}
