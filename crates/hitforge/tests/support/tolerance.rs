//! Comparisons in which a few rows may lie outside the tolerance, but none beyond a bound.
//!
//! Rounding can end a fit or a search one step sooner or later, and the result then moves by far more than a rounding
//! error. It must still be the same measurement.

/// The share of rows that the reference data's READMEs allow outside a tolerance.
pub const RARE: f64 = 1e-3;

/// How far a value may be from the expected one.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For all but a few rows.
    pub tolerance: f32,
    /// For those few.
    pub bound: f32,
}

/// One row's value, and the expected one.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub row: usize,
    pub ours: f32,
    pub theirs: f32,
    pub limits: Limits,
}

impl Difference {
    /// The largest of a row that has several values, among those that are expected to be finite.
    pub fn largest(row: usize, ours: &[f32], theirs: &[f32], limits: Limits) -> Option<Self> {
        let pairs = ours.iter().zip(theirs).filter(|(_, theirs)| theirs.is_finite());
        let differences = pairs.map(|(&ours, &theirs)| Self { row, ours, theirs, limits });
        differences.max_by(|a, b| a.size().total_cmp(&b.size()))
    }

    /// Infinite if a value is not a number, so that it is beyond every limit.
    fn size(&self) -> f32 {
        (self.ours - self.theirs).abs().min(f32::INFINITY)
    }
}

/// Asserts that at most a `share` of the rows is outside the tolerance, and that those are within the bound.
pub fn assert_within(what: &str, share: f64, rows: impl IntoIterator<Item = Difference>) {
    let rows = Vec::from_iter(rows);
    assert!(!rows.is_empty(), "{what}: no row was compared");
    let outside = Vec::from_iter(rows.iter().filter(|row| row.size() > row.limits.tolerance));
    println!("{what}: {} of {} rows are outside the tolerance", outside.len(), rows.len());
    for row in &outside {
        assert!(row.size() <= row.limits.bound, "{what} is beyond its bound: {row:?}");
    }
    assert!(
        outside.len() as f64 <= share * rows.len() as f64,
        "{what}: {:?}",
        &outside[..outside.len().min(5)]
    );
}
