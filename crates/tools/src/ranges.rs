//! Sets of numbers, such as FED ids, as ranges.

use std::fmt::Display;

/// How many ranges a line names.
const RANGES_NAMED: usize = 6;

/// Rising numbers as ranges that include both ends.
pub(crate) fn ranges(numbers: impl IntoIterator<Item = impl Into<u32>>) -> Vec<[u32; 2]> {
    let numbers: Vec<u32> = numbers.into_iter().map(Into::into).collect();
    numbers.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[run.len() - 1]]).collect()
}

/// The first few ranges, as `1-5, 8`.
pub(crate) fn spans<T: Display + PartialEq>(ranges: &[[T; 2]]) -> String {
    let span =
        |[first, last]: &[T; 2]| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let more = (ranges.len() > RANGES_NAMED).then(|| "...".to_owned());
    ranges.iter().take(RANGES_NAMED).map(span).chain(more).collect::<Vec<_>>().join(", ")
}
