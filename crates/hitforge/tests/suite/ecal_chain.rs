//! The whole ECAL chain, on simulated events.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use hitforge::Device;
use hitforge_conditions::Error::Missing;
use hitforge_conditions::ecal::{
    ChannelStatus, Intercalibration, Pedestals, TimeCalibration, TimeCalibrationCc, TimeOffsetCc,
};
use hitforge_conditions::{
    Mode, Moment, Record, RecordSet, Snapshot, Source, Sources, Table as Constants, Validity,
};
use hitforge_detectors::ecal::{Config, Ecal};
use hitforge_detectors::{Chain, Detector, Error, Keep, Raw, Start, StoredDigis};
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::flags::rechit::{DEAD, GOOD, OUT_OF_TIME, TOWER_RECOVERED};
use hitforge_kernels::ecal::quality::NOT_FITTED;
use hitforge_kernels::ecal::{EcalId, ReadoutUnit};
use hitforge_raw::Batch;
use hitforge_runtime::Findings;
use hitforge_sim::{Options, Simulation, Truth};

use crate::support::hits::{Hit, hits_of, preset};
use crate::support::table::Table;
use crate::support::{collect, median};

crate::tests! {
    device: [
        every_preset_finds_the_true_energies_with_the_bits_of_one_lane,
        recovered_towers_are_near_their_true_energy,
        stored_digis_give_the_same_hits,
        an_event_with_no_data_has_the_same_columns,
        a_crystal_that_a_record_lacks_gives_no_hit,
        nominal_pedestals_do_not_spoil_energies_or_times,
        each_crystal_is_treated_by_its_own_pedestal,
        the_noise_factor_widens_only_the_window_of_nominal_pedestals,
        cmssw_43795_each_method_takes_its_own_calibration,
    ],
    host: [cmssw_43795_each_method_asks_for_its_own_record],
}

const EVERYTHING: Keep = Keep { digis: true, uncalibrated: true, candidates: false };

static SIMULATION: LazyLock<Simulation> =
    LazyLock::new(|| Simulation::new(Options { hcal: false, strip: false, ..Options::default() }));

fn snapshot(change: impl FnOnce(&mut RecordSet)) -> Snapshot {
    let mut records = SIMULATION.conditions();
    change(&mut records);
    records.snapshot(false).unwrap()
}

/// The simulation's records that `config` needs, but for some.
fn without(config: &Config, left_out: &[&str]) -> RecordSet {
    let (all, mut records) = (snapshot(|_| {}), RecordSet::new("part"));
    for kind in Ecal::records(config, &RecordSet::new("none").snapshot(false).unwrap())
        .into_iter()
        .filter(|kind| !left_out.contains(&kind.name))
    {
        records.insert_arrays(kind, Validity::ALWAYS, &all.arrays(kind).unwrap()).unwrap();
    }
    records
}

fn run(device: &Device, config: &Config, snapshot: &Snapshot, batch: &Batch) -> (Table, Findings) {
    let (chain, queue) =
        (Chain::new::<Ecal>(config, EVERYTHING, snapshot).unwrap(), &device.queue().unwrap());
    collect(queue, |log, out| chain.run(queue, Start::Raw(&Raw::upload(queue, batch)?), log, out)).unwrap()
}

/// Asserts that the good hits of a first event have their true energies and, if `timed`, their true times.
fn assert_true(output: &Table, truth: &Truth, timed: bool) {
    let hits: BTreeMap<_, _> = hits_of(output, 0).into_iter().map(|hit| (hit.id, hit)).collect();
    let large = truth.ecal.iter().filter(|deposit| deposit.energy > 5.0);
    let pairs: Vec<_> = large
        .filter_map(|deposit| Some((hits.get(&deposit.det_id).filter(|hit| hit.flags & GOOD != 0)?, deposit)))
        .collect();
    let energy =
        median(pairs.iter().map(|(hit, deposit)| (hit.energy / deposit.energy - 1.0).abs()).collect());
    let time = median(pairs.iter().map(|(hit, deposit)| (hit.time - deposit.time).abs()).collect());
    assert!(
        pairs.len() > 50 && energy < 0.03 && (!timed || time < 1.0),
        "{} hits, {energy}, {time} ns",
        pairs.len()
    );
}

