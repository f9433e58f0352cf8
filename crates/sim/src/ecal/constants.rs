//! The constants of the simulated crystals, which differ from one to the next as real ones do.

use std::array::from_fn;
use std::f64::consts::PI;

use hitforge_conditions::ecal::{self as records, Drift, GainRatio, Part, Pedestal, Wiring, nominal};
use hitforge_conditions::{Record, RecordSet, Table};
use hitforge_kernels::clock;
use hitforge_kernels::ecal::multifit::TEMPLATE_PEAK;
use hitforge_kernels::ecal::{EcalId, ElectronicsId, LASER_REGIONS, READOUT_TOWERS, TowerId};

use super::pulse;
use crate::{Random, START_SECONDS};

/// Each constant here is for the barrel, then the endcaps.
const ADC_TO_GEV: [f32; 2] = [0.041, 0.072];
/// The noise at gains 12, 6 and 1, in ADC counts, and its relative spread.
const NOISE: [([f32; 3], f32); 2] = [([2.25, 1.4, 0.62], 0.12), ([2.1, 1.3, 0.7], 0.08)];
const LASER_ALPHA: [f32; 2] = [1.52, 1.16];
/// What makes the ratio method's time 0 for these pulses, in ns.
const RATIO_TIME_OFFSET: [f32; 2] = [-0.7, -2.1];
/// The crystals share this many pulse covariances in each part, as a real table's rows differ.
const COVARIANCES: usize = 128;
/// The laser measures every 40 minutes, from the first event on.
const LASER_PERIOD_SECONDS: u32 = 2400;

/// Channel status codes.
const ISOLATED_DEAD: u16 = 11;
const DEAD_FRONT_END: u16 = 13;
const NO_DATA_OR_TRIGGER: u16 = 14;

pub(super) struct Crystal {
    pub id: EcalId,
    pub channel: ElectronicsId,
    pub trigger_tower: TowerId,
    pub status: u16,
    pub pedestals: [Pedestal; 3],
    pub gains: GainRatio,
    pub template: [f32; 12],
    /// How much its own pile-up exceeds the mean of its part.
    pub exposure: f32,
    /// The transverse share of its energy.
    pub sin_theta: f32,
    delay_ns: f32,
    covariance: usize,
    intercalibration: f32,
    laser_reference: f32,
    /// The response to the laser at the first measurement, and its change until each next one.
    laser: (f32, f32),
}

impl Crystal {
    /// Every crystal, by dense index.
    pub fn draw_all(map: &Table<EcalId, Wiring>, random: &mut Random) -> Vec<Self> {
        let tower_status: Vec<u16> = (0..READOUT_TOWERS)
            .map(|_| match random.below(1000) {
                0..3 => DEAD_FRONT_END,
                3 => NO_DATA_OR_TRIGGER,
                _ => 0,
            })
            .collect();
        let draw = |id: EcalId| {
            let (channel, trigger_tower) =
                map.channel(id).zip(map.trigger_tower(id)).expect("the map is whole");
            let (part, eta) = (Part::of(id) as usize, super::grid::abs_eta(id));
            let noise = random.normal(1.0, NOISE[part].1).max(0.5);
            let delay_ns = random.normal(0.0, 0.5);
            let (stretch, delayed) =
                (random.normal(1.0, 0.004), pulse::delayed(part, &nominal::PULSE_SHAPES[part], delay_ns));
            // Radiation darkens the crystals near the beam most.
            let transparency = random.normal(0.9 - 0.06 * eta * eta, 0.01);
            let laser_reference = random.normal(1.0, 0.05);
            Self {
                id,
                channel,
                trigger_tower,
                status: tower_status[channel.tower_index()].max(if random.chance(0.003) {
                    ISOLATED_DEAD
                } else {
                    0
                }),
                pedestals: NOISE[part]
                    .0
                    .map(|rms| Pedestal { mean: random.normal(200.0, 8.5), rms: rms * noise }),
                gains: GainRatio {
                    gain12_over6: random.normal(1.95, 0.02),
                    gain6_over1: random.normal(5.45, 0.07),
                },
                template: from_fn(|k| delayed[k] * if k > TEMPLATE_PEAK { stretch } else { 1.0 }),
                exposure: if id.is_barrel() { 1.0 } else { (eta - 1.0) * (eta - 1.0) },
                sin_theta: 1.0 / libm::coshf(id.position().eta),
                delay_ns,
                covariance: part * COVARIANCES + random.below(COVARIANCES as u32) as usize,
                intercalibration: libm::expf(random.normal(0.0, 0.12)),
                laser_reference,
                laser: (transparency * laser_reference, random.normal(-5e-4, 2e-4)),
            }
        };
        EcalId::all().map(draw).collect()
    }

    /// 0 in the barrel and 1 in the endcaps.
    pub fn part(&self) -> usize {
        Part::of(self.id) as usize
    }

    /// Whether it sends frames.
    pub fn is_alive(&self) -> bool {
        self.status == 0
    }

    /// Whether it adds to its tower's trigger primitive.
    pub fn triggers(&self) -> bool {
        matches!(self.status, 0 | DEAD_FRONT_END)
    }

    /// The energy of one ADC count at an event's `time`, in GeV.
    pub fn gev_per_count(&self, time: u64) -> f32 {
        let periods = (clock::split(time)[0] - START_SECONDS) as f32 / LASER_PERIOD_SECONDS as f32;
        let transparency = self.laser_response(periods.min(2.0)) / self.laser_reference;
        ADC_TO_GEV[self.part()] * self.intercalibration * libm::powf(transparency, -LASER_ALPHA[self.part()])
    }

