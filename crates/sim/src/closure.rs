//! Compares reconstructed hits with the truth.

use std::fmt;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{RecordBatch, StructArray};

use crate::{Deposit, Event, Truth};

const CLUSTERS: &str = "SiStripCluster";
/// A cluster belongs to a particle if their centres are this close, in strips.
const NEAR: f32 = 2.0;

/// A calorimeter's collection, its truth, and the energy in GeV from which a signal stands clear of noise and pile-up.
type Calorimeter = (&'static str, fn(&Truth) -> &[Deposit], f32);

const CALORIMETERS: [Calorimeter; 5] = [
    ("RecHitEB", |truth| &truth.ecal, 5.0),
    ("RecHitEE", |truth| &truth.ecal, 10.0),
    ("RecHitHBHE", |truth| &truth.hcal, 10.0),
    ("RecHitHF", |truth| &truth.hcal, 20.0),
    ("RecHitHO", |truth| &truth.hcal, 2.0),
];

/// How the hits of one collection differ from the truth.
#[derive(Clone, Debug, Default)]
struct Residuals {
    /// Reconstructed over true energy, or charge for clusters.
    ratios: Vec<f32>,
    /// Reconstructed less true time in ns, or position in strips for clusters.
    shifts: Vec<f32>,
}

/// The median, and half the width of the central 68%: the mean and sigma of a Gaussian, whatever its tails.
fn centre_and_width(values: &[f32]) -> Option<(f32, f32)> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f32::total_cmp);
    let at = |percent: usize| sorted.get(sorted.len() * percent / 100).copied();
    Some((at(50)?, (at(84)? - at(16)?) / 2.0))
}

/// The residuals of each collection. Its `Display` is a short table.
#[derive(Clone, Debug, Default)]
pub struct Closure {
    /// For EB, EE, HB and HE, HF and HO.
    calorimeters: [Residuals; 5],
    /// For the strips.
    clusters: Residuals,
}

fn hits(table: &RecordBatch, name: &str, event: usize) -> Option<StructArray> {
    Some(table.column_by_name(name)?.as_list::<i32>().value(event).as_struct().clone())
}

fn floats<'a>(hits: &'a StructArray, field: &str) -> &'a [f32] {
    hits[field].as_primitive::<Float32Type>().values()
}

fn integers<'a>(hits: &'a StructArray, field: &str) -> &'a [u32] {
    hits[field].as_primitive::<UInt32Type>().values()
}

impl Closure {
    pub fn reads(column: &str) -> bool {
        column == CLUSTERS || CALORIMETERS.iter().any(|(name, ..)| *name == column)
    }

    /// Adds some events and the rows of the output that were made of them.
    pub fn add(&mut self, events: &[Event], table: &RecordBatch) {
        for (row, Event { truth, .. }) in events.iter().enumerate() {
            for ((name, deposits, clear), residuals) in CALORIMETERS.iter().zip(&mut self.calorimeters) {
                let Some(hits) = hits(table, name, row) else { continue };
                let (ids, energies, times) =
                    (integers(&hits, "detId"), floats(&hits, "energy"), floats(&hits, "time"));
                for deposit in deposits(truth).iter().filter(|deposit| deposit.energy >= *clear) {
                    if let Ok(hit) = ids.binary_search(&deposit.det_id) {
                        residuals.ratios.push(energies[hit] / deposit.energy);
                        residuals.shifts.push(times[hit] - deposit.time);
                    }
                }
            }
            let Some(clusters) = hits(table, CLUSTERS, row) else { continue };
            let (ids, charges) = (integers(&clusters, "detId"), integers(&clusters, "charge"));
            let centres = floats(&clusters, "barycenter");
            for crossing in &truth.strip {
                let first = ids.partition_point(|&id| id < crossing.det_id);
                let mut in_module = (first..ids.len()).take_while(|&cluster| ids[cluster] == crossing.det_id);
                if let Some(cluster) =
                    in_module.find(|&cluster| (centres[cluster] - crossing.barycenter).abs() < NEAR)
                {
                    self.clusters.ratios.push(charges[cluster] as f32 / crossing.charge);
                    self.clusters.shifts.push(centres[cluster] - crossing.barycenter);
                }
            }
        }
    }
}

impl fmt::Display for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:<28}{:>9}   {:<19}reconstructed - true",
            "Against the truth", "signals", "energy / true"
        )?;
        let names = CALORIMETERS.iter().map(|(name, _, clear)| (format!("{name} above {clear} GeV"), "ns"));
        let rows = names.zip(&self.calorimeters).chain([((CLUSTERS.to_owned(), "strips"), &self.clusters)]);
        for ((name, unit), Residuals { ratios, shifts }) in rows {
            if let (Some((ratio, spread)), Some((shift, width))) =
                (centre_and_width(ratios), centre_and_width(shifts))
            {
                let signals = ratios.len();
                write!(
                    f,
                    "\n{name:<28}{signals:>9}   {ratio:.3} ± {spread:.3}      {shift:+.2} ± {width:.2} {unit}"
                )?;
            }
        }
        Ok(())
    }
}
