//! Saves conditions in the form that the output's name asks for: as a folder, or as a file that CMSSW takes.

use std::io::Write;
use std::path::Path;

use hitforge::{Error, Preset, Result};
use hitforge_conditions::{Form, Sources, Validity};
use hitforge_destination::{Destination, Kind};

use crate::wrong_usage;

/// Which conditions to save. A bound that is `None` leaves nothing out.
#[derive(Clone, Debug, Default)]
pub struct Export {
    /// The only records or detectors to write, if there are any.
    pub only: Vec<String>,
    /// The first and the last run.
    pub runs: [Option<u32>; 2],
    /// The first and the last time stamp.
    pub times: [Option<u64>; 2],
    /// The preset that a folder names, if not that of the sources.
    pub preset: Option<Preset>,
}

/// What an export wrote.
#[derive(Clone, Debug)]
pub struct Saved {
    /// A line for each record of a file, or one for a folder.
    pub contents: Vec<String>,
    pub warnings: Vec<String>,
}

impl Export {
    /// A file appears only when it is complete, and replaces only an earlier export in its form.
    pub fn write(&self, sources: &Sources, path: &Path) -> Result<Saved> {
        let mut saved = match Form::of_name(path) {
            Some(form) => self.file(sources, form, path)?,
            None => self.folder(sources, path)?,
        };
        saved.warnings.splice(..0, sources.warnings());
        Ok(saved)
    }

    fn range(&self) -> Validity {
        let ([first_run, last_run], [first_time, last_time]) = (self.runs, self.times);
        let runs = Validity::runs(first_run.unwrap_or(0)..=last_run.unwrap_or(u32::MAX));
        runs.within(Validity::times(first_time.unwrap_or(0)..=last_time.unwrap_or(u64::MAX)))
    }

    fn folder(&self, sources: &Sources, path: &Path) -> Result<Saved> {
        let preset = self.preset.map(Preset::name).or(sources.preset());
        let count = sources.export(&sources.select(&self.only)?, self.range(), preset, path)?;
        Ok(Saved { contents: vec![format!("{count} tables")], warnings: Vec::new() })
    }

    fn file(&self, sources: &Sources, form: Form, path: &Path) -> Result<Saved> {
        let name = path.display();
        if path.is_dir() {
            return Err(wrong_usage(format!(
                "{name} is a folder, and this name asks for a file; {name}/ asks for a folder"
            )));
        }
        if self.preset.is_some() {
            return Err(wrong_usage(format!(
                "only a folder can name a preset, and {name} is a file; leave it out"
            )));
        }
        let kind = Kind { name: "earlier export of hitforge", recognises: Form::is_written_here };
        let (destination, mut file) =
            Destination::create(path, kind, sources.files().iter().map(AsRef::as_ref))?;
        let exported = sources.export_as(form, &self.only, self.range())?;
        file.write_all(&exported.bytes).map_err(Error::writing(path))?;
        destination.commit()?;
        Ok(Saved { contents: exported.contents, warnings: exported.warnings })
    }
}
