//! Seeded properties of HCAL's frames, packers and unpackers.

use hitforge::Device;
use hitforge_conditions::hcal::{Map, Target};
use hitforge_detectors::Raw;
use hitforge_detectors::hcal::{Cabling, DigiList, Digis, UnpackConfig, unpack};
use hitforge_kernels::fault::Severity;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::frame::{self, Encoding, Frame, Sample, flags};
use hitforge_kernels::hcal::unpack::Group;
use hitforge_kernels::hcal::{Digi, ElectronicsId, Format, HcalId, Subdetector, TriggerTowerId};
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::{Collections, FaultLog, Queue};
use hitforge_sim::hcal::{Crates, electronics_map};
use hitforge_sim::{Occupancy, Options, Random, Simulation};

use crate::support::hcal_raw::{UNFILTERED, batch_of, unpacked};
use crate::support::mutations;
use crate::support::table::Table;

crate::tests! {
    device: [
        each_kind_of_frame_is_written_and_read_on_the_device,
        unpacking_undoes_packing,
        other_feds_are_spared_under_mutation,
        events_do_not_depend_on_their_batch,
        stored_digis_come_back_the_same,
        simulated_events_have_their_stated_sizes,
    ]
}

/// Samples with varied contents, which `encoding` has room for. Some have errors.
fn random_frame(
    encoding: Encoding,
    count: usize,
    presamples: u8,
    random: &mut Random,
) -> (Format, Vec<Sample>) {
    use Encoding::*;
    let (first_capid, link_error, stuck) = (random.below(4) as usize, random.chance(0.1), random.chance(0.1));
    let soi = if matches!(encoding, Qie8Packed | Qie8Verbose | Qie8Plain) {
        presamples.into()
    } else {
        random.below(12) as usize
    };
    let sample = |i: usize| {
        let [adc, tdc, other, rare, ..] = random.bits().to_le_bytes();
        let capid = ((first_capid + if stuck && encoding != Qie11He { 0 } else { i }) % 4) as u8;
        let marks = |error, invalid| Sample::marks(i == soi, error, invalid);
        let (error, invalid, none) = (rare < 4, rare > 251, Sample::default());
        match encoding {
            Qie11He => Sample { adc, capid, tdc: tdc % 64, marks: marks(link_error, false), ..none },
            Qie11Hb => Sample { adc, capid, tdc: tdc % 4, marks: marks(error, false), ..none },
            Qie10 => Sample {
                adc,
                capid,
                tdc: tdc % 64,
                trailing_tdc: other % 32,
                marks: marks(false, invalid),
                ..none
            },
            Qie8Packed => Sample { adc: adc % 128, capid, marks: marks(link_error, link_error), ..none },
            Qie8Verbose | Qie8Plain => Sample { adc: adc % 128, capid, marks: marks(error, invalid), ..none },
            TriggerUhtr => Sample { adc, fine_grain: other % 64, marks: marks(false, false), ..none },
            TriggerHtr => Sample { adc, fine_grain: other % 2, marks: marks(false, false), ..none },
        }
    };
    let samples: Vec<_> = (0..count).map(sample).collect();
    let has = |marks| samples.iter().any(|sample| sample.has(marks));
    let (link, capid) = match encoding {
        Qie11He | Qie11Hb | Qie8Packed => (link_error, stuck),
        Qie10 => (link_error, has(Sample::INVALID)),
        Qie8Verbose | Qie8Plain => (has(Sample::ERROR | Sample::INVALID), stuck),
        TriggerUhtr | TriggerHtr => (false, false),
    };
    let marked = matches!(encoding, Qie11He | Qie10) && random.chance(0.2);
    let flags = [(link, flags::LINK_ERROR), (capid, flags::CAPID_ERROR), (marked, flags::MARK_AND_PASS)];
    (
        Format::new(
            encoding,
            count,
            presamples,
            flags.iter().map(|&(set, flag)| u16::from(set) * flag).sum(),
        ),
        samples,
    )
}

fn samples_of(frame: Frame) -> Vec<Sample> {
    (0..frame.samples()).map(|i| frame.sample(i)).collect()
}

fn stored(queue: &Queue, digis: &Digis) -> Vec<(&'static str, arrow_array::ArrayRef)> {
    let mut out = Collections::default();
    digis.add_to(queue, &mut out).unwrap();
    out.download(queue).unwrap()
}

