//! Text tables, as people and spreadsheets save them.
//!
//! Fields are separated by blanks, tabs, commas or semicolons, and may be quoted. `#` starts a
//! comment. The lines before the first row of numbers are the preamble: titles, units and perhaps a
//! header, which counts when it names the columns that a record needs. A line among the data that
//! is not data is never passed over, unless it repeats the preamble (files joined with `cat`).

mod field;
mod row;
mod split;

use std::borrow::Cow;
use std::collections::HashSet;

pub use field::Field;
pub use row::Row;
pub(crate) use row::Width;

use crate::Invalid;
use crate::column::own_name;

/// The longest real line, a trigger look-up table, has 5 KiB.
const MAX_LINE_BYTES: usize = 1 << 20;
/// Titles and headers before the data, comments aside.
const MAX_TITLES: usize = 1000;

/// The text of a table.
pub struct Text<'a>(Cow<'a, str>);

impl<'a> Text<'a> {
    /// Takes UTF-8, or UTF-16 with a byte-order mark.
    pub fn decode(bytes: &'a [u8]) -> Self {
        Self(encoding_rs::UTF_8.decode(bytes).0)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Refuses what is no table at all, before memory is spent on it.
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        let cause = if self.0.contains('\0') {
            "this is no text table; save it as plain text or CSV".to_owned()
        } else if self.0.trim().is_empty() {
            "the file is empty".to_owned()
        } else if self.numbered_lines().any(|(line, _)| line.len() > MAX_LINE_BYTES) {
            format!("a line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)
        } else if self.preamble().filter(|row| !row.is_comment()).nth(MAX_TITLES).is_some() {
            format!("none of the first {MAX_TITLES} lines is a row of numbers")
        } else {
            return Ok(());
        };
        Err(Invalid::new(cause))
    }

    /// Every line as it stands, with its number. Any line end counts.
    pub(crate) fn numbered_lines(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')).zip(1..)
    }

    /// Every line that has fields, comments included.
    fn lines(&self) -> impl Iterator<Item = Row<'_>> {
        self.numbered_lines().map(|(text, line)| Row::split(text, line)).filter(|row| !row.is_empty())
    }

    /// The comments, titles and header before the first row of data, without their `#`.
    pub fn preamble(&self) -> impl Iterator<Item = Row<'_>> {
        self.lines().take_while(|row| !row.is_data(&[]))
    }

    /// The rows of data, with their fields in the order of the file.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.data(&[])
    }

    /// The rows of data, with the columns `names` first and in that order if a header names them all.
    /// A column's other names follow its first, after `|`. Letter case and punctuation do not count.
    pub fn rows_by(&self, names: &[&str]) -> Result<impl Iterator<Item = Row<'_>>, Invalid> {
        self.keyed_rows(&[&[]], &[], names)
    }

    /// Whether a header names all of these columns.
    pub fn has_columns(&self, names: &[&str]) -> bool {
        self.headers(&[]).iter().any(|header| header.find_all(names).is_some())
    }

    /// The first row of data. A line just before it that may be one too is taken for one, so that it is
    /// refused rather than lost.
    fn first_row(&self, words: &[&str]) -> Option<Row<'_>> {
        let mut previous: Option<Row> = None;
        for row in self.lines() {
            if row.is_data(words) {
                return Some(previous.filter(|previous| previous.may_precede(&row)).unwrap_or(row));
            }
            previous = Some(row);
        }
        None
    }

    fn data(&self, words: &'static [&str]) -> impl Iterator<Item = Row<'_>> {
        let (start, indent) = self.first_row(words).map_or((usize::MAX, 0), |row| (row.line(), row.indent()));
        let mut preamble = HashSet::new();
        self.lines().filter(|row| !row.is_comment()).filter_map(move |mut row| {
            if row.line() < start {
                preamble.insert(row.text());
            }
            row.unindent(indent);
            (!preamble.contains(row.text())).then_some(row)
        })
    }

    /// The lines of the preamble that could be the header, the nearest to the data first.
    fn headers(&self, words: &'static [&str]) -> Vec<Header> {
        let Some(first) = self.first_row(words) else { return Vec::new() };
        let (indent, width) = (first.indent(), first.len() - first.indent());
        let preamble = self.lines().take_while(|row| row.line() < first.line());
        let header = |mut row: Row| {
            row.unindent(indent);
            (row.len() == width)
                .then(|| Header { line: row.line(), names: row.fields().map(simplify).collect() })
        };
        let mut headers: Vec<_> = preamble
            .filter_map(|row| row.as_header().into_iter().find_map(header))
            .take(MAX_TITLES)
            .collect();
        headers.reverse();
        headers
    }

    /// The rows of data, arranged as one of the sets of `keys`, then the `values`, then the rest.
    pub(crate) fn keyed_rows<'t, S: AsRef<str>>(
        &'t self,
        keys: &[&[&str]],
        words: &'static [&str],
        values: &[S],
    ) -> Result<impl Iterator<Item = Row<'t>> + use<'t, 'a, S>, Invalid> {
        let values: Vec<_> = values.iter().map(AsRef::as_ref).collect();
        let order = self.headers(words).iter().find_map(|header| header.order(keys, &values)).transpose()?;
        Ok(self.data(words).map(move |row| match &order {
            Some(order) => row.arranged(order),
            None => row,
        }))
    }
}

struct Header {
    line: usize,
    names: Vec<String>,
}

impl Header {
    fn find(&self, names: &str) -> Option<usize> {
        names.split('|').map(simplify).find_map(|name| self.names.iter().position(|own| *own == name))
    }

    fn find_all(&self, names: &[&str]) -> Option<Vec<usize>> {
        names.iter().map(|name| self.find(name)).collect()
    }

    /// The order in which to take the columns, if this header tells. Values whose names are unknown
    /// are taken as they stand, unless a known name shows that to be wrong.
    fn order(&self, keys: &[&[&str]], values: &[&str]) -> Option<Result<Vec<usize>, Invalid>> {
        let mut order = keys.iter().find_map(|key| self.find_all(key))?;
        let key_width = order.len();
        match self.find_all(values) {
            Some(columns) => order.extend(columns),
            None if key_width == 0 && values.iter().filter_map(|name| self.find(name)).count() < 2 => {
                return None;
            }
            None => {}
        }
        let key_columns: Vec<_> = keys.iter().copied().flatten().filter_map(|name| self.find(name)).collect();
        let mut rest: Vec<_> = (0..self.names.len()).filter(|column| !order.contains(column)).collect();
        // The other ways to name the channel, and the unnamed index of a data frame, are not values.
        rest.sort_by_key(|column| key_columns.contains(column) || self.names[*column].is_empty());
        order.extend(rest);
        let misplaced = |(index, name): (usize, &&str)| {
            self.find(name).is_some_and(|column| order.get(key_width + index) != Some(&column))
        };
        if values.iter().enumerate().any(misplaced) {
            let expected: Vec<_> = values.iter().map(|name| own_name(name)).collect();
            let cause = format!("the header names only some of {}, and in another order", expected.join(" "));
            return Some(Err(Invalid::at(self.line, cause)));
        }
        Some(Ok(order))
    }
}

/// A column's name without its unit in brackets, letter case or punctuation.
fn simplify(name: &str) -> String {
    let bare = name.chars().take_while(|c| !matches!(c, '(' | '['));
    bare.filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
