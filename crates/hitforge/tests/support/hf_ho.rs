//! Checks against tables laid out like the reference data's `hf.parquet` and `ho.parquet`.

use hitforge::Device;
use hitforge_conditions::hcal::QieType;
use hitforge_detectors::hcal::{Calibration, DigiList, Reconstructor};
use hitforge_kernels::hcal::frame::Encoding;
use hitforge_kernels::hcal::hf::Cuts;
use hitforge_kernels::hcal::hit::flags;
use hitforge_kernels::hcal::{ElectronicsId, HcalId, Subdetector};
use hitforge_runtime::FaultLog;

use super::mahi::{coder, preset, push_words};
use super::table::Table;

/// Energies agree to this fraction of what they would be with the pedestal left in.
const ENERGY_TOLERANCE: f32 = 1e-5;
const TIME_TOLERANCE_NS: f32 = 1e-3;

/// The constants of one anode of a row.
fn anode(table: &Table, row: usize, anode: usize) -> Calibration {
    let own = |name: &str| format!("a{anode}_{name}");
    let number = |name: &str| table.get::<f32>(name, row);
    let cuts = Cuts {
        min_timing_charge: number(&own("min_charge")),
        time_window: [number(&own("time_min")), number(&own("time_max"))],
        min_asymmetry_charge: number("asym_min_charge"),
        asymmetry_window: [number("asym_min"), number("asym_max")],
    };
    let (pedestals, gains) = (table.get(&own("pedestal"), row), table.get(&own("gain"), row));
    Calibration {
        cuts: Some(cuts),
        is_bad: table.get(&own("flagged_bad"), row),
        has_bad_partner: table.get(&format!("a{}_flagged_bad", 1 - anode), row),
        ..Calibration::new(Subdetector::Hf, QieType::QIE10, coder(table, &own(""), row), pedestals, gains)
    }
}

/// Each row is an event of one phototube.
pub fn check_hf(device: &Device, table: &Table) {
    let (mut digis, mut calibrations, mut sides) = (DigiList::new(), Vec::new(), Vec::new());
    for row in 0..table.len() {
        let tube = HcalId::from_raw(table.get("det_id", row)).unwrap();
        for (side, cell) in [tube, tube.second_anode()].into_iter().enumerate() {
            let words: Vec<u16> = table.get(&format!("a{side}_words"), row);
            if !words.is_empty() {
                push_words(&mut digis, cell.raw(), 0, &words);
                calibrations.push(anode(table, row, side));
                sides.push(side);
            }
        }
        digis.end_event();
    }
    // The reference has no noise flags, which every tube that is alone in its event would get.
    let mut config = preset("run3");
    config.hf.noise.enabled = false;
    let reconstructor = Reconstructor::new(&config, &calibrations).unwrap();
    let queue = device.queue().unwrap();
    let digis = digis.upload(&queue).unwrap();
    let (result, _) = FaultLog::record(&queue, |log| reconstructor.hf(&queue, &digis, log)).unwrap();
    let (hits, anodes) = (result.hits.to_vec(&queue).unwrap(), queue.to_vec(&result.anodes).unwrap());

    for (row, ends) in digis.offsets().windows(2).enumerate() {
        let (own, mut scale) = (ends[0] as usize..ends[1] as usize, 0.0);
        for digi in own.clone() {
            let (ours, constants) = (anodes[digi], &calibrations[digi]);
            let theirs = |name| table.get::<f32>(&format!("a{}_{name}", sides[digi]), row);
            assert_eq!(ours.status as f32, theirs("status"), "row {row}");
            if !constants.is_bad {
                let tolerance = ENERGY_TOLERANCE * (theirs("charge").abs() + constants.pedestals[0]);
                assert!((ours.charge - theirs("charge")).abs() <= tolerance, "row {row}: {ours:?}");
                assert!(
                    (ours.hit.energy - theirs("energy")).abs() <= tolerance * constants.gains[0],
                    "row {row}"
                );
                assert_eq!(ours.hit.time, theirs("rise_time"), "row {row}");
                scale += tolerance * constants.gains[0];
            }
        }
        let tubes: Vec<_> = hits[own].iter().flatten().collect();
        assert_eq!(tubes.len(), usize::from(table.get::<bool>("has_hit", row)), "row {row}");
        for tube in tubes {
            assert_eq!(tube.id, table.get::<u32>("det_id", row));
            assert_eq!(
                tube.statuses,
                ["a0_status", "a1_status"].map(|name| table.get::<u16>(name, row)),
                "row {row}"
            );
            assert!(
                (tube.hit.energy - table.get::<f32>("energy", row)).abs() <= scale,
                "row {row}: {tube:?}"
            );
            assert!(
                (tube.hit.time - table.get::<f32>("time", row)).abs() <= TIME_TOLERANCE_NS,
                "row {row}: {tube:?}"
            );
            let bit = |name, bit: u32| bit * u32::from(table.get::<bool>(name, row));
            let expected =
                bit("time_from_tdc", flags::TIME_FROM_TDC) | bit("asymmetry_flag", flags::ASYMMETRY);
            assert_eq!(tube.hit.flags, expected, "row {row}");
        }
    }
}

pub fn check_ho(device: &Device, table: &Table) {
    let (mut digis, mut calibrations) = (DigiList::new(), Vec::new());
    for row in 0..table.len() {
        let (id, words) = (table.get("det_id", row), table.get::<Vec<u16>>("qie8_samples", row));
        digis.push(id, ElectronicsId::default(), Encoding::Qie8Plain, table.get("presamples", row), &words);
        let (pedestals, gains) = (table.get("pedestal", row), table.get("gain", row));
        calibrations.push(Calibration {
            pulse_shape: 201,
            first_sample: Some(4),
            samples_to_add: 4,
            containment_phase_ns: Some(13.0),
            corrects_time_slew: true,
            time_correction_ns: table.get("time_corr", row),
            ..Calibration::new(Subdetector::Ho, QieType::QIE8, coder(table, "", row), pedestals, gains)
        });
    }
    digis.end_event();
    let (queue, reconstructor) =
        (device.queue().unwrap(), Reconstructor::new(&preset("run3"), &calibrations).unwrap());
    let digis = digis.upload(&queue).unwrap();
    let (hits, _) = FaultLog::record(&queue, |log| reconstructor.ho(&queue, &digis, log)).unwrap();

    for (row, (hit, constants)) in hits.to_vec(&queue).unwrap().into_iter().zip(&calibrations).enumerate() {
        let (hit, theirs) = (hit.expect("every row has a hit"), |name| table.get::<f32>(name, row));
        let scale =
            (theirs("charge_sum") + constants.pedestals.iter().sum::<f32>()).abs() * constants.gains[0];
        assert!((hit.energy - theirs("energy")).abs() <= ENERGY_TOLERANCE * scale, "row {row}: {hit:?}");
        assert!((hit.time - theirs("time")).abs() <= TIME_TOLERANCE_NS, "row {row}: {hit:?}");
    }
}
