//! A record written out as text, one line per channel.

use std::fmt::Display;

use crate::column::own_name;

/// Receives the lines of a record, in a form that its text reader takes back.
pub struct Listing<'a> {
    pub(crate) sink: &'a mut dyn FnMut(Line<'_>),
}

pub(crate) enum Line<'a> {
    Comment(&'a dyn Display),
    Channel { id: u32, key: &'a dyn Display, values: &'a dyn Display },
}

impl Listing<'_> {
    /// Names the columns of the lines that follow.
    pub fn header<S: AsRef<str>>(&mut self, names: &[S]) {
        let names: Vec<_> = names.iter().map(|name| own_name(name.as_ref())).collect();
        self.comment(names.join(" "));
    }

    pub fn comment(&mut self, text: impl Display) {
        (self.sink)(Line::Comment(&text));
    }

    /// Adds a channel: its raw id, the fields that name it, and its values.
    ///
    /// The user picks a channel by the id or by the leading fields of the key. Lines that are not
    /// picked are never formatted.
    pub fn channel(&mut self, id: u32, key: impl Display, values: impl Display) {
        (self.sink)(Line::Channel { id, key: &key, values: &values });
    }
}
