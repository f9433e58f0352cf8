//! The HCAL unpacker on inputs that broke CMSSW, and on each kind of damage.

use hitforge::Device;
use hitforge_conditions::hcal::{Map, Target};
use hitforge_detectors::hcal::{Cabling, UnpackConfig};
use hitforge_kernels::bits::Field;
use hitforge_kernels::fault::Kind;
use hitforge_kernels::fed::Subdetector::Hcal;
use hitforge_kernels::hcal::fault::HcalKind::{self, *};
use hitforge_kernels::hcal::frame::{Encoding, Sample, flags};
use hitforge_kernels::hcal::unpack::amc13::{self, entry, uhtr};
use hitforge_kernels::hcal::unpack::dcc::{self, htr, spigot};
use hitforge_kernels::hcal::{ElectronicsId, Format, HcalId, Subdetector};
use hitforge_raw::{Batch, EventId, seal};
use hitforge_runtime::Findings;
use hitforge_sim::hcal::Crates;

use crate::support::hcal_raw::{batch_of, unpacked};

crate::tests! {
    device: [
        cmssw_14599_consecutive_qie11_channels,
        cmssw_18248_calibration_channels_among_digis,
        cmssw_19562_umnio_among_the_boards,
        cmssw_22385_laser_monitor_with_more_samples,
        cmssw_27950_frames_keep_their_last_sample,
        cmssw_8103_simulated_vme,
        utca_as_cmssw_packs_it,
        a_qie10_frame_is_never_dropped,
        a_damaged_uhtr_costs_only_itself,
        a_damaged_htr_costs_only_itself,
        a_damaged_frame_costs_only_itself,
        the_first_of_two_frames_for_a_cell_wins,
        a_wrong_crc_is_a_warning_and_broken_framing_an_error,
        a_board_without_a_whole_frame_costs_only_itself,
        a_huge_board_of_alike_frames_loses_none,
        the_highest_ids_have_their_own_cells,
    ]
}

/// The channels of each board that read cells. Two more follow that are auxiliary, and the others are not cabled.
const CELLS: u32 = 6;

fn utca(crate_id: u32, slot: u32, channel: u32) -> ElectronicsId {
    ElectronicsId::utca(crate_id, slot, channel / 4, channel % 4)
}

fn hb(slot: u32, channel: u32) -> ElectronicsId {
    utca(20, slot, channel)
}

fn hf(channel: u32) -> ElectronicsId {
    utca(22, 1, channel)
}

fn ho(spigot: u32, channel: u32) -> ElectronicsId {
    ElectronicsId::vme(24, spigot, 1 + channel / 3, channel % 3).with_htr(3, 2, false)
}

fn cell(part: Subdetector, ieta: i32, iphi: u32) -> Target {
    Target::Cell(HcalId::new(part, ieta, iphi as i32 + 1, 4).unwrap())
}

/// Three boards of HB and of HO, and one of HF. Crate 21 reads the cells of crate 20 again.
fn links() -> Vec<(ElectronicsId, Target)> {
    let mut links = Vec::new();
    for (board, channel) in (1..=3).flat_map(|board| (0..CELLS + 2).map(move |channel| (board, channel))) {
        let target = |part, ieta| if channel < CELLS { cell(part, ieta, channel) } else { Target::Auxiliary };
        links.extend([
            (hb(board, channel), target(Subdetector::Hb, board as i32)),
            (utca(21, board, channel), target(Subdetector::Hb, board as i32)),
            (ho(board, channel), target(Subdetector::Ho, board as i32)),
            (hf(channel), target(Subdetector::Hf, 30)),
        ]);
    }
    links
}

fn push(crates: &mut Crates, readout: ElectronicsId, encoding: Encoding, count: u8, flags: u16) {
    let samples: Vec<_> =
        (0..count).map(|i| Sample { adc: 10 + i, capid: i % 4, ..Sample::default() }).collect();
    crates.push(readout, Format::new(encoding, count.into(), 3, flags), &samples);
}

/// The fragment of three boards on which every cell has a frame.
fn three_boards(channel: fn(u32, u32) -> ElectronicsId, encoding: Encoding) -> Vec<u64> {
    let mut crates = Crates::default();
    (0..3 * CELLS).for_each(|i| push(&mut crates, channel(1 + i / CELLS, i % CELLS), encoding, 8, 0));
    pack(&crates).remove(0)
}

fn pack(crates: &Crates) -> Vec<Vec<u64>> {
    crates.pack(EventId::new(1, 1, 1))
}

