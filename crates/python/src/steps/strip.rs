//! Strip digis to clusters.

use arrow_array::RecordBatch;
use hitforge::{Hits, Summary};
use hitforge_conditions::strip::{ModuleConstants, Noise};
use hitforge_conditions::{self as conditions, Moment, RecordSet};
use hitforge_detectors::strip::{self, DigiArrays, Digis};
use hitforge_kernels::strip::APV_STRIPS;
use hitforge_runtime::Collections;
use pyo3::prelude::*;

use super::Queue;
use crate::arrays::Lent;
use crate::conditions::{ARRAYS, Sources, When};
use crate::error::{Result, usage};
use crate::settings::Changes;
use crate::table::Table;
use crate::{ids, outcome};

/// The strip steps that follow unpacking.
#[pyclass(frozen)]
pub struct Clusterizer(strip::Clusterizer);

#[pymethods]
impl Clusterizer {
    #[new]
    fn new(
        py: Python<'_>,
        sources: &Sources,
        when: When,
        candidates: bool,
        changes: &Changes,
    ) -> Result<Self> {
        let records = strip::Clusterizer::records(&sources.0.at(Moment::run(1)));
        py.detach(|| {
            Ok(Self(strip::Clusterizer::new(
                &changes.config()?.strip,
                candidates,
                &sources.at(&records, when)?,
            )?))
        })
    }

    /// The collection `SiStripCluster` of some events, and what was counted on the way.
    fn run(&self, py: Python<'_>, queue: &Queue, digis: Lent) -> Result<(Table, String)> {
        let digis = digis.given();
        let digis = DigiArrays {
            event_offsets: digis.get("offsets"),
            det_id: digis.get("det_id"),
            strip: digis.get("strip"),
            adc: digis.get("adc"),
            content: &[],
        };
        queue.run(py, |queue| {
            let (collections, findings) = Collections::record(queue, |log, out| {
                self.0.run(queue, Digis::from_host(queue, self.0.modules(), digis, log)?, log, out)
            })?;
            let hits = Hits::new(RecordBatch::try_from_iter(collections).map_err(usage)?, findings);
            let mut summary = Summary::default();
            summary.add(&hits);
            Ok((Table(hits.table), outcome::counts(&summary).to_string()))
        })
    }
}

/// The clusterizer's records. Each module uses the first `apvs` of its row of `noise`, `gain` and `bad`, or of the only row.
#[pyfunction]
pub fn strip_constants(py: Python<'_>, given: Lent) -> Result<Sources> {
    let given = given.given();
    py.detach(|| {
        let (sizes, width) = (given.rows::<u8>("apvs"), given.width("noise"));
        let tenths = Vec::from_iter(given.get::<f32>("noise").iter().map(|&counts| Noise::tenths(counts)));
        let module = |(row, &raw): (usize, &u32)| {
            let apvs = usize::from(sizes.at(row));
            let bad = &row_of(given.get::<u8>("bad"), width, row)[..apvs * APV_STRIPS];
            let bad = if bad.contains(&1) { bad } else { &[] };
            Ok(ModuleConstants {
                id: ids::strip_module(raw)?,
                noise_tenths: row_of(&tenths, width, row)[..apvs * APV_STRIPS].to_vec(),
                gains: row_of(given.get::<f32>("gain"), width / APV_STRIPS, row)[..apvs].to_vec(),
                bad: (0..)
                    .zip(bad)
                    .filter(|&(_, &bad)| bad != 0)
                    .map(|(strip, _)| strip..strip + 1)
                    .collect(),
            })
        };
        let modules = given.get("modules").iter().enumerate().map(module).collect::<Result<Vec<_>>>()?;
        let mut set = RecordSet::new(ARRAYS);
        ModuleConstants::insert_all(&modules, &mut set)?;
        // As for the other steps, a test stand's constants need not be like those of CMS.
        Ok(Sources(conditions::Sources::open([set.into()], false)?.allow_unmatched(true)))
    })
}

fn row_of<T>(matrix: &[T], width: usize, row: usize) -> &[T] {
    if matrix.len() == width { matrix } else { &matrix[row * width..][..width] }
}
