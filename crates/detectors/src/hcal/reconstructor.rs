//! From digis to hits.

use std::sync::Arc;

use hitforge_conditions::Snapshot;
use hitforge_kernels::collection::Collection as _;
use hitforge_kernels::driver::Passes;
use hitforge_kernels::hcal::Subdetector;
use hitforge_kernels::hcal::channel::Input;
use hitforge_kernels::hcal::collect;
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::hb_minus::Damage;
use hitforge_kernels::hcal::hbhe::StartHbhe;
use hitforge_kernels::hcal::hf::noise::{FindHfSuspects, FlagHfNoise, SLOTS_PER_WORD, TUBES, Tests};
use hitforge_kernels::hcal::hf::{HfAnodes, HfHit, HfPhototubes};
use hitforge_kernels::hcal::hit::flags;
use hitforge_kernels::hcal::mahi::{
    Fitting, Mahi, MahiCorrelationTime, MahiDerivativeTime, MahiPrefit, Pulses,
};
use hitforge_kernels::hcal::slew::Slew;
use hitforge_kernels::hcal::sum::HoHits;
use hitforge_kernels::hcal::summed_pulse::SumHcalPulses;
use hitforge_raw::EventId;
use hitforge_runtime::{Buffer, Collections, FaultLog, List, Queue};

use super::hits::{HbheHits, HfHits, Hits};
use super::tables::{Builder, Tables};
use super::{Calibration, Collection, Config, Digis, TimeMethod, records};
use crate::schedule::{Schedule, passes};
use crate::{Error, Result, in_turn};

const HBHE: &str = <collect::HbheHits>::SCHEMA.names[0];
const HF: &str = <collect::HfHits>::SCHEMA.names[0];
const HO: &str = <collect::HcalHits>::SCHEMA.names[0];

/// The reconstruction of HCAL digis, with its configuration and constants. No step waits for the device.
pub struct Reconstructor {
    config: Config,
    tables: Arc<Tables>,
}

impl Reconstructor {
    /// One that takes its constants from plain values. The digis of a collection take them in turn, so there may be one
    /// for each digi, one for each channel of events that all have the same channels, or one for all.
    pub fn new(config: &Config, calibrations: &[Calibration]) -> Result<Self> {
        config.validate()?;
        let mut builder = Builder::new(config, &[]);
        for (index, calibration) in calibrations.iter().enumerate() {
            if calibration.is_bad {
                builder.refuse(HcalKind::BadChannel);
                continue;
            }
            let added = calibration
                .flaw()
                .map_or_else(|| builder.add(calibration, None), |flaw| Err(flaw.to_owned()));
            added.map_err(|why| {
                Error::argument(format!("the constants of HCAL channel {index}"), format!("are wrong: {why}"))
            })?;
        }
        Ok(Self { config: config.clone(), tables: Arc::new(builder.finish(false)) })
    }

    /// One that looks up each digi's cell in the conditions.
    pub fn from_conditions(config: &Config, snapshot: &Snapshot) -> Result<Self> {
        config.validate()?;
        let tables = snapshot.derive(config, |snapshot| records::tables(config, snapshot))?;
        Ok(Self { config: config.clone(), tables })
    }

    pub(super) fn has_constants(&self, cell: hitforge_kernels::hcal::HcalId) -> bool {
        cell.dense_index().is_some_and(|index| self.tables.is_calibrated(index))
    }

    fn input<'a>(&'a self, queue: &Queue, digis: &'a Collection) -> Result<Input<'a>> {
        if let Some(channels) = self.tables.period() {
            in_turn::check("HCAL digis", digis.len(), channels)?;
        }
        let constants = self.tables.constants(queue)?;
        Ok(Input {
            digis: digis.view(),
            constants,
            drops_marked: self.config.drop_mark_and_pass,
            drops_marked_qie10: self.config.hf.drop_mark_and_pass,
        })
    }

