//! Writes the tests' tables into a folder, each as Parquet and as Arrow, for `cargo xtask readers`.

#[path = "../tests/round_trip/tables.rs"]
mod tables;

use std::error::Error;
use std::fs::{self, File};
use std::path::PathBuf;

use arrow_ipc::writer::FileWriter;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

const RANDOM_FILES: usize = 100;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: samples FOLDER")?);
    let large = tables::large();
    let mut samples = vec![(large[0].schema(), vec![large])];
    let mut runner = TestRunner::deterministic();
    for _ in 0..RANDOM_FILES {
        let schema = tables::like_an_output();
        let groups = tables::groups(schema.clone()).new_tree(&mut runner).map_err(|why| why.to_string())?;
        samples.push((schema, groups.current()));
    }

    for (number, (schema, groups)) in samples.iter().enumerate() {
        let path = folder.join(format!("sample-{number}.parquet"));
        fs::write(&path, tables::file(schema, groups))?;
        let mut twin = FileWriter::try_new_buffered(File::create(path.with_extension("arrow"))?, schema)?;
        groups.iter().flatten().try_for_each(|table| twin.write(table))?;
        twin.finish()?;
    }
    Ok(())
}
