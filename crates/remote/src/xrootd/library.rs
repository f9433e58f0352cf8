//! The few functions of `libXrdPosix` that reading takes. This is all the `unsafe` code of the crate.
//!
//! They are static members of C++ classes, called by their mangled names. Their signatures are those of `XrdPosixXrootd.hh`,
//! `XrdPosixConfig.hh` and `XrdOucIOVec.hh` (xrootd/xrootd 489f0d40f071). A mangled name spells out its parameters, so a
//! library in which they differ has no such symbol. Any thread may call them, and each gives -1 and an `errno` on failure.

use std::ffi::{CStr, CString, c_char, c_int, c_longlong, c_uint, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{io, ptr};

/// Those of XRootD 6 and 5.
const NAMES: [&str; 2] = ["libXrdPosix.so.6", "libXrdPosix.so.3"];
/// How long the end of the process waits for the calls under way.
const EXIT_WAIT: Duration = Duration::from_secs(2);

static CALLS: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// `XrdOucIOVec`.
#[repr(C)]
struct Element {
    offset: c_longlong,
    size: c_int,
    info: c_int,
    data: *mut u8,
}

pub(super) struct Library {
    open: unsafe extern "C" fn(*const c_char, c_int, c_uint, *mut c_void) -> c_int,
    status: unsafe extern "C" fn(c_int, *mut libc::stat) -> c_int,
    status_by_name: unsafe extern "C" fn(*const c_char, *mut libc::stat) -> c_int,
    read_vector: unsafe extern "C" fn(c_int, *const Element, c_int) -> isize,
    close: unsafe extern "C" fn(c_int) -> c_int,
}

/// An open file, which is closed when this is dropped.
pub(super) struct Descriptor {
    library: &'static Library,
    number: c_int,
}

impl Library {
    /// The library of the process, or why there is none. The call that loads it gives it its `settings`.
    pub fn shared(settings: &[(&CStr, i32)]) -> Result<&'static Self, String> {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        static LOADING: Mutex<()> = Mutex::new(());
        let _loading = hitforge_pool::lock(&LOADING);
        match LIBRARY.get() {
            Some(library) => Ok(library),
            None => Self::load(settings).map(|library| LIBRARY.get_or_init(|| library)),
        }
    }

    fn load(settings: &[(&CStr, i32)]) -> Result<Self, String> {
        // The system's loader does not look into an active environment of conda.
        let conda = std::env::var_os("CONDA_PREFIX").map(PathBuf::from).filter(|prefix| prefix.is_absolute());
        let in_conda = conda.into_iter().flat_map(|prefix| NAMES.map(|name| prefix.join("lib").join(name)));
        let mut places = NAMES.map(PathBuf::from).into_iter().chain(in_conda);
        // SAFETY: loading runs the library's initialisers, which are made to run in any program.
        let found = places.find_map(|place| unsafe { libloading::Library::new(&place) }.ok());
        // It starts threads, so it can never be unloaded. That keeps the pointers to its functions valid too.
        let library =
            Box::leak(Box::new(found.ok_or_else(|| format!("no {} can be loaded", NAMES.join(" or ")))?));
        let lacking = |_| "the one found lacks a function".to_owned();
        // SAFETY: each type is the signature that the name spells out, with the return type of the header. The object that the
        // constructor initialises the library with has no fields, gets spare memory all the same, and is never destroyed.
        // The names of the settings are C strings, which the library copies. `before_exit` does not unwind.
        unsafe {
            let construct: unsafe extern "C" fn(*mut c_void, c_int, c_int, c_int) =
                *library.get("_ZN14XrdPosixXrootdC1Eiii").map_err(lacking)?;
            let set: unsafe extern "C" fn(*const c_char, c_int) =
                *library.get("_ZN14XrdPosixConfig6SetEnvEPKci").map_err(lacking)?;
            let functions = Self {
                open: *library.get("_ZN14XrdPosixXrootd4OpenEPKcijP16XrdPosixCallBack").map_err(lacking)?,
                status: *library.get("_ZN14XrdPosixXrootd5FstatEiP4stat").map_err(lacking)?,
                status_by_name: *library.get("_ZN14XrdPosixXrootd4StatEPKcP4stat").map_err(lacking)?,
                read_vector: *library.get("_ZN14XrdPosixXrootd5VReadEiPK11XrdOucIOVeci").map_err(lacking)?,
                close: *library.get("_ZN14XrdPosixXrootd5CloseEi").map_err(lacking)?,
            };
            construct(Box::into_raw(Box::new([0u64; 64])).cast(), 255, 0, 0);
            settings.iter().for_each(|(name, value)| set(name.as_ptr(), *value));
            libc::atexit(before_exit);
            Ok(functions)
        }
    }

    pub fn open(&'static self, url: &str) -> io::Result<Descriptor> {
        let url = CString::new(url)?;
        // SAFETY: the string outlives the call, which without a callback returns only when it is done.
        let number = call(|| unsafe { (self.open)(url.as_ptr(), libc::O_RDONLY, 0, ptr::null_mut()) })?;
        Ok(Descriptor { library: self, number })
    }

    /// The status of the file that has this address now.
    pub fn status(&self, url: &str) -> io::Result<libc::stat> {
        let url = CString::new(url)?;
        // SAFETY: the string outlives the call, and the other pointer is to a whole `stat`.
        status_from(|status| unsafe { (self.status_by_name)(url.as_ptr(), status) })
    }
}