    fn laser_response(&self, periods: f32) -> f32 {
        self.laser.0 + self.laser.1 * periods
    }
}

/// Adds every ECAL record but the map.
pub(super) fn add_records(crystals: &[Crystal], set: &mut RecordSet) {
    fn each<V>(crystals: &[Crystal], value: impl Fn(&Crystal) -> V) -> Table<EcalId, V> {
        crystals.iter().map(|crystal| (crystal.id, value(crystal))).collect()
    }
    set.insert::<records::Pedestals>(each(crystals, |crystal| crystal.pedestals));
    set.insert::<records::GainRatios>(each(crystals, |crystal| crystal.gains));
    set.insert::<records::PulseShapes>(each(crystals, |crystal| crystal.template));
    set.insert::<records::ChannelStatus>(each(crystals, |crystal| crystal.status));
    set.insert::<records::Intercalibration>(each(crystals, |crystal| crystal.intercalibration));
    set.insert::<records::AdcToGev>(Table::of_parts(ADC_TO_GEV));

    let scale = |n: usize| 0.8 + 0.4 * (n % COVARIANCES) as f32 / COVARIANCES as f32;
    let covariances = nominal::pulse_covariances();
    let covariances =
        (0..2 * COVARIANCES).map(|n| covariances[n / COVARIANCES].map(|row| row.map(|c| c * scale(n))));
    let rows = crystals.iter().map(|crystal| (crystal.id, crystal.covariance));
    set.insert::<records::PulseCovariances>(Table::shared(covariances.collect(), rows));

    // Cross-correlation measures against the crystal's own template, which has the delay in it.
    set.insert::<records::TimeCalibration>(each(crystals, |crystal| -crystal.delay_ns));
    set.insert::<records::TimeOffset>(Table::of_parts(RATIO_TIME_OFFSET));

    let times = [from_fn(|point| clock::join([START_SECONDS + point as u32 * LASER_PERIOD_SECONDS, 0]));
        LASER_REGIONS];
    let values = each(crystals, |crystal| from_fn(|point| crystal.laser_response(point as f32)));
    set.insert::<records::LaserRatios>(Drift { values, times });
    // The linear correction is relative to the laser's reference, so this is none.
    let values = each(crystals, |crystal| [crystal.laser_reference; 3]);
    set.insert::<records::LinearCorrections>(Drift { values, times });
    set.insert::<records::LaserReference>(each(crystals, |crystal| crystal.laser_reference));
    set.insert::<records::LaserAlpha>(Table::by_part(LASER_ALPHA));

    add_nominal::<records::SamplesCorrelation>(set);
    add_nominal::<records::SampleMask>(set);
    add_nominal::<records::TimeBias>(set);
    add_nominal::<records::TimeCalibrationCc>(set);
    add_nominal::<records::TimeOffsetCc>(set);
    add_nominal::<records::TriggerSaturation>(set);
    add_nominal::<records::TriggerLutGroups>(set);
    add_nominal::<records::TriggerLuts>(set);
}

/// Puts the scatter and the correlation of the digitised samples in the place of those of the noise before the ADC.
pub(super) fn add_rounded_noise(crystals: &[Crystal], set: &mut RecordSet) {
    let rounded = |own: Pedestal| Pedestal { rms: rounded_covariance(own.rms, 1.0).sqrt() as f32, ..own };
    let rows = crystals.iter().map(|crystal| (crystal.id, crystal.pedestals.map(rounded)));
    set.insert::<records::Pedestals>(Table::from_iter(rows));

    let correlation = |part: usize, gain: usize| {
        let covariances = nominal::NOISE_CORRELATIONS[part][gain].map(|correlation| -> f64 {
            let own = crystals.iter().filter(|crystal| crystal.part() == part && crystal.is_alive());
            own.map(|crystal| rounded_covariance(crystal.pedestals[gain].rms, correlation)).sum()
        });
        covariances.map(|covariance| (covariance / covariances[0]) as f32)
    };
    set.insert::<records::SamplesCorrelation>(Table::of_parts(from_fn(|part| {
        from_fn(|gain| correlation(part, gain))
    })));
}

/// The covariance of two samples of Gaussian noise after each is rounded to whole counts, averaged over the pedestal.
///
/// A rounding error is a sawtooth of the sample. Its first harmonic is all that two different samples share.
fn rounded_covariance(rms: f32, correlation: f32) -> f64 {
    const TWO_PI_SQUARED: f64 = 2.0 * PI * PI;
    let variance = f64::from(rms) * f64::from(rms);
    let of_difference = 2.0 * variance * (1.0 - f64::from(correlation));
    let of_errors = if correlation == 1.0 {
        1.0 / 12.0
    } else {
        libm::exp(-TWO_PI_SQUARED * of_difference) / TWO_PI_SQUARED
    };
    variance * f64::from(correlation) + of_errors
}

/// Adds a record for which the simulated detector is the nominal one.
fn add_nominal<R: Record>(set: &mut RecordSet) {
    let nominal = RecordSet::new("nominal").snapshot(true).and_then(|snapshot| snapshot.get::<R>());
    set.insert::<R>(nominal.expect("the record has a nominal form that needs no other record"));
}