fn each_kind_of_frame_is_written_and_read_on_the_device(device: &Device) {
    let (queue, mut random) = (device.queue().unwrap(), Random::new(1, "frames", 0));
    for encoding in (0..8).map(Encoding::from_code) {
        let (mut list, mut frames) = (DigiList::new(), Vec::new());
        for cell in HcalId::all().take(300) {
            let readout = ElectronicsId::vme(1, 2, 1 + random.below(8), random.below(3));
            let (format, samples) = random_frame(encoding, 2 + 2 * random.below(5) as usize, 1, &mut random);
            list.push_formatted(cell.raw(), readout, format, &[]);
            let mut words = vec![0; encoding.words(samples.len())];
            frame::write(encoding, readout, format.flags(), &samples, &mut words);
            let on_host = Frame::new(encoding, &words, 1);
            assert_eq!(
                (samples_of(on_host), on_host.flags()),
                (samples.clone(), format.flags()),
                "{encoding:?}"
            );
            frames.push((samples, on_host.soi().map_or(-1, |soi| soi as i16), format.flags()));
        }
        list.end_event();
        let samples: Vec<_> = frames.iter().flat_map(|frame| frame.0.clone()).collect();
        let [hbhe, ho, hf, trigger] = [(); 4].map(|()| list.upload_samples(&queue, &samples).unwrap());
        let output = Table::of_collections(stored(&queue, &Digis { hbhe, ho, hf, trigger }));
        let (hf, trigger) = (output.collection("DigiHF", 0), output.collection("HcalTrigPrim", 0));
        assert_eq!(hf.len(), frames.len());
        for (row, (samples, soi, flags)) in frames.into_iter().enumerate() {
            let lists = [
                (&hf, "adc"),
                (&hf, "capid"),
                (&hf, "tdc"),
                (&hf, "trailingTdc"),
                (&trigger, "fineGrain"),
                (&hf, "marks"),
            ];
            let lists = lists.map(|(table, name)| table.get::<Vec<u8>>(name, row));
            let read: Vec<Sample> =
                (0..lists[0].len()).map(|i| bytemuck::cast(lists.each_ref().map(|list| list[i]))).collect();
            assert_eq!(
                (read, hf.get("soi", row), hf.get("flags", row)),
                (samples, soi, flags),
                "{encoding:?}"
            );
        }
    }
}

/// One crate for each way to send frames. Its uTCA and VME ids have the same linear indices.
fn every_mode() -> Vec<(ElectronicsId, Target, Encoding)> {
    use Encoding::*;
    let of = |part| HcalId::all().filter(move |cell| cell.subdetector() == part).step_by(5).map(Target::Cell);
    let (mut hb, mut he, mut ho, mut hf) =
        (of(Subdetector::Hb), of(Subdetector::He), of(Subdetector::Ho), of(Subdetector::Hf));
    let mut towers = (1..).map(|i| Target::Tower(TriggerTowerId::new(1 + i % 28, 1 + i / 28, 0, 0).unwrap()));
    let mut channels = Vec::new();
    for (board, fiber, channel) in (0..3).flat_map(|board| (0..24).map(move |i| (board, i / 3, i % 3))) {
        let utca = |crate_id, fibers| ElectronicsId::utca(crate_id, 4 * board, fibers + fiber, channel);
        let htr = |id: ElectronicsId| id.with_htr(5, 2 + board, board == 1);
        let vme = |dcc| htr(ElectronicsId::vme(dcc, 7 * board, fiber + 1, channel));
        channels.extend([
            (utca(0, 0), hb.next().unwrap(), Qie11Hb),
            (utca(0, 16), he.next().unwrap(), Qie11He),
            (utca(0, 0).in_trigger_chain(), towers.next().unwrap(), TriggerUhtr),
            (utca(1, 8), hf.next().unwrap(), Qie10),
            (utca(63, 0), hf.next().unwrap(), Qie8Packed),
            (utca(63, 24), hb.next().unwrap(), Qie8Verbose),
            (vme(0), he.next().unwrap(), Qie8Plain),
            (vme(16), ho.next().unwrap(), if channel == 0 { Qie8Verbose } else { Qie8Packed }),
        ]);
        if fiber < 6 {
            channels.push((
                htr(ElectronicsId::vme_trigger(0, 7 * board, fiber + 1, channel)),
                towers.next().unwrap(),
                TriggerHtr,
            ));
        }
    }
    channels.sort_by_key(|&(readout, ..)| readout);
    channels
}

