//! The display of one event, in transverse energy.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use arrow_array::RecordBatch;
use hitforge::Result;
use hitforge::output::HitsFile;
use hitforge::table::{ID_COLUMNS, read_ids};
use hitforge_kernels::hcal::Segmentation;

use super::flags::Flags;
use super::strips::Strips;
use super::{Totals, pulses, rows};
use crate::blocks::{self, Slot};
use crate::layers::CLUSTERS;
use crate::page::Page;
use crate::part::{Channel, Part};
use crate::plot::{Axis, Colours, Grid, Plot, Scale, Style, maps_on};

const TRANSVERSE: Colours = Colours::Rising("Transverse energy (GeV)");
/// Smaller hits and squares are left out.
const LEAST_GEV: f64 = 0.1;
/// A square with so much transverse energy in flagged hits gets a circle.
const CIRCLED_GEV: f64 = 2.0;
/// The squares in φ and in η, which have the size of a tower of HF.
const SQUARES: (u16, u16) = (36, 60);
const MOST_ETA: f64 = 5.22;
/// Where ECAL ends.
const ECAL_ETA: f64 = 3.0;

struct Hit {
    index: usize,
    eta: f64,
    phi: f64,
    /// The transverse energy in GeV.
    et: f64,
    is_flagged: bool,
}

fn hits(event: &RecordBatch, part: Part) -> Result<Vec<Hit>> {
    let Some(hits) = rows(event, &part.hits())? else { return Ok(Vec::new()) };
    let det_ids = hits.numbers::<u32>("detId").unwrap_or_default();
    let flags = Flags::of(part, &hits);
    // Only the upgraded HB and HE have a fourth depth.
    let is_deep = |&det_id: &u32| Channel::from_raw(det_id).is_some_and(|own| own.sheet() > 3);
    let segmentation = if det_ids.iter().any(is_deep) { Segmentation::Phase1 } else { Segmentation::Phase0 };
    let hit = |(row, (&det_id, &energy)): (usize, (&u32, &f32))| {
        let position = match Channel::from_raw(det_id)? {
            Channel::Crystal(id) => id.position(),
            Channel::Cell(id) => id.position(segmentation),
        };
        let eta = f64::from(position.eta);
        let et = f64::from(energy) / eta.cosh();
        Some(Hit {
            index: part.index(det_id)?,
            eta,
            phi: position.phi.into(),
            et,
            is_flagged: flags.is_flagged(row),
        })
    };
    Ok(det_ids.iter().zip(hits.numbers("energy").unwrap_or_default()).enumerate().filter_map(hit).collect())
}

/// The transverse energy in a square.
#[derive(Clone, Copy, Default)]
struct Square {
    unflagged: f64,
    flagged: f64,
}

/// A calorimeter's squares that have any hit, by column and row.
struct Squares(BTreeMap<(usize, usize), Square>);

/// Which of `count` squares from `-reach` to `reach` a value is in.
fn place(value: f64, reach: f64, count: u16) -> usize {
    ((f64::from(count) * (value + reach) / (2.0 * reach)) as usize).min(usize::from(count) - 1)
}

fn centre(place: usize, reach: f64, count: u16) -> f64 {
    2.0 * reach * (place as f64 + 0.5) / f64::from(count) - reach
}

impl Squares {
    fn of<'a>(hits: impl Iterator<Item = &'a Hit>) -> Self {
        let mut squares = BTreeMap::<_, Square>::new();
        for hit in hits {
            // The centre of the widest towers is on the edge of two squares. Its hits all go to the second.
            let column = place(hit.phi + 1e-4, PI, SQUARES.0);
            let square = squares.entry((column, place(hit.eta, MOST_ETA, SQUARES.1))).or_default();
            *if hit.is_flagged { &mut square.flagged } else { &mut square.unflagged } += hit.et;
        }
        Self(squares)
    }

    fn plot(&self, name: &str, reach_eta: f64, scale: &Scale) -> Plot {
        let eta = |row| centre(row, MOST_ETA, SQUARES.1);
        let mut grid = Grid::new(
            Axis::around_zero("φ (rad)", PI),
            Axis::around_zero("η", MOST_ETA),
            SQUARES,
            (14, 6),
            scale,
        );
        for row in (0..SQUARES.1.into()).filter(|&row| eta(row).abs() < reach_eta) {
            (0..SQUARES.0.into()).for_each(|column| grid.paint(column, row, None));
        }
        for (&(column, row), square) in &self.0 {
            grid.paint(column, row, Some(square.unflagged + square.flagged).filter(|&et| et > LEAST_GEV));
        }
        let flagged = self.0.iter().filter(|(_, square)| square.flagged > CIRCLED_GEV);
        let circled = flagged.map(|(&(column, row), _)| (centre(column, PI, SQUARES.0), eta(row)));
        grid.plot(format!("{name}: transverse energy in one event"), Style::Warnings, circled)
    }
}

/// ECAL and HCAL in η and φ, on the same axes and the same scale.
fn calorimeters(parts: &[(Part, Vec<Hit>)]) -> Vec<Plot> {
    let [ecal, hcal] = [true, false].map(|is_ecal| {
        Squares::of(parts.iter().filter(|(part, _)| part.is_ecal() == is_ecal).flat_map(|(_, hits)| hits))
    });
    let shown =
        |et: fn(&Square) -> f64| ecal.0.values().chain(hcal.0.values()).map(et).filter(|&et| et > LEAST_GEV);
    let scale = TRANSVERSE.scale_without_flagged(shown(|own| own.unflagged), shown(|own| own.flagged));
    let both = [("ECAL", &ecal, ECAL_ETA), ("HCAL", &hcal, MOST_ETA)].into_iter();
    both.filter(|(_, own, _)| !own.0.is_empty())
        .map(|(name, own, reach)| own.plot(name, reach, &scale))
        .collect()
}

fn crystals(part: Part, hits: &[Hit]) -> Vec<Plot> {
    let shown = || hits.iter().filter(|hit| hit.et > LEAST_GEV);
    let unflagged = shown().filter(|hit| !hit.is_flagged).map(|hit| hit.et);
    let scale = TRANSVERSE.scale_without_flagged(unflagged, shown().map(|hit| hit.et));
    let by_index: BTreeMap<_, _> = shown().map(|hit| (hit.index, hit.et)).collect();
    maps_on(part, "transverse energy in one event", &scale, |index| by_index.get(&index).copied())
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
    let parts = Part::ALL.into_iter().map(|part| Ok((part, hits(&event, part)?)));
    let parts = parts.collect::<Result<Vec<_>>>()?;

    page.section("One event");
    let mut text = format!("Event {}.", read_ids(&event)?[0]);
    if parts.iter().any(|(_, hits)| !hits.is_empty()) {
        if is_brightest {
            text += " It has the most energy in the calorimeters.";
        }
        text += &format!(
            " Transverse energies above {LEAST_GEV} GeV are shown. Flagged hits do not set the scales, and in η and φ \
             those above {CIRCLED_GEV} GeV are circled."
        );
    }
    page.text(&text);
    page.plots(calorimeters(&parts));
    let crystals =
        parts.iter().filter(|(part, _)| part.is_ecal()).flat_map(|(part, hits)| crystals(*part, hits));
    let mut strips = Strips::default();
    rows(&event, CLUSTERS)?.inspect(|clusters| strips.add(clusters));
    page.plots(crystals.chain([strips.counts()]));
    pulses::draw(page, &event, file.metadata(), option_prefix)
}
