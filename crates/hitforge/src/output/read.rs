//! Reads our own output back, block by block. No block is decoded before its checksums have been verified.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use hitforge_raw::{Bookmark, Format, Input, contain_panic};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::ColumnChunkMetaData;

use super::Cause;
use super::checked::{ArrowFooter, Pages};
use super::seal::{Seal, Signature};
use crate::cmssw::{Request, Tables};
use crate::{Error, Metadata, Result};

/// The events that are decoded from a row group at a time.
const EVENTS_PER_TABLE: usize = 4;
/// The same for the rows of sums: more than CMS has channels.
const SUMS_PER_TABLE: usize = 1 << 17;

/// An output file, or an EDM file that is [read as one](Self::open_any). Its blocks (row groups or record batches) can be read by several threads at once.
#[derive(Clone)]
pub struct HitsFile {
    path: PathBuf,
    metadata: Metadata,
    footer: Footer,
    seal: Option<Arc<Seal>>,
}

#[derive(Clone)]
enum Footer {
    Parquet(ArrowReaderMetadata),
    Arrow(Arc<ArrowFooter>),
    Cmssw(Tables),
}

impl Footer {
    fn of_parquet(file: &File) -> Result<Self, Cause> {
        Ok(Self::Parquet(ArrowReaderMetadata::load(file, Default::default())?))
    }

    fn of_arrow(file: &File) -> Result<Self, Cause> {
        Ok(Self::Arrow(Arc::new(ArrowFooter::read(file)?)))
    }

    fn schema(&self) -> &SchemaRef {
        match self {
            Self::Parquet(footer) => footer.schema(),
            Self::Arrow(footer) => &footer.schema,
            Self::Cmssw(tables) => &tables.schema,
        }
    }

    /// Our [`Metadata`], as JSON.
    fn metadata(&self) -> Option<&String> {
        let in_schema = self.schema().metadata().get(Metadata::KEY);
        match self {
            Self::Parquet(_) | Self::Cmssw(_) => in_schema,
            Self::Arrow(footer) => footer.metadata.as_ref().or(in_schema),
        }
    }
}

pub(super) fn is_parquet_output(path: &Path) -> bool {
    has_sums(path, Footer::of_parquet) == Some(false)
}

pub(super) fn is_arrow_output(path: &Path) -> bool {
    has_sums(path, Footer::of_arrow) == Some(false)
}

pub(super) fn is_parquet_sums(path: &Path) -> bool {
    has_sums(path, Footer::of_parquet) == Some(true)
}

pub(super) fn is_arrow_sums(path: &Path) -> bool {
    has_sums(path, Footer::of_arrow) == Some(true)
}

/// Whether a file holds sums and not hits, if it is one of ours.
fn has_sums(path: &Path, footer: fn(&File) -> Result<Footer, Cause>) -> Option<bool> {
    let footer = decode(path, || footer(&File::open(path)?)).ok()?;
    Some(parse(Some(footer.metadata()?)).is_ok_and(|metadata| metadata.sums.is_some()))
}

