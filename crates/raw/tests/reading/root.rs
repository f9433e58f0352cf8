//! Files that ROOT 6.40 wrote; `fixtures/write_edm.C` says what is in them.

use hitforge_raw::{Batch, Cause, EventId, Handle, Input, Loss, Options, Reader};

use crate::{feds, file, fixture, numbers, read, read_sound, refusal, salvage};

pub const LAYOUTS: [&str; 5] = [
    "unsplit_zlib.root",
    "split_lzma.root",
    "fully_split_lz4.root",
    "object_wise_zstd.root",
    "embedded_uncompressed.root",
];

fn assert_entries(batch: &Batch, entries: impl IntoIterator<Item = u16>) {
    let entries: Vec<_> = entries.into_iter().collect();
    assert_eq!(batch.len(), entries.len());
    for (event, i) in entries.into_iter().enumerate() {
        let (number, time) = ((1 << 32) + u64::from(i), Some(1_700_000_000 << 32 | u64::from(i)));
        let id = EventId { bunch_crossing: 1 + i, time, ..EventId::new(7, 1 + u32::from(i) / 3, number) };
        assert_eq!(batch.events()[event], id);
        let bytes = |fed: u16| (0..8 * (2 + i)).map(|k| (fed + k) as u8).collect::<Vec<_>>();
        let found =
            feds(batch, event).into_iter().map(|(fed, words)| (fed, bytemuck::cast_slice(&words).to_vec()));
        assert_eq!(found.collect::<Vec<(_, Vec<u8>)>>(), [601, 700 + i].map(|fed| (fed, bytes(fed))));
    }
}

fn handles(name: &str) -> Vec<Handle> {
    Reader::new(Input::resolve([fixture(name)]).unwrap(), Options::default())
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn every_split_level_and_codec_gives_the_same_events() {
    for name in LAYOUTS {
        assert_entries(&read_sound(fixture(name), Options::default()), 0..6);
        assert_entries(
            &read_sound(fixture(name), Options { entries: Some(3..5), ..Options::default() }),
            3..5,
        );
        assert_entries(
            &read_sound(fixture(name), Options { entries: Some(9..12), ..Options::default() }),
            [],
        );
        assert_eq!(crate::count_events(fixture(name)), 6);
    }
}

#[test]
fn threads_load_events_of_one_basket_at_once() {
    let handles = handles("split_lzma.root");
    let shared: Vec<_> = handles.windows(2).map(|pair| pair[0].shares_block_with(&pair[1])).collect();
    assert_eq!(shared, [true, true, true, false, true]);
    std::thread::scope(|scope| {
        for (entry, handle) in (0..).zip(handles) {
            scope.spawn(move || {
                let mut batch = Batch::new();
                handle.load(&mut batch).unwrap();
                assert_entries(&batch, [entry]);
            });
        }
    });
}

/// The offset of the key of the first basket whose branch's name ends in `ending`.
fn first_basket(bytes: &[u8], ending: &str) -> usize {
    const CLASS_IN_KEY: usize = 34;
    let is_basket = |at: &usize| {
        let name = bytes[*at..].strip_prefix(b"\x07TBasket");
        name.is_some_and(|name| name[1..=name[0].into()].ends_with(ending.as_bytes()))
    };
    (0..bytes.len()).find(is_basket).unwrap() - CLASS_IN_KEY
}

#[test]
fn salvage_loses_only_the_events_of_a_damaged_basket() {
    for (branch, losses) in [(".obj", vec![1, 1, 1, 1]), ("EventAuxiliary", vec![4])] {
        let mut bytes = std::fs::read(fixture("split_lzma.root")).unwrap();
        let basket = first_basket(&bytes, branch);
        bytes[basket + 170] ^= 0x10;
        let damaged = file(bytes);
        let message = refusal(&damaged, Options::default());
        assert!(
            message.contains(&format!("byte {basket}: the file is damaged: LZMA data cannot")),
            "{message}"
        );
        let (batch, errors) = read(&damaged, salvage());
        assert_entries(&batch, 4..6);
        let lost = errors.iter().map(|error| error.place.lost.as_ref().unwrap().events.unwrap());
        assert_eq!(lost.collect::<Vec<_>>(), losses);
    }
}

#[test]
fn a_basket_that_claims_a_huge_size_is_refused_before_it_is_allocated() {
    let mut bytes = std::fs::read(fixture("split_lzma.root")).unwrap();
    let size = first_basket(&bytes, ".obj") + 6;
    bytes[size..size + 4].copy_from_slice(&0x7fff_ffff_u32.to_be_bytes());
    assert!(matches!(
        read(file(&bytes), Options::default()).1[0].cause,
        Cause::TooLarge { size: 0x7fff_ffff, .. }
    ));
    bytes[size] = 0x0f;
    assert!(refusal(file(&bytes), Options::default()).contains("compressed blocks do not add up"));
}

#[test]
fn salvage_rebuilds_a_truncated_file_from_the_baskets_that_are_left() {
    for name in &LAYOUTS[..4] {
        let bytes = std::fs::read(fixture(name)).unwrap();
        let mut counts = Vec::new();
        for size in (100..bytes.len()).step_by(61) {
            let cut = file(&bytes[..size]);
            assert!(refusal(&cut, Options::default()).starts_with(": the file is truncated"));
            let (batch, errors) = read(&cut, salvage());
            assert_entries(&batch, 0..batch.len() as u16);
            assert!(!errors.is_empty() && errors.iter().all(|error| error.place.lost.is_some()));
            counts.push(batch.len());
        }
        assert!(counts.is_sorted() && counts.contains(&4) && counts.ends_with(&[6]), "{name}: {counts:?}");
    }
}

#[test]
fn salvage_stops_at_a_missing_basket_and_goes_on_to_the_next_file() {
    const NUMBER_IN_KEY: usize = 17;
    let mut bytes = std::fs::read(fixture("split_lzma.root")).unwrap();
    let basket = first_basket(&bytes, "EventAuxiliary");
    bytes[basket + NUMBER_IN_KEY] = 7;
    let (without_first, stub) = (file(&bytes[..5000]), file(&bytes[..200]));
    let names = [without_first.path(), stub.path(), &fixture("unsplit_zlib.root")]
        .map(|path| path.display().to_string());
    let (batch, errors) = read(file(names.join("\n")), salvage());
    assert_entries(&batch, 0..6);
    assert_eq!(errors[1].place.lost, Some(Loss { bytes: Some(0..200), events: None }));
}

#[test]
fn approximate_clusters_are_refused_only_when_strips_are_wanted() {
    let path = fixture("approximate_clusters.root");
    assert_eq!(numbers(&read_sound(&path, Options::default())).len(), 6);
    let message = refusal(&path, Options { needs_strips: true, ..salvage() });
    assert!(
        message.contains("approximate strip clusters (hltClusters::HLT) in place of the strip FEDs"),
        "{message}"
    );
}

#[test]
fn a_file_without_raw_data_says_what_it_holds() {
    assert!(refusal(fixture("ntuple.root"), salvage()).ends_with("an ntuple such as NanoAOD, with nMuon"));
    let options = Options { raw_label: Some("source".into()), ..Options::default() };
    assert!(refusal(fixture("split_lzma.root"), options).ends_with("The file has rawDataCollector::LHC"));
}
