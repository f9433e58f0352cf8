//! One line of a text table.

use std::cmp::Ordering;
use std::fmt::Display;

use super::field::{Field, hex_digits, is_number, may_be_thousands};
use super::split::{Separator, split};
use crate::Invalid;

/// The fields of one line, which are taken from left to right.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    text: &'a str,
    line: usize,
    fields: Vec<&'a str>,
    taken: usize,
    separator: Separator,
    comment: bool,
}

impl<'a> Row<'a> {
    pub(super) fn split(text: &'a str, line: usize) -> Self {
        // Files joined with `cat` have byte-order marks inside.
        let text = text.trim_start_matches('\u{feff}').trim();
        let (comment, content) = without_comment(text);
        let separator = Separator::of(content.trim());
        Self { text, line, fields: split(content, separator), taken: 0, separator, comment }
    }

    /// The ways to split the line as a header. The blanks in a name such as `FED id` separate nothing.
    pub(super) fn as_header(&self) -> [Self; 3] {
        [self.separator, Separator::Comma, Separator::Tab].map(|separator| Self {
            fields: split(without_comment(self.text).1, separator),
            separator,
            ..*self
        })
    }

    pub(crate) fn is_comment(&self) -> bool {
        self.comment
    }

    /// Whether this is data rather than a title: it is mostly numbers, or half of it is and it starts
    /// with a number or one of `words`.
    pub(super) fn is_data(&self, words: &[&str]) -> bool {
        let starts_as_data =
            |first: &&str| is_number(first) || words.iter().any(|word| word.eq_ignore_ascii_case(first));
        match self.share_of_numbers() {
            Ordering::Greater => true,
            Ordering::Equal => self.fields.get(self.indent()).is_some_and(starts_as_data),
            Ordering::Less => false,
        }
    }

    /// Whether this may be a damaged row of the data that start with `next`.
    pub(super) fn may_precede(&self, next: &Self) -> bool {
        self.line + 1 == next.line && self.len() == next.len() && self.share_of_numbers() == Ordering::Equal
    }

    /// How the numbers among the fields compare with half of them. A comment has none.
    fn share_of_numbers(&self) -> Ordering {
        let fields = &self.fields[self.indent()..];
        let numbers = fields.iter().filter(|field| !self.comment && is_number(field)).count();
        (2 * numbers).cmp(&fields.len())
    }

    /// The number of empty fields at the start.
    pub(super) fn indent(&self) -> usize {
        self.fields.iter().take_while(|field| field.is_empty()).count()
    }

    pub(super) fn unindent(&mut self, indent: usize) {
        self.fields.drain(..indent.min(self.indent()));
    }

    /// The row with its first fields in `order`. Those that it lacks are empty.
    pub(super) fn arranged(mut self, order: &[usize]) -> Self {
        if !order.is_sorted() {
            let listed = order.iter().map(|&column| self.fields.get(column).copied().unwrap_or_default());
            self.fields = listed.chain(self.fields.iter().copied().skip(order.len())).collect();
        }
        self
    }

    /// The line as it stands in the file.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The line's number, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The number of fields, taken or not.
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// Whether it has no fields.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The number of fields not yet taken.
    pub fn remaining(&self) -> usize {
        self.fields.len() - self.taken
    }

    /// The fields not yet taken.
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &'a str> + ExactSizeIterator {
        self.fields[self.taken..].iter().copied()
    }

    /// The next field, without taking it.
    pub fn peek(&self) -> Option<&'a str> {
        self.fields().next()
    }

    /// Takes the next field as it stands. `what` names it in the message if there is none.
    pub fn word(&mut self, what: &str) -> Result<&'a str, Invalid> {
        let Some(field) = self.peek() else {
            return Err(self.invalid(format!("{what} is missing: there are only {} fields", self.len())));
        };
        self.taken += 1;
        Ok(field)
    }

    /// Takes the next field as a number. Whole numbers may be hexadecimal, after `0x`.
    pub fn read<T: Field>(&mut self, what: &str) -> Result<T, Invalid> {
        let field = self.word(what)?;
        if let Some(value) = T::parse(field) {
            return Ok(value);
        }
        let plain = field.replace('−', "-");
        if self.separator != Separator::Semicolon && may_be_thousands(&plain) {
            let cause = format!("{what} is {field}, in which the comma may mark decimals or thousands");
            return Err(self.invalid(format!("{cause}; write it with a decimal point")));
        }
        T::parse(&plain.replace(',', ".")).ok_or_else(|| self.unexpected(what, field, &T::expected()))
    }

    /// Takes the next `N` fields as numbers.
    pub fn read_array<T: Field + Copy + Default, const N: usize>(
        &mut self,
        what: &str,
    ) -> Result<[T; N], Invalid> {
        let mut values = [T::default(); N];
        for value in &mut values {
            *value = self.read(what)?;
        }
        Ok(values)
    }

    /// Takes the next field as a hexadecimal number, with or without `0x`.
    pub fn read_hex(&mut self, what: &str) -> Result<u32, Invalid> {
        let field = self.word(what)?;
        u32::from_str_radix(hex_digits(field).unwrap_or(field), 16)
            .map_err(|_| self.unexpected(what, field, "a hexadecimal number"))
    }

    /// Refuses a row that has fields left.
    pub fn finish(&self) -> Result<(), Invalid> {
        match self.remaining() {
            0 => Ok(()),
            _ => Err(self.invalid(format!("there are {} fields, not {}", self.len(), self.taken))),
        }
    }

    /// A fault on this line.
    pub fn invalid(&self, cause: impl Display) -> Invalid {
        Invalid::at(self.line, cause)
    }

    fn unexpected(&self, what: &str, field: &str, expected: &str) -> Invalid {
        let shown: String = field.chars().take(40).collect();
        self.invalid(format!("{what} is {shown:?}, but should be {expected}"))
    }
}

/// Holds a table's rows to the width of its first. With a field missing or split in two, a value would be taken from
/// the wrong column.
#[derive(Default)]
pub(crate) struct Width {
    /// The first row's line, and the fields that it had left.
    first: Option<(usize, usize)>,
}

impl Width {
    /// Refuses a row that has not as many fields left as the first had.
    pub fn check(&mut self, row: &Row) -> Result<(), Invalid> {
        let (line, left) = *self.first.get_or_insert((row.line, row.remaining()));
        if row.remaining() == left {
            return Ok(());
        }
        Err(row.invalid(format!("there are {} fields, but {} on line {line}", row.len(), row.taken + left)))
    }
}

/// Whether a line is a comment, and its text: that after the `#` of a comment, and that before it otherwise.
fn without_comment(line: &str) -> (bool, &str) {
    const SPREADSHEET_ERRORS: [&str; 6] = ["N/A", "REF!", "VALUE!", "DIV/0!", "NAME?", "NUM!"];
    match line.split_once('#') {
        Some((_, after)) if SPREADSHEET_ERRORS.iter().any(|error| after.starts_with(error)) => (false, line),
        Some(("" | "\"", comment)) => (true, comment.trim_start_matches('#')),
        Some((content, _)) => (false, content),
        None => (false, line),
    }
}