/// The channels of the digis, the kinds of the faults, and all findings.
fn run(device: &Device, fragments: Vec<Vec<u64>>) -> (Vec<ElectronicsId>, Vec<Kind>, Findings) {
    let mut batch = batch_of(&[fragments]);
    batch.check_crc(Hcal);
    let (events, findings) =
        unpacked(device, &batch, &Cabling::new(&Map::from_iter(links())).unwrap(), UnpackConfig::default());
    (
        events[0].iter().map(|digi| digi.readout).collect(),
        findings.faults.iter().map(|fault| fault.kind).collect(),
        findings,
    )
}

fn a_board_without_a_whole_frame_costs_only_itself(device: &Device) {
    let mut crates = Crates::default();
    push(&mut crates, hb(1, 0), Encoding::Qie11Hb, 8, 0);
    crates.push_words(hb(1, 0), &[0; Format::MAX_SAMPLES]);
    push(&mut crates, hb(2, 0), Encoding::Qie11Hb, 8, 0);
    let (channels, faults, _) = run(device, pack(&crates));
    assert_eq!((channels, faults), (vec![hb(2, 0)], vec![FrameLength.into()]));
}

/// The first half has only cells. In the second, every other channel is not cabled.
fn a_huge_board_of_alike_frames_loses_none(device: &Device) {
    const HALF: u32 = 30_000;
    let mut crates = Crates::default();
    let channels = (0..2 * HALF).map(|i| if i >= HALF && i % 2 == 1 { CELLS + 2 } else { i / 2 % CELLS });
    channels.for_each(|channel| push(&mut crates, hb(1, channel), Encoding::Qie11Hb, 8, 0));
    let (channels, faults, findings) = run(device, pack(&crates));
    assert_eq!(channels, Vec::from_iter((0..CELLS).map(|channel| hb(1, channel))));
    assert!(faults == vec![Kind::from(RepeatedCell); (HALF + HALF / 2 - CELLS) as usize]);
    assert_eq!((findings.count(Uncabled), findings.count(Channels)), ((HALF / 2).into(), (2 * HALF).into()));
}

fn cmssw_14599_consecutive_qie11_channels(device: &Device) {
    let mut crates = Crates::default();
    let encodings = [Encoding::Qie11He, Encoding::Qie11He, Encoding::Qie11He, Encoding::Qie11Hb];
    (0..CELLS).for_each(|i| {
        push(&mut crates, hb(1, i), encodings[i as usize % 4], 8, u16::from(i == 2) * flags::MARK_AND_PASS)
    });
    let (channels, faults, findings) = run(device, pack(&crates));
    assert_eq!((channels, faults), ((0..CELLS).map(|i| hb(1, i)).collect(), vec![]));
    assert_eq!(findings.count(Channels), u64::from(CELLS));
}

fn cmssw_18248_calibration_channels_among_digis(device: &Device) {
    let mut crates = Crates::default();
    for channel in [0, CELLS, 1, CELLS + 1, CELLS + 2, 2] {
        push(&mut crates, hb(1, channel), Encoding::Qie11Hb, 8, 0);
        push(&mut crates, hf(channel), Encoding::Qie10, 3, 0);
    }
    let (channels, faults, findings) = run(device, pack(&crates));
    assert_eq!((channels, faults), (vec![hb(1, 0), hb(1, 1), hb(1, 2), hf(0), hf(1), hf(2)], vec![]));
    assert_eq!([Auxiliary, Uncabled, Channels].map(|kind| findings.count(kind)), [4, 2, 12]);
}

fn cmssw_19562_umnio_among_the_boards(device: &Device) {
    let mut crates = Crates::default();
    // Its words look like the frame of a channel.
    [hb(0, 0), hb(1, 0), hb(2, 0)]
        .into_iter()
        .for_each(|readout| push(&mut crates, readout, Encoding::Qie11Hb, 8, 0));
    let mut fragments = pack(&crates);
    let header = &mut fragments[0][amc13::HEADER_WORDS + 3 + 1];
    *header = uhtr::FORMAT.replace(*header, 3);
    seal(&mut fragments[0]);
    let (channels, faults, findings) = run(device, fragments);
    assert_eq!((channels, faults), (vec![hb(1, 0), hb(2, 0)], vec![]));
    assert_eq!([ServiceBoards, Uncabled].map(|kind| findings.count(kind)), [1, 0]);
}

