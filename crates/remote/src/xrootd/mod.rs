//! Reads through the user's own XRootD library, which brings their credentials and follows redirects.
//!
//! The library tells only an `errno`, as `XrdPosixMap.cc` (xrootd/xrootd 489f0d40f071) maps its failures.

#[allow(unsafe_code)]
mod library;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use self::library::{Descriptor, Library};
use crate::error::{Error, Result};
use crate::link::{HEAD_BYTES, Link, Marks, Opened, Stamp};

/// With the library's own settings, a server that is out of reach takes minutes to fail, and is then not tried again for
/// half an hour (`XrdClConstants.hh`). The user's `XRD_CONNECTIONWINDOW` and so on override these. Times are in seconds.
const SETTINGS: [(&std::ffi::CStr, i32); 5] = [
    (c"ConnectionWindow", 8),
    (c"ConnectionRetry", 1),
    (c"StreamErrorWindow", 0),
    (c"TimeoutResolution", 1),
    (c"RequestTimeout", 300),
];

/// What stands for a failed login on Linux, which has no `EAUTH`.
#[cfg(target_os = "linux")]
const EAUTH: i32 = libc::EBADE;
#[cfg(not(target_os = "linux"))]
const EAUTH: i32 = libc::EAUTH;

pub(crate) fn open(url: &str) -> Result<Opened> {
    let library = Library::shared(&SETTINGS).map_err(|reason| {
        Error::Unusable(format!(
            "reading it takes XRootD's client library ({reason}). Install the package libxrdposix3 (Debian, Ubuntu), \
             xrootd-client-libs (AlmaLinux) or xrootd (conda-forge), or add the library's folder to LD_LIBRARY_PATH"
        ))
    })?;
    let file = library.open(url).map_err(explain)?;
    let stamp = stamp_of(file.status().map_err(explain)?);
    let head = match stamp.size.min(HEAD_BYTES) {
        0 => Vec::new(),
        end => file.read_vector(std::slice::from_ref(&(0..end))).map_err(interrupted)?.concat(),
    };
    Ok(Opened { link: Arc::new(file), stamp, head })
}

/// The size of the file that has this address now, if the server tells it. Opening does not: while a file is open, a server
/// gives it to all who ask for its name, even if another has replaced it.
pub(crate) fn size_by_name(url: &str) -> Option<u64> {
    Library::shared(&SETTINGS).ok()?.status(url).ok().map(|status| stamp_of(status).size)
}

fn stamp_of(status: libc::stat) -> Stamp {
    // Without an id, another time may be that of another copy.
    let time = (status.st_ino != 0).then_some(status.st_mtime);
    Stamp { size: status.st_size.max(0) as u64, marks: Marks::new(status.st_ino, time) }
}

/// Why a file was not opened.
fn explain(error: io::Error) -> Error {
    match error.raw_os_error().unwrap_or_default() {
        libc::ENOENT => Error::NotFound,
        libc::EISDIR => Error::Unusable("this is a folder. Name the files in it".into()),
        libc::EACCES | libc::EPERM | libc::ECONNABORTED | EAUTH => Error::Denied(
            "check the path, which needs two slashes after the server, and your credentials. For CMS's files, run \
             voms-proxy-init -voms cms"
                .into(),
        ),
        libc::EHOSTUNREACH => Error::Unreachable("its name is unknown, or there is no route to it".into()),
        libc::ETIMEDOUT | libc::ETIME => Error::Unreachable("there is no answer".into()),
        libc::ECONNREFUSED | libc::ENETUNREACH | libc::EADDRNOTAVAIL => Error::Unreachable(error.to_string()),
        libc::ENOTSOCK | libc::ENOTCONN | libc::ECONNRESET | libc::EPIPE | libc::EIO | libc::EAGAIN => {
            Error::Interrupted("the connection broke".into())
        }
        _ => Error::Unusable(format!("XRootD cannot open it: {error}. XRD_LOGLEVEL=Info shows why")),
    }
}

/// Whatever went wrong with a read, opening the file again will tell it better.
fn interrupted(error: io::Error) -> Error {
    Error::Interrupted(error.to_string())
}

impl Link for Descriptor {
    fn read(&self, ranges: &[Range<u64>], _: &AtomicBool, deliver: &mut dyn FnMut(Vec<u8>)) -> Result<()> {
        self.read_vector(ranges).map_err(interrupted)?.into_iter().for_each(deliver);
        Ok(())
    }
}
