//! One tag as the source of one record. Nothing of it is fetched before an event needs it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use hitforge_pool::lock;

use super::Binding;
use super::copy::{has_lost_times, recipe};
use super::groups::Groups;
use super::store::{Axis, GlobalTag, Store};
use crate::intervals::Intervals;
use crate::layer::Supply;
use crate::source::quoted;
use crate::{Error, Result, Validity};

/// How many intervals of one record may be asked of a server at once. The laser has some 30 a day, of 1 MB each.
const MOST_REMOTE_INTERVALS: usize = 1000;

/// A global tag, with the names of those of its tags that serve our records.
pub(super) struct Family {
    pub global_tag: GlobalTag,
    pub tags: Vec<String>,
}

pub(crate) struct History {
    store: Arc<dyn Store>,
    binding: &'static Binding,
    tag: String,
    family: Option<Arc<Family>>,
    state: Mutex<Option<State>>,
}

enum State {
    Open(Fetched),
    /// Why the tag cannot be used.
    Refused(String),
}

struct Fetched {
    groups: Groups,
    /// The events that the tag can know of: those up to the snapshot, and to the end of the copy.
    known: Validity,
    intervals: BTreeMap<usize, Intervals<String>>,
}

impl History {
    pub(super) fn new(
        store: Arc<dyn Store>,
        binding: &'static Binding,
        tag: &str,
        family: Option<Arc<Family>>,
    ) -> Self {
        Self { store, binding, tag: tag.to_owned(), family, state: Mutex::default() }
    }

    pub fn is_remote(&self) -> bool {
        self.store.is_remote()
    }

    /// The intervals that reach into `range`, in order. Once there are `enough`, no further group is fetched.
    pub fn overlapping(&self, range: Validity, enough: usize) -> Result<Vec<(Validity, Supply)>> {
        self.with_state(|state| {
            let fetched = match state {
                State::Open(fetched) => fetched,
                State::Refused(cause) => return Ok(vec![(Validity::ALWAYS, Supply::Refusal(cause.clone()))]),
            };
            let known = fetched.known;
            let reaches = |group: &usize| !fetched.groups.span(*group).within(range).is_empty();
            let groups: Vec<_> = (0..fetched.groups.starts.len()).filter(reaches).take(enough).collect();
            self.check_count(groups.len(), fetched.groups.axis)?;
            let mut found = Vec::new();
            for group in groups {
                if found.len() >= enough {
                    break;
                }
                let intervals = self.group(fetched, group)?.overlapping(range);
                found.extend(intervals.into_iter().map(|(validity, hash)| {
                    let store = Arc::clone(&self.store);
                    (*validity, Supply::Payload { store, binding: self.binding, hash: hash.clone(), known })
                }));
                self.check_count(found.len().min(enough), fetched.groups.axis)?;
            }
            Ok(found)
        })
    }

    /// The tag's name, and its intervals in words. Of several groups none is fetched.
    pub fn describe(&self) -> Result<String> {
        self.with_state(|state| {
            let fetched = match state {
                State::Open(fetched) => fetched,
                State::Refused(cause) => return Ok(cause.clone()),
            };
            let intervals = match fetched.groups.starts.len() {
                0 => "no intervals".to_owned(),
                1 => self.group(fetched, 0)?.describe(),
                count => {
                    let span = fetched.groups.span(0).spanning(fetched.groups.span(count - 1));
                    format!("{count} or more intervals, {span}")
                }
            };
            Ok(format!("{}: {intervals}", self.tag))
        })
    }

    fn check_count(&self, intervals: usize, axis: Axis) -> Result<()> {
        if intervals <= MOST_REMOTE_INTERVALS || !self.is_remote() {
            return Ok(());
        }
        let record = self.binding.kind.name;
        Err(Error::TooManyIntervals { record, limit: MOST_REMOTE_INTERVALS, by_time: axis == Axis::Time })
    }

    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        match &mut *lock(&self.state) {
            Some(state) => work(state),
            empty => work(empty.insert(self.open()?)),
        }
    }

    fn open(&self) -> Result<State> {
        let store = &*self.store;
        let Some(tag) = store.tag(&self.tag)? else {
            let holder = if store.is_remote() { "service" } else { "file" };
            return Ok(State::Refused(format!(
                "the global tag names {}, which the {holder} lacks",
                self.tag
            )));
        };
        let global_tag = self.family.as_ref().map(|family| &family.global_tag);
        let copy_end = store.copy_end(&tag)?;
        let groups = Groups::fetch(store, tag, global_tag.and_then(|own| own.snapshot.as_deref()))?;
        let copied = copy_end.map_or(Validity::ALWAYS, |end| end.known(groups.axis));
        let known = global_tag.map_or(Validity::ALWAYS, |own| own.known.within(copied));

        // A copy that has lost its times has at most one group.
        let mut intervals = BTreeMap::new();
        if !store.is_remote() && groups.axis == Axis::Time && groups.starts.len() <= 1 {
            let rows = if groups.starts.is_empty() { Vec::new() } else { groups.rows(store, 0)? };
            if has_lost_times(rows.last().map(|(since, _)| *since), copy_end) {
                return Ok(State::Refused(self.lost_times()?));
            }
            intervals.insert(0, self.sorted(groups.intervals(0, rows))?);
        }
        Ok(State::Open(Fetched { groups, known, intervals }))
    }

    fn group<'a>(&self, fetched: &'a mut Fetched, group: usize) -> Result<&'a Intervals<String>> {
        if !fetched.intervals.contains_key(&group) {
            let rows = fetched.groups.rows(&*self.store, group)?;
            fetched.intervals.insert(group, self.sorted(fetched.groups.intervals(group, rows))?);
        }
        Ok(&fetched.intervals[&group])
    }

    fn sorted(&self, intervals: Vec<(Validity, String)>) -> Result<Intervals<String>> {
        Intervals::new(intervals).map_err(self.binding.kind.invalid(self.store.source_of(&self.tag)))
    }

    /// Why the tag is refused, and how to copy it and the others of its kind.
    fn lost_times(&self) -> Result<String> {
        let own = std::slice::from_ref(&self.tag);
        let mut by_time = Vec::new();
        for name in self.family.as_ref().map_or(own, |family| &family.tags) {
            let tag = self.store.tag(name)?;
            if tag.is_some_and(|tag| tag.axis(&*self.store).is_ok_and(|axis| axis == Axis::Time)) {
                by_time.push(quoted(name));
            }
        }
        let global_tag = quoted(self.family.as_ref().map_or("GLOBAL_TAG", |family| &family.global_tag.name));
        Ok(format!(
            "the tag {} counts by time and has lost its intervals, as happens when `conddb copy` is given runs as --from \
             and --to. {}",
            self.tag,
            recipe(&global_tag, &format!("each of the tags {}", by_time.join(", ")))
        ))
    }
}
