//! A file that appears under its name only when it is complete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// A file being written. Until [`commit`](Self::commit) it has a hidden name, and is removed if dropped, so a failure
/// leaves an earlier file of the real name whole.
pub struct Destination {
    path: PathBuf,
    /// The hidden name and the real one, with links followed. A pipe or a device is written to directly, and has none.
    rename: Option<(TempPath, PathBuf)>,
}

impl Destination {
    /// Starts a file that will be called `path`, which must be none of `inputs`.
    pub fn create<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<(Self, File)> {
        // The comparison opens both, which for a pipe would wait for ever.
        let is_output =
            |input: &Path| input.is_file() && same_file::is_same_file(input, path).unwrap_or(false);
        if path.is_file() && inputs.into_iter().any(is_output) {
            return Err(Error::Usage(format!(
                "{} is an input: choose another name for the output",
                path.display()
            )));
        }
        let (file, rename) = open(path).map_err(Error::writing(path))?;
        Ok((Self { path: path.to_owned(), rename }, file))
    }

    /// Flushes `file` to the disk, and gives it its name.
    pub fn commit(self, file: File) -> Result<()> {
        let Some((hidden, real)) = self.rename else { return Ok(()) };
        file.sync_all().and_then(|()| Ok(hidden.persist(real)?)).map_err(Error::writing(&self.path))
    }
}

fn open(path: &Path) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
    let earlier = fs::metadata(path).ok();
    let real = match &earlier {
        Some(earlier) if !earlier.is_file() => return Ok((File::options().write(true).open(path)?, None)),
        Some(_) => fs::canonicalize(path)?,
        None => std::path::absolute(path)?,
    };
    let prefix = format!(".{}.", real.file_name().unwrap_or_default().display());
    let (file, hidden) = tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(".part")
        .make_in(real.parent().unwrap_or(&real), |name| File::create_new(name))?
        .into_parts();
    if let Some(earlier) = earlier {
        file.set_permissions(earlier.permissions())?;
    }
    Ok((file, Some((hidden, real))))
}
