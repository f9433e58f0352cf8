//! From what a user names to the event files themselves.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::{Builder, ScopedJoinHandle};

use hitforge_remote::{Address, File, Version};

use crate::error::{Cause, Problem, Result, shown, unsupported};
use crate::storage::Storage;
use crate::{Error, Format, remote, text};

/// So many servers' answers are waited for at a time.
const PROBES_AT_ONCE: usize = 16;

/// A name by which a file can be opened, with what was found there.
type Surveyed = (PathBuf, Result<Input, Error>);

/// A file of events, on a disk or on a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Where it is. For a remote file this is a name to show, which lacks any password and query.
    pub path: PathBuf,
    /// What its first bytes say it is.
    pub format: Format,
    /// Its size in bytes.
    pub size: u64,
    /// How many more times it was named, by any of its names.
    pub repeats: u64,
    remote: Option<(Address, Version)>,
}

impl Input {
    /// The event files that `names` stand for, in order. A name is an event file, or a text file that lists one on
    /// each line. Every file is looked at, so that a mistake in the last shows before the first is read. A file
    /// that is named again keeps its first place.
    pub fn resolve(names: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<Self>, Error> {
        let mut inputs = Vec::<Self>::new();
        let mut places = HashMap::new();
        for (_, input) in Self::survey(names) {
            let input = input?;
            let file = input.identity().map_err(|cause| Problem::from(cause).in_file(&input.path))?;
            let place = *places.entry(file).or_insert(inputs.len());
            match inputs.get_mut(place) {
                Some(first) => first.repeats += 1,
                None => inputs.push(input),
            }
        }
        Ok(inputs)
    }

    /// Each file that `names` stand for, with what was found there. It goes on past those that cannot be read. The name of a
    /// remote file is whole here, with any password or token.
    pub fn survey(names: impl IntoIterator<Item = impl AsRef<Path>>) -> impl Iterator<Item = Surveyed> {
        let paths = names.into_iter().map(|name| without_scheme(name.as_ref()).to_owned());
        probe_each(paths).flat_map(|(path, probed)| -> Box<dyn Iterator<Item = _>> {
            let single = match probed.transpose() {
                Some(single) => single,
                None => match listed_in(path.clone()) {
                    Ok(listed) => return Box::new(listed),
                    Err(problem) => Err(problem),
                },
            };
            let single = single.map_err(|problem| problem.in_file(&path));
            Box::new(std::iter::once((path, single)))
        })
    }

    /// Whether a name is taken for that of a remote file, sound or not. No server is asked.
    pub fn is_address(name: &Path) -> bool {
        name.to_str().is_some_and(|text| text.contains("://")) && !name.exists() || address(name).is_some()
    }

    /// Whether it is read from a server.
    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// Its first and its last `bytes`, which overlap in a short file.
    pub fn ends(&self, bytes: usize) -> Result<[Vec<u8>; 2], Error> {
        let read = |storage: Storage| {
            let last = storage.len().saturating_sub(bytes as u64);
            Ok([storage.read_up_to(0, bytes)?, storage.read_up_to(last, bytes)?])
        };
        self.open().and_then(read).map_err(|problem| problem.in_file(&self.path))
    }

    pub(crate) fn open(&self) -> Result<Storage> {
        match &self.remote {
            Some((address, version)) => {
                Ok(Storage::of_remote(File::open(address, Some(version))?, &self.path))
            }
            None => Storage::open(&self.path),
        }
    }

    /// The input at `path`, or nothing if that is a text file.
    fn probe(path: &Path) -> Result<Option<Self>> {
        if let Some(address) = address(path) {
            return Self::probe_remote(address?, shown(path)).map(Some);
        }
        if let Some(cause) = path.to_str().and_then(remote::refusal).filter(|_| !path.exists()) {
            return Err(cause.into());
        }
        let storage = Storage::open(path)?;
        Ok(Format::of(&storage)?.map(|format| Self {
            path: path.to_owned(),
            format,
            size: storage.len(),
            repeats: 0,
            remote: None,
        }))
    }

    fn probe_remote(address: Address, path: PathBuf) -> Result<Self> {
        let file = File::open(&address, None)?;
        let version = file.version().clone();
        match Format::of(&Storage::of_remote(file, &path))? {
            // A server's list could name local files, and other servers to show the token to.
            None => Err(unsupported!("this is text, not events. A list of files must be local")),
            Some(format) if format.is_table() => Err(unsupported!(
                "Parquet and Arrow files are not read from a server. Copy it here first, with xrdcp or curl"
            )),
            Some(format) => {
                Ok(Self { path, format, size: version.size(), repeats: 0, remote: Some((address, version)) })
            }
        }
    }

    /// It keeps no file open, since there may be thousands.
    fn identity(&self) -> std::io::Result<Identity> {
        match &self.remote {
            Some((address, _)) => Ok(Identity::Remote(address.clone())),
            None => self.path.metadata().map(|file| Identity::Local([file.dev(), file.ino()])),
        }
    }
}

/// What is the same for all names of a file.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Local([u64; 2]),
    Remote(Address),
}

