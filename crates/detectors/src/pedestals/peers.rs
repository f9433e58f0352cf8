//! Judges channels against their peers: those of the same subdetector, with the same chip or gain.
//!
//! All limits here are ours. Of HF's 1728 channels in run 284928, two have 3 and 6 times the median noise, and the others
//! have 0.4 to 1.5 times it.

use std::collections::BTreeMap;
use std::fmt::Display;

use hitforge_conditions::Channel;

use super::{Flagged, Flaw, LEAST_EVENTS, Measured, Part};
use crate::DetectorId;

/// A noisy channel has more than so many times the noise of its peers, and a stuck one less than so many.
const NOISY: f64 = 2.5;
const STUCK: f64 = 0.1;
/// In ADC counts. With less noise than this, a sound channel may always give the same count.
const RESOLVED_NOISE: f64 = 0.4;
/// A noisy channel may also have signals in so much larger a share of its frames than its peers.
const BURSTS: f64 = 0.25;
/// With signals in a larger share of all frames, those that hide in the noise begin to count.
const MANY_SIGNALS: f64 = 0.1;
/// A channel has a pulse if the means of two of its samples differ by more than capacitors may, in ADC counts, and by so many
/// errors of a mean on top.
const CAPACITORS_DIFFER: f64 = 3.0;
const ERRORS_OF_PULSE: f64 = 8.0;
/// So many channels together show a smaller pulse if their median sample rises by this many times their noise within the frame.
const CHANNELS_OF_PULSE: usize = 5;
const PULSE: f64 = 1.0;

/// What the run showed of a channel, in ADC counts.
pub struct Reading<Id> {
    pub id: Id,
    /// Its frames, and those of them without a signal.
    pub seen: u64,
    pub kept: u64,
    /// The mean of each sample of those.
    pub profile: Vec<f64>,
    /// The scatter of the samples about those means.
    pub scatter: f64,
    /// It is missing if the frames do not give all its constants.
    pub noise: Option<f64>,
}

impl<Id> Reading<Id> {
    fn mean(&self) -> f64 {
        self.profile.iter().sum::<f64>() / self.profile.len() as f64
    }

    fn signals(&self) -> f64 {
        (self.seen - self.kept) as f64 / self.seen as f64
    }

    /// Whether it has enough frames to tell that most have a pulse.
    fn is_pulsed(&self) -> bool {
        let most = CAPACITORS_DIFFER + ERRORS_OF_PULSE * self.scatter / (self.kept.max(1) as f64).sqrt();
        self.seen >= LEAST_EVENTS && (rise(&self.profile) > most || 2 * self.kept < self.seen)
    }

    /// Its noise, if it has enough frames for one.
    pub fn measured_noise(&self) -> Option<f64> {
        self.noise.filter(|_| self.seen >= LEAST_EVENTS)
    }
}

/// A detector's flagged channels. Each keeps the first flaw that was found.
pub struct Flags {
    detector: DetectorId,
    by_id: BTreeMap<u32, Flagged>,
}

impl Flags {
    pub fn new(detector: DetectorId) -> Self {
        Self { detector, by_id: BTreeMap::new() }
    }

    pub fn add(&mut self, id: impl Channel + Display, flaw: Flaw, reason: String) {
        let flagged =
            Flagged { detector: self.detector, det_id: id.raw(), channel: id.to_string(), flaw, reason };
        self.by_id.entry(id.raw()).or_insert(flagged);
    }

    pub fn has(&self, id: impl Channel) -> bool {
        self.by_id.contains_key(&id.raw())
    }

