//! The HCAL unpacker against CMSSW's, on real and synthetic fragments. Every comparison is exact.

use std::collections::HashMap;

use hitforge::Device;
use hitforge_detectors::Raw;
use hitforge_detectors::hcal::UnpackConfig;
use hitforge_kernels::hcal::Digi;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::frame::{ChannelHeader, Encoding, Frame, flags};
use hitforge_kernels::hcal::unpack::{BOARDS_PER_FED, Board, Content, Fragments, IndexHcalBoards};
use hitforge_raw::{Batch, Input, Options, Reader};
use hitforge_runtime::FaultLog;

use crate::support::data;
use crate::support::hcal_raw::{Set, UNFILTERED, reference_sets, unpacked};
use crate::support::table::Table;

crate::tests! {
    device: [
        every_channel_is_found_in_stream_order,
        digis_are_those_of_cmssw,
        counts_are_those_of_cmssw,
        every_real_event_has_its_checksum,
        the_filter_drops_exactly_the_flagged_frames,
    ]
}

/// `unpack_channels.parquet`, and its rows for each set, event and FED.
struct Channels(Table, HashMap<(String, u64, u16), Vec<usize>>);

impl Channels {
    fn load() -> Self {
        let table = Table::reference("reference/hcal/unpack_channels.parquet");
        let mut rows = HashMap::<_, Vec<_>>::new();
        for row in 0..table.len() {
            rows.entry((table.get("set", row), table.get("event", row), table.get("fed", row)))
                .or_default()
                .push(row);
        }
        Self(table, rows)
    }

    fn of(&self, set: &Set, event: usize, fed: u16) -> &[usize] {
        self.1.get(&(set.name.clone(), set.batch.events()[event].event, fed)).map_or(&[], Vec::as_slice)
    }
}

fn boards(device: &Device, set: &Set) -> Vec<Board> {
    let queue = device.queue().unwrap();
    let (raw, list) = (Raw::upload(&queue, &set.batch).unwrap(), queue.copy(set.batch.fragments()).unwrap());
    let slots = list.len() * BOARDS_PER_FED;
    let index = |log: &mut FaultLog| {
        let (mut boards, mut counts) = (queue.scratch(slots)?, queue.scratch(slots)?);
        let (fragments, cabling) =
            (Fragments { list: list.read(), words: raw.words() }, set.cabling.view(&queue)?);
        let kernel = IndexHcalBoards {
            fragments,
            cabling,
            boards: boards.write(),
            counts: counts.write(),
            log: log.view(),
        };
        queue.launch(slots, kernel)?;
        queue.to_vec(&boards)
    };
    FaultLog::record(&queue, index).unwrap().0
}

/// The reference lists unmapped channels too, and the padding of uHTRs among them, but no trigger primitives from VME.
fn every_channel_is_found_in_stream_order(device: &Device) {
    let channels = Channels::load();
    for set in reference_sets().1 {
        let words: &[u16] = bytemuck::cast_slice(set.batch.words());
        for (fragment, boards) in
            set.batch.fragments().iter().zip(boards(device, &set).chunks(BOARDS_PER_FED))
        {
            let mut expected = channels.of(&set, fragment.event as usize, fragment.fed).iter();
            for channel in boards.iter().flat_map(|board| board.channels(words)) {
                let readout = match channel.content {
                    Content::Frame(_, readout) if readout.is_utca() || !readout.is_trigger_chain() => {
                        Some(readout)
                    }
                    Content::Padding if fragment.fed >= 1100 => None,
                    _ => continue,
                };
                let row = *expected.next().expect("the reference has as many channels");
                assert_eq!(words[channel.span], channels.0.get::<Vec<u16>>("words", row), "row {row}");
                assert!(
                    readout.is_none_or(|id| id.raw() == channels.0.get::<u32>("electronics_id", row)),
                    "row {row}"
                );
                assert_eq!(readout.map_or(0, |id| set.cabling.id(id)), channels.0.get::<u32>("det_id", row));
            }
            assert_eq!(expected.next(), None, "a channel was missed");
        }
    }
}

fn qie8_samples(frame: Frame) -> Option<Vec<u16>> {
    let Frame::Qie8(frame) = frame else { return None };
    Some((0..frame.samples()).map(|i| frame.packed(i).0).collect())
}

fn assert_is_row(digi: Digi, buffer: &[u64], table: &Table, row: usize) {
    assert_eq!(
        (digi.id, digi.readout.raw()),
        (table.get("det_id", row), table.get("electronics_id", row)),
        "row {row}"
    );
    let (words, frame) = (table.get::<Vec<u16>>("words", row), digi.frame(buffer));
    let (fate, presamples) = match frame {
        Frame::Qie8(_) => ("qie8", Some(digi.format.presamples().into())),
        Frame::Qie10(_) => ("qie10", None),
        Frame::Qie11(_) => ("qie11", None),
        Frame::Trigger(_) => ("trigger", frame.soi()),
    };
    assert_eq!(
        (fate.to_owned(), presamples),
        (table.get("fate", row), table.get("presamples", row)),
        "row {row}"
    );
    match qie8_samples(frame) {
        Some(samples) => {
            assert_eq!(samples, table.get::<Vec<u16>>("qie8_samples", row), "row {row}");
            assert_eq!(
                digi.flags(buffer) & flags::MARK_AND_PASS != 0,
                table.get::<bool>("mark_and_pass", row)
            );
        }
        None => {
            assert_eq!(digi.words(buffer), words, "row {row}");
            assert_eq!(ChannelHeader(words[0]).flavor(), table.get::<u32>("flavor", row));
        }
    }
}

