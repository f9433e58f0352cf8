//! What local runs and test stands need: charges, another sample of interest, other FEDs, and digis without a map.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hitforge::{DetectorId, Device};
use hitforge_conditions::RecordSet;
use hitforge_conditions::hcal::{Cells, Pedestals, QieData};
use hitforge_kernels::fed::{FedId, Header};
use hitforge_kernels::hcal::HcalId;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_raw::seal;
use hitforge_sim::{Event, Options, Random, Simulation};

use crate::support::jobs::{Done, Setup, change_header, fragment, frd};

crate::tests! {
    device: [
        charges_are_those_of_each_cells_constants,
        a_key_overrides_the_sample_of_interest,
        an_anodes_charge_is_that_of_the_named_sample,
        the_summed_pulse_does_not_depend_on_batches_or_devices,
        an_extra_fed_gives_the_same_hits,
        digis_without_a_map_are_the_mapped_ones,
        digis_without_a_map_agree_under_damage,
    ],
    host: [what_needs_a_map_is_refused_without_one, wrong_keys_are_refused],
}

const CELL_DIGIS: [&str; 3] = ["DigiHBHE", "DigiHO", "DigiHF"];

static SIMULATION: LazyLock<Simulation> =
    LazyLock::new(|| Simulation::new(Options { ecal: false, strip: false, ..Options::default() }));

fn mapped() -> Setup {
    Setup::new(&[DetectorId::Hcal], [SIMULATION.conditions().into()])
}

fn unmapped() -> Setup {
    Setup::new(&[DetectorId::Hcal], []).keeping("digis")
}

fn run(setup: &Setup, device: &Device, events: &[Event]) -> Done {
    setup.try_on(device, &[&frd(events)]).unwrap()
}

fn charges_are_those_of_each_cells_constants(device: &Device) {
    let events = SIMULATION.events(0..2);
    let all = SIMULATION.conditions().snapshot(false).unwrap().get::<QieData>().unwrap();
    let lacking =
        HcalId::from_raw(run(&mapped().giving("DigiHF"), device, &events).all("DigiHF", "detId")[3]).unwrap();
    let coders: Cells<_> =
        all.iter().filter(|&(cell, _)| cell != lacking).map(|(cell, &coder)| (cell, coder)).collect();
    let mut records = RecordSet::new("all but one cell");
    records.insert::<QieData>(coders.clone());

    let columns = CELL_DIGIS.map(|name| format!("{name},{name}.charge")).join(",");
    let mut setup = mapped().and(records).giving(&columns);
    setup.settings.cuts = vec!["DigiHBHE.ieta>0".into()];
    let done = run(&setup, device, &events);
    for name in CELL_DIGIS {
        let scale = if name == "DigiHO" { Scale::SevenBit } else { Scale::EightBit };
        let frames = done.all::<Vec<u8>>(name, "adc").into_iter().zip(done.all::<Vec<u8>>(name, "capid"));
        let expected = frames.zip(done.all::<u32>(name, "detId")).map(|((adc, capid), id)| {
            let Some(coder) = coders.get(HcalId::from_raw(id).unwrap()) else { return Vec::new() };
            adc.iter().zip(capid).map(|(&adc, capid)| coder.charge(scale, adc, capid.into())).collect()
        });
        let expected: Vec<Vec<f32>> = expected.collect();
        assert!(expected.len() > 500 && done.all::<Vec<f32>>(name, "charge") == expected, "{name}");
        assert_eq!(
            expected.iter().filter(|own| own.is_empty()).count(),
            if name == "DigiHF" { 2 } else { 0 }
        );
    }
    let plain = run(&mapped().keeping("digis"), device, &events);
    assert!(plain.events.collection("DigiHF", 0).0.column_by_name("charge").is_none());
}

