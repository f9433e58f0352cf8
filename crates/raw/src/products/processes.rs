//! The jobs that an EDM file has been through: `edm::ProcessHistory`, in the tree `MetaData`.

use crate::error::Result;
use crate::root::{Classes, Decoder, Plan, RootFile};

pub(super) struct Process {
    pub name: String,
    pub release: String,
}

/// The processes, the latest last.
pub(super) fn read(file: &RootFile, classes: &Classes<'_>) -> Result<Vec<Process>> {
    let branches = file.tree("MetaData")?.map(|tree| tree.branches).unwrap_or_default();
    let Some(branch) = branches.iter().find(|branch| branch.name == "ProcessHistory") else {
        return Ok(Vec::new());
    };
    let mut decoder = Decoder::new(Plan::new(branch, classes)?.into(), &(0..1));
    let members = decoder.read(&file.storage, 0)?;
    // A file has a history for each way that its events came, and for the beginnings of those.
    let places = members.integers("data_")?.into_iter().flat_map(|length| 0..length);
    let names = members.texts("data_.processName_")?;
    let releases = members.texts("data_.releaseVersion_")?;
    let process =
        |(name, release): (_, String)| Process { name, release: release.trim_matches('"').to_owned() };
    let mut all: Vec<_> = names.into_iter().zip(releases).map(process).zip(places).collect();
    all.sort_by_key(|&(_, place)| place);
    Ok(all.into_iter().map(|(process, _)| process).collect())
}
