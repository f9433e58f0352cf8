//! The maps and spectra of one part of a calorimeter.

use hitforge::Result;
use hitforge_kernels::ecal::flags::rechit::{DEAD, NEIGHBOURS_RECOVERED, SATURATED, TOWER_RECOVERED};
use hitforge_kernels::ecal::quality::{NO_TIME, TIME_AT_EDGE};
use hitforge_runtime::Rows;

use crate::histogram::{Bins, Histogram, spectrum};
use crate::page::Page;
use crate::part::Part;
use crate::plot::{Colours, maps};
use crate::tally::{Mean, at, merge_fields};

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

#[derive(Default)]
pub struct Calorimeter {
    /// By dense index.
    channels: Vec<Hits>,
    energy: Histogram,
    time: Histogram,
    chi2: Histogram,
}

merge_fields!(Calorimeter: channels, energy, time, chi2);

impl Calorimeter {
    /// Adds the hits of one event, and gives the sum of their energies.
    pub fn add(&mut self, part: Part, hits: &Rows) -> Result<f64> {
        let (energies, times) = (hits.numbers::<f32>("energy")?, hits.numbers::<f32>("time")?);
        let (flags, quality) = (hits.numbers::<u32>("flags")?, hits.numbers::<u32>("quality")?);
        let chi2 = hits.numbers::<f32>("chi2").unwrap_or_default();
        let mut sum = 0.0;
        for (row, &det_id) in hits.numbers::<u32>("detId")?.iter().enumerate() {
            let Some(index) = part.index(det_id) else { continue };
            let (channel, energy, time) = (at(&mut self.channels, index), energies[row], times[row]);
            if part.is_ecal() && flags[row] & (DEAD | NEIGHBOURS_RECOVERED | TOWER_RECOVERED) != 0 {
                channel.flagged += 1;
                continue;
            }
            sum += f64::from(energy);
            channel.energy.add(energy.into());
            self.energy.add(ENERGY, energy.into());
            if let Some(&chi2) = chi2.get(row).filter(|&&chi2| chi2 > 0.0) {
                self.chi2.add(CHI2, chi2.into());
            }
            if energy > threshold_gev(part) {
                channel.above += 1;
                let timed = match part.is_ecal() {
                    true => quality[row] & (NO_TIME | TIME_AT_EDGE) == 0 && flags[row] & SATURATED == 0,
                    false => time > TIME_CODES_NS,
                };
                if timed {
                    channel.time.add(time.into());
                    self.time.add(time_bins(part), time.into());
                }
            }
        }
        Ok(sum)
    }

    /// The hits of the channel with this dense index.
    pub fn channel(&self, index: usize) -> Hits {
        self.channels.get(index).copied().unwrap_or_default()
    }

    pub fn draw(&self, page: &mut Page, part: Part, events: u64) {
        page.section(part.title());
        let total = |of: fn(&Hits) -> u64| self.channels.iter().map(of).sum::<u64>();
        let (hits, threshold) = (total(|hits| hits.energy.count), threshold_gev(part));
        page.text(&format!(
            "{hits} measured hits, {:.1} an event. {} are above {threshold} GeV; the plots of time show the {} of those \
             that have one.",
            hits as f64 / events as f64,
            total(|hits| hits.above),
            total(|hits| hits.time.count),
        ));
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
