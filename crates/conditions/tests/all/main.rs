//! Conditions as a user gives them: files in, tables or messages out.

mod archive;
mod conddb;
mod copies;
mod ecal_xml;
mod folder;
mod for_cmssw;
mod hf_windows;
mod plausible;
mod sources;
mod text;

use std::path::{Path, PathBuf};

use hitforge_conditions::{Kind, Moment, Result, Sources};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A scratch folder. In the names of sources, `@` stands for it.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    fn open(&self, sources: &[&str], fill_nominal: bool) -> Result<Sources> {
        let sources =
            sources.iter().map(|source| source.replace('@', &self.path("").to_string_lossy()).parse());
        Sources::open(sources.collect::<Result<Vec<_>>>()?, fill_nominal)
    }

    /// The rows of a record, or the message, with `@` for the folder.
    fn show(&self, sources: &[&str], record: &str, moment: Moment) -> String {
        let rows = self.open(sources, false).and_then(|sources| show(&sources, record, moment, &[]));
        rows.unwrap_or_else(|error| error.to_string()).replace(&*self.path("").to_string_lossy(), "@")
    }
}

/// The rows that `hitforge conditions show` prints, joined by semicolons.
fn show(sources: &Sources, record: &str, moment: Moment, picks: &[&str]) -> Result<String> {
    let (mut lines, picks) = (Vec::new(), picks.iter().map(ToString::to_string).collect::<Vec<_>>());
    sources.at(moment).show(Kind::named(record)?, &picks, &mut |line| lines.push(line.to_string()))?;
    lines.retain(|line| !line.starts_with('#'));
    Ok(lines.join("; "))
}

#[track_caller]
fn assert_says(message: impl ToString, part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}
