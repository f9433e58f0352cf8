//! Holds the sums of each group until they are written.
//!
//! A group may come again at any time, and a long job has gigabytes of them. So all but the latest wait in a file without a
//! name, beside the output.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;

use super::Key;
use super::table::merge;
use crate::output::Cause;
use crate::{Error, Result};

/// So many tables of one group are merged at a time.
const MOST_TABLES: usize = 8;

pub(crate) struct Store {
    output: PathBuf,
    latest: Key,
    /// Those of the latest group.
    tables: Vec<RecordBatch>,
    file: Option<File>,
    /// Where the tables of each group begin in the file.
    places: BTreeMap<Key, Vec<u64>>,
}

impl Store {
    pub fn new(output: &Path) -> Self {
        Self {
            output: output.into(),
            latest: Key::default(),
            tables: Vec::new(),
            file: None,
            places: BTreeMap::new(),
        }
    }

    pub fn extend(&mut self, tables: impl IntoIterator<Item = (Key, RecordBatch)>) -> Result<()> {
        for (key, table) in tables {
            if key != self.latest && !self.tables.is_empty() {
                let merged = merge(&std::mem::take(&mut self.tables))?;
                let place = self.put_away(&merged).map_err(Error::writing(&self.output))?;
                self.places.entry(self.latest).or_default().push(place);
            }
            self.latest = key;
            push(&mut self.tables, table)?;
        }
        Ok(())
    }

    /// All sums of a group, as one table.
    pub fn take(&mut self, key: Key) -> Result<RecordBatch> {
        let mut tables = if key == self.latest { std::mem::take(&mut self.tables) } else { Vec::new() };
        for place in self.places.remove(&key).unwrap_or_default() {
            push(&mut tables, self.fetch(place).map_err(Error::writing(&self.output))?)?;
        }
        merge(&tables)
    }

    fn put_away(&mut self, table: &RecordBatch) -> Result<u64, Cause> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                none.insert(tempfile::tempfile_in(std::path::absolute(&self.output)?.with_file_name(""))?)
            }
        };
        let place = file.seek(SeekFrom::End(0))?;
        let mut writer = StreamWriter::try_new_buffered(file, table.schema_ref())?;
        writer.write(table)?;
        writer.finish()?;
        Ok(place)
    }

    fn fetch(&self, place: u64) -> Result<RecordBatch, Cause> {
        let mut file = self.file.as_ref().expect("a table has a place only in the file");
        file.seek(SeekFrom::Start(place))?;
        Ok(StreamReader::try_new_buffered(file, None)?
            .next()
            .ok_or("a temporary file has lost its end")??)
    }
}

fn push(tables: &mut Vec<RecordBatch>, table: RecordBatch) -> Result<()> {
    if tables.len() == MOST_TABLES {
        *tables = vec![merge(tables)?];
    }
    tables.push(table);
    Ok(())
}
