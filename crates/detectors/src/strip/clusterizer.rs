//! From digis to clusters.

use std::sync::Arc;

use hitforge_conditions::{Kind, Snapshot, strip as records};
use hitforge_kernels::collection::Collection;
use hitforge_kernels::strip::calibration::{Calibration, Cuts, Level, StripCode};
use hitforge_kernels::strip::cluster::{
    FindStripLandmarks, LANDMARK_STEP, StripClusters, WriteStripClusters,
};
use hitforge_kernels::strip::clusterizer::FindStripClusters;
use hitforge_kernels::strip::digi::MODULE_STRIDE;
use hitforge_kernels::strip::found::{Found, found_offset};
use hitforge_runtime::{Collections, Columns, Extent, FaultLog, Queue};

use super::constants::Constants;
use super::suppressor::Suppressor;
use super::{Config, Digis, Modules};
use crate::{Error, Result};

/// The three-threshold clusterizer, with its cuts and the constants of every strip.
pub struct Clusterizer {
    constants: Arc<Constants>,
    pub(super) suppressor: Suppressor,
    levels: Arc<[[Level; 256]]>,
    cuts: Cuts,
    removes_shots: bool,
}

impl Clusterizer {
    /// The records that it needs. Tick heights, if given, stand in for the gain.
    pub fn records(snapshot: &Snapshot) -> Vec<Kind> {
        let heights = Kind::of::<records::TickHeights>();
        let gain = if snapshot.sources().supplies(heights) { heights } else { Kind::of::<records::Gain>() };
        vec![
            Kind::of::<records::Modules>(),
            Kind::of::<records::Noise>(),
            gain,
            Kind::of::<records::BadStrips>(),
        ]
    }

    /// With `keep_candidates`, what has a seed but fails a later cut is kept, and marked as no true cluster.
    pub fn new(config: &Config, keep_candidates: bool, snapshot: &Snapshot) -> Result<Self> {
        config.validate()?;
        snapshot.require(&Self::records(snapshot))?;
        let cuts = config.cuts(keep_candidates);
        Ok(Self {
            constants: snapshot.derive((), Constants::new)?,
            suppressor: Suppressor::new(config, snapshot)?,
            levels: [Level::table(&cuts)].into(),
            cuts,
            removes_shots: config.remove_apv_shots,
        })
    }

    pub fn modules(&self) -> &Modules {
        &self.constants.modules
    }

    /// Whether most strips of a module have a noise and a gain, or are marked as bad.
    pub(super) fn has_constants(&self, det_id: u32) -> bool {
        let Constants { modules, codes, .. } = &*self.constants;
        modules.find(det_id).is_some_and(|module| {
            let own = &codes[module * MODULE_STRIDE..][..modules.strips[module].into()];
            2 * own.iter().filter(|&&code| code == StripCode::UNCALIBRATED).count() < own.len()
        })
    }

    /// Suppresses processed raw and hybrid APVs, removes APV shots if its settings say so, and adds `SiStripCluster`.
    ///
    /// The digis must be of the same [`Modules`]. Virgin raw ones need the pedestals of [`Strip`](super::Strip).
    pub fn run(
        &self,
        queue: &Queue,
        mut digis: Digis,
        log: &mut FaultLog,
        out: &mut Collections,
    ) -> Result<()> {
        let Constants { modules, codes, loud, weights, inverse_thickness } = &*self.constants;
        if digis.modules != *modules {
            return Err(Error::argument(
                "the strip digis",
                "were not unpacked with the clusterizer's strip.modules",
            ));
        }
        self.suppressor.run(queue, &mut digis, &[], log)?;
        if self.removes_shots {
            digis.remove_shots(queue, log)?;
        }
        let calibration = Calibration {
            codes: queue.resident(codes)?,
            loud: queue.resident(loud)?,
            weights: queue.resident(weights)?,
            inverse_thickness: queue.resident(inverse_thickness)?,
            levels: queue.resident(&self.levels)?,
            cuts: self.cuts,
        };

        let spans = digis.span_count();
        let column = || queue.scratch(found_offset(digis.digis.len() as u32));
        let mut first_digis = column()?;
        let mut shapes = column()?;
        let mut sums = queue.scratch(2 * spans + 1)?;
        let kernel = FindStripClusters {
            digis: digis.view(),
            calibration,
            found: Found { first_digis: first_digis.write(), shapes: shapes.write() },
            counts: sums.write(),
            log: log.view(),
        };
        queue.launch(spans, kernel)?;
        queue.prefix_sum(&mut sums)?;
        let event_rows = digis.event_rows(queue, &sums)?;
        let [rows, all] = queue.get(&sums, [spans, 2 * spans])?.map(|sum| sum as usize);
        let values = all - rows;

        let mut landmarks = queue.scratch(if queue.is_wide() { rows / LANDMARK_STEP + 2 } else { 0 })?;
        let count = landmarks.len();
        let kernel = FindStripLandmarks {
            span_clusters: sums.read(),
            spans: spans as u32,
            landmarks: landmarks.write(),
        };
        queue.launch(count, kernel)?;

        let lacks_lists = !out.choice().needs(<StripClusters>::SCHEMA.names, &["adcs"]);
        let extent =
            Extent { rows, values, has_optional: self.cuts.keep_candidates, lacks_lists, only: None };
        let mut clusters = Columns::<StripClusters>::with_extent(queue, extent)?;
        let kernel = WriteStripClusters {
            digis: digis.view(),
            calibration,
            det_ids: queue.resident(&modules.det_ids)?,
            found: Found { first_digis: first_digis.read(), shapes: shapes.read() },
            sums: sums.read(),
            landmarks: landmarks.read(),
            out: clusters.write(),
        };
        queue.launch(rows, kernel)?;
        out.add(event_rows, clusters);
        Ok(())
    }
}