fn a_key_overrides_the_sample_of_interest(device: &Device) {
    let events = SIMULATION.events(0..2);
    let marked = run(&mapped().keeping("digis"), device, &events);
    assert_eq!(marked.attention(), [""; 0]);
    for part in ["HBHE", "HF", "HO"] {
        let hits = format!("RecHit{part}");
        let soi = marked.all::<i16>(&format!("Digi{part}"), "soi")[0];
        let with = |soi: i16| {
            let key = format!("hcal.{}.sample_of_interest={soi}", part.to_lowercase());
            run(&mapped().set(&key).giving(&hits), device, &events)
        };
        assert_eq!(&with(soi).events.0[hits.as_str()], &marked.events.0[hits.as_str()]);

        let large =
            |done: &Done| done.all::<f32>(&hits, "energy").into_iter().filter(|&gev| gev > 2.0).sum::<f32>();
        if part != "HF" {
            let late = large(&with(soi + 3));
            assert!(late < 0.5 * large(&marked), "{part}: {late} of {}", large(&marked));
        }

        let beyond = with(10);
        assert!(beyond.all::<u32>(&hits, "detId").is_empty());
        assert!(beyond.faults(0).iter().any(|(kind, _)| kind == "NoSampleOfInterest"));
    }
}

fn an_anodes_charge_is_that_of_the_named_sample(device: &Device) {
    let setup = mapped().set("hcal.hf.sample_of_interest=2").giving("RecHitHF,DigiHF,DigiHF.charge");
    let done = run(&setup, device, &SIMULATION.events(0..1));
    let pedestals = SIMULATION.conditions().snapshot(false).unwrap().get::<Pedestals>().unwrap();
    let digis = done.events.collection("DigiHF", 0);
    let ids = digis.column::<u32>("detId");
    let hits = done.all::<u32>("RecHitHF", "detId");
    assert!(hits.len() > 1000 && digis.get::<i16>("soi", 0) == 1);
    for (id, [first, _]) in hits.into_iter().zip(done.all::<[f32; 2]>("RecHitHF", "anodeCharge")) {
        let row = ids.binary_search(&id).unwrap();
        let capacitor = digis.get::<Vec<usize>>("capid", row)[2];
        let pedestal = pedestals.get(HcalId::from_raw(id).unwrap()).unwrap().values[capacitor];
        assert_eq!(first, digis.get::<Vec<f32>>("charge", row)[2] - pedestal);
    }
}

fn the_summed_pulse_does_not_depend_on_batches_or_devices(device: &Device) {
    let input = frd(&SIMULATION.events(0..3));
    let pulses = |device: &Device, batch_bytes| {
        let job = hitforge::Job { batch_bytes, ..mapped().job(device, &[&input]).unwrap() };
        let folder = tempfile::tempdir().unwrap();
        let outcome = job.write(&folder.path().join("hits.arrow"), |_| std::ops::ControlFlow::Continue(()));
        outcome.unwrap().summary.pulses
    };
    let expected = pulses(&Device::cpu(), Some(0));
    assert!(expected.iter().all(|pulse| *pulse != Default::default()));
    assert_eq!(pulses(device, None), expected);
}

fn an_extra_fed_gives_the_same_hits(device: &Device) {
    let mut events = SIMULATION.events(0..2);
    let expected = run(&mapped(), device, &events);
    for event in &mut events {
        for (old, new) in [(1120, 4095), (1122, 3)] {
            change_header(fragment(event, old), |header| {
                Header::new(FedId::new(new).unwrap()).with_l1_id(header.l1_id())
            });
        }
    }
    assert_ne!(run(&mapped(), device, &events).events.0, expected.events.0);
    let setup = mapped().set("hcal.extra_feds=[3, 4095]");
    let done = run(&setup, device, &events);
    assert_eq!(done.events.0.columns(), expected.events.0.columns());
    assert_eq!(done.outcome.summary.counts, expected.outcome.summary.counts);

    *fragment(&mut events[0], 4095).iter_mut().nth_back(4).unwrap() ^= 1;
    assert!(run(&setup, device, &events).faults(0).contains(&("Crc".into(), 4095)));
}

