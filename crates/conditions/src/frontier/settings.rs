//! Which servers to ask, and through which proxies.
//!
//! The keys are those of `client/frontier_config.c` (fermitools/frontier 25267cc18197). A site's file is read as by
//! `FWCore/Services/src/SiteLocalConfigService.cc` (CMSSW 06dce36bd785).

use std::env;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use quick_xml::events::Event;
use ureq::http::Uri;

use super::reply::attribute;
use crate::error::invalid;
use crate::{Error, Invalid, Result, file};

/// The alias that the containers of CMS's Open Data are reported to use. No source of CMS's own was found for it.
const PUBLIC_SERVER: &str = "http://cms-frontier.openhtc.io:8080/FrontierProd";
const SERVLET: &str = "FrontierProd";
/// The servers, and the proxies, that a list may have.
const MOST_ADDRESSES: usize = 32;

/// The ways to a Frontier server.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(super) servers: Vec<Uri>,
    pub(super) proxies: Vec<Uri>,
    pub(super) backup_proxies: Vec<Uri>,
    /// Whether to ask the servers directly when no proxy is left.
    pub(super) may_go_direct: bool,
    /// Whether a script is named that finds proxies. It is not run.
    pub(super) has_script: bool,
    pub(super) connect_timeout: Duration,
    /// The longest silence. A server that waits for its database sends something every 5 s.
    pub(super) read_timeout: Duration,
}

impl Settings {
    /// Those of `FRONTIER_SERVER`, or else of the site, or else the public alias. `FRONTIER_PROXY` comes before their proxies.
    pub fn of_environment() -> Result<Self> {
        let mut settings = match (variable("FRONTIER_SERVER"), site_file()) {
            (Some(list), _) => {
                Self::parse(&list).map_err(|cause| Error::setting("FRONTIER_SERVER", cause))?
            }
            (None, Some(path)) => {
                Self::of_site(&file::read(&path)?).map_err(|cause| Error::setting(path.display(), cause))?
            }
            (None, None) => Self::public(),
        };
        if let Some(proxy) = variable("FRONTIER_PROXY") {
            settings
                .proxies
                .insert(0, address(&proxy).map_err(|cause| Error::setting("FRONTIER_PROXY", cause))?);
        }
        Ok(settings)
    }

    /// A server's URL, or a list such as `(serverurl=URL)(proxyurl=URL)`.
    pub fn parse(list: &str) -> Result<Self, Invalid> {
        if !list.contains('(') {
            return Self::of_keys([("serverurl", list)]);
        }
        let items = list.split_inclusive(')').map(str::trim).filter(|item| !matches!(*item, "" | "()"));
        let key = |item| {
            let inner = str::strip_prefix(item, '(').and_then(|item| item.strip_suffix(')'));
            inner.and_then(|inner| inner.split_once('=')).filter(|(_, value)| !value.contains('('))
        };
        let keys: Option<Vec<_>> = items.map(key).collect();
        Self::of_keys(
            keys.ok_or_else(|| invalid!("it must be a URL, or a list like (serverurl=URL)(proxyurl=URL)"))?,
        )
    }

    fn public() -> Self {
        Self::parse(PUBLIC_SERVER).expect("it is a URL")
    }

    /// Each `<a b="c"/>` in `<frontier-connect>` is the key `ab`. Sites name another servlet than CMSSW then asks.
    fn of_site(xml: &[u8]) -> Result<Self, Invalid> {
        let mut events = quick_xml::Reader::from_reader(xml);
        let (mut keys, mut is_inside) = (Vec::new(), false);
        loop {
            match events.read_event().map_err(Invalid::new)? {
                Event::Start(start) if start.name().as_ref() == "frontier-connect" => {
                    keys.clear();
                    is_inside = true;
                }
                Event::End(end) if end.name().as_ref() == "frontier-connect" => is_inside = false,
                Event::Start(element) | Event::Empty(element) if is_inside => {
                    for own in element.attributes() {
                        let name = own.map_err(Invalid::new)?.key;
                        let key = format!("{}{}", element.name().as_ref(), name.as_ref());
                        let mut value = attribute(&element, name.as_ref())?.unwrap_or_default();
                        if let Some(slash) = value.rfind('/').filter(|_| key == "serverurl") {
                            value.replace_range(slash + 1.., SERVLET);
                        }
                        keys.push((key, value));
                    }
                }
                Event::Eof if keys.is_empty() => return Ok(Self::public()),
                Event::Eof => return Self::of_keys(keys.iter().map(|(key, value)| (&**key, &**value))),
                _ => {}
            }
        }
    }

