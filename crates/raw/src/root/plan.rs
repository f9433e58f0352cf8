//! How to decode the entries of a branch and of those below it, worked out from the file's streamer information.

use std::sync::Arc;

use super::classes::{Class, Classes, Form, Member};
use super::members::{self, Number, Slot, values_of};
use super::tree::Branch;
use crate::error::{Problem, Result, malformed, unsupported};
use crate::limits;

/// The values of a `TBranchElement`'s `fType`, as ROOT's `tree/tree/src/TBranchElement.cxx` lists them.
const PLAIN: i32 = 0;
const SPLIT_BASE: i32 = 1;
const SPLIT_OBJECT: i32 = 2;
const VECTOR_SIZE: i32 = 4;
const MEMBER_OF_ELEMENTS: i32 = 41;

/// What to do with the bytes of one member. A number is the place of a slot.
pub(super) enum Step {
    Number {
        slot: usize,
        bytes: usize,
    },
    Text {
        sizes: usize,
        letters: usize,
    },
    Array(usize, Box<Step>),
    /// With no versions, the object is passed over.
    Object(Vec<Version>),
    /// The first version is the one that the derived class names.
    Base(Vec<Version>),
    /// The members of an object that has no header.
    Members(Vec<Step>),
    Vector {
        sizes: usize,
        element: Box<Step>,
    },
    /// Passes over a container.
    Skip,
}

pub(super) struct Version {
    pub number: u16,
    pub checksum: u32,
    pub members: Vec<Step>,
}

/// A branch that has baskets.
pub(super) struct Leaf {
    pub branch: Branch,
    pub step: Step,
    /// If it holds one member of all elements of a vector, the slot of that vector's size.
    pub size: Option<usize>,
}

pub(crate) struct Plan {
    /// A vector's size comes before the members of its elements.
    pub(super) leaves: Vec<Leaf>,
    pub(super) slots: Arc<[Slot]>,
}

impl Plan {
    pub fn new(top: &Branch, classes: &Classes<'_>) -> Result<Self> {
        let mut planner = Planner { classes, top, leaves: Vec::new(), slots: Vec::new(), steps: 0 };
        planner.branch(top, None)?;
        Ok(Self { leaves: planner.leaves, slots: planner.slots.into() })
    }

    /// Whether every object has the member.
    pub fn has(&self, path: &str) -> bool {
        members::has(&self.slots, path)
    }

    pub fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.leaves.iter().map(|leaf| &leaf.branch)
    }
}

struct Planner<'a, 'b> {
    classes: &'a Classes<'b>,
    top: &'a Branch,
    leaves: Vec<Leaf>,
    slots: Vec<Slot>,
    steps: usize,
}

/// Where a member is within the product.
#[derive(Clone, Default)]
struct Place {
    path: String,
    depth: usize,
    is_partial: bool,
}

impl Place {
    fn of(&self, member: &Member) -> Self {
        let path = match member.form {
            Form::Base { .. } => self.path.clone(),
            _ if self.path.is_empty() => member.name.clone(),
            _ => format!("{}.{}", self.path, member.name),
        };
        Self { path, depth: self.depth + 1, ..*self }
    }

    fn of_values(&self) -> Self {
        Self { path: values_of(&self.path), ..*self }
    }
}

impl<'a, 'b> Planner<'a, 'b> {
    /// `size` is the slot of the size of the vector that the branch is within.
    fn branch(&mut self, branch: &Branch, mut size: Option<usize>) -> Result<()> {
        let below_top = branch.name.strip_prefix(&self.top.name).unwrap_or(&branch.name);
        let path = below_top.trim_start_matches('.').split('[').next().unwrap_or_default();
        let place = Place { path: path.to_owned(), ..Place::default() };
        let leaf = |step, size| Leaf { branch: branch.part(&(0..u64::MAX)), step, size };
        match (branch.role.kind, size) {
            (VECTOR_SIZE, None) => {
                let slot = self.slot(&place, Number::SIZE)?;
                self.leaves.push(leaf(Step::Number { slot, bytes: Number::SIZE.bytes }, None));
                size = Some(slot);
            }
            (PLAIN, None) | (MEMBER_OF_ELEMENTS, Some(_)) if branch.branches.is_empty() => {
                let step = self.content(branch, &place)?;
                self.leaves.push(leaf(step, size));
            }
            (PLAIN | SPLIT_BASE | SPLIT_OBJECT | MEMBER_OF_ELEMENTS, _) => {}
            _ => return Err(unsupported!("the branch {} is split in an unknown way", branch.name)),
        }
        branch.branches.iter().try_for_each(|below| self.branch(below, size))
    }

