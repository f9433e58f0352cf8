//! ECAL's pedestals, noise and correlation of samples, for each gain.
//!
//! The covariance at a distance of d samples is the mean of those of the pairs (k, k + d), each about its own samples' means.
//! The noise is its root at d = 0. A part's correlation is the ratio of those covariances, summed over its sound crystals.

use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hitforge_conditions::ecal::{
    ChannelStatus, ElectronicsMap, NOT_MEASURED, Part, Pedestal, Pedestals, SamplesCorrelation,
    is_correlation,
};
use hitforge_conditions::{Kind, Record, Snapshot, Table};
use hitforge_kernels::ecal::hit::status_code;
use hitforge_kernels::ecal::pedestals::{
    CHANNELS, COUNTS, FRAMES, GAINS, PRODUCTS, SumEcalPedestals, WORDS, channel,
};
use hitforge_kernels::ecal::{CHANNELS_PER_TOWER, CRYSTALS, EcalId, SAMPLES};
use hitforge_raw::EventId;
use hitforge_runtime::{Buffer, FaultLog, Queue};
use rayon::prelude::*;

use super::{Blocks, Cabling, Digis, Ecal, Unpacked, unpack};
use crate::pedestals::{
    Attendance, Flagged, Flags, Flaw, LEAST_EVENTS, Layout, Measured, Meter, Reading, Share, Totals, Windows,
    Wishes, covariance, judge,
};
use crate::wiring::{Group, Wiring};
use crate::{Config, Detector, DetectorId, Result, Start};

const LAYOUT: Layout = Layout { channels: CHANNELS, words: WORDS };
const GAIN_NAMES: [u32; GAINS] = [12, 6, 1];

/// The codes of `CondFormats/EcalObjects/interface/EcalChannelStatusCode.h` (cms-sw/cmssw ee711360ee93).
const NOISY: u16 = 3;
const FIXED_GAIN_6: u16 = 8;
const FIXED_GAIN_1: u16 = 9;
const NOT_RESPONDING: u16 = 11;
const NO_DATA_LINK: u16 = 13;

pub struct PedestalMeter {
    wishes: Wishes,
    cabling: Cabling,
    wiring: Wiring,
    map: Arc<<ElectronicsMap as Record>::Data>,
    statuses: Option<Arc<Table<EcalId, u16>>>,
}

impl Meter for PedestalMeter {
    type Detector = Ecal;
    /// A run may go through the gains, or through the FEDs, so all of it is surveyed.
    const SURVEYS: &[u64] = &[u64::MAX];

    type Digis<'a> = Digis;
    type Guide = Windows;
    type Sums = Buffer<u32>;

    fn records(_: &Snapshot) -> Vec<Kind> {
        vec![Kind::of::<ElectronicsMap>()]
    }

    fn new(_: &Config, wishes: Wishes, snapshot: &Snapshot) -> Result<Self> {
        Ok(Self {
            wishes,
            cabling: Cabling::from_conditions(snapshot)?,
            wiring: Wiring::new(Ecal::channels(snapshot)?),
            map: snapshot.get::<ElectronicsMap>()?,
            statuses: snapshot.optional::<ChannelStatus>()?,
        })
    }

    fn digis<'a>(&self, queue: &Queue, start: Start<'a>, log: &mut FaultLog) -> Result<Digis> {
        match start {
            Start::Raw(raw) => Ok(unpack(queue, raw, &self.cabling, Blocks::Crystals, log)?.digis),
            Start::Digis(stored) => Ok(Unpacked::load(queue, stored, log)?.digis),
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
        windows.add(share, events, &digis.order.host_offsets, |queue, pass| {
            let kernel =
                SumEcalPedestals { crystals: digis.crystals.read(), frames: digis.frames.read(), pass };
            Ok(queue.launch(digis.len(), kernel)?)
        })
    }

    fn refine(&self, shares: Vec<Share<Buffer<u32>>>, _: usize, _: &Windows) -> Result<Windows> {
        Windows::of_survey(shares, LAYOUT)
    }

    fn finish(&self, shares: Vec<Share<Buffer<u32>>>, _: &Windows, out: &mut Measured) -> Result<()> {
        let totals = Totals::new(shares, LAYOUT)?;
        let mut flags = Flags::new(DetectorId::Ecal);
        let codes = self.flag_silent(&totals, &mut flags, out);
        let mut pedestals = BTreeMap::new();
        let mut correlations = [[[NOT_MEASURED; SAMPLES]; GAINS]; 2];
        for part in Part::ALL {
            for gain in 0..GAINS {
                let crystals =
                    EcalId::all().filter(|&id| Part::of(id) == part && !codes.contains_key(&id.raw()));
                let (readings, moments): (Vec<_>, Vec<_>) =
                    Vec::from_iter(crystals).into_par_iter().filter_map(|id| read(&totals, id, gain)).unzip();
                let name = format!("{} gain {}", part.name(), GAIN_NAMES[gain]);
                let gets_constants = judge(&name, &readings, &mut flags, out);
                let mut sound = Vec::new();
                for ((reading, own), _) in
                    readings.iter().zip(moments).zip(gets_constants).filter(|(_, gets)| *gets)
                {
                    let unknown = [Pedestal { mean: NOT_MEASURED, rms: NOT_MEASURED }; GAINS];
                    let (_, gains) = pedestals.entry(reading.id.raw()).or_insert((reading.id, unknown));
                    gains[gain] = Pedestal { mean: own.mean as f32, rms: own.covariances[0].sqrt() as f32 };
                    sound.extend((!flags.has(reading.id)).then_some(own));
                }
                if let Some(measured) = correlation(&sound) {
                    correlations[part as usize][gain] = measured;
                }
            }
        }

        if !pedestals.is_empty() {
            out.records.insert::<Pedestals>(Table::from_iter(pedestals.into_values()));
        }
        if correlations.as_flattened().iter().any(|gain| gain[0].is_finite()) {
            out.records.insert::<SamplesCorrelation>(Table::of_parts(correlations));
        }
        let flagged = flags.into_list();
        if self.wishes.status && !flagged.is_empty() {
            let statuses = flagged.iter().map(|own| self.status(own, codes.get(&own.det_id).copied()));
            out.records.insert::<ChannelStatus>(Table::from_iter(statuses));
        }
        out.flagged.extend(flagged);
        Ok(())
    }
}