fn every_preset_finds_the_true_energies_with_the_bits_of_one_lane(device: &Device) {
    let (snapshot, (batch, truth)) = (snapshot(|_| {}), SIMULATION.batch(0..2));
    for name in ["run1", "run2", "run2-hlt", "run3", "run3-2025", "run3-hlt"] {
        let (output, findings) = run(device, &preset(name), &snapshot, &batch);
        assert_eq!(findings.faults, [], "{name}");
        assert_true(&output, &truth[0], name != "run2-hlt");
        let (alone, _) = run(&"cpu:scalar".parse().unwrap(), &preset(name), &snapshot, &batch.slice(1..2));
        assert!(output.0.slice(1, 1) == alone.0, "{name}");
    }
}

/// Conditions in which the readout units of the largest deposits are dead front ends, and a batch with its truth.
fn with_dead_front_ends(events: Range<u64>) -> (Snapshot, Batch, Vec<Truth>) {
    let (batch, truth) = SIMULATION.batch(events);
    let large = truth.iter().flat_map(|truth| &truth.ecal).filter(|deposit| deposit.energy > 20.0);
    let units: Vec<_> =
        large.map(|deposit| ReadoutUnit::of(EcalId::from_raw(deposit.det_id).unwrap())).collect();
    let status = |(id, &status): (EcalId, &u16)| {
        (id, if status == 0 && units.contains(&ReadoutUnit::of(id)) { 13 } else { status })
    };
    let statuses = Constants::from_iter(snapshot(|_| {}).get::<ChannelStatus>().unwrap().iter().map(status));
    (snapshot(|records| records.insert::<ChannelStatus>(statuses)), batch, truth)
}

fn recovered_towers_are_near_their_true_energy(device: &Device) {
    let (snapshot, batch, truth) = with_dead_front_ends(0..3);
    let (output, mut ratios) = (run(device, &preset("run3"), &snapshot, &batch).0, [Vec::new(), Vec::new()]);
    for (event, truth) in truth.iter().enumerate() {
        let unit = |id| ReadoutUnit::of(EcalId::from_raw(id).unwrap()).unwrap();
        let mut recovered = BTreeMap::new();
        for hit in hits_of(&output, event).into_iter().filter(|hit| hit.flags & TOWER_RECOVERED != 0) {
            *recovered.entry(unit(hit.id)).or_insert(0.0) += hit.energy;
        }
        for (dead, energy) in recovered {
            let deposited: f32 = truth
                .ecal
                .iter()
                .filter(|deposit| unit(deposit.det_id) == dead)
                .map(|deposit| deposit.energy)
                .sum();
            ratios[usize::from(matches!(dead, ReadoutUnit::Supercrystal(_)))]
                .extend((deposited > 20.0).then_some(energy / deposited));
        }
    }
    // A primitive is rounded down to 0.5 GeV of transverse energy, which is up to 5 GeV of energy in the endcaps.
    let errors = ratios.map(|ratios| median(ratios.into_iter().map(|ratio| (ratio - 1.0).abs()).collect()));
    println!("median error of a recovered front end, barrel and endcaps: {errors:?}");
    assert!(errors[0] < 0.04 && errors[1] < 0.15, "{errors:?}");
}