fn cabling_of(channels: &[(ElectronicsId, Target, Encoding)]) -> Cabling {
    Cabling::new(&Map::from_iter(channels.iter().map(|&(readout, target, _)| (readout, target)))).unwrap()
}

/// What a digi says, wherever its words are: id, channel, encoding, flags and samples.
type Contents = (u32, ElectronicsId, Encoding, u16, Vec<Sample>);

fn contents(digis: &[Digi], batch: &Batch) -> Vec<Contents> {
    let words = batch.words();
    digis
        .iter()
        .map(|digi| {
            (digi.id, digi.readout, digi.format.encoding(), digi.flags(words), samples_of(digi.frame(words)))
        })
        .collect()
}

/// The fragments of a random event, and what they hold.
fn random_event(
    channels: &[(ElectronicsId, Target, Encoding)],
    random: &mut Random,
) -> (Vec<Vec<u64>>, Vec<Contents>) {
    let (count, presamples) = (2 + 2 * random.below(5) as usize, random.below(5) as u8);
    let (occupancy, unsuppressed) = (random.uniform() + 0.2, random.chance(0.5));
    let (mut crates, mut sent) = (Crates::default(), Vec::new());
    for &(readout, target, encoding) in channels {
        let (format, samples) = random_frame(encoding, count, presamples, random);
        let mut flags = format.flags();
        if unsuppressed && !readout.is_utca() {
            flags |= flags::UNSUPPRESSED | (u16::from(random.chance(0.3)) * flags::MARK_AND_PASS);
        }
        if random.chance(occupancy) {
            crates.push(readout, Format::new(encoding, count, presamples, flags), &samples);
            sent.push((target.raw().unwrap(), readout, encoding, flags, samples));
        }
    }
    sent.sort_by_key(|digi| digi.0);
    (crates.pack(EventId::new(1, 1, random.bits())), sent)
}

fn unpacking_undoes_packing(device: &Device) {
    let (channels, mut random) = (every_mode(), Random::new(2, "identity", 0));
    let (fragments, sent): (Vec<_>, Vec<_>) = (0..60).map(|_| random_event(&channels, &mut random)).unzip();
    let (batch, cabling) = (batch_of(&fragments), cabling_of(&channels));
    let (events, findings) = unpacked(device, &batch, &cabling, UNFILTERED);
    assert_eq!(findings.faults, []);
    let (filtered, findings) = unpacked(device, &batch, &cabling, UnpackConfig::default());
    let mut dropped = 0;
    for ((all, filtered), sent) in events.iter().zip(&filtered).zip(sent) {
        assert_eq!(contents(all, &batch), sent);
        let errors = flags::LINK_ERROR | flags::CAPID_ERROR;
        let sound: Vec<_> =
            sent.into_iter().filter(|digi| digi.2 == Encoding::Qie10 || digi.3 & errors == 0).collect();
        assert_eq!(contents(filtered, &batch), sound);
        dropped += all.len() - sound.len();
    }
    assert!(dropped > 0 && findings.faults.len() == dropped);
}

pub fn mutate(words: &mut Vec<u64>, random: &mut Random) {
    for _ in 0..=random.below(3) {
        // Half of the changes go to the headers, which are a small part of the words.
        let within = if random.chance(0.5) { words.len().min(16) } else { words.len() };
        let at = random.below(within as u32) as usize;
        match random.below(6) {
            0 => words[at] = random.bits(),
            1 => words[at] = [0, u64::MAX][random.below(2) as usize],
            2 => words.truncate(at + 1),
            3 => words.insert(at, words[at]),
            _ => words[at] ^= 1 << random.below(64),
        }
    }
    if random.chance(0.9) {
        *words.last_mut().unwrap() = hitforge_kernels::fed::Trailer::new(words.len() as u32).0;
    }
}