fn cmssw_22385_laser_monitor_with_more_samples(device: &Device) {
    let mut crates = Crates::default();
    // They come first, whether or not the map knows them, and CMSSW takes the length from the first.
    for (channel, samples) in [(CELLS + 2, 10), (CELLS, 6), (0, 3), (CELLS + 1, 6), (1, 3)] {
        push(&mut crates, hf(channel), Encoding::Qie10, samples, 0);
    }
    let (channels, faults, _) = run(device, pack(&crates));
    assert_eq!((channels, faults), (vec![hf(0), hf(1)], vec![]));
}

fn cmssw_27950_frames_keep_their_last_sample(device: &Device) {
    let event = |count| {
        let mut crates = Crates::default();
        (0..CELLS).for_each(|i| push(&mut crates, hb(1, i), Encoding::Qie11He, count, 0));
        (0..CELLS).for_each(|i| push(&mut crates, hf(i), Encoding::Qie10, count, 0));
        pack(&crates)
    };
    let counts = [8, 10, 1, 40];
    let batch = batch_of(&counts.map(event));
    let (events, _) =
        unpacked(device, &batch, &Cabling::new(&Map::from_iter(links())).unwrap(), UnpackConfig::default());
    for (digis, count) in events.iter().zip(counts) {
        assert_eq!(digis.len(), 2 * CELLS as usize);
        for frame in digis.iter().map(|digi| digi.frame(batch.words())) {
            assert_eq!((frame.samples(), frame.sample(frame.samples() - 1).adc), (count.into(), 9 + count));
        }
    }
}

/// The flag word of each digi, and the kinds of the faults, for one fragment of a real or a simulated event.
fn flags_and_faults(device: &Device, mut fragment: Vec<u64>, is_real: bool) -> (Vec<u16>, Vec<Kind>) {
    seal(&mut fragment);
    let mut batch = Batch::new();
    let fed = hitforge_kernels::fed::Header(fragment[0]).source_id();
    batch.push_event(EventId { is_real, ..EventId::new(1, 1, 1) }, [(fed, &fragment)]);
    let cabling = Cabling::new(&Map::from_iter(links())).unwrap();
    let (events, findings) = unpacked(device, &batch, &cabling, UnpackConfig::default());
    let flags = events[0].iter().map(|digi| digi.flags(batch.words())).collect();
    (flags, findings.faults.iter().map(|fault| fault.kind).collect())
}

fn cmssw_8103_simulated_vme(device: &Device) {
    let with_status = |bits: u32, is_real| {
        let mut fragment = three_boards(ho, Encoding::Qie8Plain);
        for status in &mut bytemuck::cast_slice_mut::<_, u32>(&mut fragment)[7..10] {
            *status = *status & 0x3ff | bits;
        }
        flags_and_faults(device, fragment, is_real)
    };
    let damaged = (vec![flags::DOUBTFUL_BOARD; 18], vec![BoardOutOfStep.into(); 3]);
    assert_eq!(with_status(0xe000, false), (vec![0; 18], vec![]));
    assert_eq!(with_status(0xe000, true), damaged);
    assert_eq!(with_status(0xc000, false), damaged);
}

/// The layout is that of `EventFilter/HcalRawToDigi/plugins/PackerHelp.h` (cms-sw/cmssw 964bf0cdebc1): one to four fillers,
/// a uHTR's length that counts its frames' 16-bit words, and the FED's trailer in place of the last board's.
fn utca_as_cmssw_packs_it(device: &Device) {
    for channels in 1..=4u64 {
        let frame = |channel| [0xb000 | channel as u16, 5, 0x405, 0x805, 0x4c05, 5, 0x405, 0x805, 0xc05];
        let mut frames: Vec<u16> = (0..channels).flat_map(frame).collect();
        let length = frames.len() as u64;
        frames.resize((frames.len() + 1).next_multiple_of(4), 0xd07f);
        let frames: Vec<u64> = bytemuck::pod_collect_to_vec(&frames);
        let mut fragment = vec![0x51 << 56 | 1 << 32 | 1120 << 8, 1 << 60 | 2 << 52];
        fragment.extend(
            [1, 2].map(|slot| 0xf << 56 | (3 + frames.len() as u64) << 32 | slot << 16 | 10 << 12 | 20),
        );
        for slot in [1, 2] {
            fragment.extend(
                [length, 1 << 44 | 1 << 40 | 3 << 12 | slot << 8 | 20].iter().chain(&frames).chain(&[length]),
            );
        }
        let words = fragment.len();
        fragment[words - 1] = 0xa << 60 | (words as u64) << 32;
        assert_eq!(flags_and_faults(device, fragment, false), (vec![0; 2 * channels as usize], vec![]));
    }
}

