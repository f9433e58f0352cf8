//! HCAL's tables, and its reconstruction channel by channel.

use hitforge::Device;
use hitforge_detectors::hcal::containment::Gate;
use hitforge_kernels::hcal::pulse::Shape;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_kernels::hcal::slew::Slew;
use serde_json::Value;

use crate::support::mahi::Rows;
use crate::support::table::Table;
use crate::support::{data, hf_ho, json, read};

crate::tests! {
    device: [charges, method0, mahi_with_run3_settings, mahi_with_prefit, hf, ho],
    host: [pulse_shapes, binned_pulses, qie_bins, time_slew, containment],
}

/// CMSSW sums and normalises its shapes in single precision.
const SHAPE_TOLERANCE: f64 = 1e-6;

fn charges(device: &Device) {
    Rows::reference(None).check_charges(device);
}

fn method0(device: &Device) {
    Rows::reference(None).check_method0(device);
}

fn mahi_with_run3_settings(device: &Device) {
    Rows::reference(None).check_run3_fit(device);
}

fn mahi_with_prefit(device: &Device) {
    Rows::reference(None).check_switched_fit(device);
}

fn hf(device: &Device) {
    hf_ho::check_hf(device, &Table::reference("reference/hcal/hf.parquet"));
}

fn ho(device: &Device) {
    hf_ho::check_ho(device, &Table::reference("reference/hcal/ho.parquet"));
}

fn table(name: &str) -> Value {
    json(&data("reference/hcal/tables.json"))[name].take()
}

fn pulse_shapes() {
    for (id, bins) in table("pulse_shapes").as_object().unwrap() {
        let shape = Shape::new(id.parse().unwrap()).unwrap();
        for (ns, expected) in (0..).map(f64::from).zip(read::<Vec<f64>>(bins)) {
            assert!(
                (shape.between(ns, ns + 1.0) - expected).abs() <= SHAPE_TOLERANCE * expected + 1e-15,
                "{id} at {ns} ns"
            );
        }
    }
}

fn binned_pulses() {
    for pulse in table("binned_pulse").as_array().unwrap() {
        let shape = Shape::new(read(&pulse["shape"])).unwrap();
        for (sample, expected) in (-4..).zip(read::<Vec<f64>>(&pulse["fractions"])) {
            let ours = shape.in_sample(sample, read(&pulse["t0_ns"]));
            assert!((ours - expected).abs() <= SHAPE_TOLERANCE * expected + 1e-7, "{pulse}: {sample}");
        }
    }
}

fn qie_bins() {
    for (name, scale) in [("qie8", Scale::SevenBit), ("qie10_qie11", Scale::EightBit)] {
        let (expected, bins) = (&table("qie")[name], (0..=scale.max_adc()).map(|adc| scale.bin(adc)));
        assert!(bins.clone().map(|bin| bin.centre).eq(read::<Vec<f32>>(&expected["centers"])), "{name}");
        let top = scale.bin(scale.max_adc());
        let edges = bins.map(|bin| bin.centre - 0.5 * bin.width).chain([top.centre + 0.5 * top.width]);
        assert!(edges.eq(read::<Vec<f32>>(&expected["edges"])), "{name}");
    }
}

fn time_slew() {
    for (name, slew) in [("slow", Slew::SLOW), ("medium", Slew::MEDIUM)] {
        let [tzero, slope, tmax] =
            ["tzero", "slope", "tmax"].map(|key| read::<f64>(&table("time_slew")[name][key]));
        for charge in (0..40).map(|step| 1.3f64.powi(step)) {
            let expected = (tzero + slope * charge.ln()).clamp(0.0, tmax);
            assert!((f64::from(slew.delay(charge as f32)) - expected).abs() <= 1e-5, "{name} at {charge} fC");
        }
    }
}

fn containment() {
    for curve in table("containment").as_array().unwrap() {
        let gate = Gate {
            samples: read(&curve["samples"]),
            phase_ns: read(&curve["phase_ns"]),
            phase_as_in_simulation: read(&curve["phase_as_in_sim"]),
        };
        let ours = gate.containment(&Shape::new(read(&curve["shape"])).unwrap()).unwrap();
        let theirs: Vec<(f64, f64)> = read(&curve["points"]);
        // The last two points are 1 fC apart at 200 000, so rounding decides which they are.
        let near = |(a, b): (&(f64, f64), &(f64, f64))| {
            (a.0 / b.0 - 1.0).abs() < 1e-5 && (a.1 / b.1 - 1.0).abs() < 1e-6
        };
        assert!(ours.len() == theirs.len() && ours.iter().zip(&theirs).all(near), "{curve}: {ours:?}");
    }
}
