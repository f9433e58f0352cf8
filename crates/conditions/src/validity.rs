//! When an event was taken, and for which events a record holds.

use std::fmt;
use std::ops::RangeInclusive;

use hitforge_kernels::clock::{join, split};

/// An event's place in data taking, which selects its conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub run: u32,
    pub lumi: u32,
    /// CMSSW's time stamp, `seconds << 32 | microseconds` since 1970, if the event has one.
    pub time: Option<u64>,
}

impl Moment {
    /// The first luminosity block of a run, at an unknown time.
    pub const fn run(run: u32) -> Self {
        Self { run, lumi: 1, time: None }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run {}, lumi {}", self.run, self.lumi)?;
        self.time.filter(|&time| time > 0).map_or(Ok(()), |time| write!(f, ", time {}", seconds(time)))
    }
}

fn seconds(time: u64) -> String {
    let [seconds, microseconds] = split(time);
    format!("{seconds}.{:06}", microseconds.min(999_999))
}

/// A stretch of one axis, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub first: u64,
    pub last: u64,
}

impl Span {
    pub const ALL: Self = Self { first: 0, last: u64::MAX };
    /// The times of an interval that holds only the events that have none.
    pub const NO_TIME: Self = Self { first: u64::MAX, last: 0 };

    fn contains(self, value: u64) -> bool {
        (self.first..=self.last).contains(&value)
    }

    fn within(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), last: self.last.min(other.last) }
    }
}

/// An interval of validity: a range of luminosity blocks and a range of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Validity {
    pub(crate) lumis: Span,
    pub(crate) times: Span,
}

impl Validity {
    pub const ALWAYS: Self = Self { lumis: Span::ALL, times: Span::ALL };

    pub fn runs(runs: RangeInclusive<u32>) -> Self {
        Self::lumis([*runs.start(), 0]..=[*runs.end(), u32::MAX])
    }

    /// Valid from one `[run, lumi]` to another.
    pub fn lumis(lumis: RangeInclusive<[u32; 2]>) -> Self {
        Self { lumis: Span { first: join(*lumis.start()), last: join(*lumis.end()) }, ..Self::ALWAYS }
    }

    /// Valid from one time stamp (`seconds << 32 | microseconds`) to another.
    pub fn times(times: RangeInclusive<u64>) -> Self {
        Self { times: Span { first: *times.start(), last: *times.end() }, ..Self::ALWAYS }
    }

    /// Whether an event lies inside. One with no time lies only in intervals that hold at all times.
    pub fn contains(&self, moment: Moment) -> bool {
        self.contains_lumi(moment)
            && moment
                .time
                .map_or(matches!(self.times, Span::ALL | Span::NO_TIME), |time| self.times.contains(time))
    }

    /// The smallest interval that is sure to hold an event.
    pub(crate) fn around(moment: Moment) -> Self {
        let lumi = [moment.run, moment.lumi];
        Self::lumis(lumi..=lumi).within(moment.time.map_or(Self::ALWAYS, |time| Self::times(time..=time)))
    }

    pub(crate) fn start(&self) -> Moment {
        let [run, lumi] = split(self.lumis.first);
        Moment { run, lumi, time: Some(self.times.first) }
    }

    /// The pieces that are left of it without `taken`, which holds its start: later blocks, then later times.
    pub(crate) fn beyond(self, taken: Self) -> impl Iterator<Item = Self> {
        let after = |span: Span| span.last.checked_add(1).map(|first| Span { first, last: u64::MAX });
        let later_lumis = after(taken.lumis).map(|lumis| Self { lumis, times: Span::ALL });
        let later_times = after(taken.times).map(|times| Self { lumis: taken.lumis, times });
        let pieces = [later_lumis, later_times].into_iter().flatten();
        pieces.map(move |piece| piece.within(self)).filter(|piece| !piece.is_empty())
    }

    pub(crate) fn contains_lumi(&self, moment: Moment) -> bool {
        self.lumis.contains(join([moment.run, moment.lumi]))
    }

    /// The part that is also inside `other`.
    #[must_use]
    pub fn within(self, other: Self) -> Self {
        Self { lumis: self.lumis.within(other.lumis), times: self.times.within(other.times) }
    }

    /// The smallest interval that holds both.
    pub(crate) fn spanning(self, other: Self) -> Self {
        let both = |a: Span, b: Span| Span { first: a.first.min(b.first), last: a.last.max(b.last) };
        Self { lumis: both(self.lumis, other.lumis), times: both(self.times, other.times) }
    }

    /// Whether no event can lie inside.
    pub fn is_empty(&self) -> bool {
        self.lumis.first > self.lumis.last || self.times.first > self.times.last
    }

    /// The first and last run, if the range of luminosity blocks is made of whole runs.
    pub(crate) fn whole_runs(&self) -> Option<[u32; 2]> {
        match (split(self.lumis.first), split(self.lumis.last)) {
            ([first, 0], [last, u32::MAX]) => Some([first, last]),
            _ => None,
        }
    }
}

impl fmt::Display for Validity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |axis: &str, span: Span, end: &dyn Fn(u64) -> String| match span {
            Span::ALL => None,
            Span { first, last: u64::MAX } => Some(format!("{axis} from {}", end(first))),
            Span { first, last } => Some(format!("{axis} {} to {}", end(first), end(last))),
        };
        let lumis = match self.whole_runs() {
            Some(_) => describe("runs", self.lumis, &|end| split(end)[0].to_string()),
            None => describe("lumis", self.lumis, &|end| split(end).map(|part| part.to_string()).join(":")),
        };
        match (lumis, describe("times", self.times, &seconds)) {
            (None, None) => f.write_str("always"),
            (Some(one), None) | (None, Some(one)) => f.write_str(&one),
            (Some(lumis), Some(times)) => write!(f, "{lumis}, {times}"),
        }
    }
}
