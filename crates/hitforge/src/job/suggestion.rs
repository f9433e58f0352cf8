//! Which global tag to suggest to a job that was given no conditions.

use hitforge_conditions::Error as Conditions;
use hitforge_raw::{Era, Process};

use super::Job;
use crate::Error;
use crate::error::Refusal;

/// The tags of Ultra-Legacy, and of the reprocessing of 2022 to 2024, as many public analyses name them. No list of CMS's own
/// was found. Offline tags of Run 2 cover Run 1 too (cms-sw/cmssw #30132).
const UP_TO_RUN_2: &str = "106X_dataRun2_v37";
const RUN_3: &str = "140X_dataRun3_v20";

/// Puts one short refusal in the place of the list of all records, or of the question for an era that conditions would tell.
pub(super) fn add(job: &Job, error: Error) -> Error {
    let is_missing = match &error {
        Error::Other { cause, .. } => {
            matches!(cause.downcast_ref(), Some(Refusal::Incomplete { .. } | Refusal::NoEra { .. }))
        }
        other => matches!(other, Error::Conditions(Conditions::Missing { .. })),
    };
    if is_missing && job.reconstruction.sources().is_empty() {
        return Refusal::NoConditions { global_tag: global_tag(job) }.into();
    }
    error
}

/// For a simulation, that of its last job. The history of real data has only the trigger's tag.
fn global_tag(job: &Job) -> Option<String> {
    let input = job.inputs.first()?;
    let first = job.first_event(input)?.ok()?.id();
    if !first.is_real {
        return Process::history(input).ok()?.into_iter().rev().find_map(|process| process.global_tag);
    }
    match Era::of_run(job.reconstruction.settings().in_run(&first).run)? {
        Era::Run1 | Era::Run2 => Some(UP_TO_RUN_2.into()),
        Era::Run3 => Some(RUN_3.into()),
        Era::Run3From2025 => None,
    }
}
