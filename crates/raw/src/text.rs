//! The small text files that go with event files.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result, unsupported};
use crate::limits;

/// UTF-8, unless a byte-order mark says otherwise.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether a file that begins with `head` is text. Every event format has control codes in its first header.
pub(crate) fn looks_like_text(head: &[u8]) -> bool {
    decode(head).chars().all(|c| !c.is_ascii_control() || c.is_ascii_whitespace())
}

/// Reads a text file, which may be a pipe.
pub(crate) fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limits::TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limits::TEXT_BYTES {
        return Err(unsupported!("a text file may have at most {} bytes", limits::TEXT_BYTES));
    }
    Ok(decode(&bytes).into_owned())
}

/// Reads a small text file or a pipe: UTF-8, or UTF-16 with a byte-order mark, of at most [`limits::TEXT_BYTES`].
pub fn read_text(path: &Path) -> std::result::Result<String, Error> {
    read(path).map_err(|problem| problem.in_file(path))
}

/// The lines that are neither blank nor `#` comments, trimmed and numbered from 1.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
