//! Tables laid out like the reference data's `multifit.parquet`, and the multifit's tolerances.

use hitforge_detectors::ecal::multifit::{Config, Constants, Fit, Fitter};
use hitforge_kernels::ecal::{EcalId, Frame, quality};

use super::table::Table;
use super::tolerance::{Difference, Limits, RARE, assert_within};

/// Rows of a multifit table, with their inputs as plain arrays.
pub struct Rows {
    table: Table,
    /// Which rows of the table these are.
    places: Vec<usize>,
    pub frames: Vec<Frame>,
    pub endcap: Vec<bool>,
    pub pedestals: Vec<[f32; 3]>,
    pub noise: Vec<[f32; 3]>,
    pub gain_ratios: Vec<[f32; 2]>,
    pub templates: Vec<[f32; 12]>,
    pub covariances: Vec<[[f32; 12]; 12]>,
    pub covariance_indices: Vec<u32>,
    pub correlations: [[[f32; 10]; 3]; 2],
    /// The settings that the table was made with.
    pub config: Config,
}

impl Rows {
    /// The rows of the reference data that belong to one case, or all of them.
    pub fn reference(case: Option<&str>) -> Self {
        Self::read(&super::data("reference/ecal"), case)
    }

    /// The rows that are kept with the tests.
    pub fn fixture() -> Self {
        Self::read(&super::fixture("multifit"), None)
    }

    fn read(folder: &std::path::Path, case: Option<&str>) -> Self {
        let table = Table::open(&folder.join("multifit.parquet"));
        let in_case = |&row: &usize| case.is_none_or(|case| table.get::<String>("case", row) == case);
        let places: Vec<_> = (0..table.len()).filter(in_case).collect();
        assert!(!places.is_empty(), "the table has no such rows");

        let conditions = super::json(&folder.join("conditions.json"));
        let correlation = |part: &str, gain: &str| super::read(&conditions["noise_correlation"][part][gain]);
        let mut config = Config::default();
        for (name, part) in [("EB", &mut config.barrel), ("EE", &mut config.endcap)] {
            part.max_sample_on_gain_switch =
                conditions["gain_switch_uses_max_sample"][name].as_bool().unwrap();
        }

        let covariances = Table::open(&folder.join("pulse_covariances.parquet"));
        let keys: Vec<u32> = covariances.column("cov_index");
        let place_of = |key: u32| keys.iter().position(|&other| other == key).unwrap() as u32;
        let is_endcap = |id: u32| !EcalId::from_raw(id).unwrap().is_barrel();
        let ratios = |&row: &usize| [table.get("gain12_over6", row), table.get("gain6_over1", row)];
        Self {
            frames: pick(&table, &places, "samples").into_iter().map(Frame::from_words).collect(),
            endcap: pick(&table, &places, "det_id").into_iter().map(is_endcap).collect(),
            pedestals: pick(&table, &places, "ped_mean"),
            noise: pick(&table, &places, "ped_rms"),
            gain_ratios: places.iter().map(ratios).collect(),
            templates: pick(&table, &places, "pulse_template"),
            covariances: covariances.column::<[f32; 144]>("cov").into_iter().map(bytemuck::cast).collect(),
            covariance_indices: pick(&table, &places, "cov_index").into_iter().map(place_of).collect(),
            correlations: ["EB", "EE"]
                .map(|part| ["gain12", "gain6", "gain1"].map(|gain| correlation(part, gain))),
            config,
            table,
            places,
        }
    }

    /// A column of the table, for these rows.
    pub fn column<T: super::table::Cell>(&self, name: &str) -> Vec<T> {
        pick(&self.table, &self.places, name)
    }

