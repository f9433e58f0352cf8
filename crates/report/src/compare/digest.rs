//! A comparison with CMSSW in Markdown, for a bug report. It names no file.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::agreement::Agreement;
use super::tolerance::Rules;
use super::{Collection, Layout};
use crate::plot::short;

#[derive(Clone, Debug, Serialize)]
pub struct Digest {
    /// The versions, the presets and what was nominal, a line each.
    setup: Vec<String>,
    collections: Vec<CollectionLine>,
    fields: Vec<FieldLine>,
}

#[derive(Clone, Debug, Serialize)]
struct CollectionLine {
    name: String,
    product: String,
    matched: u64,
    outside: u64,
    only_in_hitforge: u64,
    only_in_cmssw: u64,
    agrees: bool,
}

#[derive(Clone, Debug, Serialize)]
struct FieldLine {
    collection: String,
    name: String,
    equal: u64,
    tolerated: u64,
    outside: u64,
    largest: Option<f64>,
    tolerance: String,
}

impl Digest {
    pub(super) fn new(
        agreement: &Agreement,
        rules: &Rules,
        shared: &Layout,
        collections: &BTreeMap<String, Collection>,
    ) -> Self {
        let Agreement { ours, theirs, our_side, .. } = *agreement;
        let presets: Vec<_> = ours.configuration.keys().map(String::as_str).collect();
        let (version, releases) = (&ours.program_version, theirs.releases());
        let mut setup =
            vec![format!("hitforge {version} with the preset {}, against {releases}", presets.join(" and "))];
        let nominal = ours.nominal_records();
        setup.extend((!nominal.is_empty()).then(|| format!("Nominal constants: {}", nominal.join(", "))));
        setup.extend((!ours.cuts.is_empty()).then(|| format!("Cuts: {}", ours.cuts.join(" and "))));

        let collection = |(name, own): (&String, &Collection)| CollectionLine {
            name: name.clone(),
            product: theirs.origin_of(name),
            matched: own.matched,
            outside: own.differing,
            only_in_hitforge: own.only[our_side],
            only_in_cmssw: own.only[1 - our_side],
            agrees: agreement.holds(name, own),
        };
        let mut fields = Vec::new();
        for (collection, own) in collections.iter().filter(|(_, own)| own.matched > 0) {
            fields.extend(shared[collection].iter().map(|name| {
                let field = own.fields.get(name).cloned().unwrap_or_default();
                FieldLine {
                    collection: collection.clone(),
                    name: name.clone(),
                    equal: own.matched - field.tolerated - field.differing,
                    tolerated: field.tolerated,
                    outside: field.differing,
                    largest: field.largest.map(|largest| largest.size),
                    tolerance: rules.of(collection, name, field.is_float).to_string(),
                }
            }));
        }
        Self { setup, collections: collections.iter().map(collection).collect(), fields }
    }

    /// A row for each field that differs, and one for the other fields of each collection.
    fn field_rows(&self) -> Vec<[String; 7]> {
        let row = |name: String, own: &FieldLine| {
            let [equal, tolerated, outside] =
                [own.equal, own.tolerated, own.outside].map(|count| count.to_string());
            let largest =
                own.largest.map(|size| if size.is_finite() { short(size) } else { "infinite".into() });
            let tolerance = if largest.is_some() { own.tolerance.clone() } else { String::new() };
            [own.collection.clone(), name, equal, tolerated, outside, largest.unwrap_or_default(), tolerance]
        };
        let mut rows = Vec::new();
        for fields in self.fields.chunk_by(|a, b| a.collection == b.collection) {
            let (differing, same): (Vec<_>, Vec<_>) = fields.iter().partition(|own| own.largest.is_some());
            let names: Vec<_> = same.iter().map(|own| own.name.as_str()).collect();
            let names = if differing.is_empty() { "all".into() } else { names.join(", ") };
            rows.extend(same.first().map(|first| row(names, first)));
            rows.extend(differing.into_iter().map(|own| row(own.name.clone(), own)));
        }
        rows
    }
}

/// Writes a table whose columns line up in plain text too.
fn table<const N: usize>(f: &mut fmt::Formatter<'_>, head: [&str; N], rows: Vec<[String; N]>) -> fmt::Result {
    let head = head.map(String::from);
    let width = |column: usize| rows.iter().chain([&head]).map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let rule = widths.map(|width| "-".repeat(width));
    for row in [&head, &rule].into_iter().chain(&rows) {
        write!(f, "\n|")?;
        row.iter().zip(widths).try_for_each(|(cell, width)| write!(f, " {cell:<width$} |"))?;
    }
    Ok(())
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.setup.iter().try_for_each(|line| writeln!(f, "- {line}"))?;
        let head =
            ["Collection", "CMSSW's product", "Matched", "Outside", "Only hitforge", "Only CMSSW", "Agrees"];
        let row = |own: &CollectionLine| {
            let [matched, outside, ours, theirs] =
                [own.matched, own.outside, own.only_in_hitforge, own.only_in_cmssw]
                    .map(|count| count.to_string());
            let agrees = if own.agrees { "yes" } else { "NO" };
            [own.name.clone(), own.product.clone(), matched, outside, ours, theirs, agrees.into()]
        };
        table(f, head, self.collections.iter().map(row).collect())?;
        writeln!(f)?;
        table(
            f,
            ["Collection", "Field", "Equal", "Tolerated", "Outside", "Largest", "Tolerance"],
            self.field_rows(),
        )
    }
}
