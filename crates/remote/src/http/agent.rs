//! The HTTP client of the process: its connections, its time-outs and the authorities that it trusts.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hitforge_pool::lock;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, Proxy, Timeout};

use super::capitals::Capitals;
use crate::error::Error;

/// The wait for a host's address, and that for a connection to it.
const CONNECTING: Duration = Duration::from_secs(5);
/// The wait for the next bytes on a connection.
const SILENCE: Duration = Duration::from_secs(20);
const IDLE_CONNECTIONS: usize = 16;
/// The grid's authorities, and their usual place, as in `XrdClTls.cc` (xrootd/xrootd 489f0d40f071).
const GRID_VARIABLE: &str = "X509_CERT_DIR";
const GRID_FOLDER: &str = "/etc/grid-security/certificates";

pub(super) fn shared() -> Agent {
    // A process that was forked must not use its parent's connections.
    static AGENT: Mutex<Option<(u32, Agent)>> = Mutex::new(None);
    let process = std::process::id();
    let mut agent = lock(&AGENT);
    agent.take_if(|(owner, _)| *owner != process);
    agent.get_or_insert_with(|| (process, new())).1.clone()
}

fn new() -> Agent {
    // It lacks only post-quantum key exchange. The provider that has that is a far larger library of C to build.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let tls =
        TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(provider)).root_certs(authorities());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("hitforge/", env!("CARGO_PKG_VERSION")))
        .accept_encoding("identity")
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections(IDLE_CONNECTIONS)
        .max_idle_connections_per_host(IDLE_CONNECTIONS)
        .timeout_resolve(Some(CONNECTING))
        .timeout_connect(Some(CONNECTING))
        .timeout_per_read(Some(SILENCE))
        .timeout_per_write(Some(SILENCE));
    Agent::with_parts(config.build(), DefaultConnector::new().chain(Capitals), DefaultResolver::default())
}

/// The system's, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, and the grid's.
fn authorities() -> RootCerts {
    let folder = std::env::var_os(GRID_VARIABLE).map_or(GRID_FOLDER.into(), PathBuf::from);
    let mut found = rustls_native_certs::load_native_certs().certs;
    found.extend(rustls_native_certs::load_certs_from_paths(None, Some(&folder)).certs);
    found.iter().map(|der| Certificate::from_der(der).to_owned()).into()
}

/// Why a request got no reply. Some of ureq's own messages quote the address, so they are not passed on.
pub(super) fn explain(error: ureq::Error) -> Error {
    let unreachable = |reason: &dyn std::fmt::Display| match Proxy::try_from_env() {
        Some(_) => Error::Unreachable(format!("{reason}, with a proxy set in the environment")),
        None => Error::Unreachable(reason.to_string()),
    };
    match error {
        ureq::Error::HostNotFound => unreachable(&"its name is unknown"),
        ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => unreachable(&"there is no answer"),
        ureq::Error::ConnectionFailed | ureq::Error::ConnectProxyFailed(_) => {
            unreachable(&"no connection is made")
        }
        ureq::Error::Timeout(_) => Error::Interrupted("the server has fallen silent".into()),
        ureq::Error::Rustls(error) => insecure(&error),
        ureq::Error::Io(error) => {
            match (error.get_ref().and_then(|inner| inner.downcast_ref()), error.kind()) {
                (Some(error), _) => insecure(error),
                (
                    None,
                    ErrorKind::UnexpectedEof
                    | ErrorKind::ConnectionReset
                    | ErrorKind::ConnectionAborted
                    | ErrorKind::BrokenPipe,
                ) => super::interrupted(error),
                (None, _) => unreachable(&error),
            }
        }
        _ => Error::Unusable("the server does not answer in HTTP. Check the scheme and the port".into()),
    }
}

fn insecure(error: &rustls::Error) -> Error {
    Error::Unusable(match error {
        rustls::Error::InvalidCertificate(_) => format!(
            "the server's certificate is not trusted ({error}). Name its authority with SSL_CERT_FILE, or the grid's with {GRID_VARIABLE}"
        ),
        _ => format!("no secure connection is made ({error}). Check the scheme and the port"),
    })
}
