//! Takes one request through redirects to the server that has the file, and decides who is shown the user's token.

use ureq::Body;
use ureq::http::header::{AUTHORIZATION, HeaderName, LOCATION, RANGE, SERVER, WWW_AUTHENTICATE};
use ureq::http::{Response, StatusCode};

use super::url::Url;
use super::{agent, release, token};
use crate::error::{Error, Result};

const MOST_STEPS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    /// The user has named this server.
    Named,
    /// And it has asked for a token over HTTPS.
    Asked,
    /// A redirect has left the server that the user named. No later one restores the trust.
    None,
}

/// Where a request goes.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Route {
    pub url: Url,
    trust: Trust,
}

pub(super) struct Reply {
    pub response: Response<Body>,
    pub route: Route,
}

impl Route {
    pub fn to(named: &Url) -> Self {
        Self { url: named.clone(), trust: Trust::Named }
    }

    /// Asks for a `range`. The reply is a success, or says that the file has no such range.
    pub fn get(mut self, range: &str) -> Result<Reply> {
        for _ in 0..MOST_STEPS {
            let mut reply = self.ask(range)?;
            let status = reply.status();
            self = match status.as_u16() {
                200 | 206 | 416 => return Ok(reply),
                301..=303 | 307 | 308 => reply.redirect()?,
                401 | 403 => reply.with_token()?,
                404 | 410 => return Err(Error::NotFound),
                408 | 429 | 500 | 502..=504 => {
                    return Err(Error::Interrupted(format!("the server answers {status}")));
                }
                _ => return Err(Error::Unusable(format!("the server answers {status}"))),
            };
            release(reply.response.body_mut().as_reader());
        }
        Err(Error::Unusable("the server's redirects do not end".into()))
    }

    fn ask(self, range: &str) -> Result<Reply> {
        let mut request = agent::shared().get(&self.url.0).header(RANGE, range);
        if self.trust == Trust::Asked {
            let lacking = || Error::Denied("it wants a token. Set BEARER_TOKEN or BEARER_TOKEN_FILE".into());
            request = request.header(AUTHORIZATION, token::authorization()?.ok_or_else(lacking)?);
        }
        Ok(Reply { response: request.call().map_err(agent::explain)?, route: self })
    }
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// It is empty if the reply has none.
    pub fn header(&self, name: HeaderName) -> &str {
        self.response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn redirect(&self) -> Result<Route> {
        let url = self.route.url.join(self.header(LOCATION));
        let url = url.ok_or_else(|| Error::Unusable("the server redirects to no address of HTTP".into()))?;
        let trust = if url.shares_server_with(&self.route.url) { self.route.trust } else { Trust::None };
        Ok(Route { url, trust })
    }

    /// The route on which to answer a refusal, if the token may be shown.
    fn with_token(&self) -> Result<Route> {
        let reason = match self.route.trust {
            Trust::Asked => "it does not accept the token, which may have expired",
            _ if !self.asks_for_token() => "it does not ask for a token, so none was sent",
            Trust::None => "a redirect led to it, and a token is sent only to a server that you name",
            Trust::Named if !self.route.url.is_secure() => "a token is sent only over HTTPS. Use https://",
            Trust::Named => return Ok(Route { trust: Trust::Asked, ..self.route.clone() }),
        };
        Err(Error::Denied(reason.into()))
    }

    /// XRootD never challenges: it answers 403 to a client without credentials. From other servers 403 is no request, and
    /// neither is a challenge for a password alone.
    fn asks_for_token(&self) -> bool {
        let challenges = self.response.headers().get_all(WWW_AUTHENTICATE).iter();
        let challenges: Vec<_> = challenges.map(|value| value.as_bytes().to_ascii_lowercase()).collect();
        let is_bearer = |challenge: &[u8]| challenge.trim_ascii_start().starts_with(b"bearer");
        if challenges.is_empty() {
            self.status() == StatusCode::UNAUTHORIZED
                || self.header(SERVER).to_ascii_lowercase().starts_with("xrootd")
        } else {
            challenges.iter().flat_map(|list| list.split(|&byte| byte == b',')).any(is_bearer)
        }
    }
}
