//! What users have stored with an earlier release still works. The fixtures are never written again.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use hitforge::conditions::ecal::ElectronicsMap;
use hitforge::conditions::{RecordSet, Source, Sources};
use hitforge::config::Changes;
use hitforge::output::HitsFile;
use hitforge::raw::Input;
use hitforge::{Detector, Device, Job, Keep, Preset, Reconstruction, Settings};

use crate::support::mutations::leaves;
use crate::support::table::Table;

crate::tests! {
    device: [the_digis_of_0_1_are_reconstructed],
    host: [the_outputs_of_0_1_are_read, the_configuration_of_0_1_is_read],
}

const OUTPUTS: [&str; 2] = ["digis.parquet", "digis.arrow"];

fn fixture(name: &str) -> PathBuf {
    crate::support::fixture("release-0.1").join(name)
}

/// The one event of an output.
fn stored(name: &str) -> RecordBatch {
    HitsFile::open(&fixture(name)).unwrap().tables(|_| true).next().unwrap().unwrap()
}

fn changes() -> Changes {
    let mut changes = Changes::default();
    changes.read(&fixture("settings.toml")).unwrap();
    changes
}

fn job(input: &Path, device: &Device) -> Job {
    let mut endcaps = RecordSet::new("simulation");
    endcaps.insert::<ElectronicsMap>(hitforge_sim::ecal::endcap_map());
    let sources = Sources::open([endcaps.into(), Source::path(fixture("conditions"))], true).unwrap();
    let settings =
        Settings { keep: Keep::of(&Keep::NAMES).unwrap(), changes: changes(), ..Settings::default() };
    Job::new(
        Input::resolve([input]).unwrap(),
        Reconstruction::new(settings, sources).unwrap(),
        device.clone(),
    )
}

fn the_outputs_of_0_1_are_read() {
    for name in OUTPUTS {
        let (file, event) = (HitsFile::open(&fixture(name)).unwrap(), Table(stored(name)));
        let metadata = file.metadata();
        assert_eq!((metadata.schema_version, metadata.program_version.as_str()), (1, "0.1.0"));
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

fn the_configuration_of_0_1_is_read() {
    let changes = changes();
    assert_eq!(changes.preset, Some(Preset::Run3));
    assert_eq!(changes.apply(Preset::Run3).unwrap().strip.seed_threshold, 3.5);
}

/// The physics may change, and columns may be added. The digis, and which channels have hits, may not.
fn the_digis_of_0_1_are_reconstructed(device: &Device) {
    let digis: Vec<_> = Detector::ALL.iter().flat_map(|detector| detector.digis()).collect();
    for name in OUTPUTS {
        let (then, now) =
            (stored(name), job(&fixture(name), device).stream().unwrap().next().unwrap().unwrap());
        let now = leaves(&now);
        for (column, values) in leaves(&then) {
            let found =
                now.iter().find(|(own, _)| *own == column).unwrap_or_else(|| panic!("{column} is gone")).1;
            assert!(!values.is_empty() && found.data_type() == values.data_type(), "{column}");
            if column.ends_with(".detId") || digis.iter().any(|digis| column.starts_with(**digis)) {
                assert_eq!(found, values, "{column}");
            }
        }
    }
}
