//! The simulated strip tracker.
//!
//! Particles cross the modules at random places and angles, and leave a Landau-like charge. Part of a strip's charge
//! shows on its neighbours. The signals get each APV's gain and each strip's noise, and then pass a zero suppression
//! like the FED's, unless their APV is sent whole.

mod layout;
mod pack;
mod whole;

use hitforge_conditions::strip::{Apv, Cabling, Connection, ModuleConstants, Pedestals};
use hitforge_conditions::{RecordSet, Table};
use hitforge_kernels::strip::{APV_STRIPS, ElectronicsId, MAX_STRIPS, PAIR_STRIPS};
use layout::Fed;
pub use pack::{Readout, Sample};
pub use whole::Defect;

use crate::{Crossing, Detector, Event, Occupancy, Options, Random, StripMode, fed_header};

/// The most probable charge of a particle, in calibrated ADC counts per cm of its path.
const CHARGE_PER_CM: f32 = 3000.0;
/// The share of a strip's charge that shows on each neighbour.
const CROSS_TALK: f32 = 0.09;
/// The FED keeps a strip at this many times its noise.
const THRESHOLD: f32 = 2.0;

pub(crate) struct Tracker {
    modules: Vec<ModuleConstants>,
    /// The mean number of particles per strip of each module.
    rates: Vec<f32>,
    feds: Vec<Fed>,
    mode: StripMode,
    /// Those of each module's strips, if the mode is virgin raw.
    pedestals: Vec<Vec<u16>>,
}

/// What particles have left in a module.
struct Charges {
    /// In calibrated ADC counts, with room for the cross-talk beyond each end, which is lost.
    padded: [f32; MAX_STRIPS + 2],
    /// A bit for each strip that has some.
    touched: [u64; MAX_STRIPS / 64],
}

impl Charges {
    /// That of a strip, in the ADC counts of its APV.
    fn signal(&self, constants: &ModuleConstants, strip: usize) -> f32 {
        self.padded[strip + 1] * constants.gains[strip / APV_STRIPS]
    }
}

impl Tracker {
    pub fn new(options: Options, random: &mut Random) -> Self {
        let rate = match options.occupancy {
            Occupancy::Empty | Occupancy::Pedestal | Occupancy::GainScan => 0.0,
            Occupancy::Standard | Occupancy::Full => 0.015_45,
            Occupancy::HeavyIon => 0.0505,
        };
        let kinds = layout::modules();
        let modules: Vec<_> =
            kinds.iter().map(|&(id, apvs, _)| layout::constants(id, apvs, random)).collect();
        let mode = options.strip_mode;
        let with_pedestals = modules.iter().filter(|_| mode == StripMode::VirginRaw);
        Self {
            mode,
            pedestals: with_pedestals.map(|module| whole::pedestals(module, random)).collect(),
            feds: layout::cabling(&modules),
            rates: kinds.iter().map(|(.., share)| rate * share).collect(),
            modules,
        }
    }

    /// Whether a module is switched off: it is bad as a whole, and its channels are not locked.
    fn is_off(&self, module: usize) -> bool {
        let constants = &self.modules[module];
        constants.bad.first().is_some_and(|strips| strips.len() == constants.noise_tenths.len())
    }

    /// Draws the particles in a module, adds them to `truth`, and gives the strips that its FED sends.
    fn simulate(
        &self,
        module: usize,
        random: &mut Random,
        truth: &mut Vec<Crossing>,
        digis: &mut Vec<Sample>,
    ) {
        let constants = &self.modules[module];
        let charges = self.deposit(module, random, truth);
        match self.mode {
            StripMode::ZeroSuppressed => suppressed(constants, &charges, random, digis),
            StripMode::VirginRaw => {
                whole::virgin_raw(constants, &self.pedestals[module], &charges, random, digis)
            }
            StripMode::Hybrid => {
                suppressed(constants, &charges, random, digis);
                whole::make_hybrid(constants, &charges, random, digis);
            }
        }
    }