fn stored_digis_give_the_same_hits(device: &Device) {
    let (snapshot, batch, _) = with_dead_front_ends(0..2);
    let mut config = preset("run3-2025");
    (config.recovery.barrel.isolated, config.recovery.neighbour_gev) = (true, 0.05);
    let (stored, findings) = run(device, &config, &snapshot, &batch);
    let flags = hits_of(&stored, 1).iter().fold(0, |flags, hit| flags | hit.flags);
    assert_eq!(flags & (TOWER_RECOVERED | DEAD), TOWER_RECOVERED | DEAD);

    let (chain, queue) =
        (Chain::new::<Ecal>(&config, EVERYTHING, &snapshot).unwrap(), &device.queue().unwrap());
    let digis = StoredDigis { events: batch.events(), table: &stored.0, faults: &findings.faults };
    let again = collect(queue, |log, out| chain.run(queue, Start::Digis(&digis), log, out));
    assert!(again.unwrap().0.0 == stored.0);
}

fn an_event_with_no_data_has_the_same_columns(device: &Device) {
    let (snapshot, (full, _), mut empty) = (snapshot(|_| {}), SIMULATION.batch(0..1), Batch::new());
    let schema = run(device, &preset("run3-2025"), &snapshot, &full).0.0.schema();
    assert_eq!(run(device, &preset("run2"), &snapshot, &empty).0.0.schema(), schema);
    empty.push_event(full.events()[0], [(1, &[0u64][..])]);
    let (output, findings) = run(device, &preset("run2-hlt"), &snapshot, &empty);
    assert_eq!((output.0.schema(), hits_of(&output, 0), findings.faults), (schema, vec![], vec![]));
}

fn a_crystal_that_a_record_lacks_gives_no_hit(device: &Device) {
    fn drop_row<R: Record<Data = Constants<EcalId, V>>, V: Copy>(records: &mut RecordSet, hit: Hit) {
        let all = snapshot(|_| {}).get::<R>().unwrap();
        records.insert::<R>(Constants::from_iter(
            all.iter().filter(|(id, _)| id.raw() != hit.id).map(|(id, &row)| (id, row)),
        ));
    }
    let (config, (batch, _)) = (preset("run2"), SIMULATION.batch(0..1));
    let all = hits_of(&run(device, &config, &snapshot(|_| {}), &batch).0, 0);
    let lacking = snapshot(|records| {
        drop_row::<Pedestals, _>(records, all[0]);
        drop_row::<Intercalibration, _>(records, all[1]);
        drop_row::<TimeCalibration, _>(records, all[2]);
    });
    let (output, findings) = run(device, &config, &lacking, &batch);
    assert_eq!((&hits_of(&output, 0)[..], findings.count(EcalKind::NoConditions)), (&all[3..], 3));
}

fn nominal_pedestals_do_not_spoil_energies_or_times(device: &Device) {
    for name in ["run3", "run3-2025"] {
        assert_sound_with_nominal_pedestals(device, &preset(name));
    }
}

fn assert_sound_with_nominal_pedestals(device: &Device, config: &Config) {
    let (batch, truth) = SIMULATION.batch(0..1);
    let snapshot = without(config, &[Pedestals::NAME]).snapshot(true).unwrap();
    let output = run(device, config, &snapshot, &batch).0;
    assert_true(&output, &truth[0], true);

    // Small pulses feel the pedestal most. Pile-up alone puts about a tenth of them out of time.
    let is_small =
        |hit: &Hit| (1.0..3.0).contains(&hit.energy) && EcalId::from_raw(hit.id).unwrap().is_barrel();
    let small: Vec<_> = hits_of(&output, 0).into_iter().filter(is_small).collect();
    let flagged = small.iter().filter(|hit| hit.flags & OUT_OF_TIME != 0).count() as f32 / small.len() as f32;
    let time = median(small.iter().map(|hit| hit.time).collect());
    println!("small hits: {flagged} of {} out of time, median time {time} ns", small.len());
    assert!(flagged < 0.25 && time.abs() < 0.75, "{flagged} out of time, {time} ns");
}

