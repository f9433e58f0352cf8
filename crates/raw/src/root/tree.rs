//! The description of a `TTree`: its branches, and where their baskets are.

use std::ops::Range;
use std::sync::Arc;

use super::basket::Basket;
use super::object::{Cursor, Object, Pointee, object, pointer};
use crate::error::{Result, malformed, unsupported};
use crate::limits;

pub(crate) struct Tree {
    pub entries: u64,
    pub branches: Vec<Branch>,
}

#[derive(Default)]
pub(crate) struct Branch {
    pub name: String,
    /// The class whose objects, or whose member, the branch holds. Empty for plain numbers.
    pub class: String,
    pub(super) role: Role,
    pub entries: u64,
    /// The mean size of an entry, decompressed.
    pub entry_size: u64,
    pub branches: Vec<Branch>,
    pub(super) baskets: Vec<BasketPlace>,
}

/// What a `TBranchElement` holds of its class.
#[derive(Clone, Copy, Default)]
pub(super) struct Role {
    pub checksum: u32,
    pub version: u16,
    /// `fID`: the member's place in the class, or a negative number for a whole object.
    pub member: i32,
    /// `fType`: whether it is the size of a vector, or a member of a vector's elements.
    pub kind: i32,
    /// `fStreamerType`: the code of the member's type.
    pub code: i32,
}

impl Role {
    /// Takes the members of a `TBranchElement` that follow the name of its class.
    fn parse(members: &mut Cursor<'_>, branch_version: u16) -> Result<Self> {
        members.string()?; // fParentName
        members.string()?; // fClonesName
        let checksum = members.u32()?;
        let version = if branch_version >= 10 { members.u16()? } else { members.u32()? as u16 };
        Ok(Self { checksum, version, member: members.i32()?, kind: members.i32()?, code: members.i32()? })
    }
}

/// Which entries a basket holds, and where it is.
#[derive(Clone)]
pub(super) struct BasketPlace {
    pub entries: Range<u64>,
    pub home: Home,
}

impl BasketPlace {
    pub fn bytes(&self) -> Option<Range<u64>> {
        match &self.home {
            Home::File(bytes) => Some(bytes.clone()),
            Home::Tree(_) => None,
        }
    }
}

#[derive(Clone)]
pub(super) enum Home {
    /// In a record of its own, at these bytes of the file.
    File(Range<u64>),
    /// Within the tree's record, where ROOT may leave a branch's last basket.
    Tree(Arc<Basket>),
}

impl Tree {
    /// Parses a tree's record, whose key was `origin` bytes long.
    pub(super) fn parse(record: &[u8], origin: u64) -> Result<Self> {
        let record = Cursor::new(record, origin);
        let tree = object(&mut record.clone())?;
        let (version, mut members) = (tree.version, tree.members);
        if !(16..=20).contains(&version) {
            return Err(unsupported!("its tree has class version {version}, and 16 to 20 are read"));
        }
        for _base in ["TNamed", "TAttLine", "TAttFill", "TAttMarker"] {
            object(&mut members)?;
        }
        let entries = members.u64()?;
        // Three byte totals, the weight and three settings; later a fourth total and a fourth setting.
        members
            .skip(4 * 8 + 3 * 4 + if version >= 17 { 4 } else { 0 } + if version >= 18 { 8 } else { 0 })?;
        let cluster_ranges = if version >= 19 { members.u32()? as usize } else { 0 };
        // Five limits and intervals; later a sixth.
        members.skip(5 * 8 + if version >= 18 { 8 } else { 0 })?;
        if version >= 19 {
            for _array in ["fClusterRangeEnd", "fClusterSize"] {
                array::<8>(&mut members, cluster_ranges)?;
            }
        }
        if version >= 20 {
            object(&mut members)?; // fIOFeatures
        }
        Ok(Self { entries, branches: branches(&mut members, &record, 0)? })
    }
}

impl Branch {
    /// The branch below this one whose name, or its part after the last dot, is `member`.
    pub fn member(&self, member: &str) -> Option<&Branch> {
        self.branches.iter().find(|branch| branch.name.rsplit('.').next() == Some(member))
    }

    /// The entry after each basket.
    pub fn basket_ends(&self) -> impl Iterator<Item = u64> {
        self.baskets.iter().map(|basket| basket.entries.end)
    }

