//! Strip clusters against CMSSW's, in every bit.

use hitforge::Device;

use crate::support::strip_reference::compare;

crate::tests! { device: [synthetic, real_event, simulated_pu70] }

fn synthetic(device: &Device) {
    compare(device, "synthetic");
}

fn real_event(device: &Device) {
    compare(device, "real_event");
}

fn simulated_pu70(device: &Device) {
    compare(device, "simulated_pu70");
}
