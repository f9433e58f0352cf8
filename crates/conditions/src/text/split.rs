//! Splits a line into fields.

/// What separates the fields of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Separator {
    Blanks,
    Comma,
    Semicolon,
    /// Only for a header whose names have blanks in them.
    Tab,
}

impl Separator {
    /// A comma separates only if it ends the first field; further on it may be a decimal comma.
    pub fn of(line: &str) -> Self {
        if line.contains(';') {
            return Self::Semicolon;
        }
        let unquoted = line.strip_prefix('"').and_then(|rest| rest.split_once('"')).map(|(_, rest)| rest);
        let after_first =
            unquoted.unwrap_or_else(|| line.trim_start_matches(|c: char| c != ',' && !c.is_whitespace()));
        if after_first.trim_start().starts_with(',') { Self::Comma } else { Self::Blanks }
    }

    fn is(self, c: char) -> bool {
        match self {
            Self::Blanks => c.is_whitespace(),
            Self::Comma => c == ',',
            Self::Semicolon => c == ';',
            Self::Tab => c == '\t',
        }
    }
}

/// The fields of a line, without quotes, surrounding blanks, or the empty ones at its end.
pub(super) fn split(line: &str, separator: Separator) -> Vec<&str> {
    let mut rest = line.trim();
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let quoted = rest.strip_prefix('"').and_then(|inner| inner.split_once('"'));
        let quoted =
            quoted.filter(|(_, after)| after.chars().next().is_none_or(|c| separator.is(c) || c == ' '));
        let unquoted = quoted.map_or(rest, |(_, after)| after);
        let (field, after) = unquoted.split_once(|c| separator.is(c)).unwrap_or((unquoted, ""));
        fields.push(quoted.map_or(field, |(inner, _)| inner).trim());
        rest = after.trim_start();
    }
    while fields.last().is_some_and(|field| field.is_empty()) {
        fields.pop();
    }
    fields
}
