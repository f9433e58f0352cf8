//! Masks, picks and ranges.

use hitforge_raw::{EventId, Input, LumiMask, Options, Picks, Reader, Selection};

use crate::{file, frd_bytes, numbers, read_sound};

/// The numbers selected from two files, with events 1 to 6 in run 1 and 7 to 12 in run 2, two to a block.
fn selected(selection: Selection) -> Vec<u64> {
    let run =
        |run: u32| file(frd_bytes((0..6).map(|i| EventId::new(run, 1 + i / 2, (6 * run + i - 5).into()))));
    let files = [run(1), run(2)];
    let reader =
        Reader::new(Input::resolve(&files).unwrap(), Options { selection, ..Options::default() }).unwrap();
    reader.map(|handle| handle.unwrap().id().event).collect()
}

fn mask(json: impl AsRef<[u8]>) -> Result<LumiMask, String> {
    LumiMask::read(file(json).path()).map_err(|error| error.to_string())
}

fn picks(text: &str) -> Result<Picks, String> {
    Picks::read(file(text).path()).map_err(|error| error.to_string())
}

#[test]
fn skip_and_limit_count_across_files_and_after_the_filters() {
    assert_eq!(selected(Selection { skip: 4, limit: Some(4), ..Selection::default() }), [5, 6, 7, 8]);
    assert!(selected(Selection { limit: Some(0), ..Selection::default() }).is_empty());
    let mask = mask(r#"{"1": [[3, 3]], "2": [[1, 1], [3, 9]]}"#).ok();
    assert_eq!(selected(Selection { mask: mask.clone(), ..Selection::default() }), [5, 6, 7, 8, 11, 12]);
    assert_eq!(selected(Selection { mask, skip: 3, limit: Some(2), ..Selection::default() }), [8, 11]);
}

#[test]
fn a_mask_joins_overlapping_ranges_and_repeated_runs() {
    let mask = mask("\u{feff}{\"5\": [[8, 9], [1, 6], [2, 3]],\r\n \"6\": [], \"5\": [[12, 12]]}").unwrap();
    assert_eq!(
        (0..14).filter(|&lumi| mask.contains(5, lumi)).collect::<Vec<_>>(),
        [1, 2, 3, 4, 5, 6, 8, 9, 12]
    );
    assert!(!mask.contains(4, 2) && !mask.contains(6, 2));
}

#[test]
fn a_mistake_in_a_mask_is_located() {
    assert!(
        mask(r#"{"5": [[9, 8]]}"#)
            .unwrap_err()
            .contains("the range [9, 8] of run 5 goes backwards at line 1")
    );
    assert!(mask("{\n\"5\": [1, 2]}").unwrap_err().contains("at line 2"));
    assert!(mask(r#"{"five": [[1, 2]]}"#).is_err());
}

#[test]
fn picks_are_read_as_people_write_them() {
    for text in [
        "1:1:2\n2:3:11\n2:7",
        "\u{feff}# mine\r\n\r\n'2:7', '1:1:2',\r\n 2 : 3 : 11 # odd\r\n",
        "1:1:2;2:7\r2:3:11",
    ] {
        assert_eq!(selected(Selection { picks: picks(text).ok(), ..Selection::default() }), [2, 7, 11]);
    }
    assert!(picks("1:1:2\n\n1 1 3").unwrap_err().contains(", line 3: \"1\" is not run:lumi:event"));
    assert!(picks("# none").unwrap_err().ends_with("names none"));
}

#[test]
fn picks_find_long_numbers_in_frd_files_and_tell_what_is_missing() {
    let long = (1 << 32) + 2;
    let events = file(frd_bytes([1, long].map(|event| EventId::new(1, 1, event))));
    let picks = picks(&format!("1:1:{long} 1:2:1")).unwrap();
    let options =
        Options { selection: Selection { picks: Some(picks), ..Selection::default() }, ..Options::default() };
    assert_eq!(numbers(&read_sound(&events, options.clone())), [long]);
    let mut reader = Reader::new(Input::resolve([&events]).unwrap(), options).unwrap();
    assert_eq!(reader.by_ref().count(), 1);
    let missing = reader.selection().picks.as_ref().unwrap().missing();
    assert_eq!(missing.map(|pick| pick.to_string()).collect::<Vec<_>>(), ["1:2:1"]);
}

#[test]
fn entry_ranges_share_a_file_without_gap_or_overlap() {
    let events = file(frd_bytes((0..7).map(|event| EventId::new(1, 1, event))));
    let part =
        |entries| numbers(&read_sound(&events, Options { entries: Some(entries), ..Options::default() }));
    assert_eq!([0..3, 3..3, 3..6, 6..9].map(part).concat(), [0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn the_estimate_is_exact_for_even_events() {
    let files = [(); 2].map(|()| file(frd_bytes((0..100).map(|event| EventId::new(1, 1, event)))));
    let mut reader = Reader::new(Input::resolve(&files).unwrap(), Options::default()).unwrap();
    assert!(reader.nth(149).is_some());
    assert_eq!(reader.estimated_events(), 200);
}