    pub fn constants(&self) -> Constants<'_> {
        Constants {
            endcap: &self.endcap,
            pedestals: &self.pedestals,
            noise: &self.noise,
            gain_ratios: &self.gain_ratios,
            templates: &self.templates,
            covariances: &self.covariances,
            covariance_indices: Some(&self.covariance_indices),
            correlations: self.correlations,
        }
    }

    pub fn fit(&self, device: &hitforge::Device, config: &Config) -> Vec<Fit> {
        let fitter = Fitter::new(config, &self.constants()).unwrap();
        fitter.fit_frames(&device.queue().unwrap(), &self.frames).unwrap().to_vec()
    }

    /// What CMSSW found.
    pub fn expected(&self) -> Vec<Fit> {
        let fit = |&row: &usize| {
            let mut amplitudes: [f32; 10] = self.table.get("oot_amplitudes", row);
            amplitudes[5] = self.table.get("amplitude", row);
            let [chi2, error, pedestal] =
                ["chi2", "amplitude_error", "pedestal"].map(|name| self.table.get(name, row));
            Fit { amplitudes, chi2, error, pedestal, flags: self.table.get("flags", row), ..Fit::default() }
        };
        self.places.iter().map(fit).collect()
    }
}

fn pick<T: super::table::Cell>(table: &Table, rows: &[usize], name: &str) -> Vec<T> {
    rows.iter().map(|&row| table.get(name, row)).collect()
}

pub fn is_finite(fit: &Fit) -> bool {
    fit.amplitudes
        .iter()
        .chain([&fit.offset, &fit.chi2, &fit.error, &fit.pedestal])
        .all(|value| value.is_finite())
}

pub fn assert_same_bits(fits: &[Fit], others: &[Fit]) {
    assert_eq!(fits.len(), others.len());
    for (row, (fit, other)) in fits.iter().zip(others).enumerate() {
        assert!(bytemuck::bytes_of(fit) == bytemuck::bytes_of(other), "row {row}: {fit:?}, not {other:?}");
    }
}

/// Asserts that fits agree as well as the reference data's README asks. Where an expected value is not finite, ours
/// must be, with a quality bit that says why.
pub fn assert_agreement(fits: &[Fit], expected: &[Fit]) {
    assert_eq!(fits.len(), expected.len());
    let pairs = || fits.iter().zip(expected).enumerate();
    for (row, (fit, expected)) in pairs() {
        assert!(is_finite(fit), "row {row}: {fit:?}");
        assert_eq!(fit.flags, expected.flags, "row {row}");
        let pedestal_is_fitted = expected.offset != 0.0 && expected.pedestal == expected.offset;
        assert_eq!(
            fit.pedestal,
            if pedestal_is_fitted { fit.offset } else { expected.pedestal },
            "row {row}"
        );
        assert!(expected.chi2.is_finite() || fit.quality & quality::NOT_FITTED != 0, "row {row}: {fit:?}");
        assert!(expected.error.is_finite() || fit.quality != 0, "row {row}: {fit:?}");
    }

    let compare = |what, share, value: fn(&Fit) -> f32, limits: &dyn Fn(f32) -> Limits| {
        let values = pairs().map(|(row, (fit, expected))| (row, value(fit), value(expected)));
        let finite = values.filter(|(_, _, theirs)| theirs.is_finite());
        let difference = |(row, ours, theirs)| Difference { row, ours, theirs, limits: limits(theirs) };
        assert_within(what, share, finite.map(difference));
    };
    let tolerance = |value: f32| 1e-3 * value.abs() + 0.01;
    // An amplitude's statistical error is above one count, and a change of χ² by 1 is one standard deviation.
    let counts = |value: f32| Limits { tolerance: tolerance(value), bound: 0.01 * value.abs() + 0.5 };
    let chi2 = |value: f32| Limits { tolerance: tolerance(value), bound: 0.01 * value + 0.5 };
    let error = |value: f32| Limits { tolerance: 0.01 * value, bound: 0.5 * value };
    compare("amplitude", RARE, Fit::amplitude, &counts);
    compare("chi2", RARE, |fit| fit.chi2, &chi2);
    compare("error", RARE, |fit| fit.error, &error);
    compare("offset", RARE, |fit| fit.offset, &counts);

    let pile_up = pairs().filter_map(|(row, (fit, expected))| {
        let largest = expected.amplitudes.into_iter().fold(0.0, f32::max);
        let limits = Limits { tolerance: 1e-4 * largest + 0.01, bound: 0.01 * largest + 0.5 };
        Difference::largest(row, &fit.out_of_time_amplitudes(), &expected.out_of_time_amplitudes(), limits)
    });
    assert_within("out-of-time amplitudes", 2.0 * RARE, pile_up);
}
