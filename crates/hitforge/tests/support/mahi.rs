//! Tables laid out like the reference data's `mahi.parquet`, and the tolerances of its README.

use hitforge::Device;
use hitforge_conditions::hcal::QieType;
use hitforge_detectors::hcal::{Calibration, Config, DigiList, Reconstructor, TimeMethod};
use hitforge_kernels::hcal::charge::Window;
use hitforge_kernels::hcal::frame::{ChannelHeader, Encoding};
use hitforge_kernels::hcal::hbhe::HbheHit;
use hitforge_kernels::hcal::hit::quality::NOT_FITTED;
use hitforge_kernels::hcal::hit::{flags, quality};
use hitforge_kernels::hcal::mahi::Fit;
use hitforge_kernels::hcal::qie::Coder;
use hitforge_kernels::hcal::{ElectronicsId, Subdetector};
use hitforge_runtime::FaultLog;

use super::table::{Cell, Table};
use super::tolerance::{Difference, Limits, RARE, assert_within};

/// One step of the cross-correlation, and less than the spread in time of any channel's pulses.
const TIME_BOUND_NS: f32 = 1.0;

/// HCAL's part of a preset.
pub fn preset(name: &str) -> Config {
    super::preset(name).hcal
}

/// One of the tables that are kept with the tests.
pub fn fixture(name: &str) -> Table {
    Table::open(&super::fixture("hcal").join(name))
}

/// Adds a digi from its words on the wire, the header first.
pub fn push_words(digis: &mut DigiList, id: u32, presamples: u8, words: &[u16]) {
    digis.push(
        id,
        ElectronicsId::default(),
        Encoding::of(ChannelHeader(words[0])).unwrap(),
        presamples,
        words,
    );
}

/// The QIE constants in the columns that begin with `prefix`.
pub fn coder(table: &Table, prefix: &str, row: usize) -> Coder {
    let column = |name| table.get(&format!("{prefix}qie_{name}"), row);
    Coder { offsets: column("offsets"), slopes: column("slopes") }
}

/// Rows of a MAHI table, with their inputs.
pub struct Rows {
    table: Table,
    /// Which rows of the table these are.
    places: Vec<usize>,
    pub digis: DigiList,
    pub calibrations: Vec<Calibration>,
}

/// What the reconstruction made of each digi. The window and the fit are zeros where there are none.
pub struct Results {
    pub hits: Vec<Option<HbheHit>>,
    pub windows: Vec<Window>,
    pub fits: Vec<Fit>,
}

/// Reconstructs HB and HE digis with constants for each, or for all.
pub fn reconstruct(
    device: &Device,
    config: &Config,
    digis: &DigiList,
    calibrations: &[Calibration],
) -> Results {
    let (queue, reconstructor) = (device.queue().unwrap(), Reconstructor::new(config, calibrations).unwrap());
    let digis = digis.upload(&queue).unwrap();
    let (result, _) = FaultLog::record(&queue, |log| reconstructor.hbhe(&queue, &digis, log)).unwrap();
    let hits = result.hits.to_vec(&queue).unwrap();
    let (windows, fits) = (queue.to_vec(&result.windows).unwrap(), queue.to_vec(&result.fits).unwrap());
    for (digi, hit) in hits.iter().enumerate() {
        let is_fitted = hit.is_some_and(|own| own.hit.quality & NOT_FITTED == 0);
        assert!(
            hit.is_some() || windows[digi] == bytemuck::Zeroable::zeroed(),
            "digi {digi} has a window and no hit"
        );
        assert!(
            is_fitted || fits[digi] == bytemuck::Zeroable::zeroed(),
            "digi {digi} has a fit that was not made"
        );
    }
    Results { hits, windows, fits }
}

impl Rows {
    /// The rows of the reference data that belong to one case, or all of them.
    pub fn reference(case: Option<&str>) -> Self {
        Self::of(Table::reference("reference/hcal/mahi.parquet"), case)
    }

    /// The rows that are kept with the tests.
    pub fn fixture() -> Self {
        Self::of(fixture("mahi.parquet"), None)
    }

    fn of(table: Table, case: Option<&str>) -> Self {
        let in_case = |&row: &usize| case.is_none_or(|case| table.get::<String>("case", row) == case);
        let places: Vec<_> = (0..table.len()).filter(in_case).collect();
        assert!(!places.is_empty(), "the table has no such rows");
        let mut digis = DigiList::new();
        for &row in &places {
            let words: Vec<u16> = table.get("digi_words", row);
            push_words(&mut digis, table.get("det_id", row), table.get("presamples", row), &words);
        }
        digis.end_event();

        let calibration = |&row: &usize| {
            let (chip, four) = (QieType(table.get("qie_type", row)), |name| table.get(name, row));
            Calibration {
                widths: four("pedestal_width"),
                effective_pedestals: four("eff_pedestal"),
                effective_widths: four("eff_pedestal_width"),
                fc_by_pe: table.get("fc_by_pe", row),
                noise_correlation: table.get("noise_corr", row),
                nonlinearity: table.get("sipm_nonlin", row),
                pulse_shape: table.get("pulse_shape", row),
                samples_to_add: 2,
                containment_phase_ns: Some(6.0),
                ..Calibration::new(
                    Subdetector::Hb,
                    chip,
                    coder(&table, "", row),
                    four("pedestal"),
                    four("gain"),
                )
            }
        };
        Self { calibrations: places.iter().map(calibration).collect(), digis, table, places }
    }

