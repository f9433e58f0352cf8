//! What a file holds, and how it was made.

use std::collections::BTreeSet;

use hitforge::Metadata;
use hitforge::cmssw::Chosen;
use hitforge_conditions::Provenance;

use crate::page::Page;

const LOSSES_SHOWN: usize = 5;

/// Adds the warnings and the first lines.
pub fn head(page: &mut Page, metadata: &Metadata, events: u64, runs: impl Iterator<Item = u32>) {
    let nominal = metadata.nominal_records();
    if !nominal.is_empty() {
        let nominal = nominal.join(", ");
        page.alert(&format!(
            "Nominal conditions: these hits are not calibrated. Nominal records: {nominal}."
        ));
    }
    let warning = |own: &Provenance| Some(format!("{}: {}", own.record, own.warning.as_ref()?));
    let warnings: BTreeSet<_> = metadata.conditions.iter().filter_map(warning).collect();
    warnings.iter().for_each(|warning| page.alert(warning));
    if !metadata.lost.is_empty() {
        let first = metadata.lost[..metadata.lost.len().min(LOSSES_SHOWN)].join("; ");
        page.alert(&format!("Damaged input was salvaged. Losses: {}. {first}", metadata.lost.len()));
    }

    if events == 0 {
        return page.alert("The file has no events.");
    }
    let runs = match Vec::from_iter(BTreeSet::from_iter(runs))[..] {
        [] => String::new(),
        [only] => format!(" of run {only}"),
        ref all @ [first, .., last] => format!(" of {} runs, {first} to {last}", all.len()),
    };
    let version = &metadata.program_version;
    let maker = if metadata.extracted.is_empty() {
        let presets = metadata.configuration.keys().map(String::as_str).collect::<Vec<_>>().join(" and ");
        format!("reconstructed by hitforge {version} with the preset {presets}")
    } else {
        format!("reconstructed by {}, and read by hitforge {version}", metadata.releases())
    };
    page.text(&format!("{events} event{}{runs}, {maker}.", if events == 1 { "" } else { "s" }));
    if let Some(run) = metadata.run {
        page.text(&format!("The conditions and the era are those of run {run}."));
    }
    let subsets = metadata.extracted.iter().filter(|product| product.is_subset);
    for product in subsets {
        page.alert(&format!("{} has only the channels that {} keeps.", product.collection, product.tag));
    }
    if !metadata.cuts.is_empty() {
        page.text(&format!("The file has only the rows that pass {}.", metadata.cuts.join(" and ")));
    }
}

pub fn provenance(page: &mut Page, metadata: &Metadata) {
    if !metadata.extracted.is_empty() {
        page.section("Products");
        let row =
            |own: &Chosen| [own.collection.clone(), own.tag.clone(), own.release.clone().unwrap_or_default()];
        return page.table(["Collection", "Product", "Release"], metadata.extracted.iter().map(row));
    }
    page.section("Conditions");
    if metadata.conditions.is_empty() {
        return page.text("None were read.");
    }
    let row = |intervals: &[Provenance]| {
        let sources: BTreeSet<_> = intervals.iter().map(Provenance::sources).collect();
        let validity = match intervals {
            [only] => only.validity.clone(),
            _ => format!("{} intervals", intervals.len()),
        };
        let more = if sources.len() > 1 { format!(" and {} more", sources.len() - 1) } else { String::new() };
        [intervals[0].record.clone(), validity, intervals[0].sources() + &more]
    };
    page.table(
        ["Record", "Valid", "Source"],
        metadata.conditions.chunk_by(|a, b| a.record == b.record).map(row),
    );
}
