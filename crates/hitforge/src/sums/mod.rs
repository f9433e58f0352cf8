//! Sums for each channel, which [`Job::sum`](crate::Job::sum) writes: the count, and what gives the mean and the width.
//!
//! They are exact. The kernels keep them as long integers, on the device. The file has the `f64` nearest to each, and
//! under `remainders` what that lacks. So the bits depend on the hits alone, and not on how a job was split or merged.

mod about;
mod accumulators;
mod adder;
mod exact;
mod merger;
mod store;
mod table;

use std::collections::BTreeSet;
use std::path::PathBuf;

use hitforge_runtime::Choice;

pub use self::about::{About, By, FaultCount, Group, Key, MOST};
pub(crate) use self::adder::Adder;
pub(crate) use self::merger::Merger;
pub(crate) use self::store::Store;
pub(crate) use self::table::{schema, with_keys};
use crate::choice::{Class, catalogue};
use crate::{Error, ErrorKind, Keep, Result, Settings};

/// The fields that sums are made of.
const FIELDS: [&str; 5] = ["detId", "energy", "time", "charge", "size"];

/// Why sums are refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Misuse {
    #[error("{0} cannot be summed: only the energy and time of hits, and the charge and size of clusters")]
    Column(String),
    #[error("sums cannot be grouped by `{0}`: use job, run or lumi")]
    Grouping(String),
    #[error(
        "the inputs are sums, so settings, detectors, columns, cuts and events cannot be chosen any more: start from the events"
    )]
    TooLate,
    #[error("{} holds no sums, and other inputs do: sum it first, and then merge", .0.display())]
    Mixed(PathBuf),
    #[error("{} is summed by {own}, and cannot be split by {by}: merge by {own}", path.display())]
    Coarser { path: PathBuf, own: By, by: By },
    #[error("{} was made with other {what} than the inputs before it, so their sums do not belong together", path.display())]
    Unlike { path: PathBuf, what: String },
}

impl From<Misuse> for Error {
    fn from(misuse: Misuse) -> Self {
        let is_unlike = matches!(misuse, Misuse::Unlike { .. });
        Self::Other {
            kind: if is_unlike { ErrorKind::Conditions } else { ErrorKind::Usage },
            cause: misuse.into(),
        }
    }
}

/// What the sums need of the columns that a job has `chosen`.
pub(crate) fn choice(settings: &Settings, chosen: &Choice) -> Result<Choice> {
    let is_other =
        |name: &&String| name.trim().split_once('.').is_some_and(|(_, field)| !FIELDS.contains(&field));
    let kept = Keep { candidates: false, ..settings.keep }.names().next();
    if let Some(name) = settings.columns.iter().find(is_other).map(String::as_str).or(kept) {
        return Err(Misuse::Column(name.to_owned()).into());
    }
    let mut columns = BTreeSet::new();
    for entry in catalogue().iter().filter(|entry| entry.class == Class::Hits) {
        if settings.detectors.contains(&entry.detector) && chosen.has(&[entry.name]) {
            let fields = FIELDS.into_iter().filter(|field| entry.field(field).is_some());
            let wanted = fields.filter(|&field| field == FIELDS[0] || chosen.gives(entry.name, field));
            columns.extend(wanted.map(|field| (entry.name, field)));
        }
    }
    Ok(Choice { columns: Some(columns), cuts: chosen.cuts.clone() })
}
