//! Hits for dead channels, in events that are made by hand.

use std::collections::BTreeMap;

use hitforge::Device;
use hitforge_conditions::ecal::{AdcToGev, ChannelStatus, ElectronicsMap, Wiring};
use hitforge_conditions::{RecordSet, Table};
use hitforge_detectors::ecal::hits::{Builder, Recovered};
use hitforge_detectors::ecal::{Config, Digis, Trigger, Unpacked};
use hitforge_kernels::ecal::dcc::TowerLosses;
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::flags::rechit::{
    DEAD, GOOD, L1_SPIKE_FLAG, NEIGHBOURS_RECOVERED, TOWER_RECOVERED, TP_SATURATED,
};
use hitforge_kernels::ecal::{
    EcalId, Frame, READOUT_TOWERS, READOUT_UNITS, ReadoutUnit, SrFlag, TOWERS, TowerId, TriggerPrimitive,
};
use hitforge_kernels::fault::Fault;
use hitforge_raw::EventId;
use hitforge_sim::Random;

use crate::support::collect;
use crate::support::hits::{barrel, endcap, hits_of, of_amplitude, preset};

crate::tests! {
    device: [
        each_switch_acts_on_its_own_kind_of_channel,
        only_full_readout_is_recovered,
        a_barrel_tower_shares_its_primitive,
        a_supercrystal_gets_what_its_towers_have_beyond_the_other_hits,
        channels_lost_to_faults_are_dead,
        an_isolated_crystal_is_near_its_true_energy,
    ]
}

const NOTHING: Recovered = Recovered { isolated: false, vfe: false, fe: false };

/// One event, in which counts are GeV, and a step of a trigger primitive is 0.5 GeV.
struct Event {
    map: Table<EcalId, Wiring>,
    statuses: BTreeMap<EcalId, u16>,
    energies: BTreeMap<EcalId, f32>,
    primitives: BTreeMap<TowerId, u16>,
    sr_flag: SrFlag,
    losses: Vec<(EcalKind, EcalId)>,
    config: Config,
}

impl Event {
    fn new() -> Self {
        let mut config = preset("run3");
        config.spikes.enabled = false;
        let (statuses, energies, primitives, losses) = Default::default();
        let map = hitforge_sim::ecal::endcap_map();
        Self { map, statuses, energies, primitives, sr_flag: SrFlag::new(SrFlag::FULL), losses, config }
    }

    fn tower(&self, id: EcalId) -> TowerId {
        self.map.trigger_tower(id).unwrap()
    }

    /// Gives the readout unit of a crystal a status, and returns its crystals.
    fn mark_unit(&mut self, id: EcalId, status: u16) -> Vec<EcalId> {
        let crystals: Vec<_> =
            EcalId::all().filter(|&other| ReadoutUnit::of(other) == ReadoutUnit::of(id)).collect();
        self.statuses.extend(crystals.iter().map(|&id| (id, status)));
        crystals
    }

