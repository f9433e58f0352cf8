//! The maps and spectra of the hits of one part of a calorimeter.

use arrow_array::Array;
use hitforge_kernels::ecal::flags::rechit::SATURATED;
use hitforge_kernels::ecal::quality::{NO_TIME, TIME_AT_EDGE};
use hitforge_runtime::Rows;

use super::flags::Flags;
use crate::histogram::{Bins, Histogram, spectrum};
use crate::page::Page;
use crate::part::Part;
use crate::plot::{Colours, Plot, maps, maps_on};
use crate::spread::Spread;
use crate::tally::{Mean, Merge, at, merge_fields};

const CHI2: Bins = Bins::decades(-2, 6, 20);
/// HCAL's times from this one down are codes.
const TIME_CODES_NS: f32 = -100.0;

/// They are even over the noise. HF's narrowest is about as wide as an ADC count.
fn energy_bins(part: Part) -> Bins {
    Bins::around_zero(match part {
        Part::Eb | Part::Ho => 0.2,
        Part::Ee => 0.5,
        Part::Hbhe => 1.0,
        Part::Hf => 3.0,
    })
}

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

/// A mean over all hits, and one over those without a flag.
#[derive(Clone, Copy, Default)]
pub struct Means {
    pub all: Mean,
    unflagged: Mean,
}

merge_fields!(Means: all, unflagged);

