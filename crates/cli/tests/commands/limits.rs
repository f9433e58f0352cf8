//! Files that claim huge sizes are refused by a command that may have only 2 GiB of memory.

use std::fs::File;
use std::path::Path;

use crate::support::Folder;

const MEMORY_CAP: &str = "ulimit -v 2097152";
const HUGE_FILE: u64 = 5 << 30;
const LARGEST_I32: u32 = i32::MAX as u32;

fn fixture(of: &str, name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(of).join("tests/fixtures").join(name))
        .unwrap()
}

fn patched(bytes: &[u8], at: usize, patch: &[u8]) -> Vec<u8> {
    [&bytes[..at], patch, &bytes[at + patch.len()..]].concat()
}

fn places<'a>(bytes: &'a [u8], part: &'a [u8]) -> impl DoubleEndedIterator<Item = usize> + 'a {
    (0..bytes.len()).filter(move |&at| bytes[at..].starts_with(part))
}

/// An output as an earlier release wrote it, in which damage gets as far as the decoders.
fn without_checksums(output: &[u8]) -> Vec<u8> {
    patched(output, places(output, b"HFCRC32C").next_back().unwrap(), &[0; 8])
}

fn four(bytes: &[u8], at: usize) -> [u8; 4] {
    *bytes[at..].first_chunk().unwrap()
}

/// Makes a file huge, without using the disk.
fn extend(folder: &Folder, name: &str) {
    File::options().write(true).open(folder.path(name)).unwrap().set_len(HUGE_FILE).unwrap();
}

/// A zstd frame of `start`, and then of blocks that each repeat one byte 128 Ki times.
fn zstd_bomb(start: &[u8]) -> Vec<u8> {
    const FRAME_HEADER: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
    const BLOCK: [u8; 4] = [2, 0, 0x10, b'\n'];
    let plain_block = (start.len() << 3).to_le_bytes();
    [&FRAME_HEADER, &plain_block[..3], start, &BLOCK.repeat((HUGE_FILE >> 17) as usize)].concat()
}

#[track_caller]
fn assert_refused(folder: &Folder, arguments: &str, status: i32, words: &[&str]) {
    folder.run_after(MEMORY_CAP, &format!("{arguments} --threads 2")).fails(status, words);
}

#[track_caller]
fn assert_input_refused(folder: &Folder, bytes: Vec<u8>, cause: &str) {
    folder.write("input", bytes);
    assert_refused(folder, "reco input --detectors ecal -c conditions -o hits.arrow", 1, &["input", cause]);
}

#[track_caller]
fn assert_source_refused(folder: &Folder, source: &str, words: &[&str]) {
    assert_refused(
        folder,
        &format!("reco events.raw --detectors ecal -o hits.arrow -c conditions {source}"),
        1,
        words,
    );
}

#[test]
fn frd() {
    const FIRST_EVENT_SIZE: usize = 32 + 16;
    let folder = Folder::new();
    let claiming = |size: u32| patched(&folder.read("events.raw"), FIRST_EVENT_SIZE, &size.to_le_bytes());
    assert_input_refused(&folder, claiming(200 << 20), "truncated");
    assert_input_refused(&folder, claiming(u32::MAX), "claims 4294967295 bytes");

    folder.write("input", &claiming(u32::MAX)[..64]);
    extend(&folder, "input");
    assert_refused(&folder, "inspect input", 1, &["claims 4294967295 bytes", &format!("to {HUGE_FILE}")]);
}

#[test]
fn root() {
    let (folder, sound) = (Folder::new(), fixture("raw", "unsplit_zlib.root"));
    // A key has its decompressed size in byte 6, and its class after 26 bytes, or after 34 for a basket.
    for (class, before) in [(&b"\x05TTree"[..], 26), (b"\x07TBasket", 34)] {
        let claim = |bytes: Vec<u8>, at: usize| patched(&bytes, at - before + 6, &LARGEST_I32.to_be_bytes());
        assert_input_refused(
            &folder,
            places(&sound, class).fold(sound.clone(), claim),
            "claims 2147483647 bytes",
        );
    }
    let number = |at| u32::from_be_bytes(four(&sound, at)) as usize;
    let directory = number(8) + number(28);
    let keys = number(directory + 26);
    let key_count = keys + (number(keys + 14) >> 16);
    assert_input_refused(
        &folder,
        patched(&sound, directory + 10, &LARGEST_I32.to_be_bytes()),
        "the list of keys claims",
    );
    assert_input_refused(&folder, patched(&sound, key_count, &LARGEST_I32.to_be_bytes()), "damaged");
}

