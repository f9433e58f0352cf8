//! Text that is safe to show.

use std::borrow::Cow;

/// `text` with each control character but line feed and tab written as in JSON, such as `\u001b`. Messages quote files
/// and their names, and a terminal would obey the escape codes in those.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_code = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_code) {
        return text.into();
    }
    let spell = |character| match is_code(character) {
        true => format!("\\u{:04x}", u32::from(character)),
        false => String::from(character),
    };
    text.chars().map(spell).collect()
}
