//! Reads files that the tests write, and small ones that ROOT wrote.

mod excerpt;
mod framing;
mod frd;
mod index;
mod inputs;
mod mutations;
mod products;
mod root;
mod selection;
mod streamer;

use std::path::{Path, PathBuf};

use hitforge_kernels::fed::{FedId, Header};
use hitforge_raw::{Batch, Error, EventId, FrdWriter, Index, Input, Options, Reader, frame};
use tempfile::NamedTempFile;

/// A fragment of `words` words between its header and trailer.
fn fragment(fed: u16, words: u64) -> Vec<u64> {
    frame(
        Header::new(FedId::from_bits(fed)),
        &(0..words).map(|i| i << 16 | u64::from(fed)).collect::<Vec<_>>(),
    )
}

/// An FRD file whose events each have FEDs 601 and 700.
fn frd_bytes(ids: impl IntoIterator<Item = EventId>) -> Vec<u8> {
    let mut writer = FrdWriter::new(std::io::Cursor::new(Vec::new())).unwrap();
    for id in ids {
        writer.write_event(id, [fragment(601, 5), fragment(700, 3)]).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Reads as a job does: on past each error that says what is lost, and up to the first other.
fn read(path: impl AsRef<Path>, options: Options) -> (Batch, Vec<Error>) {
    let (mut batch, mut errors) = (Batch::new(), Vec::new());
    let reader = match Input::resolve([&path]).and_then(|inputs| Reader::new(inputs, options)) {
        Ok(reader) => reader,
        Err(error) => return (batch, vec![error]),
    };
    for handle in reader {
        errors.extend(handle.and_then(|handle| handle.load(&mut batch)).err());
        if errors.last().is_some_and(|error| error.place.lost.is_none()) {
            break;
        }
    }
    (batch, errors)
}

fn read_sound(path: impl AsRef<Path>, options: Options) -> Batch {
    let (batch, errors) = read(path, options);
    assert!(errors.is_empty(), "{}", errors[0]);
    batch
}

/// The message on which reading stops, without the file's name.
fn refusal(path: impl AsRef<Path>, options: Options) -> String {
    let error = read(&path, options).1.pop().expect("the file is refused").to_string();
    error.strip_prefix(path.as_ref().to_str().unwrap()).expect("the message names the file").to_owned()
}

fn count_events(path: impl AsRef<Path>) -> u64 {
    Index::of(&Input::resolve([path]).unwrap()[0], None, std::num::NonZeroU64::MAX).unwrap().events
}

fn salvage() -> Options {
    Options { salvage: true, ..Options::default() }
}

fn numbers(batch: &Batch) -> Vec<u64> {
    batch.events().iter().map(|id| id.event).collect()
}

/// The FED ids and fragments of an event.
fn feds(batch: &Batch, event: usize) -> Vec<(u16, Vec<u64>)> {
    batch.event_fragments(event).iter().map(|f| (f.fed, f.words(batch.words()).to_vec())).collect()
}