/// Where `name` is, if it is remote. A file that exists here, as under a mounted `/store`, is read from here.
fn address(name: &Path) -> Option<Result<Address, hitforge_remote::Error>> {
    Address::parse(name.to_str()?).filter(|_| !name.exists())
}

/// Probes the files in order. The remote ones of each group are probed side by side.
fn probe_each(
    mut paths: impl Iterator<Item = PathBuf>,
) -> impl Iterator<Item = (PathBuf, Result<Option<Input>>)> {
    let groups = std::iter::from_fn(move || {
        let group: Vec<_> = paths.by_ref().take(PROBES_AT_ONCE).collect();
        let probed: Vec<_> = std::thread::scope(|scope| {
            let threads = group.iter().map(|path| {
                address(path).and_then(|_| Builder::new().spawn_scoped(scope, || Input::probe(path)).ok())
            });
            let threads: Vec<_> = threads.collect();
            let finish = |(path, thread): (&PathBuf, Option<ScopedJoinHandle<'_, _>>)| match thread {
                Some(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                None => Input::probe(path),
            };
            group.iter().zip(threads).map(finish).collect()
        });
        (!group.is_empty()).then(|| group.into_iter().zip(probed))
    });
    groups.flatten()
}

/// `name` without the `file:` that CMSSW's configurations put before a local path.
fn without_scheme(name: &Path) -> &Path {
    let path = name.to_str().and_then(|name| name.strip_prefix("file://").or(name.strip_prefix("file:")));
    path.filter(|_| !name.exists()).map_or(name, Path::new)
}

fn listed_in(list: PathBuf) -> Result<impl Iterator<Item = Surveyed>> {
    let text = text::read(&list)?;
    let entries = text::lines(&text).map(|(line, entry)| {
        // A list that was cut from a configuration keeps its quotes and commas.
        let name = Path::new(entry.trim_end_matches(',').trim_matches(['"', '\'']));
        let located = locate(without_scheme(name), &list);
        (located.clone().unwrap_or_else(|_| name.to_owned()), (line, shown(name), located))
    });
    let (paths, entries): (Vec<_>, Vec<_>) = entries.unzip();
    if paths.is_empty() {
        return Err(Cause::Syntax("this list of files names none".into()).into());
    }
    Ok(probe_each(paths.into_iter()).zip(entries).map(move |((path, probed), (line, name, located))| {
        let input = located.and(probed);
        let input = input.and_then(|input| input.ok_or_else(|| unsupported!("this is text, not events")));
        let input = input.map_err(|problem| match problem.cause {
            Cause::Remote(_) => problem.in_file(&path),
            Cause::NotLocal { .. } => problem.on_line(line).in_file(&list),
            cause => {
                let name: String = name.to_string_lossy().chars().take(300).collect();
                let cause = Cause::Syntax(format!("read as a list of files, it names {name:?}: {cause}"));
                Problem::from(cause).on_line(line).in_file(&list)
            }
        });
        (path, input)
    }))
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
