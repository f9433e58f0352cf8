//! Text tables, as people and spreadsheets save them.
//!
//! `#` starts a comment. A file's [`Form`] is decided once, by its first row. Before that may stand titles, units and a
//! [`Header`]. From there on every line is a row or an error, unless it repeats one of those (files joined with `cat`).

mod field;
mod form;
mod header;
mod row;
mod split;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;

pub use field::Field;
use form::Form;
use header::{Header, Wanted};
pub use row::Row;
pub(crate) use row::Width;

use crate::Invalid;

/// The longest real line, a trigger look-up table, has 5 KiB.
const MAX_LINE_BYTES: usize = 1 << 20;
/// Titles and headers before the data, comments aside.
const MAX_TITLES: usize = 1000;

pub struct Text<'a> {
    text: Cow<'a, str>,
    form: OnceCell<Form>,
}

/// A line that is not blank.
#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    /// What stands after the `#` of a comment, and before any `#` otherwise.
    content: &'a str,
    is_comment: bool,
}

impl<'a> Line<'a> {
    fn new((text, number): (&'a str, usize)) -> Option<Self> {
        const SPREADSHEET_ERRORS: [&str; 6] = ["N/A", "REF!", "VALUE!", "DIV/0!", "NAME?", "NUM!"];
        // Files joined with `cat` have byte-order marks inside.
        let text = text.trim_start_matches('\u{feff}');
        let (is_comment, content) = match text.split_once('#') {
            Some((_, after)) if SPREADSHEET_ERRORS.iter().any(|error| after.starts_with(error)) => {
                (false, text)
            }
            Some((before, after)) if matches!(before.trim(), "" | "\"") => {
                (true, after.trim_start_matches('#'))
            }
            Some((before, _)) => (false, before),
            None => (false, text),
        };
        let is_blank = content.chars().all(|c| c.is_whitespace() || matches!(c, ',' | ';' | '"'));
        (!is_blank).then_some(Self { number, content, is_comment })
    }
}

impl<'a> Text<'a> {
    /// Takes UTF-8, or UTF-16 with a byte-order mark.
    pub fn decode(bytes: &'a [u8]) -> Self {
        Self { text: encoding_rs::UTF_8.decode(bytes).0, form: OnceCell::new() }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// Refuses what is no table at all, before memory is spent on it.
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        let cause = if self.text.contains('\0') {
            "this is no text table; save it as plain text or CSV".to_owned()
        } else if self.text.trim().is_empty() {
            "the file is empty".to_owned()
        } else if self.numbered_lines().any(|(line, _)| line.len() > MAX_LINE_BYTES) {
            format!("a line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)
        } else if self.titles().nth(MAX_TITLES).is_some() {
            format!("none of the first {MAX_TITLES} lines is a row of numbers")
        } else {
            return Ok(());
        };
        Err(Invalid::new(cause))
    }

    /// Every line as it stands, with its number. Any line end counts.
    pub(crate) fn numbered_lines(&self) -> impl Iterator<Item = (&str, usize)> + Clone {
        self.text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')).zip(1..)
    }

    fn lines(&self) -> impl Iterator<Item = Line<'_>> + Clone {
        self.numbered_lines().filter_map(Line::new)
    }

    fn form(&self) -> &Form {
        self.form.get_or_init(|| Form::of(self.lines().filter(|line| !line.is_comment)))
    }

    /// The lines before the first row.
    fn preamble(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines().take_while(|line| line.number < self.form().start)
    }

    fn titles(&self) -> impl Iterator<Item = Line<'_>> {
        self.preamble().filter(|line| !line.is_comment)
    }

    /// The rows, with their fields in the order of the file. This suits a form that has no header.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let titles: HashSet<_> = self.titles().map(|line| line.content.trim()).collect();
        let lines =
            self.lines().filter(move |line| !line.is_comment && !titles.contains(line.content.trim()));
        lines.map(|line| Row::new(line, self.form()))
    }

    /// The rows, with the columns `names` first and in that order. A column's other names follow its first, after `|`.
    pub fn rows_by(&self, names: &[&str]) -> Result<impl Iterator<Item = Row<'_>>, Invalid> {
        let (key, values) = names.split_at(names.len().min(1));
        self.keyed_rows(&[key], values)
    }

    /// Whether a header names all of these columns. Letter case and punctuation do not count.
    pub fn has_columns(&self, names: &[&str]) -> bool {
        let first = self.rows().next();
        self.preamble().any(|line| Header::new(line, self.form(), first.as_ref()).has_all(names))
    }

    /// The rows, arranged as one of the sets of `keys`, then the `values`, then the rest.
    pub(crate) fn keyed_rows<'t, S: AsRef<str>>(
        &'t self,
        keys: &[&[&str]],
        values: &[S],
    ) -> Result<impl Iterator<Item = Row<'t>> + use<'t, 'a, S>, Invalid> {
        let values: Vec<_> = values.iter().map(AsRef::as_ref).collect();
        let wanted = Wanted { keys, values: &values };
        let first = self.rows().next();
        let lines = self.lines().filter(|line| line.is_comment || line.number < self.form().start);
        let mut headers = lines
            .filter(|line| line.content.contains(char::is_alphabetic))
            .map(|line| Header::new(line, self.form(), first.as_ref()))
            .filter(|header| header.is_for(wanted))
            .peekable();
        let in_preamble = std::iter::from_fn(|| headers.next_if(|header| header.line < self.form().start));
        let header = in_preamble.max_by_key(|header| !header.is_comment);
        self.check_titles(header.as_ref(), first.is_some())?;

        let order_of = |header: &Header| first.as_ref().map_or(Ok(None), |first| header.order(wanted, first));
        let order = header.as_ref().map_or(Ok(None), order_of)?;
        for later in headers {
            if order_of(&later)? != order {
                let cause = "this header changes the order of the columns; keep each part in its own file, and join them with +=";
                return Err(Invalid::at(later.line, cause));
            }
        }
        if let Some((header, order)) = header.as_ref().zip(order.as_ref())
            && let Some(row) = self.rows().find(|row| !row.has_width(order.len()))
        {
            let cause = format!(
                "there are {} fields, but the header on line {} names {}",
                row.len(),
                header.line,
                header.width()
            );
            return Err(row.invalid(cause));
        }
        let is_named = header.is_some_and(|header| header.fits);
        Ok(self.rows().map(move |row| row.arranged(order.as_deref(), is_named)))
    }

    /// Only units or a rule may stand under a header, and without rows nothing but a header.
    fn check_titles(&self, header: Option<&Header>, has_rows: bool) -> Result<(), Invalid> {
        let under = header.filter(|header| !header.is_comment).map(|header| header.line);
        let mut titles = self.titles().filter(|line| line.number > under.unwrap_or(0));
        match titles.find(|line| !has_rows || under.is_some() && line.content.contains(char::is_numeric)) {
            Some(line) => Err(Invalid::at(
                line.number,
                "this is no row of the table; start the line with # if it is a remark",
            )),
            None => Ok(()),
        }
    }
}
