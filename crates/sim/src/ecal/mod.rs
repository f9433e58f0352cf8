//! The simulated ECAL.
//!
//! Showers fall at random places, and each has its tower read out in full, as selective readout does. Elsewhere single
//! crystals pass the zero suppression, about half of them on noise or on pile-up from other crossings.

mod constants;
mod grid;
mod map;
mod pack;
mod pulse;

use std::sync::Arc;

use constants::Crystal;
use hitforge_conditions::ecal::{ElectronicsMap, Wiring};
use hitforge_conditions::{RecordSet, Table};
use hitforge_kernels::ecal::dcc::format::Readout;
use hitforge_kernels::ecal::{
    BARREL_CRYSTALS, CHANNELS_PER_TOWER, CRYSTALS, Dcc, ENDCAP_CRYSTALS, EcalId, READOUT_CHANNELS, SrFlag,
    TOWERS, TriggerPrimitive,
};
pub use map::endcap_map;
pub use pack::{DccEvent, set_tower_status};
use pulse::FrontEnd;

use crate::{Deposit, Detector, Event, Occupancy, Random};

/// The share of the showers and of the single crystals that is in the endcaps.
const ENDCAP_SHARE: f32 = 0.3;
/// The share of a shower's energy in a crystal that is 0, 1 or 2 steps from its centre along one axis.
const PROFILE: [f32; 3] = [0.87, 0.055, 0.01];
/// Outside the towers that are read in full, a shower's crystal is read above this many ADC counts.
const THRESHOLD: f32 = 5.0;
/// A single crystal's signal stays below this many ADC counts, above which it would pass for a spike.
const SOFT_LIMIT: f32 = 60.0;
/// The transverse energy of one step of a trigger primitive, which is the nominal one.
const TRIGGER_STEP_GEV: f32 = 0.5;
/// The interest of a tower that a shower has hit.
const HIGH_INTEREST: u32 = 3;

/// The mean contents of an event.
#[derive(Clone, Copy)]
struct Activity {
    showers: f32,
    single_crystals: f32,
    /// The pile-up from other crossings, with the standard event's as 1.
    pile_up: f32,
    read_all: bool,
}

impl Activity {
    fn of(occupancy: Occupancy) -> Self {
        let standard = Self { showers: 110.0, single_crystals: 4200.0, pile_up: 1.0, read_all: false };
        match occupancy {
            Occupancy::Empty => Self { showers: 0.0, single_crystals: 0.0, ..standard },
            Occupancy::Standard => standard,
            Occupancy::HeavyIon => {
                Self { showers: 900.0, single_crystals: 16_000.0, pile_up: 0.0, ..standard }
            }
            Occupancy::Full => Self { read_all: true, ..standard },
            Occupancy::Pedestal | Occupancy::GainScan => {
                Self { showers: 0.0, single_crystals: 0.0, pile_up: 0.0, read_all: true }
            }
        }
    }
}

pub(crate) struct Ecal {
    occupancy: Occupancy,
    activity: Activity,
    map: Arc<Table<EcalId, Wiring>>,
    crystals: Vec<Crystal>,
    /// The dense index of each channel's crystal.
    on_channel: Vec<Option<u32>>,
    front_end: FrontEnd,
}

/// The triggered crossing, by channel.
struct Signals {
    /// In gain-12 ADC counts.
    amplitudes: Vec<f32>,
    read: Vec<bool>,
}

impl Ecal {
    pub fn new(occupancy: Occupancy, random: &mut Random) -> Self {
        let map = Arc::new(endcap_map());
        let crystals = Crystal::draw_all(&map, random);
        let mut on_channel = vec![None; READOUT_CHANNELS];
        (0..).zip(&crystals).for_each(|(index, crystal)| on_channel[crystal.channel.index()] = Some(index));
        Self {
            occupancy,
            activity: Activity::of(occupancy),
            map,
            crystals,
            on_channel,
            front_end: FrontEnd::new(),
        }
    }

    fn any_crystal(&self, random: &mut Random) -> &Crystal {
        let index = match random.chance(ENDCAP_SHARE) {
            true => CRYSTALS - 1 - random.below(ENDCAP_CRYSTALS as u32) as usize,
            false => random.below(BARREL_CRYSTALS as u32) as usize,
        };
        &self.crystals[index]
    }

