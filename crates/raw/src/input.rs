//! From what a user names to the event files themselves.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Cause, Problem, Result, unsupported};
use crate::storage::Storage;
use crate::{Error, Format, remote, text};

/// A local file of events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Where it is.
    pub path: PathBuf,
    /// What its first bytes say it is.
    pub format: Format,
    /// Its size in bytes.
    pub size: u64,
    /// How many more times it was named, by any of its names.
    pub repeats: u64,
}

impl Input {
    /// The event files that `names` stand for, in order. A name is an event file, or a text file that lists one on
    /// each line. Every file is looked at, so that a mistake in the last shows before the first is read. A file
    /// that is named again keeps its first place.
    pub fn resolve(names: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<Self>, Error> {
        let mut inputs = Vec::<Self>::new();
        let mut places = HashMap::new();
        for (_, input) in names.into_iter().flat_map(|name| Self::survey(name.as_ref())) {
            let input = input?;
            let file = identity(&input.path).map_err(|cause| Problem::from(cause).in_file(&input.path))?;
            let place = *places.entry(file).or_insert(inputs.len());
            match inputs.get_mut(place) {
                Some(first) => first.repeats += 1,
                None => inputs.push(input),
            }
        }
        Ok(inputs)
    }

    /// Each file that one name stands for, with what was found there. It goes on past those that cannot be read.
    pub fn survey(name: &Path) -> Vec<(PathBuf, Result<Self, Error>)> {
        let path = without_scheme(name);
        let found = Self::probe(path).and_then(|input| {
            input.map_or_else(|| listed_in(path), |one| Ok(vec![(path.to_owned(), Ok(one))]))
        });
        let found = found.unwrap_or_else(|problem| vec![(path.to_owned(), Err(problem))]);
        found.into_iter().map(|(own, input)| (own, input.map_err(|problem| problem.in_file(path)))).collect()
    }

    /// The input at `path`, or nothing if that is a text file.
    fn probe(path: &Path) -> Result<Option<Self>> {
        if let Some(command) = path.to_str().and_then(remote::fetch_command).filter(|_| !path.exists()) {
            return Err(Cause::NotLocal { command }.into());
        }
        let storage = Storage::open(path)?;
        Ok(Format::of(&storage)?.map(|format| Self {
            path: path.to_owned(),
            format,
            size: storage.len(),
            repeats: 0,
        }))
    }
}

/// What is the same for all names of a file. It keeps no file open, since there may be thousands.
fn identity(path: &Path) -> std::io::Result<[u64; 2]> {
    path.metadata().map(|file| [file.dev(), file.ino()])
}

/// `name` without the `file:` that CMSSW's configurations put before a local path.
fn without_scheme(name: &Path) -> &Path {
    let path = name.to_str().and_then(|name| name.strip_prefix("file://").or(name.strip_prefix("file:")));
    path.filter(|_| !name.exists()).map_or(name, Path::new)
}

fn listed_in(list: &Path) -> Result<Vec<(PathBuf, Result<Input>)>> {
    let text = text::read(list)?;
    let inputs = text::lines(&text).map(|(line, entry)| {
        // A list that was cut from a configuration keeps its quotes and commas.
        let name = entry.trim_end_matches(',').trim_matches(['"', '\'']);
        let located = locate(without_scheme(Path::new(name)), list);
        let path = located.as_ref().map_or_else(|_| name.into(), PathBuf::clone);
        let input = located.and_then(|path| Input::probe(&path));
        let input = input.and_then(|input| input.ok_or_else(|| unsupported!("this is text, not events")));
        let input = input.map_err(|problem| match problem.cause {
            Cause::NotLocal { .. } => problem.on_line(line),
            cause => {
                let name: String = name.chars().take(300).collect();
                Problem::from(Cause::Syntax(format!("read as a list of files, it names {name:?}: {cause}")))
                    .on_line(line)
            }
        });
        (path, input)
    });
    let inputs: Vec<_> = inputs.collect();
    if inputs.is_empty() {
        Err(Cause::Syntax("this list of files names none".into()).into())
    } else {
        Ok(inputs)
    }
}

/// The file that a list means by `name`, which may count from the working directory or from the list's folder.
fn locate(name: &Path, list: &Path) -> Result<PathBuf> {
    let beside = list.parent().unwrap_or(list).join(name);
    match (name.canonicalize(), beside.canonicalize()) {
        (Ok(here), Ok(there)) if here != there => {
            Err(unsupported!("that could be {} or {}. Give the whole path", here.display(), there.display()))
        }
        (Err(_), Ok(_)) => Ok(beside),
        _ => Ok(name.to_owned()),
    }
}