impl Means {
    fn add(&mut self, value: f64, is_flagged: bool) {
        self.all.add(value);
        if !is_flagged {
            self.unflagged.add(value);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Hits {
    /// Of those that were measured.
    pub energy: Means,
    /// Of those above the threshold that have a time.
    time: Means,
    /// The energies below the threshold. In HB and HE they are Method 0's, since MAHI's are never negative.
    pub noise: Spread,
    /// How many of the measured ones are above the threshold.
    pub above: u64,
    /// How many were not measured, but flagged as dead or recovered.
    pub unmeasured: u64,
}

merge_fields!(Hits: energy, time, noise, above, unmeasured);

impl Hits {
    pub fn of_energies(all: Mean) -> Self {
        Self { energy: Means { all, ..Means::default() }, ..Self::default() }
    }

    /// How many were measured.
    pub fn count(&self) -> u64 {
        self.energy.all.count
    }
}

#[derive(Default)]
pub struct Calorimeter {
    /// By dense index.
    pub channels: Vec<Hits>,
    /// Those of a file without ids.
    unplaced: Hits,
    energy: Histogram,
    method0: Histogram,
    time: Histogram,
    chi2: Histogram,
}

merge_fields!(Calorimeter: channels, unplaced, energy, method0, time, chi2);

impl Calorimeter {
    /// Adds the hits of one event, with whichever fields they have, and gives the energy of those without a flag.
    pub fn add(&mut self, part: Part, hits: &Rows) -> f64 {
        let [energies, method0, times, chi2] =
            ["energy", "eraw", "time", "chi2"].map(|name| hits.numbers::<f32>(name).unwrap_or_default());
        let det_ids = hits.numbers::<u32>("detId").unwrap_or_default();
        let flags = Flags::of(part, hits);
        let threshold = threshold_gev(part);
        let mut sum = 0.0;
        for row in 0..hits.fields.len() {
            let index = det_ids.get(row).and_then(|&det_id| part.index(det_id));
            let channel = index.map_or(&mut self.unplaced, |index| at(&mut self.channels, index));
            if flags.is_unmeasured(row) {
                channel.unmeasured += 1;
                continue;
            }
            let is_flagged = flags.is_flagged(row);
            let energy = energies.get(row).copied();
            channel.energy.add(energy.map_or(f64::NAN, f64::from), is_flagged);
            if let Some(energy) = energy {
                sum += if is_flagged { 0.0 } else { f64::from(energy) };
                self.energy.add(energy_bins(part), energy.into());
            }
            let method0 = method0.get(row).copied();
            method0.inspect(|&energy| self.method0.add(energy_bins(part), energy.into()));
            if let Some(energy) = method0.or(energy).filter(|energy| energy.abs() <= threshold) {
                channel.noise.add(energy.into());
            }
            if let Some(&chi2) = chi2.get(row).filter(|&&chi2| chi2 > 0.0) {
                self.chi2.add(CHI2, chi2.into());
            }
            channel.above += u64::from(energy.is_some_and(|energy| energy > threshold));
            let is_timed = |time: &f32| match part.is_ecal() {
                true => !flags.has_quality(row, NO_TIME | TIME_AT_EDGE) && !flags.has(row, SATURATED),
                false => *time > TIME_CODES_NS,
            };
            let is_clear = energy.is_none_or(|energy| energy > threshold);
            if let Some(time) = times.get(row).copied().filter(|time| is_clear && is_timed(time)) {
                channel.time.add(time.into(), is_flagged);
                self.time.add(time_bins(part), time.into());
            }
        }
        sum
    }

    /// The hits of the channel with this dense index.
    pub fn channel(&self, index: usize) -> Hits {
        self.channels.get(index).copied().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.channels.is_empty() && self.unplaced.count() + self.unplaced.unmeasured == 0
    }

    /// The maps of a mean. They show every hit, on a scale that the flagged ones have no say in.
    fn maps_of(&self, part: Part, what: &str, colours: Colours, means: fn(&Hits) -> Means) -> Vec<Plot> {
        let all = || self.channels.iter().map(means);
        let scale = colours.scale_without_flagged(
            all().filter_map(|own| own.unflagged.get()),
            all().filter_map(|own| own.all.get()),
        );
        maps_on(part, what, &scale, |index| means(&self.channel(index)).all.get())
    }

    /// The maps of the noise that the hits show.
    pub fn noise_maps(&self, part: Part) -> Vec<Plot> {
        let what = format!("width of the energies below {} GeV", threshold_gev(part));
        maps(part, &what, Colours::Noise("GeV"), |index| self.channel(index).noise.width())
    }

    fn describe(&self, part: Part, events: u64) -> String {
        let mut all = self.unplaced;
        self.channels.iter().for_each(|&channel| all.merge(channel));
        let hits = all.count();
        let mut text = format!("{hits} measured hits, {:.1} an event.", hits as f64 / events as f64);
        if all.energy.all.get().is_some() {
            let threshold = threshold_gev(part);
            text += &format!(
                " Above {threshold} GeV: {}, of which {} with a time.",
                all.above, all.time.all.count
            );
        }
        if let flagged @ 1.. = hits - all.energy.unflagged.count {
            text += &format!(" Flagged, and left out of the colour scales: {flagged}.");
        }
        if self.unplaced.count() > 0 {
            text += " The file has no detId for them, so there are no maps.";
        }
        text
    }

    pub fn draw(&self, page: &mut Page, part: Part, events: u64) {
        page.text(&self.describe(part, events));
        let spectrum = |what: &str, x: &str, bins, histograms: &[(&str, &Histogram)]| {
            spectrum(format!("{}: {what}", part.name()), x, "Hits", bins, histograms)
        };
        let both = [("MAHI", &self.energy), ("Method 0", &self.method0)];
        let alone = [("", &self.energy)];
        let energies = if self.method0.is_empty() { &alone[..] } else { &both };

        let occupancy = maps(part, "occupancy", Colours::Rising("Hits per event"), |index| {
            Some(self.channel(index).count() as f64 / events as f64).filter(|&hits| hits > 0.0)
        });
        let rows = [
            (occupancy, spectrum("χ² of the fit", "χ²", CHI2, &[("", &self.chi2)])),
            (
                self.maps_of(part, "mean energy", Colours::Rising("GeV"), |hits| hits.energy),
                spectrum("energy", "Energy (GeV)", energy_bins(part), energies),
            ),
            (
                self.maps_of(part, "mean time", Colours::Signed("ns"), |hits| hits.time),
                spectrum("time", "Time (ns)", time_bins(part), &[("", &self.time)]),
            ),
        ];
        // Where the maps fill whole rows of the page, the spectra share one.
        if rows[0].0.len().is_multiple_of(3) || part == Part::Ho {
            let (maps, spectra): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
            match part {
                Part::Ho => page.plots(maps.into_iter().flatten()),
                _ => maps.into_iter().for_each(|maps| page.plots(maps)),
            }
            return page.plots(spectra);
        }
        rows.into_iter().for_each(|(maps, spectrum)| page.plots(maps.into_iter().chain([spectrum])));
    }
}
