//! HCAL from real RAW files to hits.

use hitforge::{DetectorId, Device, Hits, Job, Keep, Reconstruction, Settings};
use hitforge_conditions::Sources;
use hitforge_kernels::fault::Severity;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::hit::quality;
use hitforge_raw::Input;

use crate::support::data;
use crate::support::table::Table;

crate::tests! { device: [hf_of_2016_with_nominal_constants, the_2011_event_with_real_constants, nominal_constants_centre_the_ho_noise] }

/// Reconstructs a file with the given records and files, and nominal constants for the rest.
fn reconstruct(device: &Device, file: &str, records: &[(&str, &str)]) -> Hits {
    let source = |(record, file): &(&str, &str)| {
        format!("hcal.{record}={}", data(&format!("real/conditions/hcal/{file}.txt.zst")).display())
            .parse()
            .unwrap()
    };
    let keep = Keep { digis: true, ..Keep::default() };
    let settings = Settings { detectors: vec![DetectorId::Hcal], keep, ..Settings::default() };
    let reconstruction =
        Reconstruction::new(settings, Sources::open(records.iter().map(source), true).unwrap()).unwrap();
    let job = Job::new(
        Input::resolve([data(&format!("real/raw/{file}"))]).unwrap(),
        reconstruction,
        device.clone(),
    );
    let mut batch = job.batches(u64::MAX).unwrap().remove(0);
    let hits = job.reconstruction.run(&device.queue().unwrap(), &mut batch).unwrap().remove(0);
    let is_lost = |kind: hitforge_kernels::fault::Kind| kind.describe().severity == Severity::Error;
    let lost: Vec<_> = hits.findings.faults.iter().filter(|fault| is_lost(fault.kind)).collect();
    assert!(lost.is_empty() && hits.findings.count(HcalKind::ShiftedSampleOfInterest) == 0, "{lost:?}");
    hits
}

/// The values that the given shares of `values` lie below.
fn quantiles<const N: usize>(mut values: Vec<f32>, shares: [f32; N]) -> [f32; N] {
    values.sort_by(f32::total_cmp);
    shares.map(|share| values[(share * (values.len() - 1) as f32) as usize])
}

fn hf_of_2016_with_nominal_constants(device: &Device) {
    let records = [("electronics_map", "version_G_emap_all_ngHF2016")];
    let events = Table(reconstruct(device, "run284928_hcal_utca.frd", &records).table);
    let sums = Table::reference("reference/hcal/unpack_event_sums.parquet");
    let rows = (0..sums.len()).filter(|&row| sums.get::<String>("set", row) == "real_2016_hf");
    let mut energies = Vec::new();
    assert_eq!(rows.clone().count(), events.len());
    for row in rows {
        let event = sums.get("index", row);
        let (digis, hits) = (events.collection("DigiHF", event), events.collection("RecHitHF", event));
        assert_eq!(digis.len(), sums.get::<usize>("qie8_digis", row));
        assert_eq!(hits.column::<u32>("detId"), digis.column::<u32>("detId"));
        energies.extend(hits.column::<f32>("energy"));
    }
    // Nearly all of it is noise: about one ADC count, which is 0.4 GeV, around 0.
    let [low, median, high] = quantiles(energies, [0.16, 0.5, 0.84]);
    assert!(median.abs() < 0.1 && (0.5..1.0).contains(&(high - low)), "{low}, {median}, {high}");
}

fn nominal_constants_centre_the_ho_noise(device: &Device) {
    let records = [("electronics_map", "version_E_emap")];
    let event = Table(reconstruct(device, "run180250_full_detector.frd", &records).table);
    let [median] = quantiles(event.collection("RecHitHO", 0).column("energy"), [0.5]);
    assert!(median.abs() < 0.15, "{median}");
}

fn the_2011_event_with_real_constants(device: &Device) {
    let records = [
        ("electronics_map", "version_E_emap"),
        ("pedestals", "hcal_pedestals_fC_v5"),
        ("pedestal_widths", "hcal_widths_fC_v5"),
        ("qie_data", "qie_normalmode_v6_cand2"),
        ("gains", "hcal_gains_v2_physics_50"),
    ];
    let event = Table(reconstruct(device, "run180250_full_detector.frd", &records).table);
    let [hbhe, hf, ho] = ["HBHE", "HF", "HO"].map(|part| {
        let (hits, digis) =
            (event.collection(&format!("RecHit{part}"), 0), event.collection(&format!("Digi{part}"), 0));
        assert_eq!(hits.column::<u32>("detId"), digis.column::<u32>("detId"));
        assert!(hits.column::<u32>("quality").iter().all(|bits| bits & !quality::NOT_FITTED == 0));
        hits
    });
    // What passes zero suppression in a collision: a few times the noise, and in HF the energy of the beam remnants.
    for (hits, typical) in [(&hbhe, 0.1..1.0), (&hf, 3.0..30.0), (&ho, 0.03..0.5)] {
        let [lowest, median, highest] = quantiles(hits.column("energy"), [0.0, 0.5, 1.0]);
        assert!(
            typical.contains(&median) && lowest > -5.0 && highest < 3500.0,
            "{lowest}, {median}, {highest}"
        );
    }

    // Real pulses fit the template, and where there is signal the fit agrees with the plain sum.
    let [energies, sums, chi2] = ["energy", "eraw", "chi2"].map(|name| hbhe.column::<f32>(name));
    let large = (0..hbhe.len()).filter(|&row| sums[row] > 2.0);
    let [ratio] = quantiles(large.clone().map(|row| energies[row] / sums[row]).collect(), [0.5]);
    let [chi2] = quantiles(large.map(|row| chi2[row]).collect(), [0.5]);
    println!("MAHI over Method 0: {ratio}; chi2: {chi2}");
    assert!((0.85..1.15).contains(&ratio) && (1.0..15.0).contains(&chi2));
}
