//! What users have stored with an earlier release still works. The fixtures are never written again.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use hitforge::output::HitsFile;
use hitforge::{DetectorId, Device, Job, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::ecal::ElectronicsMap;
use hitforge_conditions::{RecordSet, Source, Sources};
use hitforge_detectors::config::Changes;
use hitforge_raw::Input;

use crate::support::mutations::leaves;
use crate::support::table::Table;

crate::tests! {
    device: [earlier_digis_are_reconstructed],
    host: [earlier_outputs_are_read, earlier_configurations_are_read],
}

const RELEASES: [&str; 3] = ["0.1", "0.2", "0.3"];

/// Each release with each of its outputs.
fn outputs() -> impl Iterator<Item = (&'static str, PathBuf)> {
    let of = |release| ["digis.parquet", "digis.arrow"].map(|name| (release, fixture(release, name)));
    RELEASES.into_iter().flat_map(of)
}

fn fixture(release: &str, name: &str) -> PathBuf {
    crate::support::fixture(&format!("release-{release}")).join(name)
}

/// The one event of an output.
fn stored(path: &Path) -> RecordBatch {
    HitsFile::open(path).unwrap().tables(|_| true).next().unwrap().unwrap()
}

fn changes(release: &str) -> Changes {
    let mut changes = Changes::default();
    changes.read(&fixture(release, "settings.toml")).unwrap();
    changes
}

fn job(release: &str, input: &Path, device: &Device) -> Job {
    let mut endcaps = RecordSet::new("simulation");
    endcaps.insert::<ElectronicsMap>(hitforge_sim::ecal::endcap_map());
    let sources =
        Sources::open([endcaps.into(), Source::path(fixture(release, "conditions"))], true).unwrap();
    let settings =
        Settings { keep: Keep::of(&Keep::NAMES).unwrap(), changes: changes(release), ..Settings::default() };
    Job::new(
        Input::resolve([input]).unwrap(),
        Reconstruction::new(settings, sources).unwrap(),
        device.clone(),
    )
}

fn earlier_outputs_are_read() {
    for (release, path) in outputs() {
        let file = HitsFile::open(&path).unwrap();
        let event = Table(stored(&path));
        let metadata = file.metadata();
        assert_eq!((metadata.schema_version, &metadata.program_version), (1, &format!("{release}.0")));
        assert!(
            metadata.configuration.contains_key("run3") && metadata.nominal_records().contains(&"hcal.gains")
        );
        assert_eq!(event.column::<u64>("event"), [5678]);
        let samples: [u16; 10] = event.collection("DigiEB", 0).get("samples", 0);
        assert_eq!(samples.map(|word| word % 4096), [200, 200, 200, 205, 500, 600, 555, 470, 390, 330]);
        assert_eq!(event.collection("DigiHBHE", 0).get::<Vec<u8>>("adc", 0), [5, 5, 5, 90, 60, 20, 8, 5]);
        assert_eq!(event.collection("SiStripCluster", 0).get::<Vec<u8>>("adcs", 0), [30, 90, 40]);
        assert_eq!(event.collection("Faults", 0).column::<String>("kind"), ["Crc"]);
    }
}

fn earlier_configurations_are_read() {
    for changes in RELEASES.map(changes) {
        assert_eq!(changes.preset, Some(Preset::Run3));
        assert_eq!(changes.apply(Preset::Run3).unwrap().strip.seed_threshold, 3.5);
    }
}

/// The physics may change, and columns may be added. The digis, and which channels have hits, may not.
fn earlier_digis_are_reconstructed(device: &Device) {
    let digis: Vec<_> = DetectorId::ALL
        .iter()
        .flat_map(|detector| hitforge_detectors::Description::get(*detector).digi_names())
        .collect();
    for (release, path) in outputs() {
        let then = stored(&path);
        let now = job(release, &path, device).stream().unwrap().next().unwrap().unwrap();
        let now = leaves(&now);
        for (column, values) in leaves(&then) {
            let found =
                now.iter().find(|(own, _)| *own == column).unwrap_or_else(|| panic!("{column} is gone")).1;
            assert!(!values.is_empty() && found.data_type() == values.data_type(), "{column}");
            if column.ends_with(".detId") || digis.iter().any(|digis| column.starts_with(digis)) {
                assert_eq!(found, values, "{column}");
            }
        }
    }
}
