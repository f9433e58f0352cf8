//! What the digis of one part show: each channel's pedestal and noise, and HCAL's mean pulse.
//!
//! The pedestal is taken from the samples before any pulse: the first three in ECAL, and the first in HCAL.

use std::collections::BTreeMap;

use hitforge::Metadata;
use hitforge_kernels::ecal::{Frame, SAMPLES};
use hitforge_kernels::hcal::ElectronicsId;
use hitforge_runtime::Rows;

use super::frames::{self, Layout};
use crate::page::Page;
use crate::part::Part;
use crate::plot::{Axis, Colours, Plot, Series, Style, maps};
use crate::spread::Spread;
use crate::tally::{Mean, Merge, at, merge_fields};

const ECAL_PRESAMPLES: usize = 3;
/// The layouts of frames whose mean pulse is drawn: the most common ones.
const LAYOUTS_SHOWN: usize = 3;
/// The most channels without a cell that are drawn one by one.
const MOST_UNMAPPED: usize = 2000;

/// The frames of a channel.
#[derive(Clone, Copy, Default)]
pub struct Readings {
    pub frames: u64,
    /// In ADC counts.
    pub pedestal: Spread,
    /// The lowest and the highest code of all samples.
    codes: Option<(u16, u16)>,
}

impl Merge for Readings {
    fn merge(&mut self, other: Self) {
        self.frames += other.frames;
        self.pedestal.merge(other.pedestal);
        self.codes = self.codes.into_iter().chain(other.codes).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

impl Readings {
    fn add(&mut self, codes: impl Iterator<Item = u16>, presamples: usize) {
        self.frames += 1;
        let (mut lowest, mut highest) = self.codes.unwrap_or((u16::MAX, 0));
        for (sample, code) in codes.enumerate() {
            lowest = lowest.min(code);
            highest = highest.max(code);
            if sample < presamples {
                self.pedestal.add(code.into());
            }
        }
        self.codes = Some((lowest, highest));
    }

    /// The code of all its samples, if they have only one.
    pub fn only_code(&self) -> Option<u16> {
        self.codes.filter(|(lowest, highest)| lowest == highest).map(|(code, _)| code)
    }
}

#[derive(Default)]
pub struct Digis {
    /// By dense index.
    channels: Vec<Readings>,
    /// Those that were unpacked without a map, by electronics id.
    unmapped: BTreeMap<u32, Readings>,
    /// The level of each sample.
    pulses: BTreeMap<Layout, Vec<Mean>>,
}

merge_fields!(Digis: channels, unmapped, pulses);

impl Digis {
    /// Adds the digis of one event, if they have the fields for that.
    pub fn add(&mut self, part: Part, digis: &Rows) {
        if part.is_ecal() { self.add_crystals(part, digis) } else { self.add_cells(part, digis) }
    }

    fn add_crystals(&mut self, part: Part, digis: &Rows) {
        let det_ids = digis.numbers::<u32>("detId").unwrap_or_default();
        for (&det_id, &words) in
            det_ids.iter().zip(digis.arrays::<u16, SAMPLES>("samples").unwrap_or_default())
        {
            let frame = Frame::from_words(words);
            if let Some(index) = part.index(det_id).filter(|_| frame.is_all_gain12()) {
                at(&mut self.channels, index).add(frame.0.iter().map(|sample| sample.adc()), ECAL_PRESAMPLES);
            }
        }
    }

    fn add_cells(&mut self, part: Part, digis: &Rows) {
        for frame in frames::of(digis) {
            let channel = match (part.index(frame.det_id), frame.electronics_id) {
                (Some(index), _) => Some(at(&mut self.channels, index)),
                (None, id) => id.map(|id| self.unmapped.entry(id).or_default()),
            };
            channel.into_iter().for_each(|own| own.add(frame.adc.iter().map(|&adc| adc.into()), 1));
            let pulse = self.pulses.entry(frame.layout.by_chip()).or_default();
            frame.levels().enumerate().for_each(|(sample, level)| at(pulse, sample).add(level));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.channels.is_empty() && self.pulses.is_empty()
    }

    /// The frames of the channel with this dense index.
    pub fn channel(&self, index: usize) -> Readings {
        self.channels.get(index).copied().unwrap_or_default()
    }

    /// The channels that have no cell.
    pub fn unmapped(&self) -> impl Iterator<Item = (ElectronicsId, &Readings)> {
        self.unmapped.iter().map(|(&id, readings)| (ElectronicsId::from_raw(id), readings))
    }

    fn mean_pulses(&self, part: Part, metadata: &Metadata) -> Vec<Plot> {
        let mut pulses: Vec<_> = self.pulses.iter().collect();
        pulses.sort_by_key(|(_, levels)| std::cmp::Reverse(levels[0].count));
        let plot = |(layout, levels): (&Layout, &Vec<Mean>)| {
            let note = format!("of {} {} frames", levels[0].count, layout.chip());
            let levels: Vec<_> = levels.iter().filter_map(|level| level.get()).collect();
            layout.plot(format!("{}: mean pulse", part.name()), &levels, part, metadata).with_note(note)
        };
        pulses.into_iter().take(LAYOUTS_SHOWN).map(plot).collect()
    }

    fn by_electronics_id(&self, part: Part, what: &str, value: fn(Spread) -> Option<f64>) -> Plot {
        let channels = (0..).map(f64::from).zip(self.unmapped.values()).take(MOST_UNMAPPED);
        let points = channels.filter_map(|(place, own)| Some((place, value(own.pedestal)?)));
        let x = Axis::counting("Channel, in the order of the electronics ids");
        let series = [Series::new("", Style::Points, points)];
        let plot = Plot::new(format!("{}: {what}", part.name()), x, Axis::linear("ADC counts"), series);
        match self.unmapped.len() {
            ..=MOST_UNMAPPED => plot,
            all => plot.with_note(format!("the first {MOST_UNMAPPED} of {all} channels")),
        }
    }

    pub fn draw(&self, page: &mut Page, part: Part, metadata: &Metadata) {
        // The mean of too few values for a width is no pedestal.
        let pedestal = |spread: Spread| spread.width().and(spread.mean());
        let rows = [
            ("pedestal", Colours::Level("ADC counts"), pedestal as fn(Spread) -> Option<f64>),
            ("noise", Colours::Noise("ADC counts"), Spread::width),
        ];
        let [pedestals, noise] = rows.map(|(what, colours, value)| {
            let mut plots = maps(part, what, colours, |index| value(self.channel(index).pedestal));
            plots.extend(Some(self.by_electronics_id(part, what, value)).filter(|plot| !plot.is_empty()));
            plots
        });
        if !pedestals.is_empty() {
            let samples = if part.is_ecal() { "first three samples at gain 12" } else { "first sample" };
            page.text(&format!(
                "Pedestal and noise are the mean and the width of the digis' {samples}. In collisions they include pile-up."
            ));
        }
        if !self.unmapped.is_empty() {
            let count = self.unmapped.len();
            page.text(&format!("Channels that have only an electronics id, and so are on no map: {count}."));
        }
        let pulses = self.mean_pulses(part, metadata);
        if pedestals.len() == 1 && !part.is_ecal() {
            return page.plots(pedestals.into_iter().chain(noise).chain(pulses));
        }
        page.plots(pedestals);
        page.plots(noise.into_iter().chain(pulses));
    }
}
