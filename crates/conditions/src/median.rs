//! The median, by which a whole table is judged: single channels may well be odd.

/// The middle one of the finite `values`, or the upper of the two in the middle.
pub(crate) fn median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    let mut values: Vec<_> = values.into_iter().filter(|value| value.is_finite()).collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f32::total_cmp).1)
}
