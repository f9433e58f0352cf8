//! HCAL's digis in a job that has no conditions for HCAL.

use hitforge_conditions::{Kind, Sources};
use hitforge_detectors::hcal::Hcal;
use hitforge_detectors::{Chain, Config, Detector, Keep};
use hitforge_kernels::hcal::digi_charges;
use hitforge_runtime::Choice;

use super::{Settings, absent};
use crate::{DetectorId, Result};

/// What the user is told of such a job.
pub(super) const NOTE: &str = "there is no hcal.electronics_map, so HCAL has no hits, and its digis have only their \
    electronics ids";

/// Whether a job goes without HCAL's map: it keeps digis, has no source for HCAL, and names no column that needs one.
pub(super) fn is_unmapped(settings: &Settings, choice: &Choice, sources: &Sources) -> bool {
    let has_source =
        Kind::all().any(|kind| kind.detector() == DetectorId::Hcal.name() && sources.supplies(kind));
    let names_hits = choice.columns.is_some() && gives_hits(choice);
    let names_charges = digi_charges::COLLECTIONS.iter().any(|collection| choice.names(collection, "charge"));
    settings.keep.digis && !has_source && !names_hits && !names_charges
}

pub(super) fn gives_hits(choice: &Choice) -> bool {
    Hcal::HITS.iter().any(|schema| choice.has(schema.names))
}

pub(super) fn chain(config: &Config, keep: Keep) -> Result<Chain> {
    let snapshot = absent::snapshot();
    Ok(Chain::of(Hcal::new(&config.hcal, keep, &snapshot)?.without_map(), keep, &snapshot)?)
}
