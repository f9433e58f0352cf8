//! The page for a file of sums.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, RecordBatch};
use hitforge::Result;
use hitforge::output::HitsFile;
use hitforge::sums::{About, By, FaultCount, MOST};
use hitforge_runtime::{Error, numbers};

use super::calorimeter::{Calorimeter, Hits};
use super::strips::Strips;
use super::{outliers, overview};
use crate::blocks::{self, Meter, Watch};
use crate::layers::Layer;
use crate::page::Page;
use crate::part::Part;
use crate::plot::{Colours, maps};
use crate::tally::{Mean, Merge, at, merge_fields};

/// The means of a quantity and of its square.
#[derive(Clone, Copy, Default)]
struct Moments([Mean; 2]);

#[derive(Clone, Copy, Default)]
struct Channel {
    energy: Moments,
    time: Moments,
}

#[derive(Default)]
struct Totals {
    /// By dense index.
    calorimeters: BTreeMap<Part, Vec<Channel>>,
    strips: Strips,
}

impl Merge for Moments {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}

merge_fields!(Channel: energy, time);
merge_fields!(Totals: calorimeters, strips);

impl Moments {
    fn mean(self) -> Option<f64> {
        self.0[0].get()
    }

    fn width(self) -> Option<f64> {
        let variance = self.0[1].get()? - self.mean()?.powi(2);
        (self.0[0].count > 1).then(|| variance.max(0.0).sqrt())
    }
}

impl Totals {
    fn add(&mut self, table: &RecordBatch) -> Result<()> {
        let column = |name: &str| table.column_by_name(name).ok_or_else(|| Error::Column(name.into()));
        let sums = |name: &str| {
            let sums =
                column(name)?.as_primitive_opt::<Float64Type>().ok_or_else(|| Error::Column(name.into()))?;
            Ok::<_, Error>(|row| if sums.is_valid(row) { sums.value(row) } else { f64::NAN })
        };
        let collections = column("collection")?.as_string_opt::<i32>();
        let collections = collections.ok_or_else(|| Error::Column("collection".into()))?;
        let counts = numbers::<u64>(table.column_by_name("count"), "count")?;
        if counts.iter().any(|&count| count >= MOST) {
            return Err(Error::Column("count".into()).into());
        }
        let energies = [sums("sumEnergy")?, sums("sumEnergy2")?];
        let times = [sums("sumTime")?, sums("sumTime2")?];
        let charges = sums("sumCharge")?;
        let sizes = sums("sumSize")?;
        for (row, &det_id) in numbers::<u32>(table.column_by_name("detId"), "detId")?.iter().enumerate() {
            let part = Part::of(collections.value(row));
            if let Some((part, index)) = part.and_then(|part| Some((part, part.index(det_id)?))) {
                let [energy, time] = [&energies, &times]
                    .map(|sums| Moments(sums.each_ref().map(|sum| Mean::of(sum(row), counts[row]))));
                at(self.calorimeters.entry(part).or_default(), index).merge(Channel { energy, time });
            } else if let Some(layer) = Layer::of(det_id) {
                let layer = self.strips.layers.entry(layer).or_default();
                *layer.modules.entry(det_id).or_default() += counts[row];
                layer.adc_counts += charges(row) as u64;
                layer.strips += sizes(row) as u64;
            }
        }
        Ok(())
    }
}

fn draw_part(page: &mut Page, part: Part, channels: &[Channel], events: u64) {
    page.section(part.title());
    let count = |channel: &Channel| channel.energy.0[0].count;
    let hits: u64 = channels.iter().map(count).sum();
    page.text(&format!("{hits} hits, {:.1} an event.", hits as f64 / events as f64));
    if !part.is_ecal() && channels.iter().any(|channel| channel.time.mean().is_some()) {
        page.text("The times include the codes for no time, unless a cut such as time>-100 left those out.");
    }
    let mut draw = |what, colours, value: &dyn Fn(&Channel) -> Option<f64>| {
        page.plots(maps(part, what, colours, |index| value(channels.get(index)?)));
    };
    let occupancy = |channel: &Channel| (count(channel) > 0).then(|| count(channel) as f64 / events as f64);
    draw("occupancy", Colours::Rising("Hits per event"), &occupancy);
    draw("mean energy", Colours::Rising("GeV"), &|channel| channel.energy.mean());
    draw("width of the energy", Colours::Rising("GeV"), &|channel| channel.energy.width());
    draw("mean time", Colours::Signed("ns"), &|channel| channel.time.mean());
    draw("width of the time", Colours::Rising("ns"), &|channel| channel.time.width());
}

/// The counts, by which hot and dead channels are found.
fn counts(channels: &[Channel]) -> Calorimeter {
    let mut counts = Calorimeter::default();
    counts.channels.extend(channels.iter().map(|own| Hits::of_energies(own.energy.0[0])));
    counts
}

pub fn draw(page: &mut Page, file: &HitsFile, about: &About, watch: Watch) -> Result<()> {
    let meter = Meter::new(file.blocks(), watch);
    let totals = blocks::fold(0..file.blocks(), |totals: &mut Totals, block| {
        file.read(block, |column| column != "remainders")?.try_for_each(|table| totals.add(&table?))?;
        meter.tick()
    })?;

    let events = about.events();
    overview::head(page, file.metadata(), events, about.groups.iter().filter_map(|group| group.key.run));
    if about.by != By::Job {
        page.text(&format!(
            "The sums are by {}, in {} groups. The page shows all together.",
            about.by,
            about.groups.len()
        ));
    }
    totals.calorimeters.iter().for_each(|(&part, channels)| draw_part(page, part, channels, events));
    totals.strips.draw(page, events);
    let counts = totals.calorimeters.iter().map(|(&part, channels)| (part, counts(channels))).collect();
    outliers::draw(page, &counts, &BTreeMap::new(), &totals.strips);

    page.section("Faults");
    if about.faults.is_empty() {
        page.text("No event has a fault.");
    }
    let row = |FaultCount { detector, kind, times, events }: &FaultCount| {
        [detector.clone(), kind.clone(), times.to_string(), events.to_string()]
    };
    page.table(["Detector", "Kind", "Count", "Events"], about.faults.iter().map(row));
    overview::provenance(page, file.metadata());
    Ok(())
}
