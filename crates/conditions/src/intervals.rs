//! Intervals of validity, kept so that one is found among many in logarithmic time.

use std::ops::Range;

use crate::{Invalid, Validity};

/// Values for intervals that do not overlap.
///
/// An interval has two axes, so one order cannot find it. The sorted list is read as a binary tree instead: the middle
/// of each range is its root, and knows the smallest interval that holds the whole range.
#[derive(Clone)]
pub(crate) struct Intervals<T> {
    entries: Vec<(Validity, T)>,
    bounds: Vec<Validity>,
}

impl<T> Intervals<T> {
    pub fn new(mut entries: Vec<(Validity, T)>) -> Result<Self, Invalid> {
        entries.sort_by_key(|(validity, _)| *validity);
        let mut bounds: Vec<_> = entries.iter().map(|(validity, _)| *validity).collect();
        widen(&mut bounds);
        let intervals = Self { entries, bounds };
        for (own, _) in &intervals.entries {
            let cause = match intervals.overlapping(*own)[..] {
                [] => format!("its interval ({own}) ends before it begins"),
                [_] => continue,
                [(first, _), (second, _), ..] => format!("two of its intervals overlap ({first}; {second})"),
            };
            return Err(Invalid::new(cause));
        }
        Ok(intervals)
    }

    /// One value for all events.
    pub fn always(value: T) -> Self {
        Self { entries: vec![(Validity::ALWAYS, value)], bounds: vec![Validity::ALWAYS] }
    }

    pub fn all(&self) -> &[(Validity, T)] {
        &self.entries
    }

    /// Their number and their extent, in words.
    pub fn describe(&self) -> String {
        match (
            self.entries.len(),
            self.entries.iter().map(|(validity, _)| *validity).reduce(Validity::spanning),
        ) {
            (1, Some(span)) => span.to_string(),
            (count, Some(span)) => format!("{count} intervals, {span}"),
            (_, None) => "no intervals".to_owned(),
        }
    }

    /// Those that reach into `range`, in order.
    pub fn overlapping(&self, range: Validity) -> Vec<&(Validity, T)> {
        let mut found = Vec::new();
        self.search(0..self.entries.len(), range, &mut found);
        found
    }

    fn search<'a>(&'a self, places: Range<usize>, range: Validity, found: &mut Vec<&'a (Validity, T)>) {
        let root = places.start + places.len() / 2;
        if places.is_empty() || self.bounds[root].within(range).is_empty() {
            return;
        }
        self.search(places.start..root, range, found);
        found.extend(Some(&self.entries[root]).filter(|(own, _)| !own.within(range).is_empty()));
        self.search(root + 1..places.end, range, found);
    }
}

/// Widens the root of each range to hold all of that range, and returns the topmost one.
fn widen(bounds: &mut [Validity]) -> Option<Validity> {
    let (before, rest) = bounds.split_at_mut(bounds.len() / 2);
    let (root, after) = rest.split_first_mut()?;
    *root = [widen(before), widen(after)].into_iter().flatten().fold(*root, Validity::spanning);
    Some(*root)
}
