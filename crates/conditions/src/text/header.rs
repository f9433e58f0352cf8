//! A line that names the columns. It is honoured or refused, and never passed over.

use super::field::is_number;
use super::form::Form;
use super::split::Separator;
use super::{Line, Row};
use crate::Invalid;
use crate::column::own_name;

/// How the names end of columns that name a row, and of those that only go with a value.
const LABELS: [&str; 3] = ["id", "index", "unnamed0"];
const REMARKS: [&str; 4] = ["err", "error", "uncertainty", "flag"];

/// The columns that a record reads: one of several sets that name a channel, and then the values.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub keys: &'a [&'a [&'a str]],
    pub values: &'a [&'a str],
}

/// A line that is no row, taken as the names of columns.
pub(super) struct Header {
    pub line: usize,
    pub is_comment: bool,
    names: Vec<String>,
    /// Whether it has a name for each field of the first row.
    pub fits: bool,
    is_narrower: bool,
}

/// Where a header has the wanted columns.
struct Found<'a> {
    names: Vec<&'a str>,
    columns: Vec<Option<usize>>,
    key_width: usize,
}

impl Found<'_> {
    fn has_key(&self) -> bool {
        self.columns[..self.key_width].iter().all(Option::is_some)
    }

    /// The place of each named column among the wanted ones, and in the header.
    fn named(&self) -> Vec<(usize, usize)> {
        self.columns.iter().enumerate().filter_map(|(place, column)| Some((place, (*column)?))).collect()
    }
}

