//! The jobs that an EDM file has been through: `edm::ProcessHistory`, in the tree `MetaData`.

use std::fmt;

use serde::Serialize;

use super::parameters::GlobalTags;
use crate::error::Result;
use crate::products::with_events;
use crate::root::{Classes, Decoder, Plan, RootFile};
use crate::{Error, Input};

/// A job of CMSSW that a file has been through.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Process {
    /// Such as `HLT` or `RECO`.
    pub name: String,
    /// Such as `CMSSW_10_6_30`.
    pub release: String,
    /// The global tag that it had, if the file tells.
    pub global_tag: Option<String>,
}

impl Process {
    /// The jobs of an EDM file, the latest last.
    pub fn history(input: &Input) -> Result<Vec<Self>, Error> {
        with_events(input, |file, _| {
            let found = file.with_classes(|classes| with_parameters(file, classes))?;
            let global_tags = GlobalTags::read(file)?;
            let mut history = Vec::new();
            for (process, parameters) in found {
                let process = Self { global_tag: global_tags.of_job(&parameters), ..process };
                history.extend((!history.contains(&process)).then_some(process));
            }
            Ok(history)
        })
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.name, self.release)?;
        self.global_tag.iter().try_for_each(|name| write!(f, ", with the global tag {name}"))
    }
}

/// The processes, the latest last, without their global tags.
pub(crate) fn read(file: &RootFile, classes: &Classes<'_>) -> Result<Vec<Process>> {
    Ok(with_parameters(file, classes)?.into_iter().map(|(process, _)| process).collect())
}

/// Each with the id of its parameter set.
fn with_parameters(file: &RootFile, classes: &Classes<'_>) -> Result<Vec<(Process, Vec<u8>)>> {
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
    let parameters = members.strings("data_.parameterSetID_.hash_")?.into_iter().map(<[u8]>::to_vec);
    let process = |(name, release): (_, String)| Process {
        name,
        release: release.trim_matches('"').to_owned(),
        global_tag: None,
    };
    let mut all: Vec<_> = names.into_iter().zip(releases).map(process).zip(parameters).zip(places).collect();
    all.sort_by_key(|&(_, place)| place);
    Ok(all.into_iter().map(|(process, _)| process).collect())
}
