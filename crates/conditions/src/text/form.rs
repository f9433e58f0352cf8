//! The form of a file, which is decided once: where its rows begin, and what separates their fields.

use super::field::is_number;
use super::split::{Separator, split};
use super::{Line, Row};

/// Raw ids have their detector in the top four bits, and nine decimal digits.
const RAW_IDS: std::ops::Range<u32> = 1 << 28..1_000_000_000;

/// How all rows of a file are laid out.
pub(super) struct Form {
    /// The number of the line of the first row.
    pub start: usize,
    pub separator: Separator,
    /// The empty fields before those of the first row, as a spreadsheet has beside its table.
    pub indent: usize,
    /// Whether commas separate the fields, and no row shows that they do not mark decimals too.
    pub may_split_decimals: bool,
}

impl Form {
    /// `lines` are those that are not comments.
    pub fn of<'a>(lines: impl Iterator<Item = Line<'a>> + Clone) -> Self {
        let Some(sure) = lines.clone().find(|line| is_row(line.content)) else {
            return Self {
                start: usize::MAX,
                separator: Separator::Blanks,
                indent: 0,
                may_split_decimals: false,
            };
        };
        let before = lines.clone().take_while(|line| line.number < sure.number);
        let mut rows = lines.skip_while(|line| line.number < sure.number);

        // Tabs may also just align the fields. Then their number varies, or the header does not have as many.
        let has_its_tabs =
            |line: Line| line.content.matches('\t').count() == sure.content.matches('\t').count();
        let has_gap = split(sure.content.trim_end(), Separator::Tab).contains(&"");
        let tabs_separate = sure.content.contains('\t')
            && (!has_gap || before.clone().last().is_some_and(has_its_tabs))
            && rows.clone().all(has_its_tabs);
        let separator = separator_of(sure.content, tabs_separate);
        let indent = split(sure.content, separator).iter().take_while(|field| field.is_empty()).count();
        let may_split_decimals = separator == Separator::Comma && !rows.any(|row| row.content.contains('.'));
        let form = Self { start: sure.number, separator, indent, may_split_decimals };

        // A damaged row before that one is refused with the others, rather than lost as a title.
        let width = Row::new(sure, &form).len();
        let is_damaged = |row: &Row| {
            let numeric =
                row.fields().filter(|field| field.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
            row.len() == width
                && 2 * numeric.filter(|field| field.contains(char::is_numeric)).count() >= width
        };
        let damaged = before.map(|line| Row::new(line, &form)).find(is_damaged);
        Self { start: damaged.map_or(form.start, |row| row.line()), ..form }
    }
}

/// Whether a line is no title, whatever separates its fields. A row names its channel, and so has a raw id, three
/// coordinates, or a part of the ECAL before a number; or it starts with two numbers, or is mostly numbers.
fn is_row(line: &str) -> bool {
    let words: Vec<_> = split(line, Separator::Any);
    let numbers: Vec<_> = words.iter().map(|word| is_number(word)).collect();
    let is_part =
        |word: &str| ["EB", "EE"].iter().any(|part| part.eq_ignore_ascii_case(word.trim_end_matches('=')));
    line.split(|c: char| !c.is_ascii_digit()).any(is_raw_id)
        || numbers.windows(3).any(|three| three == [true; 3])
        || numbers.get(1) == Some(&true) && (numbers[0] || is_part(words[0]))
        || 2 * numbers.iter().filter(|&&is_number| is_number).count() > words.len()
}

pub(super) fn is_raw_id(field: &str) -> bool {
    field.parse().is_ok_and(|number| RAW_IDS.contains(&number))
}

/// The separator that finds most numbers in a row, and of those most digits. Any other is part of a number or a note.
fn separator_of(row: &str, tabs_separate: bool) -> Separator {
    let yield_of = |separator: &Separator| {
        let numbers: Vec<_> = split(row, *separator).into_iter().filter(|field| is_number(field)).collect();
        (numbers.len(), numbers.concat().matches(char::is_numeric).count())
    };
    let is_there = |separator: &Separator| row.contains(|c| separator.is(c));
    let others =
        tabs_separate.then_some(Separator::Tab).into_iter().chain([Separator::Comma, Separator::Semicolon]);
    // Of equals the last one wins.
    [Separator::Blanks]
        .into_iter()
        .chain(others.filter(is_there))
        .max_by_key(yield_of)
        .unwrap_or(Separator::Blanks)
}
