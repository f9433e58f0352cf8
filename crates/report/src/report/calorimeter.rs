//! The maps and spectra of one part of a calorimeter.

use arrow_array::Array;
use hitforge_kernels::ecal::flags::rechit::{DEAD, NEIGHBOURS_RECOVERED, SATURATED, TOWER_RECOVERED};
use hitforge_kernels::ecal::quality::{NO_TIME, TIME_AT_EDGE};
use hitforge_runtime::Rows;

use crate::histogram::{Bins, Histogram, spectrum};
use crate::page::Page;
use crate::part::Part;
use crate::plot::{Colours, maps};
use crate::tally::{Mean, Merge, at, merge_fields};

const ENERGY: Bins = Bins::decades(-2, 4, 20);
const CHI2: Bins = Bins::decades(-2, 6, 20);
/// HCAL's times from this one down are codes.
const TIME_CODES_NS: f32 = -100.0;

/// MAHI's times are whole nanoseconds.
fn time_bins(part: Part) -> Bins {
    Bins::linear(-100.5, 100.5, if part == Part::Hbhe { 1.0 } else { 0.5 })
}

/// The energy in GeV above which a hit stands clear of the noise, and its time means something.
pub fn threshold_gev(part: Part) -> f32 {
    match part {
        Part::Eb => 1.0,
        Part::Ee => 3.0,
        Part::Hbhe => 5.0,
        Part::Hf => 10.0,
        Part::Ho => 2.0,
    }
}

#[derive(Clone, Copy, Default)]
pub struct Hits {
    /// Of those that were measured.
    pub energy: Mean,
    /// Of those above the threshold that have a time.
    time: Mean,
    /// How many of the measured ones are above the threshold.
    pub above: u64,
    /// How many were not measured, but flagged as dead or recovered.
    pub flagged: u64,
}

merge_fields!(Hits: energy, time, above, flagged);

impl Hits {
    pub fn of_energies(energy: Mean) -> Self {
        Self { energy, ..Self::default() }
    }
}

#[derive(Default)]
pub struct Calorimeter {
    /// By dense index.
    pub channels: Vec<Hits>,
    /// Those of a file without ids.
    unplaced: Hits,
    energy: Histogram,
    time: Histogram,
    chi2: Histogram,
}

merge_fields!(Calorimeter: channels, unplaced, energy, time, chi2);

impl Calorimeter {
    /// Adds the hits of one event, with whichever fields they have, and gives the sum of their energies.
    pub fn add(&mut self, part: Part, hits: &Rows) -> f64 {
        let [energies, times, chi2] =
            ["energy", "time", "chi2"].map(|name| hits.numbers::<f32>(name).unwrap_or_default());
        let [det_ids, flags, quality] =
            ["detId", "flags", "quality"].map(|name| hits.numbers::<u32>(name).unwrap_or_default());
        let mut sum = 0.0;
        for row in 0..hits.fields.len() {
            let index = det_ids.get(row).and_then(|&det_id| part.index(det_id));
            let channel = index.map_or(&mut self.unplaced, |index| at(&mut self.channels, index));
            let has = |words: &[u32], bits| words.get(row).is_some_and(|word| word & bits != 0);
            if part.is_ecal() && has(flags, DEAD | NEIGHBOURS_RECOVERED | TOWER_RECOVERED) {
                channel.flagged += 1;
                continue;
            }
            let energy = energies.get(row).copied();
            channel.energy.add(energy.map_or(f64::NAN, f64::from));
            if let Some(energy) = energy {
                sum += f64::from(energy);
                self.energy.add(ENERGY, energy.into());
            }
            if let Some(&chi2) = chi2.get(row).filter(|&&chi2| chi2 > 0.0) {
                self.chi2.add(CHI2, chi2.into());
            }
            channel.above += u64::from(energy.is_some_and(|energy| energy > threshold_gev(part)));
            let is_timed = |time: &f32| match part.is_ecal() {
                true => !has(quality, NO_TIME | TIME_AT_EDGE) && !has(flags, SATURATED),
                false => *time > TIME_CODES_NS,
            };
            let is_clear = energy.is_none_or(|energy| energy > threshold_gev(part));
            if let Some(time) = times.get(row).copied().filter(|time| is_clear && is_timed(time)) {
                channel.time.add(time.into());
                self.time.add(time_bins(part), time.into());
            }
        }
        sum
    }

    /// The hits of the channel with this dense index.
    pub fn channel(&self, index: usize) -> Hits {
        self.channels.get(index).copied().unwrap_or_default()
    }

    pub fn draw(&self, page: &mut Page, part: Part, events: u64) {
        page.section(part.title());
        let mut all = self.unplaced;
        self.channels.iter().for_each(|&channel| all.merge(channel));
        let hits = all.energy.count;
        let mut text = format!("{hits} measured hits, {:.1} an event.", hits as f64 / events as f64);
        if all.energy.get().is_some() {
            text += &format!(
                " {} are above {} GeV; the plots of time show the {} of those that have one.",
                all.above,
                threshold_gev(part),
                all.time.count,
            );
        }
        if self.unplaced.energy.count > 0 {
            text += " The file has no detId for them, so there are no maps.";
        }
        page.text(&text);
        let spectrum = |what: &str, x: &str, bins, histogram| {
            spectrum(format!("{}: {what}", part.name()), x, "Hits", bins, &[("", histogram)])
        };

        let occupancy = maps(part, "occupancy", Colours::Rising("Hits per event"), |index| {
            Some(self.channel(index).energy.count as f64 / events as f64).filter(|&hits| hits > 0.0)
        });
        page.plots(occupancy.into_iter().chain([spectrum("χ² of the fit", "χ²", CHI2, &self.chi2)]));
        let energy =
            maps(part, "mean energy", Colours::Rising("GeV"), |index| self.channel(index).energy.get());
        page.plots(energy.into_iter().chain([spectrum("energy", "Energy (GeV)", ENERGY, &self.energy)]));
        let time = maps(part, "mean time", Colours::Signed("ns"), |index| self.channel(index).time.get());
        page.plots(time.into_iter().chain([spectrum("time", "Time (ns)", time_bins(part), &self.time)]));
    }
}