    fn deposit(&self, module: usize, random: &mut Random, truth: &mut Vec<Crossing>) -> Charges {
        let (constants, rate) = (&self.modules[module], self.rates[module]);
        let (strips, typical) = (constants.noise_tenths.len(), CHARGE_PER_CM * constants.id.thickness_cm());
        let (mut signal, mut touched) = ([0.0; MAX_STRIPS + 2], [0u64; MAX_STRIPS / 64]);
        let mut start = random.exponential(1.0 / rate);
        while start < strips as f32 {
            let width = (0.3 + random.exponential(2.1)).min(strips as f32 - start).max(0.01);
            let (end, path) = (start + width, (1.0 + 0.08 * width * width).sqrt());
            let charge = typical
                * path
                * (random.normal(0.9, 0.08) + random.exponential(0.2) * random.exponential(1.5));
            truth.push(Crossing { det_id: constants.id.raw(), barycenter: start + width / 2.0, charge });
            let (first, last) = (start as usize, (end as usize).min(strips - 1));
            for strip in first..=last {
                let share = charge * (end.min(strip as f32 + 1.0) - start.max(strip as f32)) / width;
                let parts = [CROSS_TALK, 1.0 - 2.0 * CROSS_TALK, CROSS_TALK];
                signal[strip..].iter_mut().zip(parts).for_each(|(sum, part)| *sum += share * part);
            }
            (first.saturating_sub(1)..strips.min(last + 2))
                .for_each(|strip| touched[strip / 64] |= 1 << (strip % 64));
            start += random.exponential(1.0 / rate);
        }
        Charges { padded: signal, touched }
    }
}

/// Adds the strips that pass the zero suppression.
fn suppressed(constants: &ModuleConstants, charges: &Charges, random: &mut Random, digis: &mut Vec<Sample>) {
    for (word, mut bits) in charges.touched.into_iter().enumerate() {
        while bits != 0 {
            let strip = 64 * word + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            let noise = 0.1 * f32::from(constants.noise_tenths[strip]);
            let adc = random.normal(charges.signal(constants, strip), noise);
            if adc >= THRESHOLD * noise {
                digis.push((strip as u16, (adc + 0.5) as u16));
            }
        }
    }
}

impl Detector for Tracker {
    fn add_conditions(&self, records: &mut RecordSet) {
        ModuleConstants::insert_all(&self.modules, records)
            .expect("the modules have 4 or 6 APVs, and differ");
        if self.mode == StripMode::VirginRaw {
            let apvs = self.modules.iter().flat_map(|module| Apv::of(module.id, module.gains.len()));
            let pedestals = self.pedestals.iter().flat_map(|module| module.as_chunks().0).copied();
            records.insert::<Pedestals>(apvs.zip(pedestals).collect::<Table<_, _>>());
        }
        let links = self.feds.iter().flat_map(|fed| {
            (0..).map_while(|channel| ElectronicsId::new(fed.id, channel)).zip(&fed.channels).map(
                |(id, &(module, pair))| {
                    let constants = &self.modules[module];
                    let is_last = 2 * (pair + 1) == constants.gains.len();
                    (id, Connection::to_pair(constants.id, if is_last { 2 } else { pair }))
                },
            )
        });
        records.insert::<Cabling>(links.collect::<Table<_, _>>());
    }

    fn add_event(&self, random: &mut Random, event: &mut Event) {
        let (mut current, mut digis) = (None, Vec::new());
        for fed in &self.feds {
            let fill = |channel: usize, samples: &mut Vec<Sample>| {
                let Some(&(module, pair)) =
                    fed.channels.get(channel).filter(|(module, _)| !self.is_off(*module))
                else {
                    return false;
                };
                if current.replace(module) != Some(module) {
                    digis.clear();
                    self.simulate(module, random, &mut event.truth.strip, &mut digis);
                }
                // The pairs come in falling order, so this one's strips are the last that are left.
                let first = (pair * PAIR_STRIPS) as u16;
                let own = digis.drain(digis.partition_point(|&(strip, _)| strip < first)..);
                samples.extend(own.map(|(strip, adc)| (strip - first, adc)));
                true
            };
            let words = Readout::of(self.mode).pack(fed_header(fed.id, event.id), fill);
            event.fragments.push(words);
        }
    }
}
