//! Lists of files, and the refusals of what is no event file.

use std::fs;

use hitforge_raw::{EventId, Format, Input, Options};

use crate::{file, frd_bytes, refusal};

#[test]
fn a_list_is_read_as_people_save_it() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["a #1.raw", "root é.dat"].map(|name| folder.path().join(name));
    for path in [&first, &second] {
        fs::write(path, frd_bytes([EventId::default()])).unwrap();
    }
    let text = format!("\u{feff}# Run 1\r\n\r\n  'file:{}',\r\nroot é.dat\t\r\n", first.display());
    let list = folder.path().join("files.txt");
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        fs::write(&list, bytes).unwrap();
        let inputs = Input::resolve([&second, &list]).unwrap();
        assert_eq!(inputs.iter().map(|input| &input.path).collect::<Vec<_>>(), [&second, &first]);
        assert_eq!([inputs[0].repeats, inputs[1].repeats], [1, 0]);
        assert!(inputs.iter().all(|input| input.format == Format::Frd));
    }
}

#[test]
fn a_mistake_in_a_list_is_located() {
    let message = |text| refusal(file(text), Options::default());
    assert!(
        message("\nmissing.root").starts_with(", line 2: read as a list of files, it names \"missing.root\"")
    );
    assert!(message("srm://host/a.root").ends_with("gfal-copy srm://host/a.root ."));
    assert!(message("# nothing").ends_with("names none"));
}

#[test]
fn a_name_that_could_be_two_files_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("Cargo.toml"), frd_bytes([])).unwrap();
    fs::write(folder.path().join("list"), "Cargo.toml").unwrap();
    assert!(refusal(folder.path().join("list"), Options::default()).ends_with("Give the whole path"));
}

#[test]
fn other_files_are_told_by_their_contents() {
    let cases: [(&[u8], _); 6] = [
        (b"", "it is empty"),
        (b"\x1f\x8b\x08\0", "with gunzip"),
        (b"SQLite format 3\0", "this is a database, not events"),
        (b"PAR1\x15\x04", "holds no RAW data"),
        (b"ARROW1\0\0", "holds no RAW data"),
        (b"\x89PNG\r\n\x1a\n", r#"It begins with "\x89PNG\r\n\x1a\n""#),
    ];
    for (bytes, ending) in cases {
        assert!(refusal(file(bytes), Options::default()).ends_with(ending), "{ending}");
    }
    assert!(refusal(tempfile::tempdir().unwrap(), Options::default()).contains("this is a folder"));
    assert!(refusal("/ZeroBias/Run2018A-v1/RAW", Options::default()).contains("this is a dataset"));
}
