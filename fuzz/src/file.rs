//! Reads an input as an event file.

use hitforge_raw::{Batch, Cause, Error, Input, Options, Reader};

/// A few bytes of a ROOT file can claim any number of events.
const MOST_EVENTS: usize = 100;

/// Reads the file as it is, and again with the checksums that the first reading found to be right.
pub fn read(bytes: &[u8]) {
    let mut mended = bytes.to_vec();
    for error in salvage(bytes) {
        if let (Cause::Checksum { stored, computed, .. }, Some(event)) = (error.cause, error.place.byte) {
            let event = &mut mended[event as usize..];
            if let Some(at) = event.windows(4).position(|field| field == stored.to_le_bytes()) {
                event[at..at + 4].copy_from_slice(&computed.to_le_bytes());
            }
        }
    }
    if mended != bytes {
        salvage(&mended);
    }
}

/// Loads every event that can be found, and returns the errors.
fn salvage(bytes: &[u8]) -> Vec<Error> {
    // A text would be taken for a list of files, and those opened.
    if !bytes.iter().take(8).any(|&byte| byte < b'\t') || matches!(bytes, [0xff | 0xfe, ..]) {
        return Vec::new();
    }
    let file = crate::temporary_file(bytes);
    let options = Options { salvage: true, needs_strips: true, ..Options::default() };
    let reader = match Input::resolve([&file]).and_then(|inputs| Reader::new(inputs, options)) {
        Ok(reader) => reader,
        Err(error) => return vec![error],
    };
    let mut batch = Batch::new();
    let errors =
        reader.take(MOST_EVENTS).filter_map(|event| event.and_then(|event| event.load(&mut batch)).err());
    let errors = errors.collect();
    assert!(batch.fragments().is_sorted_by(|a, b| (a.event, a.fed) < (b.event, b.fed)));
    assert!(batch.fragments().iter().all(|fragment| !fragment.words(batch.words()).is_empty()));
    errors
}