    /// The energy and the flags of each hit.
    fn hits(&self, device: &Device) -> BTreeMap<EcalId, (f32, u32)> {
        let mut records = RecordSet::new("test");
        records.insert::<ElectronicsMap>(self.map.clone());
        records.insert::<AdcToGev>(Table::of_parts([1.0; 2]));
        records.insert::<ChannelStatus>(Table::from_iter(
            EcalId::all().map(|id| (id, *self.statuses.get(&id).unwrap_or(&0))),
        ));
        let sources = records.snapshot(true).unwrap().sources().clone().allow_unmatched(true);
        let builder =
            Builder::from_conditions(&self.config, &sources.at(hitforge_conditions::Moment::run(1))).unwrap();

        let (mut primitives, mut losses) =
            (vec![TriggerPrimitive::default(); TOWERS], vec![TowerLosses::default(); READOUT_TOWERS]);
        self.primitives
            .iter()
            .for_each(|(tower, &word)| primitives[tower.index()] = TriggerPrimitive::new(word));
        for &(kind, id) in &self.losses {
            let electronics_id = self.map.channel(id).unwrap().raw();
            TowerLosses::note(
                &mut losses.as_mut_slice().into(),
                Fault { electronics_id, ..Fault::new(kind, 0, 0) },
            );
        }
        let frames: Vec<_> = self.energies.keys().map(|&id| (id, Frame::default())).collect();
        let fits: Vec<_> = self.energies.iter().map(|(&id, &energy)| of_amplitude(id, energy).fit).collect();
        let queue = &device.queue().unwrap();
        let (output, _) = collect(queue, |log, out| {
            let trigger = Trigger {
                primitives: queue.copy(&primitives)?,
                flags: queue.copy(&[self.sr_flag; READOUT_UNITS])?,
            };
            let unpacked = Unpacked {
                digis: Digis::from_host(queue, &[&frames])?,
                losses: queue.copy(&losses)?,
                trigger: Some(trigger),
            };
            let (fits, times) = (queue.copy(&fits)?, queue.zeroed(fits.len())?);
            builder.build(queue, &[EventId::new(1, 1, 1)], &unpacked, &fits, &times, log)?.add_to(queue, out)
        })
        .unwrap();
        let hits = hits_of(&output, 0);
        assert!(hits.is_sorted_by(|a, b| a.id < b.id));
        hits.iter().map(|hit| (EcalId::from_raw(hit.id).unwrap(), (hit.energy, hit.flags))).collect()
    }
}

fn block(centre: EcalId) -> impl Iterator<Item = ((i8, i8), EcalId)> {
    (-1..=1)
        .flat_map(|du| (-1..=1).map(move |dv| (du, dv)))
        .map(move |step| (step, centre.neighbour(step.0, step.1).unwrap()))
}

fn transverse(id: EcalId, energy: f32) -> f32 {
    energy / id.position().eta.cosh()
}

fn each_switch_acts_on_its_own_kind_of_channel(device: &Device) {
    // Isolated, VFE and FE, in the barrel and then in an endcap. Each still sends a digi.
    let crystals =
        [barrel(3, 3), barrel(13, 3), barrel(23, 3), endcap(13, 53), endcap(23, 53), endcap(33, 53)];
    let mut event = Event::new();
    event.config.hits.excluded_statuses.clear();
    for (id, status) in crystals.into_iter().zip([11, 12, 13].repeat(2)) {
        event.statuses.insert(id, status);
        event.energies.extend(block(id).map(|(_, id)| (id, 1.0)));
        event.primitives.insert(event.tower(id), 100);
    }
    for (kill, switch) in [false, true].into_iter().flat_map(|kill| (0..=6).map(move |switch| (kill, switch)))
    {
        let part = |first| Recovered {
            isolated: switch == first,
            vfe: switch == first + 1,
            fe: switch == first + 2,
        };
        (event.config.recovery.barrel, event.config.recovery.endcap) = (part(0), part(3));
        event.config.hits.kill_dead_channels = kill;
        let mut expected = [if kill { DEAD } else { GOOD }; 6];
        if let Some(flags) = expected.get_mut(switch) {
            *flags = [NEIGHBOURS_RECOVERED, DEAD, TOWER_RECOVERED][switch % 3];
        }
        let hits = event.hits(device);
        assert_eq!(crystals.map(|id| hits[&id].1), expected, "kill {kill}, switch {switch}");
        assert!(hits.values().all(|&(energy, flags)| (energy == 0.0) == (flags == DEAD)));
    }
}

fn only_full_readout_is_recovered(device: &Device) {
    let mut event = Event::new();
    event.statuses.extend([(barrel(1, 1), 11), (endcap(20, 50), 10)]);
    for (flag, hits) in [(None, 0), (Some(1), 0), (Some(3), 2), (Some(4), 2), (Some(7), 0)] {
        event.sr_flag = flag.map_or_else(SrFlag::default, SrFlag::new);
        assert_eq!(event.hits(device).len(), hits, "{flag:?}");
    }
}