    /// This branch without those below it, and with only the baskets that hold some of `entries`.
    pub(super) fn part(&self, entries: &Range<u64>) -> Self {
        let first = self.baskets.partition_point(|basket| basket.entries.end <= entries.start);
        let baskets = self.baskets[first..].iter().take_while(|basket| basket.entries.start < entries.end);
        Self {
            name: self.name.clone(),
            entries: self.entries,
            entry_size: self.entry_size,
            baskets: baskets.cloned().collect(),
            ..Self::default()
        }
    }

    fn parse(cursor: &mut Cursor<'_>, record: &Cursor<'_>, depth: usize) -> Result<Self> {
        let branch = object(cursor)?;
        let (version, mut members) = (branch.version, branch.members);
        if !(10..=13).contains(&version) {
            return Err(unsupported!("a branch has class version {version}, and 10 to 13 are read"));
        }
        let (name, _title) = members.tnamed()?;
        object(&mut members)?; // TAttFill
        members.skip(3 * 4)?; // fCompress, fBasketSize, fEntryOffsetLen
        let written = members.u32()? as usize;
        members.skip(8)?; // fEntryNumber
        if version >= 13 {
            object(&mut members)?; // fIOFeatures
        }
        members.skip(4)?; // fOffset
        let slots = members.u32()? as usize;
        members.skip(4)?; // fSplitLevel
        let entries = members.u64()?;
        members.skip(if version >= 11 { 8 } else { 0 })?; // fFirstEntry
        let entry_size = members.u64()? / entries.max(1);
        members.skip(8)?; // fZipBytes
        let branches = branches(&mut members, record, depth + 1)?;
        object(&mut members)?; // fLeaves
        let kept = elements(&mut members)?.into_iter().find(|&(slot, _)| slot == written);
        let (sizes, firsts) = (array::<4>(&mut members, slots)?, array::<8>(&mut members, slots)?);
        let seeks = array::<8>(&mut members, slots)?;

        let first = |basket: usize| firsts.get(basket).map_or(entries, |&first| u64::from_be_bytes(first));
        let in_file = sizes.iter().zip(seeks).take(written).enumerate().map(|(basket, (&size, &seek))| {
            let (seek, size) = (u64::from_be_bytes(seek), u32::from_be_bytes(size));
            let home = Home::File(seek..seek.saturating_add(size.into()));
            BasketPlace { entries: first(basket)..first(basket + 1), home }
        });
        let mut baskets: Vec<_> = in_file.collect();
        if let Some((_, mut basket)) = kept.filter(|_| first(written) < entries) {
            let home = Home::Tree(Arc::new(Basket::parse_embedded(&mut basket.object)?));
            baskets.push(BasketPlace { entries: first(written)..entries, home });
        }
        Ok(Self { name, entries, entry_size, branches, baskets, ..Self::default() })
    }
}

/// Takes a `TObjArray` of branches. Kinds of branch that hold no RAW data are left out.
fn branches(cursor: &mut Cursor<'_>, record: &Cursor<'_>, depth: usize) -> Result<Vec<Branch>> {
    if depth > limits::BRANCH_DEPTH {
        return Err(malformed!("branches nest more than {} deep", limits::BRANCH_DEPTH));
    }
    let mut branches = Vec::new();
    for (_, mut element) in elements(cursor)? {
        match element.class(record)?.as_str() {
            "TBranch" => branches.push(Branch::parse(&mut element.object, record, depth)?),
            "TBranchElement" => {
                let Object { version, mut members, .. } = object(&mut element.object)?;
                let base = Branch::parse(&mut members, record, depth)?;
                let class = members.string()?;
                branches.push(Branch { class, role: Role::parse(&mut members, version)?, ..base });
            }
            _ => {}
        }
    }
    Ok(branches)
}

/// Takes a `TObjArray`, and returns the objects that it owns with their slots.
pub(super) fn elements<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<(usize, Pointee<'a>)>> {
    let mut members = object(cursor)?.members;
    members.tobject()?;
    members.string()?;
    let slots = members.u32()? as usize;
    members.skip(4)?; // fLowerBound
    let element = |slot| pointer(&mut members).map(|pointee| Some((slot, pointee?))).transpose();
    (0..slots).filter_map(element).collect()
}

/// Takes a member that points to `len` numbers of `N` bytes.
fn array<'a, const N: usize>(cursor: &mut Cursor<'a>, len: usize) -> Result<&'a [[u8; N]]> {
    let is_null = cursor.u8()? == 0;
    Ok(if is_null { &[] } else { cursor.bytes(len.saturating_mul(N))?.as_chunks().0 })
}
