//! Sends a query, and goes on to other servers and proxies until one answers.
//!
//! The headers, the refreshing of caches and the order of failing over are those of `frontier_postRawData` in
//! `client/frontier.c`, and of `client/http/fn-htclient.c` (fermitools/frontier 25267cc18197).

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use hitforge_pool::lock;
use ureq::http::Uri;
use ureq::{Agent, Proxy, Timeout};

use super::Settings;
use super::query::Query;
use super::reply::{Reply, Table, too_large};
use crate::Invalid;
use crate::error::invalid;

/// For the operators' logs. The official client adds the user's name and host.
const IDENTITY: &str = concat!("hitforge ", env!("CARGO_PKG_VERSION"));
/// A damaged reply that a cache has kept for more seconds than this is asked for again.
const MOST_DAMAGED_AGE: u64 = 300;
/// The official client goes through its routes once. A job's hours are worth two more tries, after these pauses.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
/// How long a later route is kept before the first is tried again.
const DETOUR: Duration = Duration::from_secs(5 * 60);
/// A server can keep a connection alive for ever.
const LONGEST_REQUEST: Duration = Duration::from_secs(15 * 60);

pub(super) struct Client {
    /// Each server through the first proxy, then through the next, and last directly.
    routes: Vec<Route>,
    /// The one that answered last, with which the next query begins, and since when.
    current: Mutex<(usize, Instant)>,
    answered: Mutex<BTreeSet<usize>>,
}

struct Route {
    server: Uri,
    proxy: Option<Uri>,
    agent: Agent,
}

/// Why a request gave no table, which decides what is tried next.
struct Failure {
    kind: Kind,
    cause: Invalid,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// There was no connection to the proxy, or without one to the server.
    Unreachable,
    /// The connection ended before the reply began, as one that was kept alive may.
    Dropped,
    /// The server or its database failed, or the connection did later.
    Server,
    /// What came is wrong, and a cache may have kept it.
    Damaged,
}

impl Client {
    pub fn new(settings: &Settings) -> Result<Self, Invalid> {
        let proxies = settings.proxies.iter().chain(&settings.backup_proxies).map(Some);
        let direct = settings.may_go_direct || proxies.clone().next().is_none();
        let mut routes = Vec::new();
        for proxy in proxies.chain(direct.then_some(None)) {
            let agent = agent(settings, proxy)?;
            let route =
                |server: &Uri| Route { server: server.clone(), proxy: proxy.cloned(), agent: agent.clone() };
            routes.extend(settings.servers.iter().map(route));
        }
        Ok(Self { routes, current: Mutex::new((0, Instant::now())), answered: Mutex::default() })
    }

    /// The routes that have answered, in words.
    pub fn used(&self) -> String {
        let answered = lock(&self.answered);
        answered.iter().map(|&route| self.routes[route].to_string()).collect::<Vec<_>>().join(" and ")
    }

    /// What `read` makes of the query's table. If it fails, the reply counts as damaged.
    pub fn ask<T>(&self, query: &Query, read: impl Fn(Table) -> Result<T, Invalid>) -> Result<T, Invalid> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let failures = match self.try_each_route(query, &read) {
                Ok(answer) => return Ok(answer),
                Err(failures) => failures,
            };
            let was_reached = |(_, failure): &&(_, Failure)| failure.kind != Kind::Unreachable;
            let reached = failures.iter().rfind(was_reached);
            // Only a first query fails at once for want of a network.
            let is_worth_waiting = reached.is_some() || !lock(&self.answered).is_empty();
            if let Some(pause) = pauses.next().filter(|_| is_worth_waiting) {
                thread::sleep(pause);
                continue;
            }
            let (route, Failure { cause, .. }) = reached.or(failures.last()).expect("there is a route");
            return Err(match reached {
                Some(_) => invalid!("Frontier at {route} failed: {cause}. Try again later, or {ADVICE}"),
                None => {
                    invalid!("Frontier at {route} cannot be reached: {cause}. Check the network, or {ADVICE}")
                }
            });
        }
    }

    fn try_each_route<T>(
        &self,
        query: &Query,
        read: &impl Fn(Table) -> Result<T, Invalid>,
    ) -> Result<T, Vec<(&Route, Failure)>> {
        let (current, since) = *lock(&self.current);
        let first = if since.elapsed() < DETOUR { current } else { 0 };
        let mut failures = Vec::<(&Route, Failure)>::new();
        for index in (first..self.routes.len()).chain(0..first) {
            let route = &self.routes[index];
            let is_same_dead_proxy = |(earlier, failure): &(&Route, Failure)| {
                failure.kind == Kind::Unreachable && route.proxy.is_some() && earlier.proxy == route.proxy
            };
            if failures.iter().any(is_same_dead_proxy) {
                continue;
            }
            match route.ask(query, read) {
                Ok(answer) => {
                    if index != first || index != current {
                        *lock(&self.current) = (index, Instant::now());
                    }
                    lock(&self.answered).insert(index);
                    return Ok(answer);
                }
                Err(failure) => failures.push((route, failure)),
            }
        }
        Err(failures)
    }
}

