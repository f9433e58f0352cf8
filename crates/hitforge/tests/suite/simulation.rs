//! The simulator's frame, and its ECAL.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use hitforge::Device;
use hitforge_conditions::ecal::{ChannelStatus, ElectronicsMap, Pedestals};
use hitforge_conditions::{Moment, Source, Sources};
use hitforge_detectors::ecal::Cabling;
use hitforge_kernels::ecal::{EcalId, TriggerPrimitive};
use hitforge_kernels::fed::Subdetector;
use hitforge_raw::{Batch, Input, Reader};
use hitforge_sim::{CONDITIONS_FOLDER, EVENTS_FILE, Occupancy, Options, Simulation, TRUTH_FILE};

use crate::support::dcc::unpack;
use crate::support::table::Table;

crate::tests! {
    host: [
        an_event_depends_on_the_seed_and_its_index_alone,
        the_files_hold_what_is_made_in_memory,
        an_interrupted_simulation_leaves_the_earlier_one,
        ecal_events_have_the_size_of_their_occupancy,
        ecal_primitives_are_halved_in_the_two_innermost_rings,
    ],
}

fn ecal(seed: u64, occupancy: Occupancy) -> Simulation {
    Simulation::new(Options { seed, hcal: false, strip: false, ..Options::new(occupancy) })
}

fn an_event_depends_on_the_seed_and_its_index_alone() {
    let events = ecal(1, Occupancy::Standard).events(0..3);
    assert!(ecal(1, Occupancy::Standard).event(2) == events[2]);
    assert!(events[1].fragments != events[2].fragments);
    assert!(ecal(2, Occupancy::Standard).event(2).fragments != events[2].fragments);

    let with_hcal = Simulation::new(Options { strip: false, ..Options::default() }).event(2);
    assert!(
        with_hcal.fragments.starts_with(&events[2].fragments) && with_hcal.truth.ecal == events[2].truth.ecal
    );
}

fn the_files_hold_what_is_made_in_memory() {
    let (simulation, folder) = (ecal(3, Occupancy::Standard), tempfile::tempdir().unwrap());
    let (path, mut reports) = (|name| folder.path().join("new").join(name), Vec::new());
    let report = |done| {
        reports.push(done);
        ControlFlow::Continue(())
    };
    simulation.write(&path(""), 11, report).unwrap();
    assert!(reports.is_sorted() && reports.ends_with(&[11]));
    assert_eq!(std::fs::read_dir(path("")).unwrap().count(), 3);

    let (made, truth) = simulation.batch(0..11);
    let mut read = Batch::new();
    for handle in Reader::new(Input::resolve([path(EVENTS_FILE)]).unwrap(), Default::default()).unwrap() {
        handle.unwrap().load(&mut read).unwrap();
    }
    assert_eq!(read.events(), made.events());
    let words = |batch: &Batch| -> Vec<Vec<u64>> {
        batch.fragments_of(Subdetector::Ecal).map(|fragment| fragment.words(batch.words()).to_vec()).collect()
    };
    assert!(words(&read) == words(&made));

    let table = Table::open(&path(TRUTH_FILE));
    assert_eq!(table.column::<u64>("event"), (1..=11).collect::<Vec<_>>());
    let energies: Vec<f32> = table.collection("TrueEcal", 10).column("energy");
    assert!(!energies.is_empty() && truth[10].ecal.iter().map(|deposit| deposit.energy).eq(energies));

    let stored = Sources::open([Source::path(path(CONDITIONS_FOLDER))], false).unwrap();
    let pedestals = simulation.conditions().snapshot(false).unwrap().get::<Pedestals>().unwrap();
    assert!(stored.at(Moment::run(1)).get::<Pedestals>().unwrap() == pedestals);
    assert_eq!(stored.preset(), Some("run3"));
}

fn an_interrupted_simulation_leaves_the_earlier_one() {
    let (simulation, folder) = (ecal(1, Occupancy::Empty), tempfile::tempdir().unwrap());
    let events = folder.path().join(EVENTS_FILE);
    simulation.write(folder.path(), 1, |_| ControlFlow::Continue(())).unwrap();
    let contents = || (std::fs::read(&events).unwrap(), std::fs::read_dir(folder.path()).unwrap().count());
    let earlier = contents();
    let stop = |done| if done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    assert!(matches!(simulation.write(folder.path(), 10_000, stop), Err(hitforge::Error::Interrupted)));
    assert!(contents() == earlier);
}

fn ecal_events_have_the_size_of_their_occupancy() {
    let sizes = [0..=0, 6400..=7000, 30_000..=40_000, 75_000..=75_848, 75_000..=75_848, 75_000..=75_848];
    for (occupancy, size) in Occupancy::ALL.into_iter().zip(sizes) {
        let simulation = ecal(1, occupancy);
        let (conditions, (batch, truth)) =
            (simulation.conditions().snapshot(false).unwrap(), simulation.batch(0..4));
        let (output, findings) =
            unpack(&Device::cpu(), &batch, &Cabling::from_conditions(&conditions).unwrap());
        assert_eq!(findings.faults, [], "{occupancy}");

        let ids = |event| {
            ["DigiEB", "DigiEE"].map(|name| output.collection(name, event).column::<u32>("detId")).concat()
        };
        let mean = (0..4).map(|event| ids(event).len()).sum::<usize>() / 4;
        assert!(size.contains(&mean), "{mean} digis in a {occupancy} event");
        let (ids, status) = (ids(0), conditions.get::<ChannelStatus>().unwrap());
        assert!(truth[0].ecal.iter().all(|deposit| ids.binary_search(&deposit.det_id).is_ok()));
        assert!(ids.iter().all(|&raw| status.get(EcalId::from_raw(raw).unwrap()) == Some(&0)));
    }
}

fn ecal_primitives_are_halved_in_the_two_innermost_rings() {
    let simulation = ecal(1, Occupancy::HeavyIon);
    let (conditions, (batch, truth)) =
        (simulation.conditions().snapshot(false).unwrap(), simulation.batch(0..1));
    let map = conditions.get::<ElectronicsMap>().unwrap();
    let mut towers = BTreeMap::new();
    for deposit in &truth[0].ecal {
        let id = EcalId::from_raw(deposit.det_id).unwrap();
        *towers.entry(map.trigger_tower(id).unwrap()).or_insert(0.0) +=
            deposit.energy / id.position().eta.cosh();
    }
    // The trigger sees the crystals of a dead front end, and the truth does not list them.
    for (id, _) in conditions.get::<ChannelStatus>().unwrap().iter().filter(|(_, status)| **status == 13) {
        towers.remove(&map.trigger_tower(id).unwrap());
    }

    let (output, _) = unpack(&Device::cpu(), &batch, &Cabling::from_conditions(&conditions).unwrap());
    let sent = output.collection("EcalTrigPrim", 0);
    let words: BTreeMap<u32, u16> = sent.column("detId").into_iter().zip(sent.column("word")).collect();
    let mut halved = 0;
    for (tower, gev) in towers {
        let is_wide = tower.ieta().abs() >= 27;
        let steps = f32::min(if is_wide { gev } else { 2.0 * gev }, 255.0);
        let code = TriggerPrimitive::COMPRESSED_ET.get(words[&tower.raw()]);
        assert!((-0.01..1.01).contains(&(steps - code as f32)), "{tower:?} has {gev} GeV and sends {code}");
        halved += usize::from(is_wide && code > 1);
    }
    assert!(halved >= 5, "{halved}");
}
