//! The names of remote files.

use std::borrow::Cow;
use std::fmt;

use crate::error::{Error, Result};

/// How CMS's logical file names begin.
const LOGICAL: &str = "/store/";
/// Their server, as in `storage.xml` of cms-sw/siteconf (9e4b6756e445), and the variable that names another.
const GLOBAL_REDIRECTOR: &str = "root://cms-xrd-global.cern.ch";
const REDIRECTOR_VARIABLE: &str = "HITFORGE_REDIRECTOR";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Protocol {
    Http,
    Xrootd,
}

/// The protocol of a scheme, and the name under which its client knows that scheme.
fn protocol_of(scheme: &str) -> Option<(Protocol, &'static str)> {
    Some(match scheme.to_ascii_lowercase().as_str() {
        "http" | "dav" => (Protocol::Http, "http"),
        "https" | "davs" => (Protocol::Http, "https"),
        "root" | "xroot" => (Protocol::Xrootd, "root"),
        "roots" | "xroots" => (Protocol::Xrootd, "roots"),
        _ => return None,
    })
}

/// Where a remote file is. It may hold a password or a token, which `Debug` leaves out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) protocol: Protocol,
    pub(crate) url: String,
}

impl Address {
    /// The address that `name` stands for, or nothing if it is not the name of a file that this crate reads.
    pub fn parse(name: &str) -> Option<Result<Self>> {
        Self::parse_with(name, std::env::var(REDIRECTOR_VARIABLE).unwrap_or_default().trim())
    }

    fn parse_with(name: &str, redirector: &str) -> Option<Result<Self>> {
        let redirector = if redirector.is_empty() { GLOBAL_REDIRECTOR } else { redirector };
        if name.starts_with(LOGICAL) {
            Some(Self::on_redirector(redirector, name))
        } else {
            Self::of_url(name)
        }
    }

    fn on_redirector(redirector: &str, path: &str) -> Result<Self> {
        let (scheme, server) = redirector.split_once("://").unwrap_or(("root", redirector));
        // XRootD takes the path after the server's slash as it is, so an absolute one has two.
        let is_bare = !server.trim_end_matches('/').contains('/');
        let is_xrootd = matches!(protocol_of(scheme), Some((Protocol::Xrootd, _)));
        let slash = if is_bare && is_xrootd { "/" } else { "" };
        let url = format!("{scheme}://{}{slash}{path}", server.trim_end_matches('/'));
        let host = split_server(server).0;
        Self::of_url(&url).filter(|_| is_server(host)).unwrap_or_else(|| {
            Err(Error::Unusable(format!(
                "{REDIRECTOR_VARIABLE} must be root://HOST[:PORT] or https://HOST[:PORT]"
            )))
        })
    }

    fn of_url(name: &str) -> Option<Result<Self>> {
        let (scheme, rest) = name.split_once(":/")?;
        let (protocol, scheme) = protocol_of(scheme)?;
        let problem = match rest.strip_prefix('/') {
            None => format!(
                "it needs two slashes after \"{scheme}:\". A path, such as Python's pathlib.Path, joins them: give the address as text"
            ),
            Some(rest) if !is_server(split_server(rest).0) => {
                format!("it is no address of the form {scheme}://HOST[:PORT]/PATH")
            }
            Some(rest) if rest.contains(char::is_control) => "it has a control character".to_owned(),
            Some(rest) => return Some(Ok(Self { protocol, url: format!("{scheme}://{rest}") })),
        };
        Some(Err(Error::Unusable(problem)))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_secrets(&self.url))
    }
}

/// Cuts what follows `scheme://` into the host with its port, and all after that. A user and a password are dropped.
pub(crate) fn split_server(rest: &str) -> (&str, &str) {
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    (authority.rsplit_once('@').map_or(authority, |(_, server)| server), tail)
}

/// Whether it is a host with an optional port, or several of them as XRootD takes them.
fn is_server(server: &str) -> bool {
    server.split(',').all(|one| match one.rsplit_once(':').filter(|_| !one.ends_with(']')) {
        Some((host, port)) => !host.is_empty() && port.parse::<u16>().is_ok(),
        None => !one.is_empty(),
    })
}

/// A name as it may be shown and stored. An address loses its user, its password and its query, however malformed it is.
/// A local path stays as it is.
pub fn without_secrets(name: &str) -> Cow<'_, str> {
    let before_query = |text| str::split(text, ['?', '#']).next().unwrap_or_default();
    if name.starts_with(LOGICAL) {
        return before_query(name).into();
    }
    let Some((scheme, after)) = name.split_once(":/") else { return name.into() };
    let rest = match after.strip_prefix('/') {
        Some(rest) => rest,
        None if protocol_of(scheme).is_some() => after,
        None => return name.into(),
    };
    let start = &name[..name.len() - rest.len()];
    let (server, tail) = match (split_server(rest), rest.rsplit_once('@')) {
        // A slash in a password has cut the server short.
        ((server, _), Some((_, after_password))) if !is_server(server) => split_server(after_password),
        (parts, _) => parts,
    };
    format!("{start}{server}{}", before_query(tail)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(name: &str, redirector: &str) -> Option<String> {
        Address::parse_with(name, redirector).map(|address| address.map_or_else(|e| e.to_string(), |a| a.url))
    }

    #[test]
    fn a_path_gets_its_server() {
        let cases = [
            ("/store/a.root", "", "root://cms-xrd-global.cern.ch//store/a.root"),
            ("/store/a.root", "site:1094", "root://site:1094//store/a.root"),
            ("/store/a.root", "root://site//", "root://site//store/a.root"),
            ("/store/a.root", "root://site//pnfs/cms/", "root://site//pnfs/cms/store/a.root"),
            ("/store/a.root", "davs://site:2880/cms", "https://site:2880/cms/store/a.root"),
            ("XROOT://[::1]//a.root?x=1", "", "root://[::1]//a.root?x=1"),
        ];
        for (name, redirector, expected) in cases {
            assert_eq!(url(name, redirector).unwrap(), expected);
        }
        assert!(url("/store/a.root", "ftp://site").unwrap().starts_with("HITFORGE_REDIRECTOR must be"));
        for local in [
            "a.root",
            "/home/store/a.root",
            "store/a.root",
            "/eos/cms/a.root",
            "file:///a.root",
            "root",
            "a:/b",
        ] {
            assert_eq!(url(local, ""), None);
        }
    }

    #[test]
    fn a_malformed_address_is_explained() {
        assert!(url("root:/site/a.root", "").unwrap().contains("pathlib.Path"));
        for name in ["https:///a.root", "root://", "http://site:port/a.root", "http://site:70000/a.root"] {
            assert!(url(name, "").unwrap().starts_with("it is no address"), "{name}");
        }
    }

    #[test]
    fn secrets_are_left_out() {
        let cases = [
            ("https://me:secret@site:443/a@b.root?authz=secret#secret", "https://site:443/a@b.root"),
            ("https://me:sec/r?t@site/a.root", "https://site/a.root"),
            ("https:/me:secret@site/a.root?secret", "https:/site/a.root"),
            ("root://site//a.root?authz=a@secret", "root://site//a.root"),
            ("name = 'htps://secret@site?secret'", "name = 'htps://site"),
            ("/store/a.root?authz=secret", "/store/a.root"),
            ("/data/run:/me@what?.root", "/data/run:/me@what?.root"),
        ];
        for (name, shown) in cases {
            assert_eq!(without_secrets(name), shown);
        }
    }
}