fn a_qie10_frame_is_never_dropped(device: &Device) {
    let mut crates = Crates::default();
    let expected = [0, flags::LINK_ERROR, 0, flags::CAPID_ERROR, 0];
    for (channel, damage) in (0..).zip(expected) {
        let marks = Sample::marks(false, false, damage == flags::CAPID_ERROR);
        crates.push(
            hf(channel),
            Format::new(Encoding::Qie10, 3, 1, damage),
            &[Sample { marks, ..Sample::default() }; 3],
        );
    }
    assert_eq!(flags_and_faults(device, pack(&crates).remove(0), true), (expected.into(), vec![]));
}

/// Checks that a fragment of [`three_boards`] gives the fault `kind`, and keeps the last board only if `kept`.
fn assert_last_board(device: &Device, mut fragment: Vec<u64>, kind: Option<HcalKind>, kept: bool) {
    seal(&mut fragment);
    let (channels, faults, _) = run(device, vec![fragment]);
    assert_eq!(
        (channels.len() as u32, faults),
        ((2 + u32::from(kept)) * CELLS, Vec::from_iter(kind.map(Kind::from))),
        "{kind:?}"
    );
}

fn a_damaged_uhtr_costs_only_itself(device: &Device) {
    let sound = three_boards(hb, Encoding::Qie11Hb);
    let last = amc13::HEADER_WORDS + 2;
    let header = last + 1 + 2 * entry::SIZE.get(sound[last]) as usize + 1;
    let cases = [
        (last, entry::ENABLED, 0, None, false),
        (last, entry::PRESENT, 0, Some(MissingBoard), false),
        (last, entry::SEGMENTED, 1, Some(SegmentedBoard), false),
        (last, entry::SIZE, u32::MAX, Some(BoardLength), false),
        (last, entry::SIZE, 2, Some(BoardLength), false),
        (last, entry::CRATE, 21, Some(WrongCrate), false),
        (last, entry::CRC_OK, 0, Some(BoardCrc), true),
        (last, entry::VALID, 0, Some(BoardOutOfStep), true),
        (last, entry::LENGTH_ERROR, 1, Some(BoardOutOfStep), true),
        (header, uhtr::SLOT, 9, Some(BoardOutOfStep), true),
        (header, uhtr::FORMAT, 3, Some(UnknownFormat), false),
    ];
    for (word, field, value, kind, kept) in cases {
        let mut fragment = sound.clone();
        fragment[word] = field.replace(fragment[word], value);
        assert_last_board(device, fragment, kind, kept);
    }
}

fn a_damaged_htr_costs_only_itself(device: &Device) {
    let sound = three_boards(ho, Encoding::Qie8Packed);
    let status = 2 * (dcc::FIRST_STATUS + 3);
    let size = 2 * spigot::SIZE.get(bytemuck::cast_slice::<_, u16>(&sound)[status]) as usize;
    let first = dcc::HEADER_WORDS + 2 * size;
    let cases: [(usize, Field, u32, _, _); 11] = [
        (status, spigot::PRESENT, 0, Some(MissingBoard), false),
        (status, spigot::CRC_ERROR, 1, Some(SpigotCrc), false),
        (status, spigot::SIZE, u32::MAX, Some(BoardLength), false),
        (status, spigot::SIZE, 5, Some(BoardLength), false),
        (status, spigot::VALID, 0, Some(BoardOutOfStep), true),
        (first, htr::EMPTY_EVENT, 1, Some(MissingBoard), false),
        (first, htr::HISTOGRAMS, 1, Some(UnknownFormat), false),
        (first, htr::VERSIONED, 0, Some(UnknownFormat), false),
        (first + 4, htr::TRIGGER_WORDS, u32::MAX, Some(BoardLength), false),
        (first + 4, htr::FIRMWARE, htr::SERVICE_FIRMWARE + 1, None, false),
        (first + size - 4, htr::FRAME_WORDS, u32::MAX, Some(BoardLength), false),
    ];
    for (word, field, value, kind, kept) in cases {
        let mut fragment = sound.clone();
        let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(&mut fragment)[2 * word..][..8];
        let changed = field.replace(bytemuck::pod_read_unaligned(bytes), value);
        bytes.copy_from_slice(&changed.to_le_bytes());
        assert_last_board(device, fragment, kind, kept);
    }
}