/// The bytes of a row group that are checked before `columns` are read. That is all of it, but for a look at the ids
/// alone, which has to be quick.
fn bytes_to_verify(footer: &ArrowReaderMetadata, group: usize, columns: &[usize]) -> Range<u64> {
    let only_ids = columns.iter().all(|&column| !footer.schema().field(column).data_type().is_nested());
    let chunks = footer.metadata().row_group(group).columns().iter();
    let chunks = chunks.filter(|chunk| !only_ids || chunk.column_descr().max_rep_level() == 0);
    let ranges = chunks.map(ColumnChunkMetaData::byte_range).map(|(start, length)| start..start + length);
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

/// Runs a library's decoder, which a damaged file can make panic.
fn decode<T>(path: &Path, decoder: impl FnOnce() -> Result<T, Cause>) -> Result<T> {
    contain_panic(decoder).map_err(|cause| Error::Hits { path: path.to_owned(), cause })
}

fn parse(json: Option<&String>) -> Result<Metadata, Cause> {
    let json: serde_json::Value = serde_json::from_str(json.ok_or("it was not written by `hitforge reco`")?)?;
    match json["schema_version"].as_u64() {
        Some(version) if version > Metadata::SCHEMA_VERSION.into() => {
            Err(format!("it was written by hitforge {}, in a later format: upgrade", json["program_version"])
                .into())
        }
        _ => Ok(serde_json::from_value(json)?),
    }
}

impl HitsFile {
    /// Reads and checks the footer. The format is told from the contents.
    pub fn open(path: &Path) -> Result<Self> {
        if Input::is_address(path) {
            let path = hitforge_raw::without_secrets(&path.to_string_lossy()).into_owned().into();
            return Err(Error::Hits {
                path,
                cause: "hits are not read from a server. Copy the file here first".into(),
            });
        }
        let inputs = Input::resolve([path])?;
        decode(path, || {
            let file = File::open(path)?;
            let (seal, footer) = match &inputs[..] {
                [Input { format: Format::Parquet, path: found, .. }] if found == path => {
                    (Seal::find(&file, Signature::PARQUET)?, Footer::of_parquet(&file)?)
                }
                [Input { format: Format::Arrow, path: found, .. }] if found == path => {
                    (Seal::find(&file, Signature::ARROW)?, Footer::of_arrow(&file)?)
                }
                _ => {
                    return Err(
                        "it holds no hits: give the .parquet or .arrow that `hitforge reco` wrote".into()
                    );
                }
            };
            let metadata = parse(footer.metadata())?;
            if metadata.sums.as_ref().is_some_and(|about| !about.is_sound()) {
                return Err("the groups of events in its metadata are damaged".into());
            }
            Ok(Self { path: path.to_owned(), metadata, footer, seal: seal.map(Arc::new) })
        })
    }

    /// Opens an output, or an EDM file with the products that `request` names. Those then look like an output.
    pub fn open_any(path: &Path, request: &Request) -> Result<Self> {
        match &Input::resolve([path])?[..] {
            [input] if input.format == Format::Root => Self::of_cmssw(input, request),
            _ => Self::open(path),
        }
    }

    pub(crate) fn of_cmssw(input: &Input, request: &Request) -> Result<Self> {
        let (tables, metadata) = Tables::open(input, request)?;
        Ok(Self { path: input.path.clone(), metadata, footer: Footer::Cmssw(tables), seal: None })
    }

    /// Whether it is an EDM file.
    pub fn is_edm(&self) -> bool {
        matches!(self.footer, Footer::Cmssw(_))
    }

    /// For an EDM file, the tags of the products that could have been chosen instead.
    pub(crate) fn other_products(&self) -> &[String] {
        if let Footer::Cmssw(tables) = &self.footer { tables.file.others() } else { &[] }
    }

    /// The start of the block that holds an entry, if the file tells it without being read.
    pub(crate) fn bookmark(&self, entry: u64) -> Option<Bookmark> {
        let Footer::Cmssw(tables) = &self.footer else { return None };
        let blocks = tables.file.blocks();
        let block = blocks.partition_point(|block| block.end <= entry);
        Some(Bookmark { entry: blocks.get(block).map_or(entry, |block| block.start), place: block as u64 })
    }

    /// Fails if it holds sums.
    pub fn expect_events(&self) -> Result<()> {
        let cause = "it holds sums, and no events: give an output of `hitforge reco`".into();
        self.metadata.sums.as_ref().map_or(Ok(()), |_| Err(Error::Hits { path: self.path.clone(), cause }))
    }

    /// Checks every byte against its checksum. Gives `false` for a file that has none: one of hitforge up to 0.2.0, or
    /// one that another program saved.
    pub fn verify(&self) -> Result<bool> {
        let Some(seal) = &self.seal else { return Ok(false) };
        decode(&self.path, || seal.verify(&File::open(&self.path)?, 0..u64::MAX)).map(|()| true)
    }

    /// Its name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its columns.
    pub fn schema(&self) -> &SchemaRef {
        self.footer.schema()
    }

    /// How it was made.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        match &self.footer {
            Footer::Parquet(footer) => footer.metadata().num_row_groups(),
            Footer::Arrow(footer) => footer.blocks(),
            Footer::Cmssw(tables) => tables.file.blocks().len(),
        }
    }

    /// The events of one block, a few at a time, with the columns whose names are `wanted`. They end after an error.
    pub fn read(
        &self,
        block: usize,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        if let Footer::Cmssw(tables) = &self.footer {
            return tables.read(block, &wanted);
        }
        let fields = self.schema().fields().iter().enumerate();
        let columns: Vec<_> =
            fields.filter(|(_, field)| wanted(field.name())).map(|(index, _)| index).collect();
        let mut tables = decode(&self.path, || -> Result<Box<dyn Iterator<Item = _> + Send>, _> {
            let file = File::open(&self.path)?;
            let footer = match &self.footer {
                Footer::Parquet(footer) => footer,
                Footer::Cmssw(_) => unreachable!("it has been read above"),
                Footer::Arrow(footer) => {
                    let table = footer.read_block(&file, self.seal.as_deref(), block, columns)?;
                    return Ok(Box::new(std::iter::once(Ok(table))));
                }
            };
            if let Some(seal) = &self.seal {
                seal.verify(&file, bytes_to_verify(footer, block, &columns))?;
            }
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(Pages(file), footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), columns))
                .with_row_groups(vec![block])
                .with_batch_size(if self.metadata.sums.is_some() {
                    SUMS_PER_TABLE
                } else {
                    EVENTS_PER_TABLE
                });
            Ok(Box::new(builder.build()?))
        })?;
        let path = self.path.clone();
        let mut failed = false;
        // A decoder that has failed may fail for ever.
        Ok(Box::new(std::iter::from_fn(move || {
            let table =
                if failed { None } else { decode(&path, || Ok(tables.next().transpose()?)).transpose() };
            failed = !matches!(table, Some(Ok(_)));
            table
        })))
    }

    /// All events, in order, with the columns whose names are `wanted`.
    pub fn tables(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..self.blocks()).flat_map(move |block| {
            self.read(block, &wanted).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        })
    }
}
