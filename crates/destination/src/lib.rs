//! Writes files that appear only when they are complete, and that replace nothing but an earlier file of their kind.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use atomic_write_file::unix::OpenOptionsExt;

#[derive(Clone, Copy)]
pub struct Kind {
    /// What it is called after "no", as in "page of hitforge".
    pub name: &'static str,
    /// Whether the regular file at a path is one, of this or of any other release.
    pub recognises: fn(&Path) -> bool,
}

/// Why a file was not written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file that has the name must be kept.
    #[error("{} {reason}: choose another name for the output", path.display())]
    Kept { path: PathBuf, reason: String },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Write { path: path.to_owned(), cause }
}

/// A file being written. Until [`commit`](Self::commit) it has no name, so it vanishes however the program ends. On a
/// file system without `O_TMPFILE` it has a hidden name, and is removed when this is dropped.
pub struct Destination {
    path: PathBuf,
    kind: Kind,
    /// A pipe or a device is written to directly, and has none.
    unfinished: Option<AtomicWriteFile>,
}

impl Destination {
    /// Starts a file that will be called `path`. A file of that name must be writable, none of `sources`, and either
    /// empty or of this `kind`.
    pub fn create<'a>(
        path: &Path,
        kind: Kind,
        sources: impl IntoIterator<Item = &'a Path>,
    ) -> Result<(Self, File), Error> {
        check(path, kind, sources)?;
        let (unfinished, file) = open(path).map_err(cannot_write(path))?;
        Ok((Self { path: path.to_owned(), kind, unfinished }, file))
    }

    /// Flushes the file to the disk, and gives it its name.
    pub fn commit(self) -> Result<(), Error> {
        let Some(unfinished) = self.unfinished else { return Ok(()) };
        // A network disk says only now that it is full, and a failure within the commit would leave the hidden file.
        unfinished.sync_all().map_err(cannot_write(&self.path))?;
        // Something else may have taken the name meanwhile.
        check(&self.path, self.kind, [])?;
        unfinished.commit().map_err(cannot_write(&self.path))
    }
}

fn check<'a>(path: &Path, kind: Kind, sources: impl IntoIterator<Item = &'a Path>) -> Result<(), Error> {
    let Some(earlier) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else { return Ok(()) };
    // The comparison opens both, which for a pipe would wait for ever.
    let is_same = |source: &Path| source.is_file() && same_file::is_same_file(source, path).unwrap_or(false);
    let reason = if sources.into_iter().any(is_same) {
        "is an input".to_owned()
    } else if earlier.permissions().readonly() {
        "is read-only".to_owned()
    } else {
        // A rename would replace another user's file too.
        File::options().read(true).write(true).open(path).map_err(cannot_write(path))?;
        if earlier.len() == 0 || (kind.recognises)(path) {
            return Ok(());
        }
        format!("exists and is no {}, so it is replaced only if you remove it", kind.name)
    };
    Err(Error::Kept { path: path.to_owned(), reason })
}

fn open(path: &Path) -> io::Result<(Option<AtomicWriteFile>, File)> {
    match fs::metadata(path) {
        Ok(earlier) if !earlier.is_file() => return Ok((None, File::options().write(true).open(path)?)),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    // The file that a link leads to need not exist yet. A loop of links has failed above.
    let mut real = path.to_owned();
    while let Ok(target) = fs::read_link(&real) {
        real.set_file_name(target);
    }
    let unfinished = AtomicWriteFile::options().read(true).preserve_owner(false).open(real)?;
    let file = unfinished.try_clone()?;
    Ok((Some(unfinished), file))
}
