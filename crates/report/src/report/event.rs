//! The display of one event.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use hitforge::Result;
use hitforge::output::HitsFile;
use hitforge::table::{ID_COLUMNS, read_ids};

use super::strips::Strips;
use super::{Totals, pulses, rows};
use crate::blocks::{self, Slot};
use crate::layers::CLUSTERS;
use crate::page::Page;
use crate::part::{Channel, Part, Sheet};
use crate::plot::{Colours, Plot, map, maps};

const ENERGY: Colours = Colours::Rising("GeV");
/// Smaller hits and towers are left out.
const LEAST_GEV: f64 = 0.1;

fn energies(event: &RecordBatch, part: Part) -> Result<BTreeMap<usize, f64>> {
    let Some(hits) = rows(event, &part.hits())? else { return Ok(BTreeMap::new()) };
    let hits = hits
        .numbers::<u32>("detId")
        .unwrap_or_default()
        .iter()
        .zip(hits.numbers::<f32>("energy").unwrap_or_default());
    Ok(hits.filter_map(|(&det_id, &energy)| Some((part.index(det_id)?, energy.into()))).collect())
}

/// HB, HE, HO and HF on one map, summed over depth.
fn towers(event: &RecordBatch) -> Result<Option<Plot>> {
    let mut towers = BTreeMap::<_, (Channel, f64)>::new();
    for part in Part::ALL.into_iter().filter(|part| !part.is_ecal()) {
        let energies = energies(event, part)?;
        for (index, channel) in part.channels() {
            if let Some(energy) = energies.get(&index) {
                towers.entry(channel.squares().next()).or_insert((channel, 0.0)).1 += energy;
            }
        }
    }
    let values: Vec<_> =
        towers.into_values().map(|(cell, sum)| (cell, (sum > LEAST_GEV).then_some(sum))).collect();
    let plot = || map(Sheet::towers("HCAL towers".into(), 41), "energy in one event", ENERGY, &values);
    Ok((!values.is_empty()).then(plot))
}

pub fn draw(
    page: &mut Page,
    file: &HitsFile,
    slot: Slot,
    is_brightest: bool,
    option_prefix: &str,
) -> Result<()> {
    let wanted = |name: &str| ID_COLUMNS.contains(&name) || Totals::reads(name) || pulses::reads(name);
    let event = blocks::nth(file, blocks::each_event(file, slot.block, wanted)?, slot.row)?;

    page.section("One event");
    let why = if is_brightest { ", which has the most energy in the calorimeters" } else { "" };
    page.text(&format!(
        "Event {}{why}. Hits and towers above {LEAST_GEV} GeV are shown.",
        read_ids(&event)?[0]
    ));
    let mut plots = Vec::new();
    for part in [Part::Eb, Part::Ee] {
        let energies = energies(&event, part)?;
        let energy = |index| energies.get(&index).copied().filter(|&energy| energy > LEAST_GEV);
        plots.extend(maps(part, "energy in one event", ENERGY, energy));
        if part == Part::Eb {
            plots.extend(towers(&event)?);
        }
    }
    let mut strips = Strips::default();
    rows(&event, CLUSTERS)?.inspect(|clusters| strips.add(clusters));
    page.plots(plots.into_iter().chain([strips.counts()]));
    pulses::draw(page, &event, file.metadata(), option_prefix)
}
