//! The timing methods against CMSSW's.

use hitforge::Device;
use hitforge_detectors::ecal::time::Method;

use crate::support::multifit::Rows;
use crate::support::times::Settings;

crate::tests! { device: [ratio_agrees_with_cmssw, cross_correlation_agrees_with_cmssw, has_the_bits_of_the_cpu] }

fn ratio_agrees_with_cmssw(device: &Device) {
    Settings::reference(Method::Ratio).assert_agreement(device, &Rows::reference(None));
}

fn cross_correlation_agrees_with_cmssw(device: &Device) {
    Settings::reference(Method::CrossCorrelation).assert_agreement(device, &Rows::reference(None));
}

fn has_the_bits_of_the_cpu(device: &Device) {
    let rows = Rows::reference(None);
    for method in [Method::Ratio, Method::CrossCorrelation] {
        Settings::reference(method).assert_same_bits(device, &rows);
    }
}