    /// In the order of their ids.
    pub fn into_list(self) -> Vec<Flagged> {
        self.by_id.into_values().collect()
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// What is usual among some peers.
pub struct Usual {
    /// Of those whose count changes at all.
    noise: Option<f64>,
    signals: f64,
}

impl Usual {
    /// Among peers that have enough events.
    pub fn of<Id>(peers: &[&Reading<Id>]) -> Self {
        let judged = || peers.iter().copied();
        Self {
            noise: median(judged().filter_map(Reading::measured_noise).filter(|&noise| noise > 0.0)),
            signals: median(judged().map(Reading::signals)).unwrap_or(0.0),
        }
    }

    /// The same among closer peers, whose noise is `closer`. They may all be flawed, so it counts only down to half the usual.
    pub fn among_closer(&self, closer: f64) -> Self {
        Self { noise: self.noise.map(|usual| closer.clamp(usual / 2.0, usual)), ..*self }
    }

    pub fn flaw<Id>(&self, own: &Reading<Id>) -> Option<(Flaw, String)> {
        if own.seen < LEAST_EVENTS {
            return None;
        }
        if own.signals() > self.signals + BURSTS {
            return Some((
                Flaw::Noisy,
                format!("has signals in {:.0}% of its events", 100.0 * own.signals()),
            ));
        }
        let noise = own.measured_noise()?;
        let usual = self.noise.unwrap_or(RESOLVED_NOISE);
        if own.mean() == 0.0 {
            Some((Flaw::Dead, "always reads 0".into()))
        } else if usual >= RESOLVED_NOISE && noise < STUCK * usual {
            let how_often = if noise == 0.0 { "always" } else { "nearly always" };
            Some((Flaw::Stuck, format!("{how_often} reads {:.0}", own.mean())))
        } else {
            let is_noisy = noise > NOISY * usual.max(RESOLVED_NOISE);
            is_noisy.then(|| (Flaw::Noisy, format!("has {:.1} times the usual noise", noise / usual)))
        }
    }
}

/// Flags those of some peers that stand out, sums them up as the part `name`, and tells for each whether it gets constants.
pub fn judge<Id: Channel + Display>(
    name: &str,
    peers: &[Reading<Id>],
    flags: &mut Flags,
    out: &mut Measured,
) -> Vec<bool> {
    let (pulsed, judged): (Vec<_>, Vec<_>) =
        peers.iter().filter(|own| own.seen >= LEAST_EVENTS).partition(|own| own.is_pulsed());
    let has_mostly_pulses = pulsed.len() > judged.len();
    let usual = Usual::of(&judged);
    let mut gets_constants = Vec::new();
    for own in peers {
        if own.is_pulsed() {
            gets_constants.push(false);
            continue;
        }
        let found = usual.flaw(own);
        let is_alive = found.as_ref().is_none_or(|(flaw, _)| *flaw == Flaw::Noisy);
        gets_constants.push(is_alive && own.measured_noise().is_some());
        if let Some((flaw, reason)) = found {
            flags.add(own.id, flaw, reason);
        }
    }

    let measured =
        Vec::from_iter(peers.iter().zip(&gets_constants).filter_map(|(own, gets)| gets.then_some(own)));
    let seen: u64 = measured.iter().map(|own| own.seen).sum();
    let kept: u64 = measured.iter().map(|own| own.kept).sum();
    let part = Part {
        name: name.to_owned(),
        measured: measured.len(),
        too_few: peers.iter().filter(|own| own.measured_noise().is_none()).count(),
        pedestal: median(measured.iter().map(|own| own.mean())),
        noise: median(measured.iter().filter_map(|own| own.noise)),
        signals: (seen - kept) as f64 / seen.max(1) as f64,
    };
    heed_signals(&part, out);
    if has_mostly_pulses || share_a_pulse(&measured) {
        out.objections.push(format!("most channels of {name} have a pulse in most events"));
    }
    if let [first, ..] = pulsed[..] {
        out.alerts.push(format!(
            "{} channels of {name} have a pulse in most events, and so got no constants; the first is {}",
            pulsed.len(),
            first.id
        ));
    }
    out.parts.extend((!peers.is_empty()).then_some(part));
    gets_constants
}

/// Calls attention to a part that had many signals.
pub fn heed_signals(part: &Part, out: &mut Measured) {
    if part.signals > MANY_SIGNALS {
        out.alerts.push(format!(
            "{:.0}% of the frames of {} had signals. They were left out, but smaller ones may have pulled the constants",
            100.0 * part.signals,
            part.name
        ));
    }
}

/// Whether most channels have a pulse that is too small to show in one alone.
fn share_a_pulse<Id>(channels: &[&Reading<Id>]) -> bool {
    let height = |sample: usize| {
        let heights = Vec::from_iter(channels.iter().filter_map(|own| {
            Some((own.profile.get(sample)? - own.mean()) / own.scatter.max(RESOLVED_NOISE))
        }));
        (heights.len() >= CHANNELS_OF_PULSE).then(|| median(heights.into_iter()))?
    };
    rise(&Vec::from_iter((0..).map_while(height))) > PULSE
}

/// From the lowest value to the highest.
fn rise(values: &[f64]) -> f64 {
    let lowest = values.iter().copied().fold(f64::INFINITY, f64::min);
    values.iter().fold(0.0, |rise, value| rise.max(value - lowest))
}