    /// The digis, as so many events.
    pub fn repeated(&self, events: usize) -> DigiList {
        let (mut list, own) = (DigiList::new(), self.digis.view());
        for _ in 0..events {
            own.digis.iter().for_each(|digi| {
                list.push_formatted(digi.id, digi.readout, digi.format, digi.words(&own.words))
            });
            list.end_event();
        }
        list
    }

    pub fn column<T: Cell>(&self, name: &str) -> Vec<T> {
        self.places.iter().map(|&row| self.table.get(name, row)).collect()
    }

    /// A result for every row, since the table has them for dropped channels too.
    fn run(&self, device: &Device, config: Config, calibrations: &[Calibration]) -> (Vec<HbheHit>, Results) {
        let results =
            reconstruct(device, &Config { drop_mark_and_pass: false, ..config }, &self.digis, calibrations);
        (results.hits.iter().map(|hit| hit.expect("every row has a hit")).collect(), results)
    }

    /// The charge of each row's largest sample, before the pedestal is taken off. Rounding errors scale with it.
    fn scales(&self) -> Vec<f32> {
        let (decoded, factors) = (self.column::<[f32; 8]>("decoded_fc"), self.column::<f32>("sipm_factor"));
        let largest = |row: usize| {
            decoded[row].into_iter().chain(self.calibrations[row].effective_pedestals).fold(0.0, f32::max)
        };
        (0..decoded.len()).map(|row| largest(row) * factors[row].abs()).collect()
    }

    pub fn check_charges(&self, device: &Device) {
        let (hits, Results { windows, .. }) = self.run(device, preset("run3"), &self.calibrations);
        let each = |value: fn(&Window) -> u32| windows.iter().map(value).collect::<Vec<_>>();
        assert_eq!(each(|window| window.first_sample), self.column::<u32>("first_sample"));
        assert_eq!(each(|window| window.soi), self.column::<u32>("soi"));
        assert_eq!(hits.iter().map(|hit| hit.tdc_time).collect::<Vec<_>>(), self.column::<f32>("tdc_time"));
        let marked = |bit: u32| hits.iter().map(move |hit| hit.hit.quality & bit != 0);
        assert!(marked(quality::LINK_ERROR).eq(self.column::<bool>("link_error")));
        // CMSSW has only the header's bit. Flavor 3 has a capacitor id in each sample too.
        let slips = |words: Vec<u16>| {
            words[0] >> 12 == 0xb
                && words[1..].windows(2).any(|pair| ((pair[0] >> 10) + 1) % 4 != (pair[1] >> 10) % 4)
        };
        let frames = self.column::<bool>("capid_error").into_iter().zip(self.column("digi_words"));
        assert!(marked(quality::CAPID_ERROR).eq(frames.map(|(has_bit, words)| has_bit || slips(words))));
        let kept = reconstruct(device, &preset("run3"), &self.digis, &self.calibrations).hits;
        assert!(kept.iter().map(Option::is_none).eq(self.column::<bool>("dropped")));

        let (charges, variances) =
            (self.column::<[f32; 8]>("charge"), self.column::<[f32; 8]>("noise_variance"));
        for (row, (window, scale)) in windows.iter().zip(self.scales()).enumerate() {
            for k in 0..8 {
                assert!((window.charges[k] - charges[row][k]).abs() <= 1e-6 * scale, "row {row}: {window:?}");
                // CMSSW takes the ADC's step from a difference of charges, which costs it a few digits.
                assert!(
                    (window.variances[k] / variances[row][k] - 1.0).abs() <= 1e-4,
                    "row {row}: {window:?}"
                );
            }
        }
    }

    pub fn check_method0(&self, device: &Device) {
        let plain = self.calibrations.iter().map(|own| Calibration { containment_phase_ns: None, ..*own });
        let (scales, times) = (self.scales(), self.column::<f32>("m0_time"));
        for (name, calibrations) in
            [("m0_energy", &self.calibrations), ("m0_energy_uncorrected", &plain.collect())]
        {
            let (hits, _) = self.run(device, preset("run3"), calibrations);
            for (row, (hit, energy)) in hits.iter().zip(self.column::<f32>(name)).enumerate() {
                // The pedestal is taken off after the saturation factor, and its rounding stays where no signal does.
                let pedestal = calibrations[row].effective_pedestals.into_iter().fold(0.0, f32::max);
                let tolerance = 2e-6 * (scales[row] + pedestal) * calibrations[row].gains[0];
                assert!(
                    (hit.raw_energy - energy).abs() <= tolerance,
                    "{name} of row {row} is {energy}: {hit:?}"
                );
                assert!((hit.raw_time - times[row]).abs() <= 1e-3, "row {row} has {}: {hit:?}", times[row]);
            }
        }
    }

