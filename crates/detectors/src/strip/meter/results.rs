//! Gathers the constants of all APVs into records, and lists the dead, stuck and noisy strips.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hitforge_conditions::Table;
use hitforge_conditions::strip::{Apv, BadStrips, Noise, Pedestals, RawNoise, StripSet};
use hitforge_kernels::strip::pedestals::ApvGuide;
use hitforge_kernels::strip::{APV_STRIPS, MAX_APVS, ModuleId, PAIR_STRIPS};
use rayon::prelude::*;

use super::apv::{Judged, Strip};
use super::sums::Totals;
use super::survey::LEAST_SURVEYED;
use super::{PedestalMeter, SURVEYED_EVENTS};
use crate::DetectorId;
use crate::pedestals::{Flagged, Flaw, LEAST_EVENTS, Measured, Part, Usual, heed_signals, median};
use crate::strip::detector::part_of;

/// About so many APVs of a subdetector tell what is usual in it.
const SAMPLE: usize = 200;

/// Neighbouring strips with the same flaw. The reason is that of the first.
struct Flawed {
    module: ModuleId,
    strips: Range<u16>,
    flaw: Flaw,
    reason: String,
}

type Rows = Vec<(Apv, [u16; APV_STRIPS])>;

#[derive(Default)]
struct Results {
    pedestals: Rows,
    noise: Rows,
    raw_noise: Rows,
    flawed: Vec<Flawed>,
}

pub(super) fn write(meter: &PedestalMeter, guides: &[ApvGuide], totals: &Totals, out: &mut Measured) {
    let modules = &meter.cabling.modules;
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for (module, (&det_id, &strips)) in modules.det_ids.iter().zip(modules.strips.iter()).enumerate() {
        let id = ModuleId::from_raw(det_id).expect("strip.modules has only modules");
        let apvs = Apv::of(id, usize::from(strips) / APV_STRIPS).zip(module * MAX_APVS..);
        parts.entry(part_of(id)).or_default().extend(apvs.filter(|&(_, place)| totals.events(place) > 0));
    }
    let unsurveyed =
        parts.values().flatten().filter(|&&(_, place)| guides[place].common_mode_window < 0).count();
    if unsurveyed > 0 {
        out.warnings.push(format!(
            "{unsurveyed} APVs of the strips were not measured, since fewer than {LEAST_SURVEYED} of the first \
             {SURVEYED_EVENTS} events have them: start from a later event"
        ));
    }

    let mut results = Results::default();
    for (name, apvs) in parts.iter().filter(|(_, apvs)| !apvs.is_empty()) {
        let part = results.add_part(name, apvs, guides, totals);
        heed_signals(&part, out);
        out.parts.push(part);
    }
    for (module, strips) in silent(meter, totals) {
        results.flag(module, strips, Flaw::Dead, "sent no sound data".into());
    }

    let Results { pedestals, noise, raw_noise, mut flawed } = results;
    if !pedestals.is_empty() {
        out.records.insert::<Pedestals>(Table::from_iter(pedestals));
        out.records.insert::<Noise>(Table::from_iter(noise));
        out.records.insert::<RawNoise>(Table::from_iter(raw_noise));
    }
    if meter.wishes.status && !flawed.is_empty() {
        out.records.insert::<BadStrips>(StripSet::from_iter(
            flawed.iter().map(|own| (own.module, own.strips.clone())),
        ));
    }
    flawed.sort_by_key(|own| (own.module, own.strips.start));
    out.flagged.extend(flawed.into_iter().map(Flagged::from));
}

