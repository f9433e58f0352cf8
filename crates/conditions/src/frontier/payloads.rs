//! Gets each payload once: from the cache, or else from the server.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use hitforge_pool::lock;

use super::Cache;
use super::client::Client;
use super::query::Query;
use super::reply::Table;
use super::text;
use crate::Invalid;
use crate::conddb::check_hash;
use crate::error::invalid;

/// A payload's type and data.
type Payload = (String, Vec<u8>);

/// Without a cache, nothing more is fetched ahead while so much waits in memory.
const MOST_HELD_BYTES: usize = 256 << 20;

pub(super) struct Payloads {
    cache: Option<Cache>,
    /// Keeps two threads from fetching one payload, also without a cache. Hashes share them by their first digit.
    turns: [Mutex<()>; 16],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// All that have been asked for.
    seen: HashSet<String>,
    /// Those that came ahead of their use, and that the cache did not take.
    held: HashMap<String, Payload>,
    fetched: usize,
    cache_failure: Option<String>,
}

impl Payloads {
    pub fn new(cache: Option<Cache>) -> Self {
        Self { cache, turns: Default::default(), state: Mutex::default() }
    }

    pub fn get(&self, client: &Client, hash: &str) -> Result<Payload, Invalid> {
        let query = Query::payload(hash)?;
        let cached = || self.cache.as_ref()?.read(hash);
        lock(&self.state).seen.insert(hash.to_owned());
        if let Some(payload) = cached() {
            return Ok(payload);
        }
        let _turn = self.take_turn(hash);
        let held = lock(&self.state).held.remove(hash);
        held.or_else(cached).map_or_else(|| Ok(self.fetch(client, &query, hash)?.0), Ok)
    }

    pub fn prefetch(&self, client: &Client, hash: &str) -> Result<(), Invalid> {
        let query = Query::payload(hash)?;
        let is_cached = || self.cache.as_ref().is_some_and(|cache| cache.has(hash));
        let held: usize = lock(&self.state).held.values().map(|(_, data)| data.len()).sum();
        if held >= MOST_HELD_BYTES || is_cached() {
            return Ok(());
        }
        let _turn = self.take_turn(hash);
        let is_new = lock(&self.state).seen.insert(hash.to_owned());
        if is_new
            && !is_cached()
            && let (payload, false) = self.fetch(client, &query, hash)?
        {
            lock(&self.state).held.insert(hash.to_owned(), payload);
        }
        Ok(())
    }

    /// Waits until no other thread or job fetches the payload.
    fn take_turn(&self, hash: &str) -> impl Sized {
        let digit = hash.chars().next().and_then(|digit| digit.to_digit(16)).unwrap_or(0);
        (lock(&self.turns[digit as usize]), self.cache.as_ref().and_then(|cache| cache.lock(hash)))
    }

    /// The payload, and whether the cache has it now.
    fn fetch(&self, client: &Client, query: &Query, hash: &str) -> Result<(Payload, bool), Invalid> {
        let read = |table: Table| {
            let row = table.rows().next().ok_or_else(|| invalid!("it lacks the payload {hash}"))?;
            let object_type = text(row[2])?;
            check_hash(hash, &object_type, row[0])?;
            Ok((object_type, row[0].to_vec()))
        };
        let payload = client.ask(query, read)?;
        let written = self.cache.as_ref().map(|cache| {
            cache
                .write(hash, &payload.0, &payload.1)
                .map_err(|cause| format!("{cache} cannot be used: {cause}"))
        });
        let is_cached = matches!(written, Some(Ok(())));
        let mut state = lock(&self.state);
        state.fetched += 1;
        state.cache_failure = state.cache_failure.take().or(written.and_then(Result::err));
        Ok((payload, is_cached))
    }

    /// How many came from where, in words.
    pub fn report(&self) -> String {
        let State { seen, fetched, cache_failure, .. } = &*lock(&self.state);
        let failure =
            cache_failure.as_ref().map(|failure| format!("; the cache {failure}")).unwrap_or_default();
        format!(
            "payloads: {fetched} fetched, {} from the cache{failure}",
            seen.len().saturating_sub(*fetched)
        )
    }
}
