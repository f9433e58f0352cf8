//! The columns of a table: their names, types and allowed values.

use std::ops::Range;

use crate::{Element, Scalar};

/// One member of the constants of a channel: a number, or a fixed array of numbers.
///
/// Floating-point values must be finite unless the column is [`unchecked`](Self::unchecked).
#[derive(Clone, Copy, Debug)]
pub struct Column {
    name: &'static str,
    element: Element,
    shape: &'static [usize],
    rule: Rule,
}

#[derive(Clone, Copy, Debug)]
enum Rule {
    Any,
    Finite,
    NotNegative,
    Positive,
    /// A test of all its numbers together, and what that asks for.
    Holds(fn(&[f32]) -> bool, &'static str),
}

impl Column {
    /// One number. Other names that a header may give it follow the first, after `|`.
    pub const fn of<T: Scalar>(name: &'static str) -> Self {
        Self { name, element: T::ELEMENT, shape: &[], rule: Rule::Finite }
    }

    /// An array of numbers, which a header calls `name_0`, `name_1` and so on.
    #[must_use]
    pub const fn shaped(self, shape: &'static [usize]) -> Self {
        Self { shape, ..self }
    }

    /// Only values above 0 are usable.
    #[must_use]
    pub const fn positive(self) -> Self {
        Self { rule: Rule::Positive, ..self }
    }

    /// Only values of 0 and above are usable.
    #[must_use]
    pub const fn not_negative(self) -> Self {
        Self { rule: Rule::NotNegative, ..self }
    }

    /// Only finite `f32`s for which `holds` is true are usable. `expected` completes "it must be".
    #[must_use]
    pub(crate) const fn such_that(self, holds: fn(&[f32]) -> bool, expected: &'static str) -> Self {
        assert!(matches!(self.element, Element::F32));
        Self { rule: Rule::Holds(holds, expected), ..self }
    }

    /// Any value is kept, because the reconstruction flags the unusable ones itself.
    #[must_use]
    pub const fn unchecked(self) -> Self {
        Self { rule: Rule::Any, ..self }
    }

    pub fn name(&self) -> &'static str {
        own_name(self.name)
    }

    pub(crate) fn element(&self) -> Element {
        self.element
    }

    pub(crate) fn shape(&self) -> &'static [usize] {
        self.shape
    }

    pub(crate) const fn count(&self) -> usize {
        let (mut count, mut axis) = (1, 0);
        while axis < self.shape.len() {
            count *= self.shape[axis];
            axis += 1;
        }
        count
    }

    /// The name of each of its numbers in a header.
    pub(crate) fn headings(&self) -> impl Iterator<Item = String> {
        (0..self.count()).map(|index| match self.shape {
            [] => self.name.to_owned(),
            _ => format!("{}_{index}", self.name()),
        })
    }

    /// What is wrong with the values of one channel, if anything.
    pub(crate) fn fault(&self, bytes: &[u8]) -> Option<String> {
        match self.rule {
            Rule::Any => None,
            Rule::Finite => self.below(f64::MIN, "finite", bytes),
            Rule::NotNegative => self.below(0.0, "0 or more", bytes),
            Rule::Positive => self.below(f32::MIN_POSITIVE.into(), "above 0", bytes),
            Rule::Holds(holds, expected) => self.below(f64::MIN, "finite", bytes).or_else(|| {
                (!holds(bytemuck::cast_slice(bytes))).then(|| format!("{} must be {expected}", self.name()))
            }),
        }
    }

    /// Names the first value that is below `lowest` or not finite.
    fn below(&self, lowest: f64, expected: &str, bytes: &[u8]) -> Option<String> {
        // Nearly all constants are sound f32s, millions of them, so that case is a loop without branches.
        if self.element == Element::F32 {
            let usable = (lowest as f32).max(f32::MIN)..=f32::MAX;
            let values = bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value));
            if values.fold(true, |all, value| all & usable.contains(&value)) {
                return None;
            }
        }
        let mut values = bytes.chunks_exact(self.element.size());
        let bad = values.find(|value| !(lowest..=f64::MAX).contains(&self.element.to_f64(value)))?;
        Some(format!("{} is {} and must be {expected}", self.name(), self.element.format(bad)))
    }
}

/// The first of several names joined by `|`.
pub(crate) fn own_name(names: &str) -> &str {
    names.split_once('|').map_or(names, |(first, _)| first)
}

/// Each column, with the bytes that it takes in the constants of a channel.
pub(crate) fn layout(columns: &[Column]) -> impl Iterator<Item = (&Column, Range<usize>)> {
    columns.iter().scan(0, |end, column| {
        let start = *end;
        *end += column.count() * column.element.size();
        Some((column, start..*end))
    })
}
