//! Properties of the unpacker on seeded random events.

use hitforge_detectors::Raw;
use hitforge_detectors::ecal::{self, Blocks, Digis, Unpacked};
use hitforge_kernels::ecal::dcc::format::{Readout, status};
use hitforge_kernels::ecal::{CHANNELS_PER_TOWER, READOUT_TOWERS, ReadoutUnit, SAMPLES, TOWERS};
use hitforge_kernels::fault::Severity;
use hitforge_runtime::{Collections, FaultLog};
use hitforge_sim::Random;

use super::*;
use crate::support::mutations::{self, for_seeds};

crate::tests! {
    device: [
        unpacking_undoes_packing,
        other_feds_are_spared_under_mutation,
        an_event_does_not_depend_on_its_batch,
        stored_collections_give_the_same_products,
        a_huge_fragment_of_junk_is_survived,
    ]
}

const SEEDS: usize = 24;

/// Any counts, with gains that never rise.
fn random_frame(random: &mut Random) -> Frame {
    let switches = [(); 2].map(|()| random.below(3 * SAMPLES as u32) as usize);
    let gain = |i| [Gain::X12, Gain::X6, Gain::X1][switches.iter().filter(|&&switch| switch <= i).count()];
    Frame(std::array::from_fn(|i| Sample::new(random.below(4096) as u16, gain(i))))
}

/// An event in any mode and version, and its fragments.
fn random_event(random: &mut Random) -> (DccEvent, Vec<Vec<u64>>) {
    let readout = [Readout::Selective, Readout::ZeroSuppressed, Readout::Full][random.below(3) as usize];
    let (towers, crystals) =
        (0.2 * random.uniform(), if readout == Readout::Full { 1.0 } else { random.uniform() });
    let mut channels = Vec::new();
    for tower in 0..READOUT_TOWERS {
        if random.chance(towers) {
            for index in (tower * CHANNELS_PER_TOWER..).take(CHANNELS_PER_TOWER) {
                if CRYSTAL_ON[index].is_some() && random.chance(crystals) {
                    channels.push((ElectronicsId::from_index(index).unwrap(), random_frame(random)));
                }
            }
        }
    }
    let content = DccEvent {
        readout,
        version: random.below(3),
        calibration: random.chance(0.3),
        pseudo_strips: random.chance(0.3),
        channels,
        primitives: (0..TOWERS).map(|_| random.below(1 << 13) as u16).collect(),
        flags: (0..READOUT_TOWERS).map(|_| random.below(8) as u8).collect(),
    };
    let bunch_crossing = if random.chance(0.2) { 3564 } else { 1 + random.below(3563) as u16 };
    let id =
        EventId { bunch_crossing, ..EventId::new(1, 1, [0, 4096, random.bits()][random.below(3) as usize]) };
    let fragments = Dcc::all().map(|dcc| content.pack(dcc, id)).collect();
    (content, fragments)
}

fn batch_of<'a>(events: impl IntoIterator<Item = &'a Vec<Vec<u64>>>) -> Batch {
    let mut batch = Batch::new();
    for fragments in events {
        batch.push_event(EVENT, Dcc::all().map(|dcc| dcc.fed() as u16).zip(fragments));
    }
    batch
}

/// Changes a fragment in one way. Its length in the DCC header stays right, so that the damage is reached.
pub fn mutate(words: &mut Vec<u64>, random: &mut Random) {
    let length = words.len();
    let mut place = || random.below(length as u32) as usize;
    let (at, other) = (place(), place());
    match random.below(8) {
        0 => words[at] ^= 1 << random.below(64),
        1 => words[at % DccHeader::WORDS] ^= 1 << random.below(64),
        2 => words[at] = [0, u64::MAX, random.bits()][random.below(3) as usize],
        3 => words[at] = words[other],
        4 => words[at] = tower::LENGTH.replace(words[at], random.below(90)),
        5 => words.truncate(at + 1),
        6 => drop(words.drain(at..length.min(at + 1 + other % 8).min(length - 1).max(at))),
        _ => drop(words.splice(at..at, words[other..length.min(other + 8)].to_vec())),
    }
    if words.len() != length && words.len() > 1 {
        words[1] = DccHeader::LENGTH.replace(words[1], words.len() as u32);
    }
}

fn unpacking_undoes_packing(device: &Device) {
    for_seeds("ecal", SEEDS, |random| {
        let (content, fragments) = random_event(random);
        let (output, findings) = unpack(device, &batch_of([&fragments]), &CABLING);
        assert_eq!(findings.faults, []);
        assert!(digis_in(&output, 0) == digis_of(&content.channels));

        let words: Vec<u16> = output.collection("EcalTrigPrim", 0).column("word");
        assert!(words.iter().map(|word| word % (1 << 13)).eq(content.primitives));
        let flags = output.collection("EcalSrFlag", 0);
        assert_eq!(flags.len(), 2448 + 624);
        for (id, flag) in flags.column("detId").into_iter().zip(flags.column::<u8>("flag")) {
            let crystals: Vec<_> = match ReadoutUnit::from_raw(id).unwrap() {
                ReadoutUnit::Tower(tower) => tower.barrel_crystals().collect(),
                ReadoutUnit::Supercrystal(cell) => cell.crystals().collect(),
            };
            let sent = |&id: &&EcalId| content.flags[MAP.channel(*id).unwrap().tower_index()] == flag;
            assert!(2 * crystals.iter().filter(sent).count() >= crystals.len(), "{id:#x}");
        }
    });
}

