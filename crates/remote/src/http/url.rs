//! An address of HTTP, and where a redirect from it leads.

use ureq::http::Uri;

use crate::address::{split_server, without_secrets};

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Url(pub Uri);

impl Url {
    /// Takes an address as people type it: spaces and the like are encoded, and a fragment is dropped.
    pub fn parse(text: &str) -> Option<Self> {
        let mut encoded = String::new();
        for byte in text.bytes().take_while(|&byte| byte != b'#') {
            match byte {
                b'!'..=b'~' if !b"\"<>`".contains(&byte) => encoded.push(byte.into()),
                _ => encoded += &format!("%{byte:02X}"),
            }
        }
        let uri: Uri = encoded.parse().ok()?;
        (matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some()).then_some(Self(uri))
    }

    /// The address that a `Location` means here.
    pub fn join(&self, location: &str) -> Option<Self> {
        let scheme = self.0.scheme_str()?;
        let server = format!("{scheme}://{}", self.0.authority()?);
        let path = self.0.path();
        let (start, _) = split_server(location);
        Self::parse(&match location.as_bytes() {
            [] => return None,
            [b'/', b'/', ..] => format!("{scheme}:{location}"),
            [b'/', ..] => format!("{server}{location}"),
            [b'?', ..] => format!("{server}{path}{location}"),
            _ if start.contains(':') => location.to_owned(),
            _ => format!("{server}{}/{location}", path.rsplit_once('/')?.0),
        })
    }

    pub fn is_secure(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    /// Whether both have the same scheme, host and port.
    pub fn shares_server_with(&self, other: &Self) -> bool {
        self.server() == other.server()
    }

    fn server(&self) -> (bool, Option<String>, u16) {
        let usual_port = if self.is_secure() { 443 } else { 80 };
        (
            self.is_secure(),
            self.0.host().map(str::to_ascii_lowercase),
            self.0.port_u16().unwrap_or(usual_port),
        )
    }

    pub fn without_secrets(&self) -> String {
        without_secrets(&self.0.to_string()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn a_location_counts_from_the_address() {
        let url = Url::parse("https://site/a b/é.root?x#y").unwrap();
        let cases = [
            ("?z", "https://site/a%20b/%C3%A9.root?z", true),
            ("c.root?from=http://x", "https://site/a%20b/c.root?from=http://x", true),
            ("/c.root", "https://site/c.root", true),
            ("https://SITE:443/c", "https://SITE:443/c", true),
            ("//other/c", "https://other/c", false),
            ("https://site:8443/c", "https://site:8443/c", false),
            ("https://site@other/c", "https://site@other/c", false),
            ("http://site/c", "http://site/c", false),
        ];
        for (location, expected, is_same_server) in cases {
            let target = url.join(location).unwrap();
            assert_eq!(target.0.to_string(), expected);
            assert_eq!(target.shares_server_with(&url), is_same_server, "{location}");
        }
        assert!(["", "file:///etc/passwd", "root://site//a"].iter().all(|other| url.join(other).is_none()));
    }
}