fn crystal(det_id: u32) -> EcalId {
    EcalId::from_raw(det_id).expect("the map has only crystals")
}

impl PedestalMeter {
    /// Flags the crystals that sent nothing, or nothing in gain 12, and gives their status codes by id.
    fn flag_silent(&self, totals: &Totals, flags: &mut Flags, out: &mut Measured) -> BTreeMap<u32, u16> {
        let in_each_gain =
            |index: usize| from_fn(|gain| totals.get::<1>(channel(index, gain), FRAMES)[0] as u64);
        let frames: Vec<[u64; GAINS]> = (0..CRYSTALS).into_par_iter().map(in_each_gain).collect();
        let frames = |det_id: u32| frames[crystal(det_id).index()];
        let is_fed = |group: &Group| matches!(group, Group::Fed(_));
        let attendance = Attendance::new(&self.wiring, is_fed, |det_id| frames(det_id).iter().sum());
        attendance.object(DetectorId::Ecal, "FEDs", out);

        let tower = |id: EcalId| self.map.channel(id).map(|channel| channel.tower_index());
        let has_data = |id: &EcalId| frames(id.raw()) != [0; GAINS];
        let live_towers: BTreeSet<_> = EcalId::all().filter(has_data).map(tower).collect();
        let mut codes = BTreeMap::new();
        for id in attendance.silent.into_iter().map(crystal) {
            let (code, reason) = match live_towers.contains(&tower(id)) {
                true => (NOT_RESPONDING, "sent no sound frame"),
                false => (NO_DATA_LINK, "its tower sent no sound frame"),
            };
            flags.add(id, Flaw::Dead, reason.into());
            codes.insert(id.raw(), code);
        }
        for det_id in Attendance::new(&self.wiring, is_fed, |det_id| frames(det_id)[0]).silent {
            let [_, in_gain_6, in_gain_1] = frames(det_id);
            if in_gain_6 + in_gain_1 >= LEAST_EVENTS {
                flags.add(crystal(det_id), Flaw::Stuck, "is never in gain 12".into());
                codes.insert(det_id, if in_gain_6 > 0 { FIXED_GAIN_6 } else { FIXED_GAIN_1 });
            }
        }
        codes
    }

    /// The status word of a flagged crystal. It keeps the other bits of the one in the conditions, and a worse code.
    fn status(&self, flagged: &Flagged, code: Option<u16>) -> (EcalId, u16) {
        let id = crystal(flagged.det_id);
        let code = code.unwrap_or(if flagged.flaw == Flaw::Noisy { NOISY } else { NOT_RESPONDING });
        let earlier = self.statuses.as_ref().and_then(|statuses| statuses.get(id)).copied().unwrap_or(0);
        let earlier_code = status_code(earlier) as u16;
        (id, earlier - earlier_code + code.max(earlier_code))
    }
}

/// Those of one gain of a crystal, in ADC counts.
struct Moments {
    frames: u64,
    mean: f64,
    /// By the distance in samples.
    covariances: [f64; SAMPLES],
}

/// What a crystal showed in one gain, if it had a frame in it.
fn read(totals: &Totals, id: EcalId, gain: usize) -> Option<(Reading<EcalId>, Moments)> {
    let channel = channel(id.index(), gain);
    let [seen, kept] = Some(totals.get(channel, FRAMES)).filter(|[seen, _]| *seen > 0)?;
    let counts: [i128; SAMPLES] = totals.get(channel, COUNTS);
    let products: [i128; SAMPLES] = totals.get(channel, PRODUCTS);
    let covariances: [f64; SAMPLES] = from_fn(|distance| {
        let of_sums = counts.iter().zip(&counts[distance..]).map(|(first, second)| first * second).sum();
        covariance(kept, products[distance], of_sums) / (SAMPLES - distance) as f64
    });
    let frames = kept.max(1) as f64;
    let reading = Reading {
        id,
        seen: seen as u64,
        kept: kept as u64,
        profile: counts.iter().map(|&sum| sum as f64 / frames).collect(),
        scatter: covariances[0].sqrt(),
        noise: Some(covariances[0].sqrt()),
    };
    let mean = counts.iter().sum::<i128>() as f64 / (frames * SAMPLES as f64);
    Some((reading, Moments { frames: kept as u64, mean, covariances }))
}

/// The correlation by distance, if the crystals are at least a tower's worth, and any noise can have it.
fn correlation(crystals: &[Moments]) -> Option<[f32; SAMPLES]> {
    let sum = |distance: usize| -> f64 {
        crystals.iter().map(|own| own.frames as f64 * own.covariances[distance]).sum()
    };
    let correlation = from_fn(|distance| (sum(distance) / sum(0)) as f32);
    (crystals.len() >= CHANNELS_PER_TOWER && is_correlation(&correlation)).then_some(correlation)
}