fn other_feds_are_spared_under_mutation(device: &Device) {
    let channels = every_mode();
    let cabling = cabling_of(&channels);
    mutations::in_batches("hcal", 2000, 5 * 50, |random| {
        let (mut batch, mut cases) = (Batch::new(), Vec::new());
        for _ in 0..5 {
            let (fragments, sent) = random_event(&channels, random);
            let feds: Vec<_> =
                fragments.iter().map(|words| hitforge_kernels::fed::Header(words[0]).source_id()).collect();
            for victim in (0..feds.len()).cycle().take(50) {
                let mut fragments = fragments.clone();
                mutate(&mut fragments[victim], random);
                batch.push_event(EventId::new(1, 1, 1), feds.iter().copied().zip(&fragments));
                let others = sent.iter().filter(|digi| Crates::fed(digi.1) != feds[victim]);
                cases.push((feds[victim], others.cloned().collect::<Vec<_>>()));
            }
        }
        let (events, findings) = unpacked(device, &batch, &cabling, UNFILTERED);
        for (event, (digis, (victim, others))) in events.iter().zip(&cases).enumerate() {
            assert!(
                digis.is_sorted_by(|a, b| a.id < b.id)
                    && digis.iter().all(|digi| !digi.words(batch.words()).is_empty())
            );
            let mut found = contents(digis, &batch);
            found.retain(|digi| Crates::fed(digi.1) != *victim);
            assert!(found == *others, "event {event}");
        }
        assert!(findings.faults.iter().all(|fault| fault.fed == cases[fault.event as usize].0));
        assert!(
            findings.faults.iter().filter(|fault| fault.kind.describe().severity == Severity::Error).count()
                > events.len() / 4
        );
        assert!((events, findings) == unpacked(&mutations::witness(device), &batch, &cabling, UNFILTERED));
    });
}

fn events_do_not_depend_on_their_batch(device: &Device) {
    let (channels, mut random) = (every_mode(), Random::new(4, "batches", 0));
    let mut events: Vec<_> = (0..8).map(|_| random_event(&channels, &mut random).0).collect();
    events.insert(3, Vec::new());
    let cabling = cabling_of(&channels);
    let run = |events: &[Vec<Vec<u64>>]| {
        let batch = batch_of(events);
        let digis = unpacked(device, &batch, &cabling, UnpackConfig::default()).0;
        digis.iter().map(|digis| contents(digis, &batch)).collect::<Vec<_>>()
    };
    assert!(run(&events) == events.chunks(1).flat_map(run).collect::<Vec<_>>());
    assert!(run(&[]).is_empty());
}

fn stored_digis_come_back_the_same(device: &Device) {
    let (channels, mut random) = (every_mode(), Random::new(5, "stored", 0));
    let batch = batch_of(&Vec::from_iter((0..6).map(|_| random_event(&channels, &mut random).0)));
    let (queue, cabling) = (device.queue().unwrap(), cabling_of(&channels));
    let raw = Raw::upload(&queue, &batch).unwrap();
    let first = stored(
        &queue,
        &FaultLog::record(&queue, |log| unpack(&queue, &raw, &cabling, &UNFILTERED, log)).unwrap().0,
    );
    let table = |collections| arrow_array::RecordBatch::try_from_iter(collections).unwrap();
    assert!(stored(&queue, &Digis::from_stored(&queue, &table(first.clone())).unwrap()) == first);
    let mut swapped = first.clone();
    swapped[1].1 = first[0].1.clone();
    assert!(Digis::from_stored(&queue, &table(swapped)).err().unwrap().to_string().contains("DigiHO"));
}

fn simulated_events_have_their_stated_sizes(device: &Device) {
    let cabling = Cabling::new(&electronics_map()).unwrap();
    let sizes = [
        (Occupancy::Empty, [0, 0, 0, 0], [0, 0, 0, 0]),
        (Occupancy::Standard, [10_450, 430, 3456, 4824], [10_950, 570, 3456, 4824]),
        (Occupancy::Full, [15_810, 2160, 3456, 4824], [15_840, 2160, 3456, 4824]),
    ];
    for (occupancy, least, most) in sizes {
        let (mut batch, truth) =
            Simulation::new(Options { ecal: false, strip: false, ..Options::new(occupancy) }).batch(0..1);
        batch.check_crc(hitforge_kernels::fed::Subdetector::Hcal);
        let (events, findings) = unpacked(device, &batch, &cabling, UnpackConfig::default());
        assert_eq!(
            (&findings.faults[..], findings.count(HcalKind::Uncabled), batch.fragments().len()),
            (&[][..], 0, 20)
        );
        let found =
            Group::ALL.map(|group| events[0].iter().filter(|digi| Group::of(digi.id) == group).count());
        assert!((0..4).all(|i| (least[i]..=most[i]).contains(&found[i])), "{occupancy}: {found:?}");
        assert!(
            truth[0]
                .hcal
                .iter()
                .all(|deposit| events[0].binary_search_by_key(&deposit.det_id, |digi| digi.id).is_ok())
        );
    }
}
