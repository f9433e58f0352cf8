//! The multifit against CMSSW's.

use hitforge::Device;
use hitforge_detectors::ecal::multifit::{Config, Fit};

use crate::support::multifit::{Rows, assert_agreement, assert_same_bits};

crate::tests! { device: [agrees_with_cmssw, agrees_without_the_error, has_the_bits_of_the_cpu] }

fn agrees_with_cmssw(device: &Device) {
    let rows = Rows::reference(None);
    assert_agreement(&rows.fit(device, &rows.config), &rows.expected());
}

fn agrees_without_the_error(device: &Device) {
    let rows = Rows::reference(None);
    let expected: Vec<_> = rows.expected().into_iter().map(|fit| Fit { error: 0.0, ..fit }).collect();
    assert_agreement(&rows.fit(device, &Config { amplitude_error: false, ..rows.config.clone() }), &expected);
}

fn has_the_bits_of_the_cpu(device: &Device) {
    let rows = Rows::reference(None);
    let [fits, scalar] =
        [device, &"cpu:scalar".parse().unwrap()].map(|device| rows.fit(device, &rows.config));
    assert_same_bits(&fits, &scalar);
}
