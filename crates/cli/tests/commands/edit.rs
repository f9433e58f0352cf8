//! Makes changed copies of an output.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, ListArray, PrimitiveArray, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_ipc::writer::FileWriter;
use hitforge::Metadata;

use crate::support::Folder;

/// The events of an output, each as a table of one row.
pub struct Edit {
    pub events: Vec<RecordBatch>,
    pub metadata: Metadata,
}

impl Edit {
    pub fn open(folder: &Folder, name: &str) -> Self {
        let file = folder.open(name);
        let tables = file.tables(|_| true).map(Result::unwrap);
        let events = tables.flat_map(|table| (0..table.num_rows()).map(move |row| table.slice(row, 1)));
        Self { events: events.collect(), metadata: file.metadata().clone() }
    }

    pub fn rows(&self, event: usize, collection: &str) -> StructArray {
        self.events[event][collection].as_list::<i32>().value(0).as_struct().clone()
    }

    fn set_rows(&mut self, event: usize, collection: &str, rows: StructArray) {
        let (schema, mut columns, _) = self.events[event].clone().into_parts();
        let column = &mut columns[schema.index_of(collection).unwrap()];
        let item = column.as_list::<i32>().clone().into_parts().0;
        *column =
            Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([rows.len()]), Arc::new(rows), None));
        self.events[event] = RecordBatch::try_new(schema, columns).unwrap();
    }

    pub fn drop_first_row(&mut self, event: usize, collection: &str) {
        let rows = self.rows(event, collection);
        self.set_rows(event, collection, rows.slice(1, rows.len() - 1));
    }

    pub fn change_energies(&mut self, event: usize, collection: &str, change: impl Fn(&mut [f32])) {
        self.change::<Float32Type>(event, collection, "energy", change);
    }

    pub fn change<T: ArrowPrimitiveType>(
        &mut self,
        event: usize,
        collection: &str,
        field: &str,
        change: impl Fn(&mut [T::Native]),
    ) {
        let (fields, mut columns, _) = self.rows(event, collection).into_parts();
        let column: &mut ArrayRef = &mut columns[fields.find(field).unwrap().0];
        let mut values = column.as_primitive::<T>().values().to_vec();
        change(&mut values);
        *column = Arc::new(PrimitiveArray::<T>::from_iter_values(values));
        self.set_rows(event, collection, StructArray::new(fields, columns, None));
    }

    /// Writes an Arrow file with a block for each event.
    pub fn save(&self, folder: &Folder, name: &str) {
        let file = std::fs::File::create(folder.path(name)).unwrap();
        let mut writer = FileWriter::try_new(file, &self.metadata.attach(&self.events[0].schema())).unwrap();
        self.events.iter().for_each(|event| writer.write(event).unwrap());
        writer.finish().unwrap();
    }
}