impl Descriptor {
    /// The file's status when it was opened.
    pub fn status(&self) -> io::Result<libc::stat> {
        // SAFETY: the descriptor is open, and the pointer is to a whole `stat`.
        status_from(|status| unsafe { (self.library.status)(self.number, status) })
    }

    /// The bytes of each range, from one request. It fails unless the file has them all.
    pub fn read_vector(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        let mut pieces: Vec<_> =
            ranges.iter().map(|range| vec![0; (range.end - range.start) as usize]).collect();
        let element = |(range, piece): (&Range<u64>, &mut Vec<u8>)| {
            let offset = range.start.try_into()?;
            Ok(Element { offset, size: piece.len().try_into()?, info: 0, data: piece.as_mut_ptr() })
        };
        let elements: Result<Vec<_>, std::num::TryFromIntError> =
            ranges.iter().zip(&mut pieces).map(element).collect();
        let elements = elements.map_err(io::Error::other)?;
        let count = elements.len().try_into().map_err(io::Error::other)?;
        // SAFETY: the descriptor is open, and each element points to a buffer of its size that nothing else uses. The call
        // returns only when the library is done with them.
        call(|| unsafe { (self.library.read_vector)(self.number, elements.as_ptr(), count) })?;
        Ok(pieces)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is open, and nothing uses it after this.
        _ = call(|| unsafe { (self.library.close)(self.number) });
    }
}

fn status_from(fill: impl FnOnce(*mut libc::stat) -> c_int) -> io::Result<libc::stat> {
    let mut status = MaybeUninit::zeroed();
    call(|| fill(status.as_mut_ptr()))?;
    // SAFETY: it holds only numbers, and was zeroed.
    Ok(unsafe { status.assume_init() })
}

/// Calls a function of the library, unless the process is ending.
fn call<T: Default + PartialOrd>(function: impl FnOnce() -> T) -> io::Result<T> {
    CALLS.fetch_add(1, SeqCst);
    let outcome = match (!IS_EXITING.load(SeqCst)).then(function) {
        Some(value) if value >= T::default() => Ok(value),
        Some(_) => Err(io::Error::last_os_error()),
        None => Err(io::ErrorKind::Interrupted.into()),
    };
    CALLS.fetch_sub(1, SeqCst);
    outcome
}

/// Runs before the library's own destructors. Threads that were reading ahead for a job that has stopped must not be in it
/// then. One that still waits for a server after this pause only goes on waiting.
extern "C" fn before_exit() {
    IS_EXITING.store(true, SeqCst);
    let began = Instant::now();
    while CALLS.load(SeqCst) > 0 && began.elapsed() < EXIT_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
}
