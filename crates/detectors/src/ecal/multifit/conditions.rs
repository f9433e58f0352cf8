//! From the conditions records to the tables that the kernels read.

use std::sync::Arc;

use bytemuck::Zeroable;
use hitforge_conditions::ecal::{GainRatios, Pedestals, PulseCovariances, PulseShapes, SamplesCorrelation};
use hitforge_conditions::{Kind, Result, Snapshot, Table};
use hitforge_kernels::ecal::multifit::{Crystal, PulseCovariance};
use hitforge_kernels::ecal::{CRYSTALS, EcalId};

use super::constants::{Tables, distinct};

pub const RECORDS: &[Kind] = &[
    Kind::of::<Pedestals>(),
    Kind::of::<GainRatios>(),
    Kind::of::<PulseShapes>(),
    Kind::of::<PulseCovariances>(),
    Kind::of::<SamplesCorrelation>(),
];

/// The largest table, which outlasts many sets of pedestals.
struct Covariances {
    distinct: Arc<[PulseCovariance]>,
    /// By dense index.
    places: Vec<Option<u32>>,
}

/// The tables by dense index. A crystal that is absent from a record has a row of zeros.
pub(crate) fn tables(snapshot: &Snapshot) -> Result<Arc<Tables>> {
    snapshot.derive((), |snapshot| {
        let covariances = snapshot.derive((), covariances)?;
        let (pedestals, ratios) = (snapshot.get::<Pedestals>()?, snapshot.get::<GainRatios>()?);
        let templates = snapshot.get::<PulseShapes>()?;
        let (pedestals, ratios, templates) = (dense(&pedestals), dense(&ratios), dense(&templates));
        let nominal = snapshot.nominal_channels::<Pedestals>()?;
        let crystal = |index: usize, id: EcalId| {
            let (pedestals, ratios) = (pedestals[index]?, ratios[index]?);
            Some(Crystal {
                template: *templates[index]?,
                pedestals: pedestals.map(|pedestal| pedestal.mean),
                covariance: covariances.places[index]?,
                noise: pedestals.map(|pedestal| pedestal.rms),
                part: (!id.is_barrel()).into(),
                gains: ratios.scales(),
                nominal_pedestals: nominal.contains(id).into(),
            })
        };
        let rows = EcalId::all().enumerate().map(|(index, id)| {
            crystal(index, id).unwrap_or(Crystal { part: (!id.is_barrel()).into(), ..Crystal::zeroed() })
        });
        let crystals: Arc<[_]> = rows.collect();
        let has_nominal_pedestals = crystals.iter().any(|crystal| crystal.nominal_pedestals != 0);
        Ok(Tables { crystals, covariances: covariances.distinct.clone(), has_nominal_pedestals })
    })
}

fn covariances(snapshot: &Snapshot) -> Result<Covariances> {
    let record = snapshot.get::<PulseCovariances>()?;
    let (distinct, in_order) = distinct(record.iter().map(|(_, matrix)| matrix));
    let mut places = vec![None; CRYSTALS];
    for ((id, _), place) in record.iter().zip(in_order) {
        places[id.index()] = Some(place);
    }
    Ok(Covariances { distinct, places })
}

fn dense<V>(table: &Table<EcalId, V>) -> Vec<Option<&V>> {
    let mut rows = vec![None; CRYSTALS];
    for (id, value) in table.iter() {
        rows[id.index()] = Some(value);
    }
    rows
}