/// Every third crystal has a measured pedestal, so that each SIMD register has crystals of both kinds.
fn each_crystal_is_treated_by_its_own_pedestal(device: &Device) {
    let is_patched = |id: EcalId| id.index().is_multiple_of(3);
    let measured = snapshot(|_| {}).get::<Pedestals>().unwrap();
    let mut patch = RecordSet::new("patch");
    patch.insert::<Pedestals>(Constants::from_iter(
        measured.iter().filter(|(id, _)| is_patched(*id)).map(|(id, &row)| (id, row)),
    ));
    let (batch, _) = SIMULATION.batch(0..1);
    for name in ["run3", "run3-2025"] {
        let mut config = preset(name);
        // These look at the neighbours.
        config.spikes.enabled = false;
        config.recovery.endcap.fe = false;
        let others = without(&config, &[Pedestals::NAME]);
        let sources = [others.clone().into(), Source::from(patch.clone()).with_mode(Mode::Patch)];
        let patched = Sources::open(sources, true).unwrap().at(Moment::run(1));
        let [patched, nominal, whole] = [patched, others.snapshot(true).unwrap(), snapshot(|_| {})]
            .map(|snapshot| hits_of(&run(device, &config, &snapshot, &batch).0, 0));
        assert!(nominal.len() > 1000 && nominal.iter().all(|hit| hit.quality & NOT_FITTED != 0));
        let own = |(nominal, whole): (Hit, Hit)| {
            if is_patched(EcalId::from_raw(whole.id).unwrap()) { whole } else { nominal }
        };
        assert!(patched == Vec::from_iter(nominal.into_iter().zip(whole).map(own)), "{name}");
    }
}

fn the_noise_factor_widens_only_the_window_of_nominal_pedestals(device: &Device) {
    let (batch, _) = SIMULATION.batch(0..1);
    let flagged = |snapshot: &Snapshot, factor| {
        let mut config = preset("run3-2025");
        config.time.nominal_pedestal_noise_factor = factor;
        let hits = hits_of(&run(device, &config, snapshot, &batch).0, 0);
        hits.iter().filter(|hit| hit.flags & OUT_OF_TIME != 0).count()
    };
    let nominal = without(&preset("run3-2025"), &[Pedestals::NAME]).snapshot(true).unwrap();
    let [measured, nominal] =
        [snapshot(|_| {}), nominal].map(|own| [1.0, 2.0].map(|factor| flagged(&own, factor)));
    println!(
        "out of time with factors 1 and 2: {measured:?} with measured pedestals, {nominal:?} with nominal ones"
    );
    assert!(measured[0] == measured[1] && nominal[0] > nominal[1], "{measured:?}, {nominal:?}");
}

fn cmssw_43795_each_method_takes_its_own_calibration(device: &Device) {
    let (batch, _) = SIMULATION.batch(0..1);
    let shifted = snapshot(|records| records.insert::<TimeOffsetCc>(Constants::of_parts([2.0; 2])));
    for (name, shift) in [("run3-2025", 2.0), ("run3", 0.0), ("run2", 0.0)] {
        let [before, after] = [&snapshot(|_| {}), &shifted]
            .map(|snapshot| hits_of(&run(device, &preset(name), snapshot, &batch).0, 0));
        let mut measured =
            before.iter().zip(after).filter(|(hit, _)| hit.flags & (DEAD | TOWER_RECOVERED) == 0);
        assert!(
            before.len() > 1000
                && measured.all(|(before, after)| (after.time - before.time - shift).abs() < 1e-4),
            "{name}"
        );
    }
}

fn cmssw_43795_each_method_asks_for_its_own_record() {
    for (own, other, names) in [
        ("run3-2025", "run3", [TimeCalibrationCc::NAME, TimeOffsetCc::NAME]),
        ("run3", "run3-2025", ["ecal.time_calibration", "ecal.time_offset"]),
    ] {
        let records = without(&preset(other), &[]);
        let error = Chain::new::<Ecal>(&preset(own), Keep::default(), &records.snapshot(false).unwrap())
            .err()
            .unwrap();
        assert!(
            matches!(&error, Error::Conditions(Missing { records, .. }) if records.starts_with(&names)),
            "{error}"
        );
    }
}
