//! The checks that settings share, and their messages.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use crate::{Error, Result};

pub const FINITE: RangeInclusive<f32> = f32::MIN..=f32::MAX;
pub const NOT_NEGATIVE: RangeInclusive<f32> = 0.0..=f32::MAX;

pub fn wrong(table: &str, key: &str, value: impl Debug, why: &str) -> Error {
    setting(table, key, value, false, why)
}

pub fn wrong_entry(table: &str, key: &str, entry: impl Debug, why: &str) -> Error {
    setting(table, key, entry, true, why)
}

fn setting(table: &str, key: &str, value: impl Debug, is_entry: bool, why: &str) -> Error {
    let key = format!("{table}.{key}");
    Error::Setting { key, value: format!("{value:?}"), is_entry, expected: why.to_owned() }
}

pub fn within(table: &str, key: &str, value: f32, range: RangeInclusive<f32>) -> Result<()> {
    if range.contains(&value) { Ok(()) } else { Err(wrong(table, key, value, &rule(range))) }
}

pub fn each_within(table: &str, key: &str, values: &[f32], range: RangeInclusive<f32>) -> Result<()> {
    let outside = values.iter().find(|value| !range.contains(value));
    outside.map_or(Ok(()), |value| Err(wrong_entry(table, key, value, &rule(range))))
}

pub fn limits(table: &str, key: &str, limits: [f32; 2], range: RangeInclusive<f32>) -> Result<()> {
    each_within(table, key, &limits, range)?;
    if limits[0] < limits[1] {
        Ok(())
    } else {
        Err(wrong(table, key, limits, "the first must be below the second"))
    }
}

fn rule(range: RangeInclusive<f32>) -> String {
    match range.into_inner() {
        (f32::MIN, f32::MAX) => "it must be finite".to_owned(),
        (least, f32::MAX) => format!("it must be finite, and at least {least}"),
        (least, most) => format!("it must be from {least} to {most}"),
    }
}

/// The one of `all` that is called `name`, in any case. `what` is the word for them.
pub fn named<T: Copy, const N: usize>(
    what: &'static str,
    all: [T; N],
    name_of: fn(T) -> &'static str,
    name: &str,
) -> Result<T> {
    let unknown = || Error::UnknownName { what, name: name.to_owned(), known: all.map(name_of).into() };
    all.into_iter().find(|&one| name_of(one).eq_ignore_ascii_case(name)).ok_or_else(unknown)
}
