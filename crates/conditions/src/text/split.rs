//! Splits a line into fields.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Separator {
    Blanks,
    Comma,
    Semicolon,
    Tab,
    /// Any run of the others, for the words of a line that need not be a row.
    Any,
}

impl Separator {
    pub fn is(self, c: char) -> bool {
        match self {
            Self::Blanks => c.is_whitespace(),
            Self::Comma => c == ',',
            Self::Semicolon => c == ';',
            Self::Tab => c == '\t',
            Self::Any => c.is_whitespace() || matches!(c, ',' | ';'),
        }
    }

    /// What may stand before a field.
    fn is_padding(self, c: char) -> bool {
        match self {
            Self::Blanks | Self::Any => self.is(c),
            _ => c.is_whitespace() && !self.is(c),
        }
    }
}

/// The fields of a line, without quotes or surrounding blanks.
pub(super) fn split(line: &str, separator: Separator) -> Vec<&str> {
    let mut fields = Vec::new();
    let mut rest = Some(line);
    while let Some(text) = rest.map(|rest| rest.trim_start_matches(|c| separator.is_padding(c))) {
        let quoted = text.strip_prefix('"').and_then(|inner| inner.split_once('"'));
        let quoted =
            quoted.filter(|(_, after)| after.chars().next().is_none_or(|c| separator.is(c) || c == ' '));
        let mut pieces = quoted.map_or(text, |(_, after)| after).splitn(2, |c| separator.is(c));
        let field = pieces.next().unwrap_or_default();
        if !text.is_empty() || !matches!(separator, Separator::Blanks | Separator::Any) {
            fields.push(quoted.map_or(field, |(inner, _)| inner).trim());
        }
        rest = pieces.next();
    }
    fields
}
