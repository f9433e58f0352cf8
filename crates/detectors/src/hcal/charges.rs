//! The digis' column of charges.

use std::sync::{Arc, OnceLock};

use hitforge_conditions::Snapshot;
use hitforge_conditions::hcal::{Cells, QieData, QieType};
use hitforge_kernels::hcal::HcalId;
use hitforge_kernels::hcal::digi_charges::{Chip, CountHcalCharges, HcalCharges, ListHcalCharges};
use hitforge_kernels::hcal::qie::Coder;
use hitforge_runtime::{Columns, Extent, Queue};

use super::{Collection, hardware};
use crate::Result;

/// The chips of all cells, bad ones too.
pub struct Chips {
    pub(super) types: Arc<Cells<QieType>>,
    coders: Arc<Cells<Coder>>,
    /// By dense index. Few jobs need it.
    table: OnceLock<Arc<[Chip]>>,
}

impl Chips {
    pub fn from_conditions(snapshot: &Snapshot) -> Result<Self> {
        Ok(Self {
            types: hardware::chips(snapshot)?,
            coders: snapshot.get::<QieData>()?,
            table: OnceLock::new(),
        })
    }

    fn chip(&self, cell: HcalId) -> Option<Chip> {
        let coder = *self.coders.get(cell).filter(|coder| coder.slopes.iter().all(|&slope| slope > 0.0))?;
        Some(Chip { coder, qie_type: self.types.get(cell)?.0 })
    }

    /// The charges of `digis`. On a GPU this waits once.
    pub(super) fn charges(&self, queue: &Queue, digis: &Collection) -> Result<Columns<HcalCharges>> {
        let table = self
            .table
            .get_or_init(|| HcalId::all().map(|cell| self.chip(cell).unwrap_or(Chip::UNKNOWN)).collect());
        let chips = queue.resident(table)?;
        let rows = digis.len();
        let digis = digis.view();
        let mut starts = queue.scratch(rows + 1)?;
        queue.launch(rows, CountHcalCharges { digis: digis.digis, chips, counts: starts.write() })?;
        let extent = Extent { rows, values: queue.total(&mut starts)?, only: Some(0), ..Extent::default() };
        let mut columns = Columns::<HcalCharges>::with_extent(queue, extent)?;
        queue.launch(
            rows + 1,
            ListHcalCharges { digis, chips, starts: starts.read(), out: columns.write() },
        )?;
        Ok(columns)
    }
}