    /// Adds `RecHitHBHE`, `RecHitHF` and `RecHitHO`, made from the digis of `events`, which must be all real or all
    /// simulated.
    pub fn add_hits(
        &self,
        queue: &Queue,
        digis: &Digis,
        events: &[EventId],
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let is_simulation = events.iter().all(|event| !event.is_real);
        let damage = if is_simulation { Damage::default() } else { self.config.hbhe.damage() };
        let checked = if self.config.hbhe.readout_flags && !is_simulation { events } else { &[] };
        let bunch_crossings: Vec<_> = checked.iter().map(|event| event.bunch_crossing).collect();
        let choice = out.choice().clone();
        if choice.has(&[HBHE]) {
            let needs_times = choice.needs(&[HBHE], &["time", "quality"]);
            let hits = self.hbhe_at(queue, &digis.hbhe, &bunch_crossings, needs_times, log)?;
            hits.add_to(queue, &digis.hbhe, damage, log, out)?;
        }
        if choice.has(&[HF]) {
            let hits = self.hf_with(queue, &digis.hf, choice.needs(&[HF], &["flags"]), log)?;
            hits.add_to(queue, &digis.hf, out)?;
        }
        if choice.has(&[HO]) {
            self.ho(queue, &digis.ho, log)?.add_to(queue, &digis.ho, out)?;
        }

        let numbers: Vec<_> = events.iter().map(|id| id.event as u32).collect();
        let numbers = queue.upload(&numbers)?;
        let pulses = SumHcalPulses {
            hbhe: digis.hbhe.view(),
            ho: digis.ho.view(),
            hf: digis.hf.view(),
            is_summed: [HBHE, HO, HF].map(|name| choice.has(&[name]).into()),
            soi: [Subdetector::Hb, Subdetector::Ho, Subdetector::Hf].map(|own| self.config.soi(own).into()),
            events: numbers.read(),
            log: log.view(),
        };
        Ok(queue.launch(events.len() * SumHcalPulses::ITEMS_PER_EVENT, pulses)?)
    }

    /// Method 0 and MAHI, for digis of HB and HE. They are taken for simulated ones, which get no readout flags.
    pub fn hbhe(&self, queue: &Queue, digis: &Collection, log: &mut FaultLog) -> Result<HbheHits> {
        self.hbhe_at(queue, digis, &[], true, log)
    }

    fn hbhe_at(
        &self,
        queue: &Queue,
        digis: &Collection,
        bunch_crossings: &[u16],
        needs_times: bool,
        log: &mut FaultLog,
    ) -> Result<HbheHits> {
        let count = digis.len();
        let bunch_crossings = queue.upload(bunch_crossings)?;
        let (mut kept, mut to_fit) = (queue.scratch(count + 1)?, List::new(queue, count)?);
        let (mut windows, mut hits, mut fits) =
            (queue.scratch(count)?, queue.scratch(count)?, queue.scratch(count)?);
        let start = StartHbhe {
            input: self.input(queue, digis)?,
            fit_threshold: self.config.mahi.fit_threshold_gev,
            method0_shift: self.config.hbhe.method0_shift.into(),
            bunch_crossings: bunch_crossings.read(),
            kept: kept.write(),
            windows: windows.write(),
            hits: hits.write(),
            fits: fits.write(),
            to_fit: List::write(Some(&mut to_fit)),
            log: log.view(),
        };
        queue.launch(count, start)?;

        let mut result = HbheHits { hits: Hits::new(queue, kept, hits)?, windows, fits };
        let time = if needs_times { self.config.mahi.time } else { TimeMethod::None };
        self.fit(queue, to_fit, time, &mut result)?;
        Ok(result)
    }

