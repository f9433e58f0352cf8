//! The multifit's ways in: plain arrays, conditions and settings.

use hitforge::Device;
use hitforge_conditions::ecal::{GainRatio, GainRatios, Pedestal, Pedestals};
use hitforge_conditions::{RecordSet, Table};
use hitforge_detectors::ecal::multifit::{Config, Constants, Fit, Fitter, Method};
use hitforge_kernels::ecal::quality::NOT_FITTED;
use hitforge_kernels::ecal::{BARREL_CRYSTALS, CRYSTALS, EcalId, Frame};

use super::{PEDESTAL, channels, digitise, pulse};
use crate::support::multifit::{Rows, assert_same_bits};

crate::tests! {
    device: [constants_may_be_shared, conditions_give_each_crystal_its_constants, nominal_pedestals_are_treated_as_the_settings_say],
    host: [wrong_arrays_are_named, wrong_settings_are_named],
}

fn constants_may_be_shared(device: &Device) {
    let (each, one) = (channels(Rows::fixture().frames), channels(vec![Frame::default()]));
    let shared = Constants { covariance_indices: None, ..one.constants() };
    let matrices = vec![one.covariances[0]; each.frames.len()];
    for constants in [shared, Constants { pedestals: &each.pedestals, covariances: &matrices, ..shared }] {
        let fitter = Fitter::new(&Config::default(), &constants).unwrap();
        let fits = fitter.fit_frames(&device.queue().unwrap(), &each.frames).unwrap();
        assert_same_bits(&fits, &each.fit(device, &Config::default()));
    }
}

/// Fits one frame as if it were from each of these crystals, with nominal constants where `records` has none.
fn fit_with(
    device: &Device,
    config: &Config,
    records: RecordSet,
    frame: Frame,
    crystals: &[usize],
) -> Vec<Fit> {
    let fitter = Fitter::from_conditions(config, &records.snapshot(true).unwrap()).unwrap();
    let queue = device.queue().unwrap();
    let frames = queue.copy(&vec![frame; crystals.len()]).unwrap();
    let rows = queue.copy(&Vec::from_iter(crystals.iter().map(|&index| index as u32))).unwrap();
    queue.to_vec(&fitter.fit(&queue, &frames, &rows).unwrap()).unwrap()
}

fn conditions_give_each_crystal_its_constants(device: &Device) {
    let (absent, odd) = (BARREL_CRYSTALS + 1, CRYSTALS - 1);
    let pedestals = [2.0, 1.2, 0.6].map(|rms| Pedestal { mean: PEDESTAL, rms });
    let ratios =
        |id: EcalId| GainRatio { gain12_over6: if id.index() == odd { 1.9 } else { 2.0 }, gain6_over1: 6.0 };
    let mut records = RecordSet::new("test");
    records.insert::<Pedestals>(Table::uniform(pedestals, EcalId::all().filter(|id| id.index() != absent)));
    records.insert::<GainRatios>(Table::from_iter(EcalId::all().map(|id| (id, ratios(id)))));

    let frame = digitise(pulse(7000.0));
    let fits = fit_with(
        device,
        &Config::default(),
        records,
        frame,
        &[BARREL_CRYSTALS, odd, BARREL_CRYSTALS - 1, absent],
    );
    let mut rows = channels(vec![frame; 2]);
    rows.gain_ratios[1][0] = 1.9;
    assert_same_bits(&fits[..2], &rows.fit(device, &Config::default()));
    assert_eq!(
        (fits[2].amplitude(), fits[2].quality),
        (7000.0, NOT_FITTED),
        "the barrel takes the peak sample"
    );
    assert_eq!((fits[3].amplitude(), fits[3].quality), (0.0, NOT_FITTED));
}

fn nominal_pedestals_are_treated_as_the_settings_say(device: &Device) {
    let frame = digitise(pulse(50.0).map(|signal| signal - 12.0));
    let mut rows = channels(vec![frame]);
    rows.noise[0] = [2.5, 2.0, 1.4];
    for (method, dynamic_pedestals, used) in [
        (Method::Auto, false, Method::Weights),
        (Method::Auto, true, Method::Multifit),
        (Method::Multifit, false, Method::Multifit),
        (Method::Weights, true, Method::Weights),
    ] {
        let mut config = Config { method, ..Config::default() };
        config.endcap.dynamic_pedestals = dynamic_pedestals;
        assert_same_bits(
            &fit_with(device, &config, RecordSet::new("test"), frame, &[BARREL_CRYSTALS]),
            &rows.fit(device, &Config { method: used, ..config }),
        );
    }
}

fn wrong_arrays_are_named() {
    let rows = channels(vec![Frame::default(); 3]);
    let good = rows.constants();
    for (constants, message) in [
        (Constants { noise: &rows.noise[..2], ..good }, "endcap has 3 entries and noise has 2"),
        (Constants { templates: &[], ..good }, "endcap has 3 entries and templates has 0"),
        (
            Constants { gain_ratios: &[[2.0, f32::NAN]], ..good },
            "gain_ratios[0] has a value that is not finite",
        ),
        (Constants { covariance_indices: Some(&[0, 1, 0]), ..good }, "covariance_indices[1] is 1"),
    ] {
        let error = Fitter::new(&Config::default(), &constants).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
    let fitter = Fitter::new(&Config::default(), &good).unwrap();
    let error =
        fitter.fit_frames(&Device::cpu().queue().unwrap(), &rows.frames[..2]).err().unwrap().to_string();
    assert!(error.contains("2 frames and constants for 3 channels"), "{error}");
}

fn wrong_settings_are_named() {
    let check = |change: fn(&mut Config), message: &str| {
        let mut config = Config::default();
        change(&mut config);
        let error = config.validate().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    };
    check(|config| config.crossings = vec![0, 5], "each must be from -5 to 4");
    check(|config| config.crossings = vec![i32::MIN, 0], "each must be from -5 to 4");
    check(|config| config.crossings = vec![0, -1, -1], "-1 is listed twice");
    check(|config| config.crossings = vec![], "0, must be among them");
    check(|config| config.barrel.pedestal_uncertainty = f32::NAN, "barrel.pedestal_uncertainty is NaN");
    check(|config| config.endcap.prefit_max_chi2 = -1.0, "endcap.prefit_max_chi2 is -1");
}
