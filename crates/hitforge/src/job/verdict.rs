//! Whether a job's conditions, detectors and data go together, and what to tell the user if they do not.

use std::collections::BTreeMap;

use hitforge_conditions::Kind;
use hitforge_raw::Input;

use super::Job;
use crate::error::Refusal;
use crate::matching::Matching;
use crate::{DetectorId, Result};

/// After so many events a record that has not been read stops the job, unless a later input is of another era.
const EVENTS_TO_READ_RECORDS: u64 = 1000;

/// What the events so far have shown.
#[derive(Default)]
pub(super) struct Verdict {
    matching: Matching,
    has_checked_records: bool,
}

impl Verdict {
    /// Takes in the job's next events, after which there have been `events`, and fails as soon as that is certain.
    pub fn add(&mut self, job: &Job, matching: Matching, events: u64) -> Result<()> {
        refuse(job, self.matching.merge(matching))?;
        if !self.has_checked_records && events >= EVENTS_TO_READ_RECORDS && !job.is_part {
            self.has_checked_records = true;
            if self.check_records(job).is_err() && job.inputs.iter().all(|input| begins_as_before(job, input))
            {
                // Another thread may have reached a later era meanwhile, and read the record.
                self.check_records(job)?;
            }
        }
        Ok(())
    }

    /// Fails if the job, which has had all its `events`, must write nothing.
    pub fn finish(&self, job: &Job, events: u64) -> Result<()> {
        refuse(job, self.matching.mismatches().into_iter().next())?;
        if job.is_part || events == 0 {
            return Ok(());
        }
        self.check_records(job)?;
        match self.absent_detectors(job).next() {
            Some(detector) if job.strict => Err(Refusal::NoData(detector).into()),
            _ => Ok(()),
        }
    }

    /// The `ATTENTION` lines.
    pub fn alerts(&self, job: &Job, events: u64) -> Vec<String> {
        let absent = self.absent_detectors(job).filter(|_| events > 0 && !job.is_part);
        self.matching.mismatches().iter().map(Refusal::to_string).chain(absent.map(has_no_data)).collect()
    }

    pub fn warning(&self) -> Option<String> {
        let feds: Vec<_> = self.matching.unmapped_feds().iter().map(u16::to_string).collect();
        (!feds.is_empty())
            .then(|| format!("the maps leave out these FEDs, which give no hits: {}", feds.join(" ")))
    }

    /// What only all parts of a dataset together can judge.
    pub fn unused(&self, job: &Job) -> BTreeMap<String, bool> {
        let sources = job.reconstruction.sources();
        let absent = self.absent_detectors(job).map(|detector| (has_no_data(detector), job.strict));
        let records = sources.unread().into_iter().map(|kind| {
            let fails = !sources.allows_unmatched() && !self.lacks_data_for(kind);
            (format!("{} was given, and the job did not read it", kind.name), fails)
        });
        absent.chain(records).collect()
    }

    fn absent_detectors(&self, job: &Job) -> impl Iterator<Item = DetectorId> {
        let detectors = job.reconstruction.settings().detectors.iter().copied();
        detectors.filter(|&detector| !self.matching.has_data(detector))
    }

    fn lacks_data_for(&self, record: Kind) -> bool {
        record.detector().parse().is_ok_and(|detector: DetectorId| !self.matching.has_data(detector))
    }

    fn check_records(&self, job: &Job) -> Result<()> {
        Ok(job.reconstruction.sources().check_effect(|record| self.lacks_data_for(record))?)
    }
}

fn has_no_data(detector: DetectorId) -> String {
    format!("{}, or leave it out of the job's detectors", Refusal::NoData(detector))
}

fn refuse(job: &Job, mismatch: Option<Refusal>) -> Result<()> {
    mismatch
        .filter(|_| !job.reconstruction.sources().allows_unmatched())
        .map_or(Ok(()), |mismatch| Err(mismatch.into()))
}

/// Whether an input's first event is known to take a preset that the job has used already.
fn begins_as_before(job: &Job, input: &Input) -> bool {
    matches!(job.first_event(input), Some(Ok(event)) if !job.reconstruction.takes_new_preset(&event.id()))
}
