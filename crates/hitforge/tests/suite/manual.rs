//! The manual's tables of fields are those that the collections declare.

use std::fs;

use hitforge_detectors::schemas;
use hitforge_kernels::collection::{Collection, Field, Schema, Shape};
use hitforge_kernels::hcal::digi_charges::HcalCharges;
use hitforge_kernels::position::Positions;

crate::tests! { host: [each_collection_has_its_table] }

fn each_collection_has_its_table() {
    let pages = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs")).unwrap();
    let manual: String = pages.filter_map(|page| fs::read_to_string(page.unwrap().path()).ok()).collect();
    let positions = Schema { names: &["Position"], ..<Positions>::SCHEMA };
    let charges = Schema { names: &["Charges"], ..<HcalCharges>::SCHEMA };
    let missing: Vec<_> = schemas()
        .chain([positions, charges])
        .map(table)
        .filter(|table| !manual.contains(&format!("\n{table}\n")))
        .collect();
    assert!(missing.is_empty(), "the manual lacks these tables:\n\n{}", missing.join("\n"));
}

fn table(schema: Schema) -> String {
    let mut text = format!("| {} | Type | Unit | Meaning |\n|---|---|---|---|\n", quoted(schema.names, ", "));
    let fields = Vec::from_iter(schema.fields());
    let first_alike =
        schemas().find(|other| other.fields().next().unwrap().meaning == fields[0].meaning).unwrap_or(schema);
    let mut told = 0;
    if first_alike.names != schema.names && !first_alike.shared.is_empty() {
        told = first_alike.shared.len();
        let [first, last] = [0, told - 1].map(|field| name(fields[field]));
        text += &format!("| {first} to {last} | | | As in {} |\n", quoted(first_alike.names, " and "));
    }
    fields[told..].iter().fold(text, |text, field| text + &row(schema, field))
}

fn row(schema: Schema, field: &Field) -> String {
    let number = format!("{:?}", field.number).to_lowercase();
    let kind = match field.shape {
        Shape::Single => number,
        Shape::Array(len) => format!("{len} × {number}"),
        Shape::List => format!("list of {number}"),
    };
    let has_it = (0..schema.names.len()).filter(|&collection| field.name(collection).is_some());
    let has_it = Vec::from_iter(has_it.map(|collection| schema.names[collection]));
    let only =
        if has_it == schema.names { String::new() } else { format!(". Only in {}", quoted(&has_it, ", ")) };
    let unit = field.unit.map(|unit| format!("{unit} ")).unwrap_or_default();
    format!("| {} | {kind} | {unit}| {}{only} |\n", name(field), field.meaning)
}

fn name(field: &Field) -> String {
    let mut names = Vec::from_iter(field.names.iter().copied().filter(|name| !name.is_empty()));
    names.dedup();
    quoted(&names, " or ")
}

fn quoted(names: &[&str], separator: &str) -> String {
    Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(separator)
}
