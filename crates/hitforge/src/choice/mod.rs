//! From the names of columns and the text of cuts to a [`Choice`].

mod catalogue;
mod cut;

use std::collections::BTreeSet;

use hitforge_runtime::Choice;

pub(crate) use self::catalogue::{Class, Entry, catalogue};
use self::catalogue::{Name, look_up};
use crate::table::{FAULTS, ID_COLUMNS};
use crate::{DetectorId, Error, ErrorKind, Result, Settings};

/// Why columns or cuts are refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Mistake {
    #[error("there is no column `{name}`: did you mean {nearest}?")]
    Unknown { name: String, nearest: String },
    #[error("{name} is of the detector {detector}, which the job leaves out")]
    OtherDetector { name: &'static str, detector: DetectorId },
    #[error("{0}.{1} is there only if the job keeps the candidates")]
    NotKept(&'static str, &'static str),
    #[error("keeping {keep} has no effect, since no column is of them: name one, such as {example}")]
    KeptInVain { keep: &'static str, example: &'static str },
    #[error("the columns name no collection: add one, such as RecHitEB")]
    NoCollection,
    #[error("`{cut}` is no cut: {expected}")]
    Cut { cut: String, expected: &'static str },
    #[error("the cut `{cut}` has no effect, since the job gives no column of {collection}")]
    CutInVain { cut: String, collection: &'static str },
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::Other { kind: ErrorKind::Usage, cause: mistake.into() }
    }
}

/// What `settings` choose. Their detectors and kept collections become those that the columns need.
pub(crate) fn resolve(settings: &mut Settings) -> Result<Choice> {
    let columns = (!settings.columns.is_empty()).then(|| columns(settings)).transpose()?;
    let mut choice = Choice { columns, cuts: Vec::new() };
    for text in &settings.cuts {
        let (entry, cut) = cut::parse(text)?;
        let is_made = settings.detectors.contains(&entry.detector) && entry.class.is_kept(settings.keep);
        let is_given = if entry.class == Class::Extra { Choice::names_any } else { Choice::has };
        if !is_made || !is_given(&choice, &[entry.name]) {
            return Err(Mistake::CutInVain { cut: text.clone(), collection: entry.name }.into());
        }
        entry.check_kept(cut.field, settings.keep)?;
        choice.cuts.push(cut);
    }
    Ok(choice)
}

fn columns(settings: &mut Settings) -> Result<BTreeSet<(&'static str, &'static str)>> {
    let mut columns = BTreeSet::new();
    let mut entries = Vec::new();
    // Every output has the event's own columns and its faults.
    let is_always_there = |name: &str| name.is_empty() || name == FAULTS || ID_COLUMNS.contains(&name);
    for name in settings.columns.iter().map(|name| name.trim()).filter(|name| !is_always_there(name)) {
        let Name { entry, field } = look_up(name)?;
        if !settings.detectors.contains(&entry.detector) {
            return Err(Mistake::OtherDetector { name: entry.name, detector: entry.detector }.into());
        }
        field.map_or(Ok(()), |field| entry.check_kept(field, settings.keep))?;
        let fields = field.map_or_else(|| entry.default_fields(settings.keep), |field| vec![field]);
        columns.extend(fields.into_iter().map(|field| (entry.name, field)));
        entries.push(entry);
    }
    if entries.is_empty() {
        return Err(Mistake::NoCollection.into());
    }

    let has = |class| entries.iter().any(|entry| entry.class == class);
    let has_clusters = entries.iter().any(|entry| entry.has_candidates());
    let keep = &mut settings.keep;
    let wishes = [
        (keep.digis, has(Class::Digis), "digis", "DigiEB"),
        (keep.uncalibrated, has(Class::Uncalibrated), "uncalibrated", "UncalibEB"),
        (keep.candidates, has_clusters, "candidates", "SiStripCluster"),
    ];
    if let Some((_, _, keep, example)) =
        wishes.into_iter().find(|&(is_kept, is_named, ..)| is_kept && !is_named)
    {
        return Err(Mistake::KeptInVain { keep, example }.into());
    }
    keep.digis = has(Class::Digis);
    keep.uncalibrated = has(Class::Uncalibrated);
    settings.detectors.retain(|&detector| entries.iter().any(|entry| entry.detector == detector));
    Ok(columns)
}

/// The columns and the cuts in one form, however they were written.
pub(crate) fn describe(choice: &Choice) -> [Vec<String>; 2] {
    let columns = choice.columns.iter().flatten().map(|(collection, field)| format!("{collection}.{field}"));
    let cuts: BTreeSet<_> = choice.cuts.iter().map(cut::describe).collect();
    [columns.collect(), cuts.into_iter().collect()]
}