    /// As in the official client, a key that is not known is passed over.
    fn of_keys<'a>(keys: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, Invalid> {
        let mut settings = Self {
            servers: Vec::new(),
            proxies: Vec::new(),
            backup_proxies: Vec::new(),
            may_go_direct: true,
            has_script: false,
            connect_timeout: Duration::from_secs(5),
            read_timeout: Duration::from_secs(10),
        };
        let mut balanced = Vec::new();
        for (key, value) in keys {
            match (key.trim(), value.trim()) {
                ("serverurl" | "proxyurl" | "backupproxyurl", "") => {}
                ("proxyconfigurl", _) => settings.has_script = true,
                ("serverurl", url) => settings.servers.push(address(url)?),
                ("proxyurl", url) => settings.proxies.push(address(url)?),
                ("backupproxyurl", url) => {
                    settings.backup_proxies.push(address(url)?);
                    settings.may_go_direct = false;
                }
                ("failovertoserver", answer) => settings.may_go_direct = answer != "no",
                ("connecttimeoutsecs", number) => settings.connect_timeout = seconds(key, number)?,
                ("readtimeoutsecs", number) => settings.read_timeout = seconds(key, number)?,
                ("loadbalance", what) => balanced.push(what),
                ("security", "sig") => {
                    return Err(invalid!("it asks for signed replies, which hitforge cannot check"));
                }
                _ => {}
            }
        }
        if settings.servers.is_empty() {
            return Err(invalid!("it names no serverurl"));
        }
        if settings.servers.len().max(settings.proxies.len() + settings.backup_proxies.len()) > MOST_ADDRESSES
        {
            return Err(invalid!("it names more than {MOST_ADDRESSES} servers or proxies"));
        }
        for (what, addresses) in [("servers", &mut settings.servers), ("proxies", &mut settings.proxies)] {
            if balanced.contains(&what) {
                let random = RandomState::new();
                addresses.sort_by_key(|address| random.hash_one(address));
            }
        }
        Ok(settings)
    }
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Away from a site, CMSSW's variables are often set and lead nowhere.
fn site_file() -> Option<PathBuf> {
    let newer = variable("SITECONFIG_PATH").map(PathBuf::from);
    let older = variable("CMS_PATH").map(|path| Path::new(&path).join("SITECONF/local"));
    let mut files =
        newer.into_iter().chain(older).map(|folder| folder.join("JobConfig/site-local-config.xml"));
    files.find(|path| path.exists())
}

/// The message does not repeat the URL, which may hold a password.
fn address(url: &str) -> Result<Uri, Invalid> {
    let scheme = if url.contains("://") { "" } else { "http://" };
    let uri = format!("{scheme}{}", url.trim_end_matches('/')).parse::<Uri>().ok();
    let uri = uri.filter(|uri| uri.scheme_str() == Some("http") && uri.query().is_none());
    uri.ok_or_else(|| {
        invalid!("an address must be like http://HOST:PORT for a proxy, or http://HOST:PORT/{SERVLET}")
    })
}

fn seconds(key: &str, number: &str) -> Result<Duration, Invalid> {
    let seconds = number.parse::<u16>().ok().filter(|&seconds| seconds > 0);
    seconds
        .map(|seconds| Duration::from_secs(seconds.into()))
        .ok_or_else(|| invalid!("{key} must be 1 or more"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(addresses: &[Uri]) -> Vec<String> {
        addresses.iter().map(Uri::to_string).collect()
    }

    #[test]
    fn a_list_has_servers_and_proxies() {
        let list = " (serverurl=http://a:8000/FrontierProd/) (proxyurl=b:3128)()(proxyurl=)(unknown=1)(backupproxyurl=http://c)\n";
        let settings = Settings::parse(list).unwrap();
        assert_eq!(urls(&settings.servers), ["http://a:8000/FrontierProd"]);
        assert_eq!(urls(&settings.proxies), ["http://b:3128/"]);
        assert_eq!(urls(&settings.backup_proxies), ["http://c/"]);
        assert!(!settings.may_go_direct);
    }

    #[test]
    fn a_wrong_list_is_refused_and_gives_no_default() {
        for (list, cause) in [
            ("(serverurl=http://a", "a list like"),
            ("(serverurl=http://a(proxyurl=http://b)", "a list like"),
            ("(proxyurl=http://b)", "no serverurl"),
            ("https://a/FrontierProd", "like http://"),
            ("http://a b", "like http://"),
            ("(serverurl=http://a)(readtimeoutsecs=0)", "1 or more"),
            ("(serverurl=http://a)(security=sig)", "signed"),
        ] {
            assert!(Settings::parse(list).unwrap_err().cause.contains(cause), "{list}");
        }
    }

    #[test]
    fn a_site_without_frontier_gets_the_public_alias() {
        let settings =
            Settings::of_site(b"<site-local-config><site name='T3'/></site-local-config>").unwrap();
        assert_eq!(urls(&settings.servers), [PUBLIC_SERVER]);
    }
}
