//! Compares one field of matched rows.

use std::cmp::Reverse;
use std::fmt::Debug;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use hitforge_runtime::Number;
use serde::Serialize;

use super::rows::{Place, Side};
use super::tolerance::Tolerance;
use crate::histogram::{Bins, Histogram};
use crate::part::Part;
use crate::tally::{Mean, Merge, at, merge_fields};

pub(super) const SIZES: Bins = Bins::decades(-12, 10, 5);

#[derive(Clone, Debug, Serialize)]
pub struct Largest {
    /// Its magnitude. It is infinite between texts, between lists of different lengths, and from what is not a number.
    pub size: f64,
    /// The row, and of several the first.
    pub place: Place,
    pub values: [String; 2],
}

impl Merge for Option<Largest> {
    fn merge(&mut self, other: Self) {
        // Sizes are never negative, so their bits are in order.
        *self =
            self.take().into_iter().chain(other).max_by_key(|own| (own.size.to_bits(), Reverse(own.place)));
    }
}

/// How one field differs between matched rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Field {
    pub differing: u64,
    /// The rows in which it differs, but within its tolerance.
    pub tolerated: u64,
    /// The largest difference in either.
    pub largest: Option<Largest>,
    /// Whether its type is a floating-point one, which decides the tolerances that apply.
    #[serde(skip)]
    pub(super) is_float: bool,
    #[serde(skip)]
    pub(super) sizes: Histogram,
    /// B less A where they differ, by the dense index of the collection's part.
    #[serde(skip)]
    pub(super) shifts: Vec<Mean>,
}

merge_fields!(Field: differing, tolerated, largest, is_float, sizes, shifts);

/// Which elements of a flat column belong to each row.
enum Spans<'a> {
    Fixed(usize),
    Offsets(&'a [i32]),
}

impl<'a> Spans<'a> {
    fn of(column: &'a ArrayRef) -> (Self, &'a ArrayRef) {
        if let Some(lists) = column.as_list_opt::<i32>() {
            (Self::Offsets(lists.value_offsets()), lists.values())
        } else if let Some(lists) = column.as_fixed_size_list_opt() {
            (Self::Fixed(lists.value_length() as usize), lists.values())
        } else {
            (Self::Fixed(1), column)
        }
    }

    fn row(&self, row: usize) -> Range<usize> {
        match *self {
            Self::Fixed(width) => row * width..(row + 1) * width,
            Self::Offsets(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
        }
    }
}

/// The rows of one event that both files have.
pub(super) struct Matched<'a> {
    /// Their places in A and in B.
    pub pairs: Vec<[usize; 2]>,
    pub side_a: &'a Side,
    /// Whether to keep the sums for the plots.
    pub is_drawn: bool,
    /// For each row of A, whether a field is beyond its tolerance.
    pub differing: Vec<bool>,
    /// For each row of A, whether a field is beyond its bound too.
    pub beyond_bounds: Vec<bool>,
}

/// A field's rows in both files, and what to do with them.
struct Task<'a, 'b> {
    spans: [Spans<'a>; 2],
    tolerance: Tolerance,
    mapped: Option<Part>,
    rows: &'a mut Matched<'b>,
}

/// How a field differs in one row.
#[derive(Clone, Copy)]
struct Gap {
    /// B less A.
    change: f64,
    beyond_tolerance: bool,
    beyond_bound: bool,
}

impl Gap {
    const OF_LENGTHS: Self = Self { change: f64::INFINITY, beyond_tolerance: true, beyond_bound: true };

    /// The minimum takes what is not a number to infinity.
    fn size(self) -> f64 {
        self.change.abs().min(f64::INFINITY)
    }