    /// Checks the columns of the Run 3 settings, which begin with `mahi`.
    pub fn check_run3_fit(&self, device: &Device) {
        let Results { hits, windows, fits } = self.check_fit(device, preset("run3"), "mahi", 0.0);
        let (amplitudes, stable) =
            (self.column::<[f32; 8]>("mahi_amplitudes"), self.column::<bool>("mahi_stable"));
        let pulses = self.column::<u32>("mahi_pulses");
        let rows = (0..fits.len()).filter(|&row| stable[row] && pulses[row] > 0);
        let differences = rows.filter_map(|row| {
            let limits = amplitude_limits(&amplitudes[row], self.calibrations[row].gains[0]);
            let limits = unless_cycling(limits, &hits[row].unwrap(), windows[row].charges.iter().sum());
            Difference::largest(row, &fits[row].amplitudes, &amplitudes[row], limits)
        });
        assert_within("mahi_amplitudes", RARE, differences);
    }

    /// Checks the columns of the settings with a pre-fit, which begin with `switch`.
    pub fn check_switched_fit(&self, device: &Device) {
        let mut config = preset("run3");
        (config.mahi.prefit, config.mahi.time) = (true, TimeMethod::Derivative);
        self.check_fit(device, config, "switch", 0.05);
    }

    fn check_fit(&self, device: &Device, config: Config, prefix: &str, time_tolerance: f32) -> Results {
        let (hits, results) = self.run(device, config, &self.calibrations);
        let numbers = |name| self.column::<f32>(&format!("{prefix}_{name}"));
        let rows_where = |name| {
            let holds = self.column::<bool>(&format!("{prefix}_{name}"));
            Vec::from_iter((0..holds.len()).filter(|&row| holds[row]))
        };
        let pulses =
            |hit: &HbheHit| match (hit.hit.quality & quality::NOT_FITTED, hit.hit.flags & flags::PULSE_FIT) {
                (0, 0) => 1.0,
                (0, _) => 8.0,
                _ => 0.0,
            };
        assert!(hits.iter().map(pulses).eq(numbers("pulses")), "{prefix}_pulses");

        let compare =
            |name, rows: Vec<usize>, value: fn(&HbheHit) -> f32, limits: &dyn Fn(usize, f32) -> Limits| {
                let theirs = numbers(name);
                let difference = |row: usize| Difference {
                    row,
                    ours: value(&hits[row]),
                    theirs: theirs[row],
                    limits: limits(row, theirs[row]),
                };
                assert_within(&format!("{prefix}_{name}"), RARE, rows.into_iter().map(difference));
            };
        let stable_energy = |_, gev: f32| Limits { tolerance: 1e-4 * gev + 1e-4, ..energy_limits(gev) };
        let any_energy = |row: usize, gev| {
            let Window { charges, gain, .. } = results.windows[row];
            unless_cycling(energy_limits(gev), &hits[row], gain * charges.iter().sum::<f32>())
        };
        let time = |_, _| Limits { tolerance: time_tolerance, bound: TIME_BOUND_NS };
        compare("energy", rows_where("stable"), |own| own.hit.energy, &stable_energy);
        compare("chi2", rows_where("stable"), |own| own.chi2, &|_, chi2| chi2_limits(chi2));
        compare("energy", (0..hits.len()).collect(), |own| own.hit.energy, &any_energy);
        compare("time", rows_where("time_stable"), |own| own.hit.time, &time);
        results
    }
}

/// A fit that never settles ends anywhere on its cycle. It must be marked, and then only the `whole` window bounds it.
fn unless_cycling(limits: Limits, own: &HbheHit, whole: f32) -> Limits {
    if own.hit.quality & quality::NOT_CONVERGED == 0 { limits } else { Limits { bound: whole, ..limits } }
}

/// For any fit, stable against rounding or not. The bound is below the noise of a cell and the step of its ADC.
pub fn energy_limits(gev: f32) -> Limits {
    Limits { tolerance: 1e-3 * gev + 1e-3, bound: 0.02 * gev + 0.02 }
}

/// A change of χ² by 1 is one standard deviation.
pub fn chi2_limits(chi2: f32) -> Limits {
    Limits { tolerance: 1e-3 * chi2.abs() + 2e-3, bound: 0.01 * chi2.abs() + 0.5 }
}

/// For each pulse of a fit, in fC: the limits of the largest pulse's energy.
pub fn amplitude_limits(amplitudes: &[f32], gain: f32) -> Limits {
    let largest = amplitudes.iter().copied().fold(0.0, f32::max);
    let gev = energy_limits(largest * gain);
    Limits { tolerance: gev.tolerance / gain, bound: gev.bound / gain }
}