    /// The step for an entry of a branch that is not split further.
    fn content(&mut self, branch: &Branch, place: &Place) -> Result<Step> {
        let role = branch.role;
        let whole = |form| Member { name: String::new(), form, repeats: 1 };
        let Ok(index) = usize::try_from(role.member) else {
            return match Form::of_container(&branch.class, 0) {
                Form::Container => {
                    let members = self.members_of(branch)?;
                    Ok(Step::Members(self.steps(&members, place, |_| true)?))
                }
                vector => self.step(&whole(vector), place),
            };
        };
        // ROOT may leave out the description of a class that is split, and a number needs none.
        if let Some(number) = Number::of_code(role.code) {
            return self.step(&whole(Form::Number(number)), place);
        }
        let members = self.members_of(branch)?;
        let member = members.get(index);
        let member = member.ok_or_else(|| malformed!("the branch {} is of no member", branch.name))?;
        let parent = place.path.rsplit_once('.').map_or("", |(parent, _)| parent);
        self.step(member, &Place { path: parent.to_owned(), ..*place }.of(member))
    }

    fn members_of(&self, branch: &Branch) -> Result<Vec<Member>> {
        let versions = self.classes.versions(&branch.class);
        let by_checksum = versions.iter().find(|class| class.checksum == branch.role.checksum);
        let class = by_checksum.or(versions.iter().find(|class| class.version == branch.role.version));
        self.classes.members(class.ok_or_else(|| undescribed(&branch.class))?)
    }

    fn steps(
        &mut self,
        members: &[Member],
        place: &Place,
        is_in_all_versions: impl Fn(&Member) -> bool,
    ) -> Result<Vec<Step>> {
        let step = |member| {
            let is_partial = place.is_partial || !is_in_all_versions(member);
            self.step(member, &Place { is_partial, ..place.of(member) })
        };
        members.iter().map(step).collect()
    }

    fn step(&mut self, member: &Member, place: &Place) -> Result<Step> {
        self.count(place)?;
        let step = match &member.form {
            &Form::Number(number) => Step::Number { slot: self.slot(place, number)?, bytes: number.bytes },
            Form::Text => Step::Text {
                sizes: self.slot(place, Number::SIZE)?,
                letters: self.slot(&place.of_values(), Number::BYTE)?,
            },
            Form::Object(class) => Step::Object(self.versions(class, place)?),
            Form::Base { version } => {
                let mut versions = self.versions(&member.name, place)?;
                versions.sort_by_key(|own| own.number != *version);
                Step::Base(versions)
            }
            &Form::Numbers(number) => {
                let element =
                    Step::Number { slot: self.slot(&place.of_values(), number)?, bytes: number.bytes };
                Step::Vector { sizes: self.slot(place, Number::SIZE)?, element: element.into() }
            }
            Form::Objects(class) => match self.versions(class, place)? {
                versions if versions.is_empty() => Step::Skip,
                versions => Step::Vector {
                    sizes: self.slot(place, Number::SIZE)?,
                    element: Step::Object(versions).into(),
                },
            },
            Form::Container => Step::Skip,
            Form::Unknown(name) => {
                return Err(unsupported!("its member {} has the type {name}, which is not read", place.path));
            }
        };
        Ok(if member.repeats == 1 { step } else { Step::Array(member.repeats, step.into()) })
    }

    fn versions(&mut self, class: &str, place: &Place) -> Result<Vec<Version>> {
        let classes = self.classes;
        let describe = |class: &'a Class<'b>| {
            self.count(place)?;
            Ok((class, classes.members(class)?))
        };
        let all: Vec<_> = classes.versions(class).into_iter().map(describe).collect::<Result<_>>()?;
        let is_in_all = |member: &Member| {
            all.iter().all(|(_, members)| members.iter().any(|own| own.name == member.name))
        };
        let version = |(class, members): &(&Class, Vec<Member>)| {
            let members = self.steps(members, place, is_in_all)?;
            Ok(Version { number: class.version, checksum: class.checksum, members })
        };
        all.iter().map(version).collect()
    }

    /// Holds the plan to its limits, since a damaged class may contain itself.
    fn count(&mut self, place: &Place) -> Result<()> {
        self.steps += 1;
        if place.depth > limits::CLASS_DEPTH {
            return Err(malformed!("its members nest more than {} deep", limits::CLASS_DEPTH));
        }
        if self.steps > limits::CLASS_MEMBERS {
            return Err(malformed!("its class has more than {} members", limits::CLASS_MEMBERS));
        }
        Ok(())
    }

    /// The versions of a class share the slot of a member.
    fn slot(&mut self, place: &Place, number: Number) -> Result<usize> {
        let slot = self.slots.iter().position(|slot| slot.path == place.path).unwrap_or(self.slots.len());
        if slot == self.slots.len() {
            self.count(place)?;
            self.slots.push(Slot { path: place.path.clone(), number, is_partial: place.is_partial });
        }
        if self.slots[slot].number != number {
            return Err(unsupported!("its member {} has two types in the file", place.path));
        }
        Ok(slot)
    }
}

fn undescribed(class: &str) -> Problem {
    unsupported!("the file has no streamer information for its class {class}")
}
