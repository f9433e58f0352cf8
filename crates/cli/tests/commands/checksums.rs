//! Damage in an output is refused by every command that reads it.

use hitforge::output::HitsFile;

use crate::edit::Edit;
use crate::support::Folder;

const DIGIS: [&str; 2] = ["digis.parquet", "digis.arrow"];

fn with_digis() -> Folder {
    let folder = Folder::new();
    for name in DIGIS {
        folder.reco(&format!("events.raw --events 3 --keep digis -o {name}")).succeeds();
    }
    folder
}

fn write_flipped(folder: &Folder, sound: &[u8], at: usize) {
    let mut bytes = sound.to_vec();
    bytes[at] ^= 0x10;
    folder.write("damaged", bytes);
}

#[test]
fn every_command_refuses_a_flipped_bit() {
    let folder = with_digis();
    for name in DIGIS {
        let sound = folder.read(name);
        for sixth in [1, 3, 5] {
            write_flipped(&folder, &sound, sound.len() * sixth / 6);
            let before = folder.names();
            let words = ["damaged", "checksum"];
            folder.reco("damaged -o hits.parquet").fails(1, &words);
            folder.run("report damaged").fails(1, &words);
            folder.run(&format!("compare {name} damaged")).fails(1, &words);
            assert_eq!(folder.names(), before);
        }
    }
}

#[test]
fn the_sound_blocks_of_damaged_digis_can_be_salvaged() {
    let folder = with_digis();
    folder.reco("events.raw --events 3 -o whole.parquet").succeeds();
    for name in DIGIS {
        let sound = folder.read(name);
        // The first event has a block of its own. The damage is among its ids, and then among its digis.
        for at in [sound.len() / 100, sound.len() / 5] {
            write_flipped(&folder, &sound, at);
            assert!(folder.reco("damaged --salvage -o rest.parquet").succeeds().starts_with("ATTENTION"));
            assert!(folder.open("rest.parquet").metadata().lost[0].contains("checksum"));
            let rest = Edit::open(&folder, "rest.parquet").events;
            assert!(
                (1..3).contains(&rest.len()) && Edit::open(&folder, "whole.parquet").events.ends_with(&rest)
            );
        }
    }
}

#[test]
fn no_byte_of_a_file_can_change_its_events_or_its_metadata_unnoticed() {
    let folder = with_digis();
    for name in DIGIS {
        let sound = folder.read(name);
        let magic = sound.windows(8).rposition(|bytes| bytes == b"HFCRC32C").unwrap();
        let body = (0..magic).step_by(magic / 50);
        let seal = magic - 40..magic;
        let footer = (magic + 8..sound.len()).step_by(401).chain(sound.len() - 10..sound.len());
        for at in body.chain(seal).chain(footer) {
            write_flipped(&folder, &sound, at);
            let verdict = HitsFile::open(&folder.path("damaged")).and_then(|file| file.verify());
            assert!(verdict.is_err(), "byte {at} of {name}");
        }
        // Without its magic the seal is not found, and the rest is whole.
        write_flipped(&folder, &sound, magic);
        assert_eq!(folder.digest("damaged"), folder.digest(name));
    }
}

#[test]
fn a_file_that_was_changed_and_saved_again_has_no_checksums_to_fail() {
    let folder = with_digis();
    for name in DIGIS {
        let mut edit = Edit::open(&folder, name);
        edit.events.remove(1);
        edit.change_energies(0, "RecHitEB", |energies| energies[0] += 1.0);
        edit.save(&folder, "edited.arrow");
        assert!(folder.open(name).verify().unwrap());
        assert!(!folder.open("edited.arrow").verify().unwrap());
        assert_eq!(folder.digest("edited.arrow").0, 2);
    }
}
