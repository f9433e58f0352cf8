//! Keeps a file open through broken connections, and sees that it stays the same file.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hitforge_pool::lock;

use crate::address::{Address, Protocol};
use crate::error::{Error, Result};
use crate::link::{Link, Opened, Version};
use crate::{http, xrootd};

/// The pause before each further attempt, in milliseconds. The first is for a connection that had only been idle too long.
const PAUSES_MS: [u64; 7] = [0, 250, 500, 1000, 2000, 4000, 8000];
/// No attempt starts later than this after the first has failed, since each may wait for its time-out.
const PATIENCE: Duration = Duration::from_secs(30);
/// After so many, it may be the asking for several ranges that the server fails on.
const ATTEMPTS_WITH_MANY: usize = 3;

pub(crate) struct Session {
    address: Address,
    pub version: Version,
    link: Mutex<Arc<dyn Link>>,
    /// Whether one request can ask for ranges that lie far apart. It outlasts the links, or each would have to learn it anew.
    takes_many: AtomicBool,
}

impl Session {
    /// Opens a file, which must be as it was if it was seen `earlier`, and gives its first bytes too.
    pub fn open(address: &Address, earlier: Option<&Version>) -> Result<(Self, Vec<u8>)> {
        let opened = persist(earlier.is_some(), || connect(address, earlier))?;
        let version = Version::of(&opened);
        let link = Mutex::new(opened.link);
        Ok((Self { address: address.clone(), version, link, takes_many: true.into() }, opened.head))
    }

    fn link(&self) -> Arc<dyn Link> {
        lock(&self.link).clone()
    }

    pub fn takes_many(&self) -> bool {
        self.takes_many.load(Relaxed)
    }

    /// As [`Link::read`], with further attempts. It returns the number of ranges delivered. A transfer that broke after
    /// some of them counts as a success, so that a line which breaks often still gets through.
    pub fn read(&self, ranges: &[Range<u64>], mut deliver: impl FnMut(usize, Vec<u8>)) -> Result<usize> {
        let mut attempts = 0;
        persist(true, || {
            attempts += 1;
            if attempts > ATTEMPTS_WITH_MANY && ranges.len() > 1 {
                self.takes_many.store(false, Relaxed);
            }
            if attempts > 1 {
                // A redirector may now choose another server.
                let opened = connect(&self.address, Some(&self.version))?;
                let _broken = std::mem::replace(&mut *lock(&self.link), opened.link);
            }
            let mut delivered = 0;
            let outcome = self.link().read(ranges, &self.takes_many, &mut |bytes| {
                deliver(delivered, bytes);
                delivered += 1;
            });
            match outcome {
                Err(Error::Interrupted(_)) if delivered > 0 => Ok(delivered),
                outcome => outcome.map(|()| delivered),
            }
        })
    }

    /// Fails unless the server still has the file as it was.
    pub fn verify(&self) -> Result<()> {
        Self::open(&self.address, Some(&self.version))?;
        let is_replaced = self.address.protocol == Protocol::Xrootd
            && xrootd::size_by_name(&self.address.url).is_some_and(|size| size != self.version.size());
        if is_replaced { Err(Error::Changed) } else { Ok(()) }
    }
}

fn connect(address: &Address, earlier: Option<&Version>) -> Result<Opened> {
    let opened = match address.protocol {
        Protocol::Http => http::open(&address.url)?,
        Protocol::Xrootd => xrootd::open(&address.url)?,
    };
    match earlier {
        Some(earlier) if earlier.contradicts(&Version::of(&opened)) => Err(Error::Changed),
        _ => Ok(opened),
    }
}

/// Tries again while the failure may pass. A server that is out of reach is waited for only if it `has_answered` before,
/// so that a machine with no network fails at once.
fn persist<T>(has_answered: bool, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut outcome = attempt();
    let first_failure = Instant::now();
    for pause in PAUSES_MS {
        let may_pass = match outcome {
            Err(Error::Interrupted(_)) => true,
            Err(Error::Unreachable(_)) => has_answered,
            _ => false,
        };
        if !may_pass || first_failure.elapsed() > PATIENCE {
            break;
        }
        std::thread::sleep(Duration::from_millis(pause));
        outcome = attempt();
    }
    outcome
}
