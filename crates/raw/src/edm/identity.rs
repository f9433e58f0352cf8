//! The id of each entry of an EDM file, with what the file tells of its luminosity block and of a simulation.

use std::collections::HashMap;

use super::{AUXILIARY, history, objects};
use crate::error::{Cause, Result, list_some, malformed};
use crate::product::Product;
use crate::root::{Branch, Column, RootFile, Tree};
use crate::storage::Storage;
use crate::{Era, EventId};

pub(crate) struct Identities {
    pub(super) auxiliary: Column,
    bunch_spacing: Option<Column>,
    lumi_starts: HashMap<[u32; 2], u64>,
    simulated_era: Option<Era>,
}

/// The branch that makes a tree one of CMSSW's events.
pub(crate) fn auxiliary(tree: &Tree) -> Result<&Branch> {
    let Some(auxiliary) = tree.branches.iter().find(|branch| branch.name == AUXILIARY) else {
        let names = list_some(tree.branches.iter().map(|branch| branch.name.as_str()));
        let message =
            format!("there is no RAW data. Its Events tree is an ntuple such as NanoAOD, with {names}");
        return Err(Cause::NoRaw(message).into());
    };
    if auxiliary.entries != tree.entries {
        return Err(malformed!("its tree and that tree's branches disagree on the number of events"));
    }
    Ok(auxiliary)
}

impl Identities {
    pub fn new(file: &RootFile, tree: &Tree) -> Result<Self> {
        let is_spacing = |name| Product::from_branch(name).is_some_and(|product| product.is_bunch_spacing());
        let spacing = tree.branches.iter().find(|branch| is_spacing(&branch.name));
        let spacing = spacing.map(|wrapper| wrapper.member("obj").unwrap_or(wrapper));
        Ok(Self {
            auxiliary: Column::new(auxiliary(tree)?),
            bunch_spacing: spacing.filter(|branch| branch.entries >= tree.entries).map(Column::new),
            lumi_starts: history::lumi_starts(file)?,
            simulated_era: None,
        })
    }

    /// Also finds the era of a simulation.
    pub fn with_era(mut self, file: &RootFile) -> Result<Self> {
        // The history can be megabytes, and a real event has its run to tell its era.
        if self.read(&file.storage, 0).is_ok_and(|first| !first.is_real) {
            self.simulated_era = history::simulated_era(file)?;
        }
        Ok(self)
    }

    pub fn read(&mut self, storage: &Storage, entry: u64) -> Result<EventId> {
        let mut id = self.auxiliary.entry(entry)?.decode(storage, objects::event_id)?;
        id.lumi_time = self.lumi_starts.get(&[id.run, id.lumi]).copied();
        id.simulated_era = self.simulated_era;
        if let Some(column) = self.bunch_spacing.as_mut().filter(|_| !id.is_real) {
            id.bunch_spacing_ns = column.entry(entry)?.decode(storage, objects::bunch_spacing)?;
        }
        Ok(id)
    }
}
