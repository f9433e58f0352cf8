//! The hits, clusters and digis that CMSSW has stored in an EDM file, as tables with our columns.
//!
//! [`HitsFile::open_any`](crate::output::HitsFile::open_any) reads them, and an [`Extraction`](crate::job::Extraction)
//! writes them as an output.

mod columns;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use hitforge_detectors::Description;
use hitforge_raw::products::{Block, ProductFile};
pub use hitforge_raw::products::{Chosen, Request};
use hitforge_raw::{EventId, Input};

use self::columns::Supply;
pub use self::columns::energy_error;
use crate::choice::{Class, catalogue};
use crate::{DetectorId, Keep, Metadata, Result, table};

/// The events of an EDM file.
#[derive(Clone)]
pub(crate) struct Tables {
    pub file: Arc<ProductFile>,
    pub schema: SchemaRef,
    collections: Vec<&'static str>,
    keep: Keep,
}

impl Tables {
    pub fn open(input: &Input, request: &Request) -> Result<(Self, Metadata)> {
        let file = Arc::new(ProductFile::open(input, request)?);
        let is_chosen = |name: &str| file.chosen().any(|product| product.collection == name);
        let entries: Vec<_> = catalogue().iter().filter(|entry| is_chosen(entry.name)).collect();
        let keep = Keep { digis: entries.iter().any(|entry| entry.class == Class::Digis), ..Keep::default() };
        let mut detectors: Vec<_> = entries.iter().map(|entry| entry.detector).collect();
        detectors.dedup();
        let metadata = Metadata::of_extraction(&detectors, keep, file.chosen().cloned().collect());

        let collections: Vec<_> = entries.iter().map(|entry| entry.name).collect();
        let schema = events(&file, &[], keep, &collections, Supply::Nothing { events: 0 })?.schema();
        Ok((Self { file, schema, collections, keep }, metadata))
    }

    /// The events of a block, a few at a time, with the columns whose names are `wanted`.
    pub fn read(
        &self,
        block: usize,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let Self { file, schema, mut collections, keep } = self.clone();
        collections.retain(|name| wanted(name));
        let names = schema.fields().iter().map(|field| field.name().clone());
        let names: Vec<_> = names.filter(|name| wanted(name)).collect();
        let mut block = Some(Block::new(file.clone(), block)?);
        Ok(Box::new(std::iter::from_fn(move || {
            let ids = block.as_mut()?.advance()?.to_vec();
            let table = events(&file, &ids, keep, &collections, Supply::Block(block.as_mut()?));
            if table.is_err() {
                block = None;
            }
            Some(table.map(|table| {
                let columns: Vec<_> =
                    names.iter().filter_map(|name| table.schema_ref().index_of(name).ok()).collect();
                table.project(&columns).expect("they are its own columns")
            }))
        })))
    }
}

fn events(
    file: &ProductFile,
    ids: &[EventId],
    keep: Keep,
    collections: &[&'static str],
    mut supply: Supply,
) -> Result<RecordBatch> {
    let column = |&name: &&'static str| {
        Ok((name, columns::without(columns::of(name, &mut supply)?, &columns::lacking(file, name))))
    };
    Ok(table::events(ids, keep, collections.iter().map(column).collect::<Result<_>>()?, &[]))
}

/// Adds an empty collection for each kind of digis that `detectors` have, and that CMSSW did not store.
pub(crate) fn with_all_digis(table: RecordBatch, detectors: &[DetectorId]) -> Result<RecordBatch> {
    let names = table.schema_ref().fields().iter().map(|field| field.name().as_str());
    let mut all: Vec<_> = names.zip(table.columns().iter().cloned()).collect();
    for name in detectors.iter().flat_map(|&detector| Description::get(detector).digi_names()) {
        if table.column_by_name(name).is_none() {
            all.push((name, columns::of(name, &mut Supply::Nothing { events: table.num_rows() })?));
        }
    }
    Ok(RecordBatch::try_from_iter(all).expect("every collection has a list for each event"))
}