impl Results {
    /// Judges the strips of a subdetector. Each APV comes with its place among the guides and the totals.
    fn add_part(&mut self, name: &str, apvs: &[(Apv, usize)], guides: &[ApvGuide], totals: &Totals) -> Part {
        let strips_of = |place: usize| {
            let sums = totals.of(place);
            (0..APV_STRIPS).map(move |strip| Strip::new(&guides[place], &sums, strip))
        };
        let is_known = |place: usize| guides[place].common_mode_window >= 0;
        let judged = Vec::from_iter(
            apvs.iter().filter(|&&(_, own)| is_known(own) && totals.events(own) >= LEAST_EVENTS),
        );
        let sample =
            judged.iter().step_by((judged.len() / SAMPLE) | 1).flat_map(|&&(_, place)| strips_of(place));
        let sample = Vec::from_iter(sample.map(|strip| strip.reading(Vec::new())));
        let usual = Usual::of(&Vec::from_iter(&sample));
        let sound =
            || sample.iter().filter(|own| own.measured_noise().is_some() && usual.flaw(own).is_none());
        let mut part = Part {
            name: name.to_owned(),
            measured: 0,
            too_few: (apvs.len() - judged.len()) * APV_STRIPS,
            pedestal: median(sound().map(|own| own.profile[0])),
            noise: median(sound().filter_map(|own| own.noise)),
            signals: 0.0,
        };

        let judge = |&&(_, place): &&(Apv, usize)| Judged::new(&Vec::from_iter(strips_of(place)), &usual);
        let [mut seen, mut kept] = [0; 2];
        for (&&(apv, _), own) in judged.iter().zip(Vec::from_par_iter(judged.par_iter().map(judge))) {
            part.measured += own.measured;
            part.too_few += own.too_few;
            seen += own.seen;
            kept += own.kept;
            for (number, flaw, reason) in own.flawed {
                let strip = (apv.number() * APV_STRIPS + number) as u16;
                self.flag(apv.module(), strip..strip + 1, flaw, reason);
            }
            if own.measured > 0 {
                self.pedestals.push((apv, own.pedestals));
                self.noise.push((apv, own.noise));
                self.raw_noise.push((apv, own.raw_noise));
            }
        }
        Part { signals: (seen - kept) as f64 / seen.max(1) as f64, ..part }
    }

    fn flag(&mut self, module: ModuleId, strips: Range<u16>, flaw: Flaw, reason: String) {
        match self.flawed.last_mut() {
            Some(last) if (last.module, last.strips.end, last.flaw) == (module, strips.start, flaw) => {
                last.strips.end = strips.end;
            }
            _ => self.flawed.push(Flawed { module, strips, flaw, reason }),
        }
    }
}

/// The APV pairs that sent nothing, on FEDs that sent enough events, in order.
fn silent(meter: &PedestalMeter, totals: &Totals) -> Vec<(ModuleId, Range<u16>)> {
    let modules = &meter.cabling.modules;
    let mut busy_feds = BTreeSet::new();
    let mut silent = Vec::new();
    for (channel, connection) in meter.connections.iter() {
        let det_id = connection.det_id;
        let Some((module, id)) = modules.find(det_id).zip(ModuleId::from_raw(det_id)) else { continue };
        let pair = connection.pair(usize::from(modules.strips[module]) / PAIR_STRIPS);
        match totals.events(module * MAX_APVS + 2 * pair) {
            0 => silent.push((id, (pair * PAIR_STRIPS) as u16, channel.fed())),
            LEAST_EVENTS.. => _ = busy_feds.insert(channel.fed()),
            _ => {}
        }
    }
    silent.retain(|(.., fed)| busy_feds.contains(fed));
    silent.sort_unstable();
    silent.into_iter().map(|(id, first, _)| (id, first..first + PAIR_STRIPS as u16)).collect()
}

impl From<Flawed> for Flagged {
    fn from(Flawed { module, strips, flaw, reason }: Flawed) -> Self {
        let part = part_of(module);
        let channel = match strips.len() {
            1 => format!("{part} strip {}", strips.start),
            _ => format!("{part} strips {} to {}", strips.start, strips.end - 1),
        };
        Self { detector: DetectorId::Strip, det_id: module.raw(), channel, flaw, reason }
    }
}
