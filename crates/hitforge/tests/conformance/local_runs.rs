//! Real local runs and test stands.

use std::num::NonZeroU32;
use std::path::PathBuf;

use hitforge::{DetectorId, Device};
use hitforge_conditions::Source;

use crate::support::data;
use crate::support::jobs::{Done, Setup};

crate::tests! {
    device: [an_early_pulse_is_told_and_can_be_mended, a_fed_of_another_id_is_read, real_digis_need_no_map],
    host: [sound_runs_have_no_misplaced_pulse, another_run_chooses_conditions_and_era, real_pedestals_have_their_charge],
}

pub const TEST_STAND: &str = "real/raw/B904_Integration_000055.root";
pub const EVENT_OF_2011: &str = "real/raw/run180250_full_detector.frd";
pub const HF_OF_2016: &str = "real/raw/run284928.root";
const FERMILAB: &str = "releases/raw/FNAL_052516.root";

fn source(record: &str, file: PathBuf) -> Source {
    format!("{record}={}", file.display()).parse().unwrap()
}

fn with_map(file: &str) -> Setup {
    Setup {
        fill_nominal: true,
        ..Setup::new(&[DetectorId::Hcal], [source("hcal.electronics_map", data(file))])
    }
}

pub fn vme() -> Setup {
    with_map("real/conditions/hcal/version_E_emap.txt.zst")
}

pub fn utca() -> Setup {
    with_map("real/conditions/hcal/version_G_emap_all_ngHF2016.txt.zst")
}

fn run(setup: &Setup, device: &Device, file: &str) -> Done {
    setup.try_on(device, &[&data(file)]).unwrap()
}

fn an_early_pulse_is_told_and_can_be_mended(device: &Device) {
    let marked = run(&vme(), device, TEST_STAND);
    let [line] = &marked.attention()[..] else { panic!("{}", marked.outcome) };
    assert!(line.contains("HB and HE peaks 1 sample before"), "{line}");

    let mended = run(&vme().set(line.rsplit(' ').next().unwrap()), device, TEST_STAND);
    assert_eq!(mended.attention(), [""; 0]);
    let sum = |done: &Done| done.all::<f32>("RecHitHBHE", "energy").into_iter().map(f64::from).sum::<f64>();
    assert!(sum(&mended) > 5.0 * sum(&marked), "{} and {}", sum(&mended), sum(&marked));
}

fn sound_runs_have_no_misplaced_pulse() {
    assert_eq!(vme().run(&data(EVENT_OF_2011)).attention(), [""; 0]);
    assert_eq!(utca().run(&data(HF_OF_2016)).attention(), [""; 0]);
}

fn a_fed_of_another_id_is_read(device: &Device) {
    let setup = with_map("releases/raw/fnal_qie11_emap.txt").keeping("digis");
    assert!(run(&setup, device, FERMILAB).attention()[0].contains("no event has data of hcal"));

    // The same fragments, under an id of HCAL's.
    let renamed = tempfile::NamedTempFile::new().unwrap();
    let packed = std::fs::File::open(data("releases/raw/fnal_qie11_as_fed1100.frd.zst")).unwrap();
    zstd::stream::copy_decode(packed, renamed.as_file()).unwrap();
    let expected = setup.run(renamed.path());

    let done = run(&setup.set("hcal.extra_feds=[1776]"), device, FERMILAB);
    assert!(!done.all::<u32>("RecHitHBHE", "detId").is_empty());
    assert_eq!(&done.events.0["DigiHBHE"], &expected.events.0["DigiHBHE"]);
    assert_eq!(done.all::<f32>("RecHitHBHE", "energy"), expected.all::<f32>("RecHitHBHE", "energy"));
    assert!(done.faults(0).contains(&("LinkError".into(), 1776)));
}

fn real_digis_need_no_map(device: &Device) {
    let bare = Setup::new(&[DetectorId::Hcal], []).keeping("digis").set("hcal.extra_feds=[1776]");
    let frames = |done: &Done, name| {
        let ids = done.all::<u32>(name, "electronicsId");
        let mut frames: Vec<_> = ids.into_iter().zip(done.all::<Vec<u8>>(name, "adc")).collect();
        frames.sort();
        frames
    };
    let fermilab = with_map("releases/raw/fnal_qie11_emap.txt").set("hcal.extra_feds=[1776]");
    for (file, mapped, name) in
        [(TEST_STAND, vme(), "DigiHBHE"), (HF_OF_2016, utca(), "DigiHF"), (FERMILAB, fermilab, "DigiHBHE")]
    {
        let expected = frames(&mapped.keeping("digis").run(&data(file)), name);
        assert!(!expected.is_empty() && frames(&run(&bare, device, file), "DigiHBHE") == expected, "{file}");
    }
}

fn another_run_chooses_conditions_and_era() {
    let in_run = |run| {
        let mut setup = vme();
        setup.settings.run = NonZeroU32::new(run);
        setup
    };
    let stand = in_run(200_000).run(&data(TEST_STAND));
    assert_eq!((stand.presets(), stand.outcome.metadata.run), (vec!["run1"], Some(200_000)));
    assert_eq!(stand.events.column::<u32>("run"), vme().run(&data(TEST_STAND)).events.column::<u32>("run"));

    // The nominal constants of HO are those of hybrid photodiodes in Run 1, and of SiPMs later.
    let outer = |setup: Setup| setup.run(&data(EVENT_OF_2011)).all::<f32>("RecHitHO", "energy");
    assert_eq!(outer(in_run(200_000)), outer(vme()));
    assert_ne!(outer(in_run(300_000)), outer(vme()));
}

/// The nominal pedestal of HF with QIE8 is CMSSW's 9.354 fC, and an ADC count is 2.8 fC.
fn real_pedestals_have_their_charge() {
    let charges =
        utca().giving("DigiHF.charge").run(&data(HF_OF_2016)).all::<Vec<f32>>("DigiHF", "charge").concat();
    let mean = charges.iter().map(|&charge| f64::from(charge)).sum::<f64>() / charges.len() as f64;
    assert!((mean - 9.354).abs() < 0.5, "{mean}");
}
