//! HF's windows from a global tag that another program wrote, against a plain calculation.

use std::collections::{BTreeMap, HashMap};

use hitforge::{DetectorId, Device, Job, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::hcal::{Gains, ResponseCorrections};
use hitforge_conditions::{Moment, Source, Sources};
use hitforge_kernels::hcal::HcalId;
use hitforge_raw::Input;

use crate::support::table::Table;
use crate::support::{global_tag, simulated};

crate::tests! { device: [the_windows_of_a_global_tag_agree_with_a_plain_calculation] }

/// A window of `make-global-tag --hf-windows`: its least charge, and two charges with its edges at each.
type Window = (f64, [f64; 2], [[f64; 2]; 2]);

const EARLY: Window = (30.0, [50.0, 400.0], [[3.25, 12.75], [5.25, 10.75]]);
const LATE: Window = (45.0, [50.0, 400.0], [[4.25, 13.75], [6.25, 11.75]]);
const ASYMMETRY: Window = (100.0, [100.0, 1000.0], [[-0.2, 0.25], [-0.1, 0.15]]);
const WIDE_TIME: Window = (60.0, [0.0, 1.0], [[5.25, 10.75]; 2]);
const WIDE_ASYMMETRY: Window = (150.0, [0.0, 1.0], [[-0.1, 0.15]; 2]);

/// Whether a value is inside a window, if that applies.
fn is_inside((least, [from, to], [first, last]): Window, charge: f32, value: f32) -> Option<bool> {
    let share = ((f64::from(charge) - from) / (to - from)).clamp(0.0, 1.0);
    let [lower, upper] = [0, 1].map(|end| first[end] + share * (last[end] - first[end]));
    (f64::from(charge) >= least).then(|| (lower..=upper).contains(&value.into()))
}

fn reconstruct(device: &Device, source: Source) -> Vec<Table> {
    let keep = Keep { digis: true, ..Keep::default() };
    let mut settings = Settings { detectors: vec![DetectorId::Hcal], keep, ..Settings::default() };
    settings.changes.preset = Some(Preset::Run3);
    let reconstruction = Reconstruction::new(settings, Sources::open([source], false).unwrap()).unwrap();
    let inputs = Input::resolve([simulated::folder().join("events.raw")]).unwrap();
    let batches = Job::new(inputs, reconstruction, device.clone()).stream().unwrap().map(Result::unwrap);
    batches.flat_map(|batch| (0..batch.num_rows()).map(move |row| Table(batch.slice(row, 1)))).collect()
}

fn the_windows_of_a_global_tag_agree_with_a_plain_calculation(device: &Device) {
    let folder = || Source::path(simulated::folder().join("conditions"));
    let open = reconstruct(device, folder());
    let cut = reconstruct(device, Source::path(global_tag::of_simulation(&["--hf-windows"])));
    let conditions = Sources::open([folder()], false).unwrap().at(Moment::run(1));
    let gains = conditions.get::<Gains>().unwrap();
    let responses = conditions.get::<ResponseCorrections>().unwrap();
    let gain = |anode| gains.get(anode).unwrap()[0] * responses.get(anode).unwrap();
    let mut seen = BTreeMap::<_, usize>::new();
    for (open, cut) in open.iter().zip(&cut) {
        let digis = open.collection("DigiHF", 0);
        let tdc =
            |row| (digis.get("detId", row), digis.get::<Vec<u8>>("tdc", row)[digis.get::<usize>("soi", row)]);
        let tdcs: HashMap<u32, u8> = (0..digis.len()).map(tdc).collect();
        let [open, cut] = [open, cut].map(|event| event.collection("RecHitHF", 0));
        let mut cut_rows: HashMap<u32, usize> = cut.column("detId").into_iter().zip(0..).collect();
        for row in 0..open.len() {
            let tube = HcalId::from_raw(open.get("detId", row)).unwrap();
            let windows = match tube.ieta() {
                ..=-40 | 40.. => [WIDE_TIME, WIDE_TIME, WIDE_ASYMMETRY],
                ..0 if tube.depth() == 2 => [LATE, EARLY, ASYMMETRY],
                _ => [EARLY, LATE, ASYMMETRY],
            };
            let charges: [f32; 2] = open.get("anodeCharge", row);
            let anodes = [tube, tube.second_anode()];
            let times = anodes.map(|anode| 0.5 * f32::from(tdcs[&anode.raw()]));
            let verdicts =
                [0, 1].map(|i| is_inside(windows[i], charges[i], times[i]).filter(|_| times[i] < 25.0));
            let statuses = verdicts.map(|verdict| if verdict == Some(false) { 5 } else { 0 });
            let total = charges[0] + charges[1];
            let is_asymmetric = statuses == [0, 0]
                && is_inside(windows[2], total, (charges[1] - charges[0]) / total) == Some(false);
            *seen.entry((statuses, is_asymmetric)).or_default() += 1;

            let found = cut_rows.remove(&tube.raw());
            assert_eq!(found.is_none(), statuses == [5, 5], "{tube}");
            let Some(found) = found else { continue };
            assert_eq!(cut.get::<[u8; 2]>("anodeStatus", found), statuses, "{tube}");
            assert_eq!(cut.get::<u32>("flags", found) >> 5 & 1 == 1, is_asymmetric, "{tube}");
            // The simulation gives both anodes of a tube the same time.
            let time = (0..2).find(|&i| verdicts[i] == Some(true)).map_or(-100.0, |i| times[i]);
            assert!((cut.get::<f32>("time", found) - time).abs() < 1e-4, "{tube}");
            let energy = match statuses.iter().position(|&status| status == 5) {
                Some(failed) => 2.0 * charges[1 - failed] * gain(anodes[1 - failed]),
                None => open.get("energy", row),
            };
            assert!((cut.get::<f32>("energy", found) - energy).abs() <= 1e-5 * energy.abs(), "{tube}");
        }
        assert!(cut_rows.is_empty());
    }
    assert!(seen.len() == 5 && seen.values().all(|&count| count > 5), "{seen:?}");
}
