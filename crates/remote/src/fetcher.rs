//! The threads that fetch the pieces of one file, several requests at a time. They exist only while there is work.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use hitforge_pool::lock;

use crate::error::{Error, Result};
use crate::pieces::Piece;
use crate::session::Session;

/// The requests under way at a time, and the bytes at which one is full. With a round trip of 50 ms that is 670 MB/s.
const MOST_THREADS: usize = 8;
const REQUEST_BYTES: u64 = 4 << 20;
/// The most pieces in a request. XRootD takes 1024 (`maxRvecsz` in `XProtocol.hh`, xrootd/xrootd 489f0d40f071), and over
/// HTTP they must fit into one line of the header.
const REQUEST_PIECES: usize = 100;
/// What is read and dropped between two pieces to save a request, from a server that takes one range at a time.
pub(crate) const GAP_BYTES: u64 = 64 << 10;
/// Claims come in bursts. A new thread waits so long for the rest of one, unless a reader is waiting.
const GATHERING: Duration = Duration::from_millis(2);

pub(crate) struct Fetcher {
    pub session: Session,
    state: Mutex<State>,
    /// Is told when a piece has arrived, and when a thread ends.
    progress: Condvar,
}

#[derive(Default)]
struct State {
    /// A piece that is given up before its turn is not fetched.
    waiting: VecDeque<Weak<Piece>>,
    threads: usize,
    /// Whether one of those has yet to take its first request.
    is_starting: bool,
    failure: Option<Error>,
}

impl Fetcher {
    pub fn new(session: Session) -> Arc<Self> {
        Arc::new(Self { session, state: Mutex::default(), progress: Condvar::new() })
    }

    /// Has pieces fetched after all others.
    pub fn fetch_later(self: &Arc<Self>, pieces: Vec<Weak<Piece>>) {
        let mut state = lock(&self.state);
        state.waiting.extend(pieces);
        self.add_thread(&mut state, GATHERING);
    }

    /// Has pieces fetched before all others.
    pub fn fetch_first(self: &Arc<Self>, pieces: Vec<Weak<Piece>>) {
        let mut state = lock(&self.state);
        pieces.into_iter().rev().for_each(|piece| state.waiting.push_front(piece));
        self.add_thread(&mut state, Duration::ZERO);
    }

    /// Waits for a piece. After one failure it fails for every piece, so that none can go unnoticed.
    pub fn wait_for<'a>(&self, piece: &'a Piece) -> Result<&'a [u8]> {
        self.wait_while(|_| piece.bytes.get().is_none())?;
        Ok(piece.bytes.wait())
    }

    pub fn wait_for_all(&self) -> Result<()> {
        self.wait_while(|state| state.threads > 0)
    }

    fn wait_while(&self, condition: impl Fn(&State) -> bool) -> Result<()> {
        let state =
            self.progress.wait_while(lock(&self.state), |state| state.failure.is_none() && condition(state));
        state.unwrap_or_else(PoisonError::into_inner).failure.clone().map_or(Ok(()), Err)
    }

    fn add_thread(self: &Arc<Self>, state: &mut State, delay: Duration) {
        if state.waiting.is_empty() || state.is_starting || state.threads == MOST_THREADS {
            return;
        }
        let fetcher = self.clone();
        match std::thread::Builder::new().spawn(move || fetcher.work(delay)) {
            Ok(_) => {
                state.threads += 1;
                state.is_starting = true;
            }
            Err(error) if state.threads == 0 => {
                state.failure.get_or_insert(Error::Unusable(format!("cannot start a thread: {error}")));
                self.progress.notify_all();
            }
            Err(_) => {}
        }
    }

    fn work(self: Arc<Self>, delay: Duration) {
        std::thread::sleep(delay);
        let mut state = lock(&self.state);
        state.is_starting = false;
        while let Some(request) = state.take_request(self.session.takes_many()) {
            self.add_thread(&mut state, Duration::ZERO);
            drop(state);
            state = self.fetch(request);
        }
        state.threads -= 1;
        self.progress.notify_all();
    }

    /// Makes one request, and puts back what that has left out.
    fn fetch(&self, request: Vec<Arc<Piece>>) -> MutexGuard<'_, State> {
        let ranges: Vec<_> = request.iter().map(|piece| piece.range.clone()).collect();
        let read = std::panic::AssertUnwindSafe(|| {
            self.session.read(&ranges, |index, bytes| {
                _ = request[index].bytes.set(bytes);
                let _state = lock(&self.state);
                self.progress.notify_all();
            })
        });
        // Otherwise the readers would wait for ever.
        let outcome = std::panic::catch_unwind(read)
            .unwrap_or_else(|_| Err(Error::Unusable("the client failed on the server's reply".into())));
        let mut state = lock(&self.state);
        match outcome {
            Ok(delivered) => {
                request[delivered..]
                    .iter()
                    .rev()
                    .for_each(|piece| state.waiting.push_front(Arc::downgrade(piece)));
            }
            Err(error) => _ = state.failure.get_or_insert(error),
        }
        state
    }
}

impl State {
    /// The pieces of the next request, in the order of the file.
    fn take_request(&mut self, takes_many: bool) -> Option<Vec<Arc<Piece>>> {
        let mut request = Vec::<Arc<Piece>>::new();
        let mut bytes = 0;
        while self.failure.is_none()
            && bytes < REQUEST_BYTES
            && request.len() < REQUEST_PIECES
            && let Some(next) = self.waiting.front()
        {
            if let Some(piece) = next.upgrade() {
                let follows = |last: &Arc<Piece>| {
                    (last.range.end..=last.range.end + GAP_BYTES).contains(&piece.range.start)
                };
                if !takes_many && !request.last().is_none_or(follows) {
                    break;
                }
                bytes += piece.len();
                request.push(piece);
            }
            self.waiting.pop_front();
        }
        request.sort_by_key(|piece| piece.range.start);
        (!request.is_empty()).then_some(request)
    }
}
