//! What `conddb copy` does to a global tag, and how to call it so that nothing is lost.
//!
//! Source: CMSSW's `CondCore/Utilities/scripts/conddb` at 5adcaec32c92 (`convertRunToTimes`, `_copy_tag`, `listRuns_`).
//! For a tag that counts by time, it turns the runs of `--from` and `--to` into plain Unix seconds, and compares those
//! with starts that are `seconds << 32`. So at most the oldest payload survives, with `--from`'s seconds as its start.
//! The last interval of every copy is open, but the table `TAG_LOG` keeps the command, and so tells where the copy ends.

use hitforge_kernels::clock::join;

use super::store::{Axis, Tag};
use crate::Validity;

/// The commands that copy a global tag, on one line. `by_time` names its tags that count by time.
pub(super) fn recipe(global_tag: &str, by_time: &str) -> String {
    format!(
        "Where CMSSW is set up, first copy {by_time} alone into a new file: `conddb --yes copy --destdb new.db --from \
         $((START - (60 << 32))) --to $((END + (60 << 32))) --snapshot 'SNAPSHOT' TAG`, with START and END from `conddb \
         listRuns --from FIRST_RUN --to LAST_RUN` and the global tag's SNAPSHOT from `conddb listGTs`. Then add the rest: \
         `conddb --yes copy --destdb new.db --from FIRST_RUN --to $((LAST_RUN + 1)) {global_tag}`"
    )
}

/// The `--to` of the command that last wrote to a tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyEnd {
    /// The tag was copied alone, up to this start of an interval.
    Own(u64),
    /// It was copied with its global tag, up to this run.
    Run(u32),
}

impl CopyEnd {
    pub(super) fn of(command: &str, tag: &Tag) -> Option<Self> {
        let words = command.split([' ', '=']).skip_while(|word| *word != "copy");
        let last: u64 =
            words.clone().skip_while(|word| !matches!(*word, "--to" | "-t")).nth(1)?.parse().ok()?;
        if words.clone().any(|word| word == tag.name) {
            Some(Self::Own(last))
        } else {
            last.try_into().ok().map(Self::Run)
        }
    }

    /// The events for which the copy has all that the original had.
    pub(super) fn known(self, axis: Axis) -> Validity {
        match (self, axis) {
            (Self::Own(last), _) => axis.validity(0, last),
            (Self::Run(run), Axis::Lumi) => axis.validity(0, join([run, 1])),
            (Self::Run(run), _) => Validity::runs(0..=run),
        }
    }
}

/// Whether a tag that counts by time has lost its intervals. `last_start` is that of the last one that it has.
///
/// A sound history starts at 1, as that of a simulation does, or at a true time stamp.
pub(super) fn has_lost_times(last_start: Option<u64>, end: Option<CopyEnd>) -> bool {
    match last_start {
        None => true,
        Some(..=1) => matches!(end, Some(CopyEnd::Run(2..))),
        Some(start) => start <= join([1, 0]),
    }
}
