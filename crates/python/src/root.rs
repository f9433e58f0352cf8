//! ROOT output, through `hitforge._root` and uproot.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use hitforge::Metadata;
use hitforge::output::{Cause, RootLibrary, RootTree};
use pyo3::prelude::*;

use crate::table::Table;

struct Tree(Py<PyAny>);

pub const UPROOT: RootLibrary = RootLibrary { create, is_output };

fn is_output(path: &Path) -> bool {
    let ask = |py: Python<'_>| {
        py.import("hitforge._root")?.call_method1("has_key", (path, Metadata::KEY))?.is_truthy()
    };
    Python::attach(ask).unwrap_or(false)
}

fn create(file: File, schema: &Schema) -> Result<Box<dyn RootTree>, Cause> {
    let arguments = (file.as_raw_fd(), Table(RecordBatch::new_empty(schema.clone().into())));
    Python::attach(|py| -> Result<Box<dyn RootTree>, Cause> {
        Ok(Box::new(Tree(py.import("hitforge._root")?.call_method1("Tree", arguments)?.unbind())))
    })
}

impl RootTree for Tree {
    fn write(&mut self, table: &RecordBatch) -> Result<(), Cause> {
        Ok(Python::attach(|py| self.0.call_method1(py, "write", (Table(table.clone()),)).map(drop))?)
    }

    fn finish(&mut self, metadata: &Metadata) -> Result<(), Cause> {
        Ok(Python::attach(|py| {
            self.0.call_method1(py, "finish", (Metadata::KEY, metadata.to_json())).map(drop)
        })?)
    }
}
