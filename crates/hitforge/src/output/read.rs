//! Reads our own output back, block by block.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use hitforge_raw::{Format, Input, contain_panic};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};

use super::Cause;
use super::checked::{ArrowFooter, Pages};
use crate::{Error, Metadata, Result, table};

/// The events that are decoded from a row group at a time.
const EVENTS_PER_TABLE: usize = 4;

/// An output file. Its blocks (row groups or record batches) can be read by several threads at once.
#[derive(Clone)]
pub struct HitsFile {
    path: PathBuf,
    schema: SchemaRef,
    metadata: Metadata,
    blocks: usize,
    footer: Footer,
}

#[derive(Clone)]
enum Footer {
    Parquet(ArrowReaderMetadata),
    Arrow(Arc<ArrowFooter>),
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
    /// Reads the footer. The format is told from the contents.
    pub fn open(path: &Path) -> Result<Self> {
        let inputs = Input::resolve([path])?;
        decode(path, || {
            let file = File::open(path)?;
            let (schema, metadata, blocks, footer) = match &inputs[..] {
                [Input { format: Format::Parquet, path: found, .. }] if found == path => {
                    let footer = ArrowReaderMetadata::load(&file, Default::default())?;
                    let metadata = parse(footer.schema().metadata().get(Metadata::KEY))?;
                    (
                        footer.schema().clone(),
                        metadata,
                        footer.metadata().num_row_groups(),
                        Footer::Parquet(footer),
                    )
                }
                [Input { format: Format::Arrow, path: found, .. }] if found == path => {
                    let footer = ArrowFooter::read(&file)?;
                    let metadata =
                        parse(footer.metadata.as_ref().or(footer.schema.metadata().get(Metadata::KEY)))?;
                    (footer.schema.clone(), metadata, footer.blocks(), Footer::Arrow(Arc::new(footer)))
                }
                _ => {
                    return Err(
                        "it holds no hits: give the .parquet or .arrow that `hitforge reco` wrote".into()
                    );
                }
            };
            Ok(Self { path: path.to_owned(), schema, metadata, blocks, footer })
        })
    }

    /// Its name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// How it was made.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        self.blocks
    }

    /// The number of events.
    pub fn count_events(&self) -> Result<u64> {
        self.tables(|column| column == table::ID_COLUMNS[0]).map(|table| Ok(table?.num_rows() as u64)).sum()
    }

    /// The events of one block, a few at a time, with the columns whose names are `wanted`. They end after an error.
    pub fn read(
        &self,
        block: usize,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let fields = self.schema.fields().iter().enumerate();
        let columns: Vec<_> =
            fields.filter(|(_, field)| wanted(field.name())).map(|(index, _)| index).collect();
        let mut tables = decode(&self.path, || -> Result<Box<dyn Iterator<Item = _> + Send>, _> {
            let file = File::open(&self.path)?;
            let footer = match &self.footer {
                Footer::Parquet(footer) => footer,
                Footer::Arrow(footer) => {
                    return Ok(Box::new(std::iter::once(Ok(footer.read_block(&file, block, columns)?))));
                }
            };
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(Pages(file), footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), columns))
                .with_row_groups(vec![block])
                .with_batch_size(EVENTS_PER_TABLE);
            Ok(Box::new(builder.build()?))
        })?;
        let (path, mut failed) = (self.path.clone(), false);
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
        (0..self.blocks).flat_map(move |block| {
            self.read(block, &wanted).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        })
    }
}
