//! As much of ROOT's file format as it takes to get the bytes of a tree's entries, from ROOT 5 and 6.
//!
//! `hep-root` parses the file header, the directory and the keys. Trees and baskets are read here, because it
//! refuses ROOT 5 trees, allocates whatever size a file claims, and decompresses LZMA and zstd slowly.

mod basket;
mod classes;
mod column;
mod decoder;
mod entries;
mod members;
pub(crate) mod object;
mod plan;
mod rebuild;
mod record;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use hep_root::file::{Key, latest_cycles, parse_directory, parse_header, parse_key_list};

pub(crate) use self::classes::Classes;
pub(crate) use self::column::{Column, Entry};
pub(crate) use self::decoder::Decoder;
pub(crate) use self::entries::{Entries, Layout};
pub use self::members::Members;
pub(crate) use self::plan::Plan;
pub(crate) use self::tree::{Branch, Tree};
use crate::error::{Problem, Result, malformed};
use crate::limits;
use crate::storage::Storage;

/// Enough for the file header, and for a directory record.
const HEADER_BYTES: usize = 100;

pub(crate) struct RootFile {
    pub storage: Arc<Storage>,
    version: u32,
    keys: Vec<Key>,
    /// The bytes of the record that describes the classes.
    streamer_info: Range<u64>,
}

impl RootFile {
    pub fn open(storage: Arc<Storage>) -> Result<Self> {
        let header = parse_header(&storage.read(0, HEADER_BYTES)?)?;
        storage.require(0, header.end)?;
        let at = header.begin + u64::from(header.nbytes_name);
        let directory = parse_directory(&storage.read_up_to(at, HEADER_BYTES)?, at)?;
        if directory.seek_keys == 0 {
            return Err(malformed!("it has no list of keys, so the job that wrote it never closed it"));
        }
        let size = limits::check("the list of keys", directory.nbytes_keys.into(), limits::RECORD_BYTES)?;
        let keys = parse_key_list(&storage.read(directory.seek_keys, size)?, directory.seek_keys);
        let keys = keys.map_err(|error| Problem::from(error).at(directory.seek_keys))?;
        let streamer_info = header.seek_info..header.seek_info.saturating_add(header.nbytes_info.into());
        Ok(Self { storage, version: header.root_version(), keys, streamer_info })
    }

    /// Opens a file whose index is lost, and rebuilds the tree `name` with as many entries as its branch `counter` has.
    pub fn rebuild(storage: Arc<Storage>, name: &str, counter: &str) -> Result<(Self, Tree)> {
        let header = parse_header(&storage.read(0, HEADER_BYTES)?)?;
        let tree = rebuild::tree(&storage, header.begin, name, counter)?;
        Ok((Self { storage, version: header.root_version(), keys: Vec::new(), streamer_info: 0..0 }, tree))
    }

    /// The release of ROOT that wrote the file, such as `ROOT 5.27/06`.
    pub fn release(&self) -> String {
        format!("ROOT {}.{:02}/{:02}", self.version / 10_000, self.version / 100 % 100, self.version % 100)
    }

    pub fn contents(&self) -> impl Iterator<Item = (&str, &str)> {
        latest_cycles(&self.keys).into_iter().map(|key| (key.name.as_str(), key.class_name.as_str()))
    }

    /// Reads the descriptions of the file's classes, and lends them to `work`.
    pub fn with_classes<T>(&self, work: impl FnOnce(&Classes<'_>) -> Result<T>) -> Result<T> {
        let Range { start, end } = self.streamer_info;
        let record = record::read(&self.storage, start, end - start, "TList").map_err(|own| own.at(start))?;
        work(&Classes::parse(&record.data, record.header.len() as u64).map_err(|own| own.at(start))?)
    }

    pub fn tree(&self, name: &str) -> Result<Option<Tree>> {
        let trees = self.keys.iter().filter(|key| key.name == name && key.class_name == "TTree");
        let Some(key) = trees.max_by_key(|key| key.cycle) else { return Ok(None) };
        let record = record::read(&self.storage, key.seek_key, key.nbytes.into(), "TTree");
        let tree = record.and_then(|record| Tree::parse(&record.data, record.header.len() as u64));
        tree.map(Some).map_err(|problem| problem.at(key.seek_key))
    }
}
