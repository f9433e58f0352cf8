//! Whole jobs on a full-size global tag in CMSSW's layout, against the folder that it was made from.

use std::path::Path;

use arrow_array::RecordBatch;
use hitforge::{DetectorId, Device, Job, Keep, Reconstruction, Settings};
use hitforge_conditions::{Moment, Source, Sources, Validity};
use hitforge_raw::Input;
use hitforge_sim::{CONDITIONS_FOLDER, EVENTS_FILE};

use crate::support::{global_tag, simulated};

crate::tests! {
    host: [
        a_real_name_needs_no_preset_and_gives_the_folders_hits,
        a_tag_without_the_label_cc_gives_them_too,
        an_export_of_it_gives_them_too,
        a_copy_that_lost_its_times_is_refused,
        its_maps_are_known_for_the_simulators,
    ],
}

const NAME: &str = "140X_mcRun3_2024_realistic_v26";

fn open(path: &Path) -> Sources {
    Sources::open([Source::path(path)], false).unwrap()
}

/// All that the standard simulation gives, with no preset named.
fn hits(conditions: &Path, detectors: &[DetectorId]) -> hitforge::Result<Vec<RecordBatch>> {
    let settings =
        Settings { detectors: detectors.into(), keep: Keep::of(&Keep::NAMES)?, ..Settings::default() };
    let events = Input::resolve([simulated::folder().join(EVENTS_FILE)])?;
    let sources = open(conditions);
    let job = Job::new(events, Reconstruction::new(settings, sources.clone())?, Device::cpu());
    let tables = job.stream()?.collect();
    assert_eq!(sources.warnings(), [""; 0]);
    tables
}

/// Arrow compares floats by their bits.
fn assert_gives_the_folders_hits(conditions: &Path) {
    let expected = hits(&simulated::folder().join(CONDITIONS_FOLDER), &DetectorId::ALL).unwrap();
    let found = hits(conditions, &DetectorId::ALL).unwrap();
    assert_eq!(found.iter().map(RecordBatch::num_rows).sum::<usize>() as u64, simulated::EVENTS);
    for (found, expected) in found.iter().zip(&expected) {
        for (field, column) in expected.schema_ref().fields().iter().zip(expected.columns()) {
            assert!(found.column_by_name(field.name()) == Some(column), "{} differs", field.name());
        }
    }
}

fn a_real_name_needs_no_preset_and_gives_the_folders_hits() {
    assert_gives_the_folders_hits(&global_tag::of_simulation(&["--name", NAME]));
}

fn a_tag_without_the_label_cc_gives_them_too() {
    assert_gives_the_folders_hits(&global_tag::of_simulation(&["--name", NAME, "--without-label", "CC"]));
}

fn an_export_of_it_gives_them_too() {
    let sources = open(&global_tag::of_simulation(&["--name", NAME]));
    let folder = tempfile::tempdir().unwrap();
    sources.export(&sources.select(&[]).unwrap(), Validity::ALWAYS, None, folder.path()).unwrap();
    assert_gives_the_folders_hits(folder.path());
}

/// The HCAL has no tag by time, and so is not concerned.
fn a_copy_that_lost_its_times_is_refused() {
    let file = global_tag::of_simulation(&["--name", NAME, "--lost-times"]);
    for (detector, record) in [(DetectorId::Ecal, "EcalL"), (DetectorId::Strip, "SiStripDetVOff")] {
        let message = hits(&file, &[detector]).unwrap_err().to_string();
        assert!(message.contains(&format!("the tag {record}")), "{message}");
        let tags =
            "EcalLaserAPDPNRatios_simulated, EcalLinearCorrections_simulated, SiStripDetVOff_simulated";
        assert!(message.contains("has lost its intervals") && message.contains(tags), "{message}");
    }
    hits(&file, &[DetectorId::Hcal]).unwrap();
}

fn its_maps_are_known_for_the_simulators() {
    let sources = open(&global_tag::of_simulation(&["--name", NAME]));
    let maps = ["ecal.electronics_map", "hcal.electronics_map", "strip.cabling", "strip.modules"];
    for kind in sources.select(&maps.map(String::from)).unwrap() {
        let snapshot = sources.at(Moment::run(380_000));
        snapshot.provenance(kind).unwrap();
        assert!(snapshot.check_real_event().unwrap_err().to_string().contains("made-up map"), "{kind:?}");
    }
}