    /// That of a list which has both.
    fn and(self, other: Self) -> Self {
        Self {
            change: self.size().max(other.size()),
            beyond_tolerance: self.beyond_tolerance | other.beyond_tolerance,
            beyond_bound: self.beyond_bound | other.beyond_bound,
        }
    }
}

impl Field {
    /// Compares the `rows`, and marks those that differ. It fails if the types do not agree.
    pub(super) fn add(
        &mut self,
        columns: [&ArrayRef; 2],
        tolerance: impl Fn(bool) -> Tolerance,
        mapped: Option<Part>,
        rows: &mut Matched,
    ) -> Option<()> {
        let [(spans_a, a), (spans_b, b)] = columns.map(Spans::of);
        self.is_float = a.data_type().is_floating();
        let tolerance = tolerance(self.is_float);
        let task = Task { spans: [spans_a, spans_b], tolerance, mapped, rows };
        match a.data_type() {
            DataType::UInt8 => self.numbers::<u8>(task, a, b, f64::from),
            DataType::UInt16 => self.numbers::<u16>(task, a, b, f64::from),
            DataType::UInt32 => self.numbers::<u32>(task, a, b, f64::from),
            DataType::UInt64 => self.numbers::<u64>(task, a, b, |value| value as f64),
            DataType::Int8 => self.numbers::<i8>(task, a, b, f64::from),
            DataType::Int16 => self.numbers::<i16>(task, a, b, f64::from),
            DataType::Int32 => self.numbers::<i32>(task, a, b, f64::from),
            DataType::Float32 => self.numbers::<f32>(task, a, b, f64::from),
            DataType::Boolean => {
                let [a, b] = [a.as_boolean(), b.as_boolean_opt()?].map(|all| Vec::from_iter(all.values()));
                self.values(task, [&a, &b], |a, b| a == b, f64::from)
            }
            _ => {
                let [a, b] = [a.as_string_opt::<i32>()?, b.as_string_opt()?].map(Vec::from_iter);
                let [a, b] = [a, b].map(|all| Vec::from_iter(all.into_iter().map(Option::unwrap_or_default)));
                self.values(task, [&a, &b], |a, b| a == b, |_| f64::NAN)
            }
        }
    }

    fn numbers<T: Number>(
        &mut self,
        task: Task,
        a: &ArrayRef,
        b: &ArrayRef,
        number: impl Fn(T) -> f64,
    ) -> Option<()> {
        let [a, b] = [a.as_primitive_opt::<T::Arrow>()?, b.as_primitive_opt()?];
        self.values(task, [a.values(), b.values()], T::is_eq, number)
    }

    fn values<T: Copy + Debug>(
        &mut self,
        task: Task,
        [all_a, all_b]: [&[T]; 2],
        same_bits: impl Fn(T, T) -> bool,
        number: impl Fn(T) -> f64,
    ) -> Option<()> {
        let Task { spans, tolerance, mapped, rows: matched } = task;
        let rows = |[a, b]: [usize; 2]| [&all_a[spans[0].row(a)], &all_b[spans[1].row(b)]];
        let gap = |a: T, b: T| {
            let numbers = (!same_bits(a, b)).then(|| (number(a), number(b)));
            numbers.map(|(a, b)| {
                let beyond_tolerance = !tolerance.allows(a, b);
                Gap {
                    change: b - a,
                    beyond_tolerance,
                    beyond_bound: beyond_tolerance && !tolerance.bounds(a, b),
                }
            })
        };
        let largest = match spans {
            [Spans::Fixed(1), Spans::Fixed(1)] => {
                self.count(matched, mapped, |[a, b]| gap(all_a[a], all_b[b]))
            }
            _ => self.count(matched, None, |pair| match rows(pair) {
                [a, b] if a.len() != b.len() => Some(Gap::OF_LENGTHS),
                [a, b] => a.iter().zip(b).filter_map(|(&a, &b)| gap(a, b)).reduce(Gap::and),
            }),
        };
        let words =
            |values: &[T]| if let [value] = values { format!("{value:?}") } else { format!("{values:?}") };
        let describe = |(size, pair): (f64, [usize; 2])| Largest {
            size,
            place: matched.side_a.place(pair[0]),
            values: rows(pair).map(words),
        };
        self.largest.merge(largest.map(describe));
        Some(())
    }

    /// Counts the pairs of rows that have a `gap`, and gives the first of the largest with its size.
    fn count(
        &mut self,
        rows: &mut Matched,
        mapped: Option<Part>,
        gap: impl Fn([usize; 2]) -> Option<Gap>,
    ) -> Option<(f64, [usize; 2])> {
        let (mut largest, mut gaps, mut beyond) = (None, 0, 0);
        for &pair in &rows.pairs {
            let Some(gap) = gap(pair) else { continue };
            gaps += 1;
            beyond += u64::from(gap.beyond_tolerance);
            rows.differing[pair[0]] |= gap.beyond_tolerance;
            rows.beyond_bounds[pair[0]] |= gap.beyond_bound;
            if largest.is_none_or(|(most, _)| gap.size() > most) {
                largest = Some((gap.size(), pair));
            }
            if rows.is_drawn {
                self.sizes.add(SIZES, gap.size());
                let channel = mapped.and_then(|part| part.index(rows.side_a.det_id(pair[0])));
                if let Some(channel) = channel.filter(|_| gap.change.is_finite()) {
                    at(&mut self.shifts, channel).add(gap.change);
                }
            }
        }
        self.differing += beyond;
        self.tolerated += gaps - beyond;
        largest
    }
}