    fn fit(&self, queue: &Queue, mut list: List, time: TimeMethod, result: &mut HbheHits) -> Result<()> {
        let mahi = &self.config.mahi;
        let count = result.windows.len();
        let windows = result.windows.read();
        let slew = if mahi.time_slew { Slew::MEDIUM } else { Slew::NONE };
        let pulses = Pulses { rows: queue.resident(&self.tables.rows)?, slew };
        let has_threshold = time == TimeMethod::CrossCorrelation;
        let mut to_time = (time != TimeMethod::None).then(|| List::new(queue, count)).transpose()?;

        let mut launch = |passes: Passes, is_prefit: bool| -> Result<()> {
            let fitting = Fitting {
                windows,
                pulses,
                max_passes: mahi.max_passes,
                chi2_step: mahi.chi2_step,
                prefit_chi2: mahi.prefit_max_chi2,
                alternate_crossings: mahi.bunch_spacing_ns == 50,
                time_threshold: if has_threshold { mahi.min_energy_for_time_gev } else { 0.0 },
                fits: result.fits.write(),
                hits: result.hits.slots.write(),
                to_time: List::write(to_time.as_mut()),
            };
            if is_prefit {
                Ok(queue.launch(count, MahiPrefit { passes, fitting })?)
            } else {
                Ok(queue.launch(count, Mahi { passes, fitting })?)
            }
        };
        if mahi.prefit {
            let mut rejected = List::new(queue, count)?;
            launch(passes(Some(&list), Some(&mut rejected), 0..mahi.max_passes), true)?;
            list = rejected;
        }
        // Three in four fits need no more than three passes.
        let schedule = Schedule { regroup_before: &[3, 5], max_passes: mahi.max_passes };
        schedule.converge(queue, count, Some(&list), |passes| launch(passes, false))?;

        let worklist = List::read(to_time.as_ref());
        let profiles = queue.resident(&self.tables.profiles)?;
        let fits = result.fits.read();
        let hits = result.hits.slots.write();
        match time {
            TimeMethod::None => Ok(()),
            TimeMethod::Derivative => Ok(queue
                .launch(count, MahiDerivativeTime { worklist, windows, pulses, profiles, fits, hits })?),
            TimeMethod::CrossCorrelation => {
                Ok(queue
                    .launch(count, MahiCorrelationTime { worklist, windows, profiles, slew, fits, hits })?)
            }
        }
    }

    /// The hit of each phototube, for digis of HF. Those of an event must be in the order of their ids.
    pub fn hf(&self, queue: &Queue, digis: &Collection, log: &mut FaultLog) -> Result<HfHits> {
        self.hf_with(queue, digis, true, log)
    }

    fn hf_with(
        &self,
        queue: &Queue,
        digis: &Collection,
        needs_flags: bool,
        log: &mut FaultLog,
    ) -> Result<HfHits> {
        let (input, count) = (self.input(queue, digis)?, digis.len());
        let (mut anodes, mut kept, mut hits) =
            (queue.scratch(count)?, queue.scratch(count + 1)?, queue.scratch(count)?);
        queue.launch(count, HfAnodes { input, anodes: anodes.write(), log: log.view() })?;
        let mut slots = queue.zeroed((digis.offsets().len() - 1) * TUBES)?;
        let phototubes = HfPhototubes {
            input,
            anodes: anodes.read(),
            checks_failed_anodes: self.config.hf.asymmetry_of_failed_anodes,
            kept: kept.write(),
            hits: hits.write(),
            slots: slots.write(),
        };
        queue.launch(count, phototubes)?;
        if self.config.hf.noise.enabled && needs_flags {
            self.flag_noise(queue, digis, &slots, &mut hits)?;
        }
        Ok(HfHits { hits: Hits::new(queue, kept, hits)?, anodes })
    }

    fn flag_noise(
        &self,
        queue: &Queue,
        digis: &Collection,
        slots: &Buffer<u32>,
        hits: &mut Buffer<HfHit>,
    ) -> Result<()> {
        let tests = Tests {
            rings: queue.resident(&self.tables.rings)?,
            marks: queue.resident(&self.tables.tube_marks)?,
            offsets: digis.view().offsets,
            slots: slots.read(),
            least_threshold: self.config.hf.noise.least_threshold(),
            pet_max_ratio: self.config.hf.noise.pet_max_ratio,
        };
        let mut suspects = queue.zeroed(digis.len().div_ceil(SLOTS_PER_WORD))?;
        let kernel = FindHfSuspects { tests, hits: hits.read(), suspects: suspects.counters() };
        queue.launch(digis.len(), kernel)?;
        let kernel = FlagHfNoise { tests, suspects: suspects.read(), hits: hits.write() };
        Ok(queue.launch(digis.offsets().len() - 1, kernel)?)
    }

    /// The hit of each digi of HO.
    pub fn ho(&self, queue: &Queue, digis: &Collection, log: &mut FaultLog) -> Result<Hits> {
        let (input, count) = (self.input(queue, digis)?, digis.len());
        let (mut kept, mut hits) = (queue.scratch(count + 1)?, queue.scratch(count)?);
        let allowed_flags = if self.config.ho.saturation_flag { flags::ADC_SATURATION } else { 0 };
        let kernel = HoHits { input, allowed_flags, kept: kept.write(), hits: hits.write(), log: log.view() };
        queue.launch(count, kernel)?;
        Hits::new(queue, kept, hits)
    }
}
