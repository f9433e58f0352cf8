//! Rebuilds a tree from its baskets, for a file that has lost its end. ROOT writes a tree's description last.
//!
//! The records lie back to back, and a basket's key names its tree and branch and gives its number within the branch.
//! A branch is kept up to the first basket that is missing, so that no entry can get another's number.

use std::collections::BTreeMap;

use hep_root::file::parse_key;

use super::basket;
use super::object::Cursor;
use super::tree::{BasketPlace, Branch, Home, Tree};
use crate::error::Result;
use crate::limits;
use crate::storage::Storage;

/// Enough for a key with the longest of branch names.
const KEY_BYTES: usize = 1024;

/// The baskets found of one branch.
#[derive(Default)]
struct Found {
    baskets: Vec<BasketPlace>,
    entries: u64,
    bytes: u64,
    has_gap: bool,
}

/// The tree `name` as far as the records from `offset` on still tell it, with as many entries as its branch `counter`.
/// Its branches must have distinct names, which give their parents' up to a dot.
pub(super) fn tree(storage: &Storage, mut offset: u64, name: &str, counter: &str) -> Result<Tree> {
    let mut found = BTreeMap::<String, Found>::new();
    while offset < storage.len() {
        let head = storage.read_up_to(offset, KEY_BYTES)?;
        let cursor = Cursor::new(&head, 0);
        // Space that ROOT has freed is marked by a negative length.
        if let Ok(gap @ ..0) = cursor.clone().i32() {
            offset += u64::from(gap.unsigned_abs());
            continue;
        }
        let Ok(key) = parse_key(&mut cursor.clone()) else { break };
        let bytes = offset..offset + u64::from(key.nbytes);
        if key.seek_key != offset || bytes.is_empty() || bytes.end > storage.len() {
            break;
        }
        offset = bytes.end;
        if (key.class_name.as_str(), key.title.as_str()) == ("TBasket", name) {
            let Ok(header) = basket::Header::parse(&mut cursor.clone()) else { break };
            let branch = found.entry(key.name).or_default();
            branch.has_gap |= key.cycle != branch.baskets.len() as u16;
            if !branch.has_gap {
                let entries = branch.entries..branch.entries + header.entries as u64;
                (branch.entries, branch.bytes) = (entries.end, branch.bytes + u64::from(key.obj_len));
                branch.baskets.push(BasketPlace { entries, home: Home::File(bytes) });
            }
        }
    }

    let mut tree =
        Tree { entries: found.get(counter).map_or(0, |branch| branch.entries), branches: Vec::new() };
    for (name, Found { baskets, entries, bytes, .. }) in found {
        if name.matches('.').count() <= limits::BRANCH_DEPTH {
            let branch = place_for(&mut tree.branches, &name, 0);
            (branch.baskets, branch.entries, branch.entry_size) = (baskets, entries, bytes / entries.max(1));
        }
    }
    Ok(tree)
}

/// The branch `name` among or below `branches`, made with its parents if need be. Names come in sorted order, and the
/// first `known` bytes are those of the parent. As in CMSSW, a top branch's name ends in its dot.
fn place_for<'a>(branches: &'a mut Vec<Branch>, name: &str, known: usize) -> &'a mut Branch {
    let dot = name[known..].find('.').map(|dot| known + dot);
    let own = dot.map_or(name, |dot| &name[..dot + usize::from(known == 0)]);
    if branches.last().is_none_or(|last| last.name != own) {
        branches.push(Branch { name: own.into(), ..Branch::default() });
    }
    let branch = branches.last_mut().expect("one was just added");
    match dot {
        Some(dot) if own != name => place_for(&mut branch.branches, name, dot + 1),
        _ => branch,
    }
}
