//! The rechit builder against CMSSW's, and the presets against the reference data's settings.

use hitforge::Device;
use hitforge_detectors::ecal::time::Method;

use crate::support::hits::preset;
use crate::support::rechit::{assert_agreement, hits};
use crate::support::table::Table;
use crate::support::times::{Settings, correlation_of_2023};

crate::tests! { device: [agree_with_cmssw, have_the_bits_of_the_cpu], host: [presets_time_as_the_reference_does] }

const TABLE: &str = "reference/ecal/rechit.parquet";

fn agree_with_cmssw(device: &Device) {
    assert_agreement(device, &Table::reference(TABLE));
}

fn have_the_bits_of_the_cpu(device: &Device) {
    let table = Table::reference(TABLE);
    assert!(hits(device, &table, false) == hits(&"cpu:scalar".parse().unwrap(), &table, false));
}

fn presets_time_as_the_reference_does() {
    assert_eq!(preset("run2").time, Settings::reference(Method::Ratio).config);
    assert_eq!(preset("run3").time, Settings::reference(Method::Ratio).config);
    assert_eq!(correlation_of_2023(), Settings::reference(Method::CrossCorrelation).config);
}