    fn add_shower(&self, time: u64, signals: &mut Signals, sent: &mut DccEvent, random: &mut Random) {
        let centre = self.any_crystal(random);
        let energy = centre.gev_per_count(time) * (130.0 + random.power_law(130.0, 1.15)).min(100_000.0);
        for (du, dv) in (-2..=2i8).flat_map(|du| (-2..=2i8).map(move |dv| (du, dv))) {
            let Some(id) = centre.id.neighbour(du, dv) else { continue };
            let (crystal, share) =
                (&self.crystals[id.index()], |d: i8| PROFILE[usize::from(d.unsigned_abs())]);
            let amplitude =
                energy * share(du) * share(dv) * random.normal(1.0, 0.1) / crystal.gev_per_count(time);
            signals.amplitudes[crystal.channel.index()] += amplitude;
            signals.read[crystal.channel.index()] |= amplitude > THRESHOLD;
        }
        sent.flags[centre.channel.tower_index()] = SrFlag::FULL;
        sent.primitives[centre.trigger_tower.index()] = (TriggerPrimitive::INTEREST.put(HIGH_INTEREST)
            | TriggerPrimitive::STRIP_FINE_GRAIN.put(1))
            as u16;
    }

    fn add_soft_signal(signals: &mut Signals, channel: usize, random: &mut Random) {
        signals.read[channel] = true;
        if random.chance(0.55) {
            signals.amplitudes[channel] += random.power_law(20.0, 2.5) % SOFT_LIMIT;
        }
    }

    fn signals(&self, time: u64, sent: &mut DccEvent, random: &mut Random) -> Signals {
        let read = vec![self.activity.read_all; READOUT_CHANNELS];
        let mut signals = Signals { amplitudes: vec![0.0; READOUT_CHANNELS], read };
        for _ in 0..random.poisson(self.activity.showers) {
            self.add_shower(time, &mut signals, sent, random);
        }
        for _ in 0..random.poisson(self.activity.single_crystals) {
            Self::add_soft_signal(&mut signals, self.any_crystal(random).channel.index(), random);
        }
        for (read, &flag) in signals.read.chunks_mut(CHANNELS_PER_TOWER).zip(&sent.flags) {
            if flag == SrFlag::FULL {
                read.fill(true);
            }
        }
        signals
    }
}

impl Detector for Ecal {
    fn add_conditions(&self, records: &mut RecordSet) {
        records.insert::<ElectronicsMap>(self.map.clone());
        constants::add_records(&self.crystals, records);
        if self.occupancy.is_pedestal_run() {
            constants::add_rounded_noise(&self.crystals, records);
        }
    }

    fn add_event(&self, random: &mut Random, event: &mut Event) {
        let time = event.id.time.expect("simulated events have a time");
        let mut sent = DccEvent::default();
        let signals = self.signals(time, &mut sent, random);
        if self.activity.read_all {
            sent.readout = Readout::Full;
            sent.flags.fill(SrFlag::FULL);
        }

        let gain = if self.occupancy == Occupancy::GainScan { (event.id.event - 1) % 3 } else { 0 };
        let mut transverse = vec![0.0; TOWERS];
        for (channel, _) in signals.read.iter().enumerate().filter(|(_, read)| **read) {
            let Some(index) = self.on_channel[channel] else { continue };
            let (crystal, amplitude) = (&self.crystals[index as usize], signals.amplitudes[channel]);
            let energy = if amplitude > 0.0 { amplitude * crystal.gev_per_count(time) } else { 0.0 };
            if crystal.triggers() {
                let tower = crystal.trigger_tower;
                transverse[tower.index()] += energy * crystal.sin_theta / f32::from(tower.primitives());
            }
            if crystal.is_alive() {
                let time = random.normal(0.0, 0.3);
                let frame = match self.occupancy.is_pedestal_run() {
                    true => self.front_end.noise_frame(crystal, gain as usize, random),
                    false => self.front_end.frame(crystal, amplitude, time, self.activity.pile_up, random),
                };
                sent.channels.push((crystal.channel, frame));
                event.truth.ecal.extend((energy > 0.0).then_some(Deposit {
                    det_id: crystal.id.raw(),
                    energy,
                    time,
                }));
            }
        }
        for (primitive, transverse) in sent.primitives.iter_mut().zip(transverse) {
            *primitive |=
                TriggerPrimitive::COMPRESSED_ET.put(((transverse / TRIGGER_STEP_GEV) as u8).into()) as u16;
        }
        event.truth.ecal.sort_unstable_by_key(|deposit| deposit.det_id);
        event.fragments.extend(Dcc::all().map(|dcc| sent.pack(dcc, event.id)));
    }
}
