//! Jobs that fail: the message names the cause, and nothing is lost.

use hitforge_kernels::fed::Header;
use hitforge_raw::seal;

use crate::support::{EVENTS, Folder};

/// Runs a job into `hits.parquet` and `hits.arrow`. It must fail, and leave the folder as it was.
#[track_caller]
fn assert_fails_cleanly(folder: &Folder, arguments: &str, status: i32, words: &[&str]) {
    for output in ["hits.parquet", "hits.arrow"] {
        let earlier = folder.write_earlier(output);
        let before = folder.names();
        folder.run(&format!("reco -o {output} {arguments}")).fails(status, words);
        assert_eq!((folder.read(output), folder.names()), (earlier, before));
    }
}

const USUAL: &str = "events.raw --detectors ecal -c conditions";

#[test]
fn a_truncated_file_names_the_last_good_event_and_can_be_salvaged() {
    let folder = Folder::new();
    let whole = folder.read("events.raw");
    folder.reco("events.raw -o first.parquet --events 5").succeeds();
    folder.write("events.raw", &whole[..whole.len() - 1000]);
    assert_fails_cleanly(&folder, USUAL, 1, &["events.raw", "truncated", "last good event is 1:1:5"]);

    assert!(folder.reco("events.raw -o hits.parquet --salvage").succeeds().starts_with("ATTENTION"));
    assert_eq!(folder.digest("hits.parquet"), folder.digest("first.parquet"));
    assert!(folder.open("hits.parquet").metadata().lost[0].contains("truncated"));
}

#[test]
fn a_wrong_checksum_names_the_event() {
    let folder = Folder::new();
    let mut bytes = folder.read("events.raw");
    bytes[5000] ^= 1;
    folder.write("events.raw", bytes);
    assert_fails_cleanly(&folder, USUAL, 1, &["event 1:1:1", "checksum"]);
    folder.reco("events.raw -o hits.parquet --salvage").succeeds();
    assert_eq!(folder.digest("hits.parquet").0, EVENTS - 1);
}

#[test]
fn missing_records_are_named_with_the_way_to_supply_them() {
    let folder = Folder::new();
    let nominal = "events.raw --detectors ecal --fill-nominal";
    assert_fails_cleanly(&folder, nominal, 1, &["ecal.electronics_map", "-c ecal.electronics_map=FILE"]);
    folder.run("simulate --events 1 -o all").succeeds();
    assert_fails_cleanly(
        &folder,
        "all/events.raw -c conditions",
        1,
        &["hcal.electronics_map", "strip.cabling", " more", "--detectors ecal"],
    );
}

#[test]
fn wrong_usage_has_its_own_status() {
    let folder = Folder::new();
    assert_fails_cleanly(&folder, &format!("{USUAL} --device tpu"), 2, &["tpu", "cuda:N"]);
    assert_fails_cleanly(&folder, &format!("{USUAL} --threads 0"), 2, &["--threads"]);
    assert_fails_cleanly(&folder, &format!("{USUAL} --detectors pixel"), 2, &["pixel", "ecal, hcal, strip"]);
    folder.reco("events.raw -o hits.csv").fails(2, &[".parquet or .arrow"]);
    folder.reco("events.raw -o hits.root").fails(2, &["pip install"]);
}

#[test]
fn cuda_without_a_gpu_is_a_clear_error() {
    assert_fails_cleanly(&Folder::new(), &format!("{USUAL} --device cuda"), 1, &["GPU", "--device cpu"]);
}

#[test]
fn a_fault_in_most_events_is_put_first_and_fails_a_strict_job() {
    let folder = Folder::new();
    folder.write_events("events.raw", 4, |_, event| {
        let fragment = event.fragments.iter_mut().find(|words| Header(words[0]).source_id() == 620).unwrap();
        if event.id.event > 1 {
            fragment[0] = Header(fragment[0]).with_trigger_type(7).0;
            seal(fragment);
        }
    });

    let summary = folder.reco("events.raw -o hits.parquet").succeeds();
    assert!(summary.starts_with("ATTENTION: ecal TriggerType in 3 of 4 events"), "{summary}");
    assert!(summary.contains("error: ecal TriggerType, 3 in 3 events; FED 620 (3)"), "{summary}");
    assert_fails_cleanly(
        &folder,
        &format!("{USUAL} --strict"),
        1,
        &["event 1:1:2", "TriggerType in FED 620"],
    );
}

#[test]
fn conditions_that_know_few_channels_fail_the_job() {
    let folder = Folder::new();
    folder.write("one.txt", "-85 1 0 1.0\n");
    let arguments = format!("{USUAL} ecal.intercalibration=one.txt");
    assert_fails_cleanly(&folder, &arguments, 1, &["ecal conditions do not fit", "--allow-unmatched"]);
    assert!(
        folder
            .run(&format!("reco -o a.arrow {arguments} --allow-unmatched"))
            .succeeds()
            .starts_with("ATTENTION")
    );
}