/// Each event's encoding, sample of interest, flags and marks, by electronics id.
fn frames(done: &Done, event: usize) -> BTreeMap<u32, (u8, i16, u16, Vec<u8>)> {
    let of = |name: &str| {
        let digis = done.events.collection(name, event);
        let codes = if name == "HcalTrigPrim" { "compressedEt" } else { "adc" };
        (0..digis.len()).map(move |row| {
            let frame = (
                digis.get("encoding", row),
                digis.get("soi", row),
                digis.get("flags", row),
                digis.get(codes, row),
            );
            (digis.get("electronicsId", row), frame)
        })
    };
    CELL_DIGIS.into_iter().chain(["HcalTrigPrim"]).flat_map(of).collect()
}

fn digis_without_a_map_are_the_mapped_ones(device: &Device) {
    let mut events = SIMULATION.events(0..3);
    events[1].fragments.clear();
    let expected = run(&mapped().keeping("digis"), device, &events);
    let done = run(&unmapped(), device, &events);
    assert!((0..3).all(|event| frames(&done, event) == frames(&expected, event)));
    assert_eq!(done.all::<u8>("DigiHF", "encoding"), expected.all::<u8>("DigiHF", "encoding"));
    for field in ["detId", "ieta", "iphi", "depth"] {
        assert!(done.all::<i64>("DigiHBHE", field).iter().all(|&value| value == 0), "{field}");
    }
    assert!(done.all::<u32>("RecHitHBHE", "detId").is_empty() && done.faults(0).is_empty());
    assert!(matches!(&done.attention()[..], [only] if only.contains("no hcal.electronics_map")));
    assert!(done.outcome.metadata.conditions.is_empty());

    let only_digis = run(&Setup::new(&[DetectorId::Hcal], []).giving("DigiHF"), device, &events);
    assert!(
        only_digis.attention().is_empty()
            && only_digis.outcome.warnings[0].contains("no hcal.electronics_map")
    );
}

fn digis_without_a_map_agree_under_damage(device: &Device) {
    let mut events = SIMULATION.events(0..2);
    let mut random = Random::new(5, "damage", 0);
    for words in events.iter_mut().flat_map(|event| &mut event.fragments) {
        for _ in 0..words.len() / 20 {
            let word = 1 + random.below(words.len() as u32 - 2) as usize;
            words[word] ^= 1 << random.below(64);
        }
        seal(words);
    }
    let done = run(&unmapped(), device, &events);
    for kind in ["LinkError", "FrameLength", "UnknownFlavor"] {
        assert!(done.faults(0).iter().any(|(own, _)| own == kind), "{kind}");
    }
    assert_eq!(done.events.0, run(&unmapped(), &Device::cpu(), &events).events.0);
}

fn what_needs_a_map_is_refused_without_one() {
    let input = frd(&SIMULATION.events(0..1));
    let nominal = Setup { fill_nominal: true, ..Setup::new(&[DetectorId::Hcal], []) };
    for setup in [nominal.clone(), nominal.giving("DigiHF,RecHitHF"), nominal.giving("DigiHF.charge")] {
        assert!(setup.refusal(&[&input]).contains("electronics_map"));
    }
    let stored = unmapped().run(&input);
    assert!(mapped().refusal(&[&stored.file]).contains("unpacked without a map"));
}

fn wrong_keys_are_refused() {
    let input = frd(&SIMULATION.events(0..1));
    for (key, value) in [
        ("extra_feds", "[601]"),
        ("extra_feds", "[50]"),
        ("extra_feds", "[4096]"),
        ("hbhe.sample_of_interest", "-2"),
        ("hf.sample_of_interest", "255"),
    ] {
        let message = mapped().set(&format!("hcal.{key}={value}")).refusal(&[&input]);
        assert!(message.contains(&format!("hcal.{key}")) && message.contains("it must"), "{message}");
    }
}
