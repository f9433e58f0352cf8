//! Differences as maps and plots.

use super::collection::Spread;
use super::field::SIZES;
use super::{Collection, Differences, Setting};
use crate::histogram::spectrum;
use crate::layers;
use crate::page::Page;
use crate::part::Part;
use crate::plot::{Colours, Plot, maps};

/// Where some rows are: on the maps of a calorimeter, or by strip layer.
fn spread(name: &str, what: &str, spread: &Spread) -> Vec<Plot> {
    let count = |index| spread.channels.get(index).filter(|&&count| count > 0).map(|&count| count as f64);
    Part::of(name)
        .map(|part| maps(part, what, Colours::Rising("Rows"), count))
        .unwrap_or_else(|| vec![layers::bars(what, "Rows", &spread.layers, |&count| count as f64)])
}

fn collection(page: &mut Page, name: &str, own: &Collection) {
    page.section(name);
    own.details().iter().for_each(|line| page.text(line));
    page.plots(spread(name, "rows that differ", &own.where_differing));
    page.plots(spread(name, "rows only in A", &own.where_only[0]));
    page.plots(spread(name, "rows only in B", &own.where_only[1]));
    let label = |quantity: &str, field| {
        let unit = hitforge_detectors::field(name, field).and_then(|field| field.unit);
        unit.map_or(quantity.into(), |unit| format!("{quantity} ({unit})"))
    };
    for ((field, changes), part) in own.fields.iter().zip(Part::of(name).into_iter().cycle()) {
        let what = format!("mean change of {field}, where it differs");
        page.plots(maps(part, &what, Colours::Signed(&label("B − A", field)), |index| {
            changes.shifts.get(index)?.get()
        }));
    }
    page.plots(own.fields.iter().map(|(field, changes)| {
        spectrum(format!("{name}.{field}"), &label("|B − A|", field), "Rows", SIZES, &[("", &changes.sizes)])
    }));
}

pub fn draw(page: &mut Page, differences: &Differences) {
    page.alert(differences.verdict());
    differences.coverage().iter().for_each(|line| page.text(line));
    page.table(Differences::HEAD, differences.counts());
    for (heading, settings) in differences.settings() {
        page.section(heading);
        if settings.is_empty() {
            page.text("The same.");
        }
        let row = |Setting { name, values: [a, b] }: &Setting| [name.clone(), a.clone(), b.clone()];
        page.table(["Name", "A", "B"], settings.iter().map(row));
    }
    let changed = differences.collections.iter().filter(|(_, own)| !own.is_same() || !own.fields.is_empty());
    changed.for_each(|(name, own)| collection(page, name, own));
}