const ADVICE: &str = "name another server or a proxy in FRONTIER_SERVER or FRONTIER_PROXY. A machine without a network \
                      needs a folder from `hitforge conditions export`";

fn agent(settings: &Settings, proxy: Option<&Uri>) -> Result<Agent, Invalid> {
    let proxy = proxy.map(|proxy| Proxy::new(&proxy.to_string())).transpose().map_err(Invalid::new)?;
    let config = Agent::config_builder()
        .proxy(proxy)
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent("")
        .accept("")
        .accept_encoding("")
        .timeout_resolve(Some(settings.connect_timeout))
        .timeout_connect(Some(settings.connect_timeout))
        .timeout_per_read(Some(settings.read_timeout))
        .timeout_per_write(Some(settings.read_timeout))
        .timeout_global(Some(LONGEST_REQUEST));
    Ok(config.build().new_agent())
}

impl Route {
    /// Asks once. If a cache has kept a bad reply for long, it is told to check it, and then to drop it.
    fn ask<T>(&self, query: &Query, read: &impl Fn(Table) -> Result<T, Invalid>) -> Result<T, Failure> {
        let (result, outlived) = self.attempt(query, "", read);
        let Some(max_age) = outlived else { return result };
        match self.attempt(query, &format!(",max-age={max_age}"), read).0 {
            Err(Failure { kind: Kind::Damaged, .. }) => self.attempt(query, ",no-cache", read).0,
            result => result,
        }
    }

    /// Also gives the age that the reply should not have passed, if it has.
    fn attempt<T>(
        &self,
        query: &Query,
        refresh: &str,
        read: &impl Fn(Table) -> Result<T, Invalid>,
    ) -> (Result<T, Failure>, Option<u64>) {
        let response = match self.get(query, refresh) {
            Err(Failure { kind: Kind::Dropped, .. }) => self.get(query, refresh),
            response => response,
        };
        let (xml, age) = match response {
            Ok(response) => response,
            Err(failure) => return (Err(failure), None),
        };
        let reply = Reply::parse(&xml);
        drop(xml);
        let stated_age = reply.as_ref().ok().and_then(|reply| reply.max_age);
        let is_refusal = reply.as_ref().is_ok_and(|reply| reply.refusal.is_some());
        let table = reply.and_then(|reply| reply.table(query.most_bytes));
        let result = table.and_then(|table| match table.columns() {
            columns if columns == query.columns => read(table),
            columns => Err(invalid!("the reply has {columns} columns, not {}", query.columns)),
        });
        let is_damaged = result.is_err() && !is_refusal;
        let max_age = stated_age.or(is_damaged.then_some(MOST_DAMAGED_AGE));
        let kind = if is_damaged { Kind::Damaged } else { Kind::Server };
        (result.map_err(|cause| Failure { kind, cause }), max_age.filter(|&max_age| age > max_age))
    }

    /// The body, and the seconds that it has been in a cache.
    fn get(&self, query: &Query, refresh: &str) -> Result<(Vec<u8>, u64), Failure> {
        let url = self.server.to_string().trim_end_matches('/').to_owned() + &query.path();
        let request = self
            .agent
            .get(url)
            .header("X-Frontier-Id", IDENTITY)
            .header("X-Frontier-Opts", "DontCacheErrors")
            .header("Cache-Control", format!("max-stale=1{refresh}"));
        let mut response =
            request.call().map_err(|error| Failure { kind: kind_of(&error), cause: cause_of(error) })?;
        let failed = |cause| Failure { kind: Kind::Server, cause };
        if response.status() != 200 {
            return Err(failed(invalid!("it answers with HTTP {}", response.status())));
        }
        let age = response.headers().get("Age").and_then(|age| age.to_str().ok()?.parse().ok());
        let body = response.body_mut().with_config().limit(query.most_bytes).read_to_vec();
        Ok((body.map_err(|error| failed(cause_of(error)))?, age.unwrap_or(0)))
    }
}

fn kind_of(error: &ureq::Error) -> Kind {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        ureq::Error::Io(cause)
            if matches!(cause.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof) =>
        {
            Kind::Dropped
        }
        ureq::Error::Io(_)
        | ureq::Error::HostNotFound
        | ureq::Error::ConnectionFailed
        | ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => Kind::Unreachable,
        _ => Kind::Server,
    }
}

fn cause_of(error: ureq::Error) -> Invalid {
    match error {
        ureq::Error::Io(cause) => Invalid::new(cause),
        ureq::Error::BodyExceedsLimit(most_bytes) => too_large(most_bytes),
        other => Invalid::new(other),
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An address may hold a password.
        let host =
            |uri: &Uri| uri.authority().and_then(|own| own.as_str().rsplit('@').next()).map(str::to_owned);
        write!(f, "http://{}{}", host(&self.server).unwrap_or_default(), self.server.path())?;
        self.proxy.as_ref().and_then(host).map_or(Ok(()), |proxy| write!(f, " through the proxy {proxy}"))
    }
}
