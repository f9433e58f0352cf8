//! One line of a text table.

use std::fmt::Display;

use super::Line;
use super::field::{Field, hex_digits, may_be_thousands};
use super::form::{Form, is_raw_id};
use super::split::{Separator, split};
use crate::Invalid;

/// The fields of one line, which are taken from left to right.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    line: usize,
    fields: Vec<&'a str>,
    /// The number of empty fields after those.
    empty: usize,
    taken: usize,
    separator: Separator,
    may_split_decimals: bool,
    /// Whether the last field taken was a number that can have decimals.
    took_float: bool,
}

impl<'a> Row<'a> {
    pub(super) fn new(line: Line<'a>, form: &Form) -> Self {
        let Form { separator, may_split_decimals, .. } = *form;
        let mut fields = split(line.content, separator);
        fields.drain(..fields.iter().take(form.indent).take_while(|field| field.is_empty()).count());
        let empty = fields.iter().rev().take_while(|field| field.is_empty()).count();
        fields.truncate(fields.len() - empty);
        Self { line: line.number, fields, empty, taken: 0, separator, may_split_decimals, took_float: false }
    }

    /// Whether it has this many fields, the last of which may be empty.
    pub(super) fn has_width(&self, width: usize) -> bool {
        (self.len()..=self.len() + self.empty).contains(&width)
    }

    /// The row with its fields in `order`. If a header names them all, none is the rest of a number.
    pub(super) fn arranged(mut self, order: Option<&[usize]>, is_named: bool) -> Self {
        if let Some(order) = order {
            self.fields =
                order.iter().map(|&column| self.fields.get(column).copied().unwrap_or_default()).collect();
        }
        self.may_split_decimals &= !is_named;
        self
    }

    /// The line's number, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The number of fields, taken or not.
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The number of fields not yet taken.
    pub fn remaining(&self) -> usize {
        self.fields.len() - self.taken
    }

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
        self.took_float = false;
        Ok(field)
    }

    /// Takes the next field as a number. Whole numbers may be hexadecimal, after `0x`.
    pub fn read<T: Field>(&mut self, what: &str) -> Result<T, Invalid> {
        let field = self.word(what)?;
        self.took_float = T::HAS_DECIMALS;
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

    /// Refuses a row in which the field after the values may be the decimals of the last one, as in `1,1,0,1,05`.
    pub(crate) fn check_decimals(&self) -> Result<(), Invalid> {
        let may_be_decimals = |field: &&str| field.parse::<u64>().is_ok() && !is_raw_id(field);
        match self.peek().filter(|_| self.may_split_decimals && self.took_float).filter(may_be_decimals) {
            Some(next) => Err(self.invalid(format!(
                "the comma in {},{next} may mark decimals or start another field; write decimal points, or name every \
                 column in a header",
                self.fields[self.taken - 1]
            ))),
            None => Ok(()),
        }
    }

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
    /// The first row's line, the fields that it had left, and those of them before a note.
    first: Option<(usize, usize, usize)>,
}

impl Width {
    /// Refuses a row that has not as many fields left as the first had, unless they differ only in a note at the end.
    pub fn check(&mut self, row: &Row) -> Result<(), Invalid> {
        let is_word = |field: &str| {
            field.starts_with(char::is_alphabetic) && !field.chars().all(|c| c.is_ascii_hexdigit())
        };
        let before_note = row.fields().take_while(|field| !is_word(field)).count();
        let (line, left, first_before_note) =
            *self.first.get_or_insert((row.line, row.remaining(), before_note));
        if row.remaining() == left || before_note == first_before_note {
            return Ok(());
        }
        Err(row.invalid(format!("there are {} fields, but {} on line {line}", row.len(), row.taken + left)))
    }
}
