//! The columns of a file, and who encodes each.

use std::sync::Arc;

use arrow_schema::{Fields, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::errors::Result;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};

use crate::leaf;

/// The columns of a file.
#[derive(Clone)]
pub struct Layout {
    pub(crate) fields: Fields,
    pub(crate) parquet: SchemaDescPtr,
    /// The places in `fields` of the columns that this crate encodes.
    pub(crate) own: Vec<usize>,
    /// The places of those that the library encodes.
    pub(crate) others: Vec<usize>,
}

impl Layout {
    /// The layout for tables with this schema.
    pub fn new(schema: &Schema) -> Result<Self> {
        let fields = schema.fields().clone();
        let (own, others) = (0..fields.len()).partition(|&place| leaf::holds_only_leaves(&fields[place]));
        let parquet = Arc::new(ArrowSchemaConverter::new().convert(schema)?);
        Ok(Self { fields, parquet, own, others })
    }

    pub(crate) fn schema_of_others(&self) -> Result<SchemaRef> {
        Ok(Arc::new(Schema::new(self.fields.clone()).project(&self.others)?))
    }

    /// Each of Parquet's columns, and whether this crate encodes it.
    pub(crate) fn columns(&self) -> impl Iterator<Item = (ColumnDescPtr, bool)> {
        (0..self.parquet.num_columns()).map(|column| {
            let field = self.parquet.get_column_root_idx(column);
            (self.parquet.column(column), self.own.contains(&field))
        })
    }
}
