//! Reads our own output back, block by block.

use std::fs::File;
use std::io::BufReader;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_ipc::reader::FileReader;
use arrow_schema::SchemaRef;
use hitforge_raw::{Format, Input};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};

use crate::{Error, Metadata, Result};

/// The events that are decoded from a row group at a time.
const EVENTS_PER_TABLE: usize = 4;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// An output file. Its blocks (row groups or record batches) can be read by several threads at once.
#[derive(Clone)]
pub struct HitsFile {
    path: PathBuf,
    schema: SchemaRef,
    metadata: Metadata,
    blocks: usize,
    parquet: Option<ArrowReaderMetadata>,
}

/// Runs a library's decoder, which a damaged file can make panic.
fn decode<T>(path: &Path, decoder: impl FnOnce() -> Result<T, Cause>) -> Result<T> {
    let decoded =
        catch_unwind(AssertUnwindSafe(decoder)).unwrap_or_else(|_| Err("the file is damaged".into()));
    decoded.map_err(|cause| Error::Hits { path: path.to_owned(), cause })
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
            let (schema, metadata, blocks, parquet) = match &inputs[..] {
                [Input { format: Format::Parquet, path: found, .. }] if found == path => {
                    let footer = ArrowReaderMetadata::load(&file, Default::default())?;
                    let metadata = parse(footer.schema().metadata().get(Metadata::KEY))?;
                    (footer.schema().clone(), metadata, footer.metadata().num_row_groups(), Some(footer))
                }
                [Input { format: Format::Arrow, path: found, .. }] if found == path => {
                    let reader = FileReader::try_new(file, None)?;
                    let json = reader.custom_metadata().get(Metadata::KEY).cloned();
                    let json = json.or_else(|| reader.schema().metadata().get(Metadata::KEY).cloned());
                    (reader.schema(), parse(json.as_ref())?, reader.num_batches(), None)
                }
                _ => {
                    return Err(
                        "it holds no hits: give the .parquet or .arrow that `hitforge reco` wrote".into()
                    );
                }
            };
            Ok(Self { path: path.to_owned(), schema, metadata, blocks, parquet })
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

    /// The events of one block, a few at a time, with the columns whose names are `wanted`.
    pub fn read<W: Fn(&str) -> bool>(
        &self,
        block: usize,
        wanted: W,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<W>> {
        let fields = self.schema.fields().iter().enumerate();
        let columns: Vec<_> =
            fields.filter(|(_, field)| wanted(field.name())).map(|(index, _)| index).collect();
        let mut tables = decode(&self.path, || -> Result<Box<dyn Iterator<Item = _> + Send>, _> {
            let file = File::open(&self.path)?;
            let Some(footer) = &self.parquet else {
                let mut reader = FileReader::try_new(BufReader::new(file), Some(columns))?;
                reader.set_index(block)?;
                return Ok(Box::new(reader.take(1)));
            };
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), columns))
                .with_row_groups(vec![block])
                .with_batch_size(EVENTS_PER_TABLE);
            Ok(Box::new(builder.build()?))
        })?;
        let path = self.path.clone();
        Ok(std::iter::from_fn(move || decode(&path, || Ok(tables.next().transpose()?)).transpose()))
    }

    /// All events, in order, with the columns whose names are `wanted`.
    pub fn tables(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..self.blocks).flat_map(move |block| -> Box<dyn Iterator<Item = _>> {
            match self.read(block, &wanted) {
                Ok(tables) => Box::new(tables.collect::<Vec<_>>().into_iter()),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        })
    }
}