impl Header {
    /// A header may have another separator than the rows, as when it is a comment.
    pub fn new(line: Line, form: &Form, first: Option<&Row>) -> Self {
        let with = |separator| Row::new(line, &Form { separator, ..*form });
        let separators = [form.separator, Separator::Comma, Separator::Tab, Separator::Any];
        let fitting = separators
            .into_iter()
            .map(with)
            .find(|row| first.is_some_and(|first| first.has_width(row.len())));
        let fits = fitting.is_some() || first.is_none();
        let names: Vec<_> = fitting.unwrap_or_else(|| with(Separator::Any)).fields().map(simplify).collect();
        let is_narrower = first.is_some_and(|first| names.len() < first.len());
        Self { line: line.number, is_comment: line.is_comment, names, fits, is_narrower }
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    fn find(&self, names: &str) -> Option<usize> {
        names.split('|').map(simplify).find_map(|name| self.names.iter().position(|own| *own == name))
    }

    /// With the first set of keys that it names in full, or else that of which it names most.
    fn locate<'a>(&self, wanted: Wanted<'a>) -> Found<'a> {
        let count = |key: &[&str]| key.iter().filter(|name| self.find(name).is_some()).count();
        let whole = wanted.keys.iter().find(|key| count(key) == key.len());
        let key = whole.or(wanted.keys.iter().max_by_key(|key| count(key))).copied().unwrap_or_default();
        let names = [key, wanted.values].concat();
        Found { columns: names.iter().map(|name| self.find(name)).collect(), names, key_width: key.len() }
    }

    /// Whether its first name, such as `detId`, is no word of a sentence.
    fn starts_with_id(&self) -> bool {
        self.names.first().is_some_and(|name| name.len() > 2 && name.ends_with("id"))
    }

    /// Whether it is a header of these columns, rather than a title or a remark that happens to have one of their names.
    pub fn is_for(&self, wanted: Wanted) -> bool {
        let found = self.locate(wanted);
        let columns: Vec<_> = found.columns.iter().flatten().collect();
        let has_neighbours = columns.iter().any(|&column| columns.contains(&&(column + 1)));
        let is_id_first = self.starts_with_id() && (self.fits || self.is_narrower);
        match columns.len() {
            0 => false,
            1 => found.has_key() && (is_id_first || self.fits && !self.is_comment),
            _ => self.fits || has_neighbours || self.is_narrower && columns.contains(&&0),
        }
    }

    pub fn has_all(&self, names: &[&str]) -> bool {
        let is_header = self.fits || names.len() > 1 && (self.is_narrower || self.starts_with_id());
        is_header && names.iter().all(|name| self.find(name).is_some())
    }

    /// The order in which to take the fields of a row, unless that is their own.
    pub fn order(&self, wanted: Wanted, first: &Row) -> Result<Option<Vec<usize>>, Invalid> {
        let found = self.locate(wanted);
        let named = found.named();
        let refuse = |fault: &str| {
            let expected: Vec<_> = found.names.iter().take(8).map(|name| own_name(name)).collect();
            let more = if found.names.len() > expected.len() { " …" } else { "" };
            Invalid::at(
                self.line,
                format!("the header {fault}; name the columns {}{more}", expected.join(" ")),
            )
        };
        let is_repeated =
            |&(_, column): &(usize, usize)| self.names[column + 1..].contains(&self.names[column]);
        if self.fits && named.iter().any(is_repeated) {
            return Err(refuse("has a name twice"));
        }
        if found.has_key() && (self.fits || self.is_narrower) {
            let order = self.arrange(wanted, &found, first).map_err(refuse)?;
            if order.is_sorted() || self.fits {
                return Ok(Some(order).filter(|order| !order.is_sorted()));
            }
        }
        // Such a header cannot tell which field is which, and so must agree with the usual order. A sentence need only
        // keep that order, if the rows have no field to spare.
        let is_exact = self.fits || found.has_key() && first.len() > found.columns.len();
        let agrees = |pair: &[(usize, usize)]| {
            pair[0].1 < pair[1].1 && (!is_exact || pair[1].1 - pair[0].1 == pair[1].0 - pair[0].0)
        };
        match self.fits {
            true if named.iter().all(|(place, column)| place == column) => Ok(None),
            true => Err(refuse("names only some columns, and in another order")),
            false if named.windows(2).all(agrees) => Ok(None),
            false => Err(refuse(&format!(
                "has {} names in another order than the usual one, but line {} has {} fields",
                self.width(),
                first.line(),
                first.len()
            ))),
        }
    }

    /// The key, the values and the rest. Values whose names are unknown are taken as they stand, if there is no choice.
    fn arrange(&self, wanted: Wanted, found: &Found, first: &Row) -> Result<Vec<usize>, &'static str> {
        let unknown = found.columns.iter().filter(|column| column.is_none()).count();
        let sure = if unknown == 0 { found.columns.len() } else { found.key_width };
        let mut order: Vec<_> = found.columns[..sure].iter().flatten().copied().collect();
        let other_keys: Vec<_> =
            wanted.keys.iter().copied().flatten().filter_map(|name| self.find(name)).collect();
        let is_label = |column: &usize| {
            let name = &self.names[*column];
            name.is_empty() || other_keys.contains(column) || LABELS.iter().any(|end| name.ends_with(end))
        };
        let rest = (0..self.width()).filter(|column| !order.contains(column));
        let (last, mut spare): (Vec<_>, Vec<_>) = rest.partition(is_label);
        order.extend(spare.iter().chain(&last));
        if found.named().iter().any(|&(place, column)| order.get(place) != Some(&column)) {
            return Err("names only some columns, and in another order");
        }
        spare.retain(|&column| {
            !found.columns.contains(&Some(column)) && first.fields().nth(column).is_some_and(is_number)
        });
        let is_remark = |&column: &usize| REMARKS.iter().any(|end| self.names[column].ends_with(end));
        let is_series = unknown > 1
            && spare.iter().take(unknown).all(|&column| self.names[column].contains(char::is_numeric));
        if unknown > 0 && !is_series && !spare.iter().skip(unknown).all(is_remark) {
            return Err("does not tell which columns hold the values");
        }
        Ok(order)
    }
}

/// A column's name without its unit in brackets, letter case or punctuation.
fn simplify(name: &str) -> String {
    let bare = name.trim_start_matches(['(', '[']).chars().take_while(|c| !matches!(c, '(' | '['));
    bare.filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}