fn a_barrel_tower_shares_its_primitive(device: &Device) {
    let mut event = Event::new();
    let [plain, saturated, no_primitive, _] = [(80, 13), (-40, 13), (10, 13), (20, 142)]
        .map(|(ieta, status)| event.mark_unit(barrel(ieta, 7), status));
    event.primitives.extend([(event.tower(plain[0]), 41), (event.tower(saturated[0]), 0x10ff)]);
    event.primitives.insert(event.tower(barrel(20, 7)), 10);
    let hits = event.hits(device);
    assert_eq!(hits.len(), 75);
    let both = TOWER_RECOVERED | TP_SATURATED | L1_SPIKE_FLAG;
    for (crystals, gev, flags) in
        [(plain, 20.5, TOWER_RECOVERED), (saturated, 127.5, both), (no_primitive, 0.0, DEAD)]
    {
        for id in crystals {
            assert!(
                (transverse(id, hits[&id].0) - gev / 25.0).abs() < 1e-5 && hits[&id].1 == flags,
                "{id}: {:?}",
                hits[&id]
            );
        }
    }
}

fn a_supercrystal_gets_what_its_towers_have_beyond_the_other_hits(device: &Device) {
    // One alone, one in the rings with two primitives a tower, and two side by side.
    for dead in [&[endcap(18, 68)][..], &[endcap(38, 58)], &[endcap(23, 38), endcap(23, 43)]] {
        let mut event = Event::new();
        let dead: Vec<_> = dead.iter().flat_map(|&id| event.mark_unit(id, 13)).collect();
        let towers: Vec<_> = dead.iter().map(|&id| event.tower(id)).collect();
        let members: Vec<_> = EcalId::all().filter(|&id| towers.contains(&event.tower(id))).collect();
        // Every crystal has a transverse energy of 2 GeV if it is dead, and else of 1 GeV.
        for &id in &members {
            let (tower, gev) = (event.tower(id), if dead.contains(&id) { 2 } else { 1 });
            *event.primitives.entry(tower).or_default() += if tower.ieta() >= 27 { gev } else { 2 * gev };
            event.energies.extend((gev == 1).then(|| (id, id.position().eta.cosh())));
        }
        let assert_shares = |event: &Event, dead: &[EcalId], gev: f32| {
            let hits = event.hits(device);
            assert_eq!(hits.len(), event.energies.len() + dead.len());
            for id in dead {
                assert!(
                    (transverse(*id, hits[id].0) - gev).abs() < 1e-4 && hits[id].1 == TOWER_RECOVERED,
                    "{id}: {:?}",
                    hits[id]
                );
            }
        };
        assert!(members.len() > dead.len());
        assert_shares(&event, &dead, 2.0);

        // A tower with no energy drops out. With a saturated one, the dead crystals are like its others.
        let shared = event.tower(*event.energies.keys().next().unwrap());
        let (inside, outside): (Vec<_>, Vec<_>) = dead.iter().partition(|&&id| event.tower(id) == shared);
        event.primitives.insert(shared, 0);
        assert_shares(&event, &outside, 2.0);
        event.primitives.insert(shared, 0xff);
        let (hits, gev) = (event.hits(device), if shared.ieta() >= 27 { 2.0 } else { 1.0 });
        let total: f32 = dead.iter().map(|&id| transverse(id, hits[&id].0)).sum();
        assert!((total - 2.0 * outside.len() as f32 - gev * inside.len() as f32).abs() < 1e-3, "{total}");
        assert!(inside.iter().all(|id| hits[id].1 == TOWER_RECOVERED | TP_SATURATED));
    }
}