fn digis_are_those_of_cmssw(device: &Device) {
    let channels = Channels::load();
    let fate = |row: &usize| channels.0.get::<String>("fate", *row);
    for set in reference_sets().1 {
        let (events, findings) = unpacked(device, &set.batch, &set.cabling, UNFILTERED);
        for (event, digis) in events.iter().enumerate() {
            let fragments = set.batch.event_fragments(event).iter();
            let rows = fragments.flat_map(|fragment| channels.of(&set, event, fragment.fed)).copied();
            let (wrong, mut kept): (Vec<_>, Vec<_>) =
                rows.filter(|row| fate(row) != "unmapped").partition(|row| fate(row) == "wrong_length");
            kept.sort_by_key(|&row| channels.0.get::<u32>("det_id", row));
            assert_eq!(digis.len(), kept.len(), "{} event {event}", set.name);
            digis
                .iter()
                .zip(kept)
                .for_each(|(&digi, row)| assert_is_row(digi, set.batch.words(), &channels.0, row));
            let faults = findings.of(HcalKind::FrameLength).filter(|fault| fault.event as usize == event);
            assert!(
                faults
                    .map(|fault| fault.det_id)
                    .eq(wrong.iter().map(|&row| channels.0.get::<u32>("det_id", row)))
            );
        }
        assert!(findings.faults.is_empty() || set.name == "synthetic_errors", "{:?}", findings.faults[0]);
    }
}

fn counts_are_those_of_cmssw(device: &Device) {
    use HcalKind::*;
    let (table, sets) = reference_sets();
    for set in sets {
        for (fragment, &row) in set.batch.fragments().iter().zip(&set.rows) {
            let mut batch = Batch::new();
            batch.push_event(set.batch.events()[0], [(fragment.fed, fragment.words(set.batch.words()))]);
            let findings = unpacked(device, &batch, &set.cabling, UNFILTERED).1;
            let sum = |kinds: &[HcalKind]| -> u64 {
                kinds.iter().map(|&kind| findings.count(kind) + findings.of(kind).count() as u64).sum()
            };
            let format_errors = sum(&[MissingBoard, BoardCrc, SegmentedBoard, BoardLength, SpigotCrc]);
            assert_eq!(format_errors, table.get::<u64>("format_errors", row), "row {row}");
            if fragment.fed >= 1100 {
                assert_eq!(sum(&[Uncabled, Padding]), table.get::<u64>("unmapped", row), "row {row}");
                assert_eq!(sum(&[UncabledTriggers]), table.get::<u64>("unmapped_trigger", row), "row {row}");
                assert_eq!(
                    sum(&[UnknownFormat, ServiceBoards]),
                    table.get::<u64>("foreign_format", row),
                    "row {row}"
                );
            } else {
                assert_eq!(sum(&[Uncabled]), table.get::<u64>("unmapped", row), "row {row}");
            }
        }
    }
}

fn every_real_event_has_its_checksum(device: &Device) {
    let (sums, sets) = (Table::reference("reference/hcal/unpack_event_sums.parquet"), reference_sets().1);
    let files = [
        ("real_2016_hf", "run284928_hcal_utca.frd"),
        ("real_2011_vme", "run180250_full_detector.frd"),
        ("real_2013_vme", "run214780_hcal_vme_local.frd"),
    ];
    let mut checked = 0;
    for (name, file) in files {
        let cabling = &sets.iter().find(|set| set.name == name).unwrap().cabling;
        let inputs = Input::resolve([data(&format!("real/raw/{file}"))]).unwrap();
        let handles: Vec<_> = Reader::new(inputs, Options::default()).unwrap().map(Result::unwrap).collect();
        for row in (0..sums.len()).filter(|&row| sums.get::<String>("set", row) == name) {
            let mut batch = Batch::new();
            handles[sums.get::<usize>("index", row)].load(&mut batch).unwrap();
            let (events, findings) = unpacked(device, &batch, cabling, UNFILTERED);
            let (mut crc, mut digis, mut adc_sum) = (flate2::Crc::new(), 0, 0);
            for digi in &events[0] {
                let frame = digi.frame(batch.words());
                let Some(samples) = qie8_samples(frame) else { continue };
                crc.update(&digi.id.to_le_bytes());
                crc.update(bytemuck::cast_slice(&samples));
                adc_sum += (0..samples.len()).map(|i| u64::from(frame.sample(i).adc)).sum::<u64>();
                digis += 1;
            }
            let found = [
                batch.events()[0].event,
                digis,
                findings.count(HcalKind::Uncabled),
                adc_sum,
                crc.sum().into(),
            ];
            assert_eq!(
                found,
                ["event", "qie8_digis", "unmapped", "adc_sum", "crc32"]
                    .map(|column| sums.get::<u64>(column, row))
            );
            checked += 1;
        }
    }
    assert_eq!(checked, sums.len());
}

fn the_filter_drops_exactly_the_flagged_frames(device: &Device) {
    for set in reference_sets().1 {
        let (mut all, before) = unpacked(device, &set.batch, &set.cabling, UNFILTERED);
        let (kept, after) = unpacked(device, &set.batch, &set.cabling, UnpackConfig::default());
        let count = |events: &[Vec<Digi>]| events.iter().map(Vec::len).sum::<usize>();
        assert_eq!(after.faults.len() - before.faults.len(), count(&all) - count(&kept));
        let is_sound =
            |digi: &Digi| digi.flags(set.batch.words()) & (flags::LINK_ERROR | flags::CAPID_ERROR) == 0;
        all.iter_mut().for_each(|digis| {
            digis.retain(|digi| is_sound(digi) || digi.format.encoding() == Encoding::Qie10)
        });
        assert!(all == kept, "{}", set.name);
    }
}
