//! Reads an input as a record of conditions. Its first line is the record's name.

use hitforge_conditions::{Kind, Moment, Source, Sources};

/// The record that an input names, and the rest of the input.
pub fn split(bytes: &[u8]) -> Option<(Kind, &[u8])> {
    let named = |kind: Kind| Some((kind, bytes.strip_prefix(kind.name.as_bytes())?.strip_prefix(b"\n")?));
    Kind::all().find_map(named)
}

/// Loads a file as `-c RECORD=FILE` does, and lists its constants, plausible or not.
pub fn read_file(kind: Kind, contents: &[u8]) {
    let file = crate::temporary_file(contents);
    if let Ok(sources) = Sources::open([Source::record(kind, file.path())], false) {
        let _ = sources
            .allow_unmatched(true)
            .at(Moment::run(1))
            .show(kind, &[], &mut |line| drop(line.to_string()));
    }
}