fn channels_lost_to_faults_are_dead(device: &Device) {
    let (mut event, tower) = (Event::new(), barrel(1, 1).barrel_tower().unwrap());
    event.losses = vec![
        (EcalKind::TowerId, barrel(1, 1)),
        (EcalKind::GainZero, endcap(20, 50)),
        (EcalKind::TowerSync, barrel(9, 9)),
    ];
    event.primitives.insert(tower, 50);
    let flags =
        |event: &Event| Vec::from_iter(event.hits(device).into_iter().map(|(id, (_, flags))| (id, flags)));
    let all = |flags| tower.barrel_crystals().map(move |id| (id, flags));
    assert_eq!(flags(&event), Vec::from_iter(all(DEAD).chain([(endcap(20, 50), DEAD)])));
    event.config.hits.kill_dead_channels = false;
    assert_eq!(flags(&event), Vec::from_iter(all(TOWER_RECOVERED)));
    event.config.recovery.barrel = NOTHING;
    assert_eq!(flags(&event), []);
}

/// The truth is spots of energy from three exponentials in radius, which contain a shower as lead tungstate does but
/// are not the profile that is fitted.
fn an_isolated_crystal_is_near_its_true_energy(device: &Device) {
    const SPOTS: usize = 20_000;
    let (mut event, mut random, mut truth) = (Event::new(), Random::new(1, "showers", 0), BTreeMap::new());
    (event.config.recovery.barrel.isolated, event.config.recovery.neighbour_gev) = (true, 0.2);
    for centre in (0..200).map(|n| barrel(5 + n / 50 * 5, 3 + n % 50 * 5)) {
        // Half of the showers are in the dead crystal, and the others mostly beside it.
        let reach = if truth.len() % 2 == 0 { 1.0 } else { 2.6 };
        let (axis, mut energies) = ([0; 2].map(|_| reach * (random.uniform() - 0.5)), BTreeMap::new());
        for _ in 0..SPOTS {
            let scale =
                [0.12, 0.12, 0.12, 0.12, 0.12, 0.12, 0.12, 0.35, 0.35, 1.05][random.below(10) as usize];
            let (radius, angle) = (
                random.exponential(scale) + random.exponential(scale),
                random.uniform() * std::f32::consts::TAU,
            );
            let step = (
                (axis[0] + radius * angle.cos()).round() as i8,
                (axis[1] + radius * angle.sin()).round() as i8,
            );
            *energies.entry(step).or_default() += 400.0 / SPOTS as f32;
        }
        event.energies.extend(block(centre).map(|(step, id)| (id, energies[&step])));
        event.statuses.insert(centre, 11);
        truth.insert(centre, event.energies.remove(&centre).unwrap());
    }
    let (faint, at_edge) = (barrel(50, 50), barrel(85, 50));
    event.statuses.extend([(faint, 11), (at_edge, 11)]);
    event.energies.extend(block(faint).map(|(step, id)| (id, if step == (1, 1) { 0.19 } else { 5.0 })));

    let hits = event.hits(device);
    assert_eq!([hits[&faint], hits[&at_edge]], [(0.0, DEAD); 2]);
    assert!(truth.keys().all(|id| hits[id].1 == NEIGHBOURS_RECOVERED));
    let mut ratios: Vec<_> = truth.iter().map(|(id, energy)| hits[id].0 / energy).collect();
    ratios.sort_by(f32::total_cmp);
    let quantiles = [16, 50, 84].map(|percent| ratios[ratios.len() * percent / 100]);
    println!("recovered over true energy, 16%, 50% and 84%: {quantiles:?}");
    assert!((quantiles[1] - 1.0).abs() < 0.15 && quantiles[0] > 0.65 && quantiles[2] < 1.35, "{quantiles:?}");

    event.config.recovery.neighbour_sum_gev = 500.0;
    assert!(event.hits(device).values().all(|&(_, flags)| flags != NEIGHBOURS_RECOVERED));
}
