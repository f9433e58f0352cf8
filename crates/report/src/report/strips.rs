//! Strip clusters by layer.

use std::collections::{BTreeMap, HashMap};

use arrow_array::cast::AsArray;
use hitforge_runtime::Rows;

use crate::histogram::{Bins, Histogram, spectrum};
use crate::layers::{Layer, bars};
use crate::page::Page;
use crate::plot::Plot;
use crate::tally::merge_fields;

const CHARGE: Bins = Bins::linear(0.0, 1000.0, 10.0);
const WIDTH: Bins = Bins::linear(0.5, 30.5, 1.0);

#[derive(Default)]
pub struct Clusters {
    /// How many each module has, if it has any.
    pub modules: HashMap<u32, u64>,
    charge: Histogram,
    width: Histogram,
    pub adc_counts: u64,
    pub strips: u64,
}

merge_fields!(Clusters: modules, charge, width, adc_counts, strips);

impl Clusters {
    fn count(&self) -> f64 {
        self.modules.values().sum::<u64>() as f64
    }
}

#[derive(Default)]
pub struct Strips {
    pub layers: BTreeMap<Layer, Clusters>,
}

merge_fields!(Strips: layers);

impl Strips {
    /// Adds the clusters of one event, without the candidates that failed. Without ids they have no layer, and are left out.
    pub fn add(&mut self, clusters: &Rows) {
        let charges = clusters.numbers::<u32>("charge").unwrap_or_default();
        let widths = clusters.numbers::<u16>("size").unwrap_or_default();
        let passed = clusters.fields.column_by_name("trueCluster").and_then(|passed| passed.as_boolean_opt());
        let mut end = 0;
        for module in clusters.numbers::<u32>("detId").unwrap_or_default().chunk_by(|a, b| a == b) {
            let rows = end..end + module.len();
            end = rows.end;
            let mut rows = rows.filter(|&row| passed.is_none_or(|passed| passed.value(row))).peekable();
            let Some(layer) = rows.peek().and(Layer::of(module[0])) else { continue };
            let layer = self.layers.entry(layer).or_default();
            let count = layer.modules.entry(module[0]).or_default();
            for row in rows {
                *count += 1;
                if let Some(&charge) = charges.get(row) {
                    layer.charge.add(CHARGE, charge.into());
                    layer.adc_counts += u64::from(charge);
                }
                if let Some(&width) = widths.get(row) {
                    layer.width.add(WIDTH, width.into());
                    layer.strips += u64::from(width);
                }
            }
        }
    }

    pub fn counts(&self) -> Plot {
        bars("clusters by layer", "Clusters", &self.layers, Clusters::count)
    }

    /// A plot for each partition, with a line for each of its layers.
    fn spectra(&self, what: &str, x: &str, bins: Bins, of: fn(&Clusters) -> &Histogram) -> Vec<Plot> {
        let layers: Vec<_> =
            self.layers.iter().map(|(layer, own)| (layer, layer.to_string(), of(own))).collect();
        let plot = |layers: &[(&Layer, String, &Histogram)]| {
            let lines: Vec<_> =
                layers.iter().map(|(_, name, histogram)| (name.as_str(), *histogram)).collect();
            spectrum(format!("{}: {what}", layers[0].0.partition_name()), x, "Clusters", bins, &lines)
        };
        layers.chunk_by(|a, b| a.0.partition == b.0.partition).map(plot).collect()
    }

    pub fn draw(&self, page: &mut Page, events: u64) {
        if self.layers.is_empty() {
            return;
        }
        page.section("Strip tracker");
        let clusters: f64 = self.layers.values().map(Clusters::count).sum();
        let modules: usize = self.layers.values().map(|layer| layer.modules.len()).sum();
        let each = clusters / events as f64;
        page.text(&format!("{clusters} clusters in {modules} modules, {each:.1} an event."));

        let per_module = |layer: &Clusters| layer.count() / (layer.modules.len() as u64 * events) as f64;
        let occupancy = bars("occupancy", "Clusters per module and event", &self.layers, per_module);
        let charge =
            bars("mean charge", "ADC counts", &self.layers, |layer| layer.adc_counts as f64 / layer.count());
        let width = bars("mean width", "Strips", &self.layers, |layer| layer.strips as f64 / layer.count());
        let charges = self.spectra("cluster charge", "Charge (ADC counts)", CHARGE, |layer| &layer.charge);
        let widths = self.spectra("cluster width", "Width (strips)", WIDTH, |layer| &layer.width);
        page.plots([occupancy.with_note("of the modules that have any")]);
        if self.layers.values().any(|layer| layer.adc_counts > 0) {
            page.plots([charge].into_iter().chain(charges));
        }
        if self.layers.values().any(|layer| layer.strips > 0) {
            page.plots([width].into_iter().chain(widths));
        }
    }
}