fn other_feds_are_spared_under_mutation(device: &Device) {
    const PER_BATCH: usize = 100;
    mutations::in_batches("ecal", 3000, PER_BATCH, |random| {
        let (content, sound) = random_event(random);
        let mut events = vec![sound.clone(); 4];
        for n in 0..PER_BATCH {
            mutate(&mut events[n % 4][2 * (n / 4) + n % 2], random);
        }
        let batch = batch_of(&events);
        let (output, findings) = unpack(device, &batch, &CABLING);
        let (on_cpu, cpu_findings) = unpack(&mutations::witness(device), &batch, &CABLING);
        assert!(output.0 == on_cpu.0 && findings == cpu_findings);

        let by_dcc = |digis: Vec<(EcalId, Frame)>| {
            let mut parts = vec![Vec::new(); sound.len()];
            digis.into_iter().for_each(|digi| parts[MAP.channel(digi.0).unwrap().dcc().index()].push(digi));
            parts
        };
        let expected = by_dcc(digis_of(&content.channels));
        for (event, fragments) in events.iter().enumerate() {
            for (dcc, digis) in Dcc::all().zip(by_dcc(digis_in(&output, event))) {
                let mut faults = findings
                    .faults
                    .iter()
                    .filter(|fault| (fault.event, fault.fed) == (event as u32, dcc.fed() as u16));
                if fragments[dcc.index()] == sound[dcc.index()] {
                    assert!(digis == expected[dcc.index()] && faults.next().is_none());
                } else if dcc.is_barrel() && digis.len() < expected[dcc.index()].len() {
                    assert!(
                        faults.any(|fault| fault.kind.describe().severity == Severity::Error),
                        "a silent loss"
                    );
                }
            }
        }
    });
}

fn damaged_events(random: &mut Random) -> [Vec<Vec<u64>>; 3] {
    [(); 3].map(|()| {
        let (_, mut fragments) = random_event(random);
        fragments.iter_mut().step_by(2).for_each(|words| mutate(words, random));
        fragments
    })
}

fn an_event_does_not_depend_on_its_batch(device: &Device) {
    for_seeds("ecal", SEEDS, |random| {
        let events = damaged_events(random);
        let (together, all_findings) = unpack(device, &batch_of(&events), &CABLING);
        for (event, fragments) in events.iter().enumerate() {
            let (alone, mut findings) = unpack(device, &batch_of([fragments]), &CABLING);
            assert!(alone.0 == together.0.slice(event, 1));
            findings.faults.iter_mut().for_each(|fault| fault.event = event as u32);
            assert!(
                findings
                    .faults
                    .iter()
                    .eq(all_findings.faults.iter().filter(|fault| fault.event == event as u32))
            );
        }
    });
}

fn stored_collections_give_the_same_products(device: &Device) {
    for_seeds("ecal", SEEDS, |random| {
        let queue = device.queue().unwrap();
        let on_host = |unpacked: &Unpacked| {
            let trigger = unpacked.trigger.as_ref().unwrap();
            let tables = (queue.to_vec(&trigger.primitives).unwrap(), queue.to_vec(&trigger.flags).unwrap());
            let Digis { crystals, frames, order } = &unpacked.digis;
            let digis =
                (queue.to_vec(crystals).unwrap(), queue.to_vec(frames).unwrap(), order.host_offsets.clone());
            (digis, queue.to_vec(&unpacked.losses).unwrap(), tables)
        };
        let batch = batch_of(&damaged_events(random));
        let raw = Raw::upload(&queue, &batch).unwrap();
        let (unpacked, findings) =
            FaultLog::record(&queue, |log| ecal::unpack(&queue, &raw, &CABLING, Blocks::All, log)).unwrap();
        let mut out = Collections::default();
        unpacked.add_to(&queue, &mut out).unwrap();
        let stored = Table::of_collections(out.download(&queue).unwrap());
        let restored = Unpacked::from_stored(&queue, &stored.0, &findings.faults).unwrap();
        assert!(on_host(&restored) == on_host(&unpacked));
    });
}

/// Every tower is announced and none is there, so each one starts a search through a million words.
fn a_huge_fragment_of_junk_is_survived(device: &Device) {
    let mut specimen = Specimen::new(dcc(30));
    specimen.words.truncate(specimen.header_of(2));
    specimen.words.resize(1 << 20, u64::MAX);
    *specimen.words.last_mut().unwrap() = hitforge_kernels::fed::Trailer::new(0).0;
    (1..=68).for_each(|number| specimen.set_status(number, status::ENABLED));
    specimen.reseal();
    let faults: Vec<_> = (1..=68).map(|number| (EcalKind::TowerId, number)).collect();
    specimen.expect(device, |_| false, &faults);
}
