//! Payloads on the local disk, for all jobs of a user.
//!
//! A file is named by its payload's hash, and holds its type, a line break and its data. It appears whole or not at all,
//! and is checked whenever it is read. So a job never depends on a lock, which only spares the server.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use super::name::is_hash;
use crate::conddb::check_hash;
use crate::error::invalid;
use crate::{Error, Result};

/// A run needs about 100 MiB.
const DEFAULT_MEBIBYTES: u64 = 1024;
/// How long a job waits for another that fetches the same payload, since that one may be suspended.
const PATIENCE: Duration = Duration::from_secs(120);
const UNFINISHED: &str = ".unfinished-";

/// A folder of payloads. When it grows past its size, those that were used longest ago are removed.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    most_bytes: u64,
}

impl Cache {
    pub fn new(folder: PathBuf, most_bytes: u64) -> Self {
        Self { folder, most_bytes }
    }

    /// The one under `XDG_CACHE_HOME`, of the size in `HITFORGE_CACHE_MIB`. A size of 0, or no home, means none.
    pub fn of_environment() -> Result<Option<Self>> {
        const SIZE: &str = "HITFORGE_CACHE_MIB";
        let mebibytes = match env::var_os(SIZE).filter(|size| !size.is_empty()) {
            Some(size) => size.to_string_lossy().trim().parse::<u32>().ok().map(u64::from),
            None => Some(DEFAULT_MEBIBYTES),
        };
        let mebibytes =
            mebibytes.ok_or_else(|| Error::setting(SIZE, invalid!("it must be a whole number of MiB")))?;
        let root = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let root = root.or_else(|| env::home_dir().map(|home| home.join(".cache"))).filter(|_| mebibytes > 0);
        Ok(root.map(|root| Self::new(root.join("hitforge/payloads"), mebibytes << 20)))
    }

    pub(super) fn has(&self, hash: &str) -> bool {
        self.folder.join(hash).is_file()
    }

    /// The type and the data of a payload, if it is there and sound.
    pub(super) fn read(&self, hash: &str) -> Option<(String, Vec<u8>)> {
        let path = self.folder.join(hash);
        let mut bytes = crate::file::read(&path).ok()?;
        let line_break = bytes.iter().position(|&byte| byte == b'\n')?;
        let object_type = String::from_utf8(bytes.drain(..=line_break).take(line_break).collect()).ok()?;
        check_hash(hash, &object_type, &bytes).ok()?;
        // The cache may be another user's.
        _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        Some((object_type, bytes))
    }

    pub(super) fn write(&self, hash: &str, object_type: &str, data: &[u8]) -> io::Result<()> {
        let size = (object_type.len() + 1 + data.len()) as u64;
        let room = self
            .most_bytes
            .checked_sub(size)
            .ok_or_else(|| io::Error::other("it is too small for a payload"))?;
        fs::create_dir_all(&self.folder)?;
        self.shrink_to(room)?;
        // Unlike a temporary file, it gets the user's usual permissions.
        let create = |path: &std::path::Path| File::create_new(path);
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).make_in(&self.folder, create)?;
        [object_type.as_bytes(), b"\n", data].iter().try_for_each(|part| file.write_all(part))?;
        file.persist(self.folder.join(hash))?;
        // Others may have written meanwhile.
        self.shrink_to(self.most_bytes)
    }

    /// Waits until no other thread or job fetches the payload, and keeps them waiting while the result lives.
    ///
    /// Payloads share 256 locks, which can so stay for good.
    pub(super) fn lock(&self, hash: &str) -> Option<File> {
        let folder = self.folder.join("locks");
        fs::create_dir_all(&folder).ok()?;
        let lock = File::options().append(true).create(true).open(folder.join(&hash[..2])).ok()?;
        let began = Instant::now();
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && began.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(10));
        }
        Some(lock)
    }

    /// Removes payloads, and what killed jobs left of them, oldest first. No other file is touched.
    fn shrink_to(&self, most_bytes: u64) -> io::Result<()> {
        let ours = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok()?;
            entry.file_name().to_str().filter(|name| is_hash(name) || name.starts_with(UNFINISHED))?;
            let about = entry.metadata().ok()?;
            Some((about.modified().ok()?, about.len(), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.filter_map(ours).collect();
        files.sort_unstable();
        let mut total: u64 = files.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in files {
            if total <= most_bytes {
                break;
            }
            // Another job may have been first.
            _ = fs::remove_file(path);
            total -= size;
        }
        Ok(())
    }
}

impl std::fmt::Display for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.display().fmt(f)
    }
}
