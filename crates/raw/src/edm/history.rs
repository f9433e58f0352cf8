//! What an EDM file tells in its other trees: when each luminosity block began, and which era was simulated.

use std::collections::HashMap;

use super::objects;
use super::parameters::GlobalTags;
use crate::Era;
use crate::error::Result;
use crate::root::object::Cursor;
use crate::root::{Column, RootFile};

/// The time at which each `[run, lumi]` began. A block that was written in pieces has the time of the first.
pub(super) fn lumi_starts(file: &RootFile) -> Result<HashMap<[u32; 2], u64>> {
    let mut starts = HashMap::new();
    each_entry(file, "LuminosityBlocks", "LuminosityBlockAuxiliary", |cursor| {
        if let (lumi, Some(time)) = objects::lumi_start(cursor)? {
            let start = starts.entry(lumi).or_insert(time);
            *start = time.min(*start);
        }
        Ok(())
    })?;
    Ok(starts)
}

/// The latest era that the global tags of the file's jobs are named after. An earlier one may have served only to
/// generate the collisions.
pub(super) fn simulated_era(file: &RootFile) -> Result<Option<Era>> {
    Ok(GlobalTags::read(file)?.names().filter_map(Era::of_global_tag).max())
}

/// Decodes every entry of a branch, if the file has it whole.
pub(super) fn each_entry(
    file: &RootFile,
    tree: &str,
    branch: &str,
    mut decode: impl FnMut(&mut Cursor<'_>) -> Result<()>,
) -> Result<()> {
    let branches = file.tree(tree)?.map(|tree| tree.branches).unwrap_or_default();
    let Some(branch) = branches.iter().find(|own| own.name == branch && own.branches.is_empty()) else {
        return Ok(());
    };
    let mut column = Column::new(branch);
    (0..branch.entries).try_for_each(|entry| column.entry(entry)?.decode(&file.storage, &mut decode))
}
