//! Tables laid out like the reference data's `rechit.parquet`, and the rechits' tolerances.

use hitforge::Device;
use hitforge_detectors::ecal::Config;
use hitforge_detectors::ecal::hits::{Builder, Calibration, LaserTimes};
use hitforge_detectors::ecal::multifit::Fit;
use hitforge_detectors::ecal::time::Time;
use hitforge_kernels::ecal::hit::extra::{
    CHI2, ERROR_EXPONENT, ERROR_SIGNIFICAND, MAX_CHI2, MAX_ERROR, TIME_CODE,
};
use hitforge_kernels::ecal::multifit::IN_TIME;
use hitforge_kernels::ecal::{EcalId, quality};
use hitforge_raw::EventId;

use super::hits::{Hit, Uncalibrated, build, preset};
use super::table::Table;

/// The settings of the column `kept_with_exclusions`, or of `kept`.
fn config(with_exclusions: bool) -> Config {
    let mut config = preset("run2");
    config.spikes.enabled = false;
    if !with_exclusions {
        config.hits.excluded_statuses.clear();
    }
    config
}

/// The hit of each row, if it has one. Each row is an event, with a laser region of its own.
pub fn hits(device: &Device, table: &Table, with_exclusions: bool) -> Vec<Option<Hit>> {
    let (mut calibrations, mut times, mut events, mut inputs) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for row in 0..table.len() {
        let float = |name| table.get::<f32>(name, row);
        calibrations.push(Calibration {
            gev_per_count: float("adc_to_gev") * float("intercalib"),
            time_shift: float("time_calib") + float("time_offset"),
            reference: float("laser_ref"),
            alpha: float("laser_alpha"),
            response: table.get("laser_p", row),
            id: table.get("det_id", row),
            drift: table.get("linear_p", row),
            region: row.try_into().unwrap(),
            status: table.get("channel_status", row),
        });
        times.push(LaserTimes { response: table.get("laser_t", row), drift: table.get("linear_t", row) });
        events.push(EventId { time: Some(table.get("event_time", row)), ..EventId::new(1, 1, row as u64) });
        let mut fit = Fit { chi2: float("chi2"), error: float("amplitude_error"), ..Fit::default() };
        (fit.amplitudes[IN_TIME], fit.flags) = (float("amplitude"), table.get("uncalib_flags", row));
        let time = Time { jitter: float("jitter"), code: table.get("aux", row), ..Time::default() };
        inputs.push(vec![Uncalibrated { id: EcalId::from_raw(calibrations[row].id).unwrap(), fit, time }]);
    }
    let builder =
        Builder::new(&config(with_exclusions), &calibrations, &times).unwrap().allow_unmatched(true);
    build(device, &builder, &events, &inputs)
        .unwrap()
        .0
        .into_iter()
        .map(|hits| hits.first().copied())
        .collect()
}

/// Asserts that the same rows are kept, with energies to 1e-5, times to 0.001 ns, the same flags, and packed fields to
/// one count. Where CMSSW packs a value that is not finite or too large, ours must have a quality bit.
pub fn assert_agreement(device: &Device, table: &Table) {
    let kept = |hits: &[Option<Hit>]| hits.iter().map(Option::is_some).collect::<Vec<_>>();
    assert_eq!(kept(&hits(device, table, true)), table.column::<bool>("kept_with_exclusions"));
    let hits = hits(device, table, false);
    assert_eq!(kept(&hits), table.column::<bool>("kept"));

    for (row, hit) in hits.into_iter().enumerate().filter_map(|(row, hit)| Some((row, hit?))) {
        let float = |name| table.get::<f32>(name, row);
        let close = |ours: f32, theirs: f32| (ours - theirs).abs() <= 1e-5 * theirs.abs();
        let values = [hit.energy, hit.energy_error, hit.time, hit.time_error, hit.chi2];
        assert!(values.iter().all(|value| value.is_finite()), "row {row}: {hit:?}");
        assert!(close(hit.energy, float("energy")), "row {row}: {hit:?}, not {}", float("energy"));
        assert!((hit.time - float("time")).abs() <= 1e-3, "row {row}: {hit:?}");
        assert!(close(hit.time_error, float("decoded_time_error")), "row {row}: {hit:?}");
        assert_eq!(
            [hit.id, hit.flags],
            ["det_id", "flag_bits"].map(|name| table.get::<u32>(name, row)),
            "row {row}"
        );
        let fell_back = hit.quality & quality::LASER_FALLBACK != 0;
        assert_eq!(fell_back, float("laser_correction") == 1.0, "row {row}: {hit:?}");

        let extra: u32 = table.get("extra", row);
        assert_eq!(TIME_CODE.get(hit.extra), TIME_CODE.get(extra), "row {row}");
        assert!(CHI2.get(hit.extra).abs_diff(CHI2.get(extra)) <= 1, "row {row}: {hit:?}");
        assert!((hit.chi2.min(MAX_CHI2) - float("decoded_chi2")).abs() <= 0.26, "row {row}: {hit:?}");
        let error =
            float("amplitude_error") * float("adc_to_gev") * float("intercalib") * float("laser_correction");
        let fits = error <= MAX_ERROR;
        assert_eq!(
            hit.quality & quality::VALUE_REPLACED == 0,
            fits && float("chi2").is_finite(),
            "row {row}: {hit:?}"
        );
        if fits {
            let step = 10f32.powi(ERROR_EXPONENT.get(hit.extra) as i32 - 5);
            let decoded = ERROR_SIGNIFICAND.get(hit.extra) as f32 * step;
            assert!(close(hit.energy_error, error), "row {row}: {hit:?}");
            assert!((decoded - float("decoded_energy_error")).abs() <= 1.01 * step, "row {row}: {hit:?}");
        }
    }
}
