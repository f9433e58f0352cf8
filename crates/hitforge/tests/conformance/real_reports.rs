//! What the report finds in real runs.

use std::ops::ControlFlow;

use hitforge::DetectorId;
use hitforge::output::HitsFile;
use hitforge_report::Report;

use crate::local_runs::{EVENT_OF_2011, HF_OF_2016, TEST_STAND, utca, vme};
use crate::support::data;
use crate::support::jobs::Setup;

crate::tests! { host: [the_test_stand_has_stuck_channels_and_no_hot_ones, two_channels_of_hf_are_noisy, one_collision_has_no_odd_channel, digis_without_a_map_are_drawn] }

fn page(setup: &Setup, file: &str) -> String {
    let done = setup.run(&data(file));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    Report::new(&HitsFile::open(&done.file).unwrap()).write(&path, |_| ControlFlow::Continue(())).unwrap();
    std::fs::read_to_string(path).unwrap()
}

/// The numbers of hot, dead, noisy and stuck channels of a part.
fn counts(page: &str, part: &str) -> String {
    let cells = page.split_once(&format!("<td>{part}</td><td>")).unwrap().1;
    cells.split("</td><td>").take(4).collect::<Vec<_>>().join(" ")
}

fn the_test_stand_has_stuck_channels_and_no_hot_ones() {
    assert_eq!(counts(&page(&vme(), TEST_STAND), "HCAL barrel and endcaps"), "0 – – 15");
    let page = page(&vme().keeping("digis"), TEST_STAND);
    assert_eq!(counts(&page, "HCAL barrel and endcaps"), "0 – – 15");
    assert_eq!(page.matches("Always reads 0 ADC counts").count(), 15);
    assert!(
        ["HBHE: mean pulse", "HBHE depth 1: pedestal", "HBHE depth 1: noise"]
            .iter()
            .all(|own| page.contains(own))
    );
}

fn two_channels_of_hf_are_noisy() {
    for setup in [utca(), utca().keeping("digis"), utca().giving("DigiHF")] {
        let page = page(&setup, HF_OF_2016);
        let expected = if setup.settings.columns.is_empty() { "0 0 2 0" } else { "– – 2 0" };
        assert_eq!(counts(&page, "HCAL forward"), expected);
        let noisy = page.lines().filter(|line| line.contains("<td>Noisy: "));
        let names: Vec<_> = noisy.map(|line| line.split(['>', '<']).nth(4).unwrap()).collect();
        let name = |ieta, iphi, depth| {
            let cell = hitforge_kernels::hcal::HcalId::new(
                hitforge_kernels::hcal::Subdetector::Hf,
                ieta,
                iphi,
                depth,
            );
            cell.unwrap().to_string()
        };
        assert_eq!(names, [name(35, 47, 2), name(-37, 53, 1)]);
    }
}

fn one_collision_has_no_odd_channel() {
    let page = page(&vme().keeping("digis"), EVENT_OF_2011);
    for part in ["HCAL barrel and endcaps", "HCAL forward", "HCAL outer"] {
        assert_eq!(counts(&page, part), "0 – – –");
    }
    assert!(page.contains("HCAL: transverse energy in one event") && page.matches("Frame of H").count() == 3);
}

fn digis_without_a_map_are_drawn() {
    let page = page(&Setup::new(&[DetectorId::Hcal], []).keeping("digis"), TEST_STAND);
    assert!(
        ["on no map: 54.", "HBHE: pedestal", "HBHE: mean pulse", "Frame of DCC 2"]
            .iter()
            .all(|own| page.contains(own))
    );
    assert_eq!(counts(&page, "HCAL barrel and endcaps"), "– – – 15");
}