#[test]
fn streamer() {
    let (folder, sound) = (Folder::new(), fixture("raw", "three_codecs.dat"));
    let event = u32::from_le_bytes(four(&sound, 1)) as usize;
    assert_input_refused(&folder, patched(&sound, event + 22, &[0xff; 4]), "a decompressed event claims");
    assert_input_refused(&folder, patched(&sound, event + 1, &[0xff; 4]), "a streamer message claims");

    folder.write("input", &patched(&sound, event + 1, &[0xff; 4])[..event + 40]);
    extend(&folder, "input");
    assert_refused(&folder, "inspect input", 1, &["a streamer message claims"]);
}

#[test]
fn parquet() {
    let folder = Folder::new();
    folder.reco("events.raw --events 1 --keep digis -o digis.parquet").succeeds();
    let sound = without_checksums(&folder.read("digis.parquet"));
    assert_input_refused(&folder, patched(&sound, sound.len() - 8, &LARGEST_I32.to_le_bytes()), "Parquet");
    // The first page's decompressed size follows the signature and the page's type.
    let largest = [0xfe, 0xff, 0xff, 0xff, 0x0f];
    assert_input_refused(&folder, patched(&sound, 7, &largest), "claims 2147483647 bytes");
    let dictionary = [&[0x15, 4, 0x15, 2, 0x15, 2, 0x4c, 0x15][..], &largest].concat();
    assert_input_refused(&folder, patched(&sound, 4, &dictionary), "claims 17179869176 bytes");
}

#[test]
fn arrow() {
    let folder = Folder::new();
    folder.reco("events.raw --events 1 --keep digis -o digis.arrow").succeeds();
    let sound = without_checksums(&folder.read("digis.arrow"));
    assert_input_refused(
        &folder,
        patched(&sound, sound.len() - 10, &LARGEST_I32.to_le_bytes()),
        "claims 2147483647 bytes",
    );
    // The footer gives each block's place, and 16 bytes later its length. The first block follows the schema.
    let schema = places(&sound, &[0xff; 4]).next().unwrap();
    let block = (schema as u64 + 8 + u64::from(u32::from_le_bytes(four(&sound, schema + 4)))).to_le_bytes();
    let entry = places(&sound, &block).next_back().unwrap();
    assert_input_refused(&folder, patched(&sound, entry + 16, &HUGE_FILE.to_le_bytes()), "a part claims");
}

#[test]
fn compressed_text() {
    let folder = Folder::new();
    folder.write("bomb.zst", zstd_bomb(b"# pedestals"));
    assert_source_refused(&folder, "ecal.pedestals=bomb.zst", &["bomb.zst", "limit of 512 MiB"]);
}

#[test]
fn a_conditions_folder() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("more")).unwrap();
    folder
        .write("more/conditions.toml", "format = 1\n[[record]]\nname = 'ecal.pedestals'\nfile = 'arrays'\n");
    let header = br#"{"detId":{"dtype":"U32","shape":[1000000000000],"data_offsets":[0,4000000000000]}}"#;
    for length in [header.len() as u64, u32::MAX.into()] {
        folder.write("more/arrays", [&length.to_le_bytes()[..], header].concat());
        assert_source_refused(&folder, "more", &["arrays", "damaged"]);
    }
    for name in ["more/arrays", "more/conditions.toml"] {
        extend(&folder, name);
        assert_source_refused(&folder, "more", &[name, "limit of 512 MiB"]);
    }
}

#[test]
fn a_configuration() {
    let folder = Folder::new();
    folder.write("settings.toml", "");
    extend(&folder, "settings.toml");
    let arguments = "reco events.raw -c conditions -o hits.arrow --config settings.toml";
    assert_refused(&folder, arguments, 2, &["settings.toml", "at most"]);
    // A pipe or a device has no length to go by.
    assert_refused(&folder, &arguments.replace("settings.toml", "/dev/zero"), 2, &["/dev/zero", "at most"]);
}

#[test]
fn conddb() {
    let folder = Folder::new();
    let show =
        |source: &str| folder.run_after(MEMORY_CAP, &format!("conditions show hcal.pedestals -c {source}"));
    let dump = String::from_utf8(fixture("conditions", "hcal_pedestals.xml")).unwrap();
    folder.write("dump.xml", dump.replacen("<count>2", "<count>4000000000", 1));
    show("hcal.pedestals=dump.xml").fails(1, &["dump.xml", "claims 4000000000 elements"]);

    // SQLite's header, with pages of 64 KiB and nearly 2^31 of them.
    let header =
        [&b"SQLite format 3\0"[..], &[0, 1, 1, 1, 0, 64, 32, 32, 0, 0, 0, 0], &LARGEST_I32.to_be_bytes()]
            .concat();
    folder.write("huge.db", &header);
    extend(&folder, "huge.db");
    show("huge.db").fails(1, &["huge.db", "malformed"]);
    folder.write("huge.db.zst", zstd_bomb(&header));
    show("huge.db.zst").fails(1, &["huge.db.zst", "limit of 512 MiB"]);
}