fn a_damaged_frame_costs_only_itself(device: &Device) {
    type Damage = fn(&mut Crates);
    let cases: [(Damage, HcalKind); 8] = [
        (|crates| push(crates, hb(2, 3), Encoding::Qie11Hb, 8, flags::LINK_ERROR), LinkError),
        (|crates| push(crates, hb(2, 3), Encoding::Qie11Hb, 8, flags::CAPID_ERROR), CapidError),
        (|crates| push(crates, hb(2, 3), Encoding::Qie11Hb, 7, 0), FrameLength),
        (|crates| push(crates, hb(2, 3), Encoding::Qie11Hb, 9, 0), FrameLength),
        (|crates| push(crates, hb(2, 3), Encoding::Qie8Packed, 0, 0), FrameLength),
        (|crates| push(crates, hb(2, 3), Encoding::Qie10, 4, 0), WrongChip),
        (|crates| push(crates, hb(2, 0), Encoding::Qie11Hb, 8, 0), RepeatedCell),
        (|crates| crates.push_words(hb(2, 3), &[0xe003, 1, 2]), UnknownFlavor),
    ];
    for (damage, kind) in cases {
        let mut crates = Crates::default();
        let sound = [hb(1, 0), hb(2, 0), hb(2, 1), hb(2, 2), hb(2, 4), hb(2, 5)];
        for readout in sound {
            if readout == hb(2, 4) {
                damage(&mut crates);
            }
            push(&mut crates, readout, Encoding::Qie11Hb, 8, 0);
        }
        let (channels, faults, findings) = run(device, pack(&crates));
        assert_eq!((&channels[..], faults), (&sound[..], vec![kind.into()]));
        // After 4 header words, a board of 6 words, a header of 2, and 3 frames of 18 bytes.
        assert_eq!((findings.faults[0].fed, findings.faults[0].byte), (1120, 8 * 12 + 3 * 18));
    }
}

fn the_first_of_two_frames_for_a_cell_wins(device: &Device) {
    let mut crates = Crates::default();
    for readout in [utca(21, 1, 0), utca(21, 1, 1), hb(1, 1), hb(1, 2), utca(21, 1, 2)] {
        push(&mut crates, readout, Encoding::Qie11Hb, 8, 0);
    }
    let (channels, _, findings) = run(device, pack(&crates));
    assert_eq!(channels, [utca(21, 1, 0), hb(1, 1), hb(1, 2)]);
    let losers =
        findings.faults.iter().map(|fault| (fault.kind, fault.fed, fault.electronics_id, Some(fault.det_id)));
    assert!(losers.eq([1, 2].map(|i| (
        RepeatedCell.into(),
        1121,
        utca(21, 1, i).raw(),
        cell(Subdetector::Hb, 1, i).raw()
    ))));
}

fn a_wrong_crc_is_a_warning_and_broken_framing_an_error(device: &Device) {
    let mut fragment = three_boards(hb, Encoding::Qie11Hb);
    fragment[1] ^= 1;
    let (channels, faults, _) = run(device, vec![fragment.clone()]);
    assert_eq!((channels.len() as u32, faults), (3 * CELLS, vec![Crc.into()]));
    fragment.remove(10);
    let (channels, faults, _) = run(device, vec![fragment]);
    assert_eq!((channels, faults), (vec![], vec![Crc.into(), FedFraming.into()]));
}

/// The table's last entries, which CMSSW's GPU map lacks, and ids of VME and uTCA that share a linear index.
fn the_highest_ids_have_their_own_cells(device: &Device) {
    let ids = [
        ElectronicsId::utca(63, 15, 31, 7),
        ElectronicsId::vme(31, 14, 8, 2),
        ElectronicsId::utca(1, 15, 29, 14),
    ];
    let last = ElectronicsId::utca(63, 15, 31, 15);
    assert_eq!(
        (ids[1].linear_index(), last.linear_index()),
        (ids[2].linear_index(), ElectronicsId::MAX_LINEAR_INDEX)
    );
    let links: Vec<_> =
        ids.into_iter().chain([last]).zip((0..).map(|i| cell(Subdetector::Hb, 1, i))).collect();
    let cabling = Cabling::new(&Map::from_iter(links.clone())).unwrap();
    assert!(links.iter().all(|&(readout, target)| Some(cabling.id(readout)) == target.raw()));

    let mut crates = Crates::default();
    push(&mut crates, ids[0], Encoding::Qie11Hb, 8, 0);
    push(&mut crates, ids[1], Encoding::Qie8Plain, 10, 0);
    let (events, _) = unpacked(device, &batch_of(&[pack(&crates)]), &cabling, UnpackConfig::default());
    assert!(
        events[0].iter().map(|digi| (digi.readout, Target::from_raw(digi.id))).eq(links[..2].iter().copied())
    );
}
