//! `hitforge._native`: the library's types for Python. `python/hitforge` is the package that users see.
//!
//! All long work is done without the GIL. Tables cross as Arrow's C structures, and small things as JSON.

mod arrays;
mod conditions;
mod dataset;
mod dlpack;
mod error;
mod extract_raw;
mod ids;
mod job;
mod outcome;
mod products;
mod root;
mod settings;
mod steps;
mod stream;
mod table;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::conditions::{Source, Sources, records};
    #[pymodule_export]
    use crate::dataset::{ends, index, missing_picks, resolve, write_manifest};
    #[pymodule_export]
    use crate::dlpack::DeviceArray;
    #[pymodule_export]
    use crate::extract_raw::{extract_raw, is_of_raw_data};
    #[pymodule_export]
    use crate::ids::{
        decode_ecal, decode_hcal, decode_strip, encode_eb, encode_ee, encode_hcal, encode_strip, position,
    };
    #[pymodule_export]
    use crate::job::{Job, count_events, simulate, verify};
    #[pymodule_export]
    use crate::products::{compare, extract_products};
    #[pymodule_export]
    use crate::settings::{Changes, Device, Reconstruction, gpu_count};
    #[pymodule_export]
    use crate::steps::{Clusterizer, Mahi, Multifit, Queue, qie_bins, strip_constants};
    #[pymodule_export]
    use crate::stream::Stream;
    #[pymodule_export]
    use crate::table::Table;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// A message without the escape codes that a file may have put into it.
    #[pyfunction]
    fn printable(text: &Bound<'_, pyo3::types::PyString>) -> String {
        hitforge_cli::printable(&text.to_string_lossy()).into_owned()
    }

    /// Runs the `hitforge` command, and returns its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| hitforge_cli::run(arguments, Some(crate::root::UPROOT)))
    }
}
