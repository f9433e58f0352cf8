//! Finds the user's bearer token, by the steps of `specification.md` in WLCG-AuthZ-WG/bearer-token-discovery (c849db1dc9bf).
//!
//! It is looked for at each request, so that one which is renewed during a long job is used.

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ureq::http::HeaderValue;

use crate::error::{Error, Result};

const MOST_BYTES: u64 = 32 << 10;
/// C's `isspace`.
const WHITESPACE: [char; 6] = [' ', '\x0c', '\n', '\r', '\t', '\x0b'];

/// The value of `Authorization`, if there is a token.
pub(super) fn authorization() -> Result<Option<HeaderValue>> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(header) = header(&variable("BEARER_TOKEN").unwrap_or_default().into_vec(), "BEARER_TOKEN")? {
        return Ok(Some(header));
    }
    if let Some(path) = variable("BEARER_TOKEN_FILE") {
        // Its value is not shown, since the token itself may have been put there.
        let bytes = read(Path::new(&path)).map_err(|error| {
            Error::Denied(format!("cannot read the file that BEARER_TOKEN_FILE names: {error}"))
        })?;
        if let Some(header) = header(&bytes, "the file that BEARER_TOKEN_FILE names")? {
            return Ok(Some(header));
        }
    }
    let user = nix::unistd::geteuid().as_raw();
    let name = format!("bt_u{user}");
    for folder in variable("XDG_RUNTIME_DIR").map(PathBuf::from).into_iter().chain(["/tmp".into()]) {
        let path = folder.join(&name);
        // Anyone may put a file of that name into `/tmp`.
        let is_own = path.metadata().is_ok_and(|file| file.is_file() && file.uid() == user);
        if is_own && let Some(header) = header(&read(&path).unwrap_or_default(), &path.display().to_string())?
        {
            return Ok(Some(header));
        }
    }
    Ok(None)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The header for what was found in `place`, or nothing if that is blank.
fn header(found: &[u8], place: &str) -> Result<Option<HeaderValue>> {
    let text = String::from_utf8_lossy(found);
    let token = text.trim_matches(WHITESPACE);
    if token.is_empty() {
        return Ok(None);
    }
    // The `b64token` of RFC 6750, section 2.1.
    let is_valid = found.len() as u64 <= MOST_BYTES
        && !token.starts_with('=')
        && token.trim_end_matches('=').chars().all(|c| c.is_ascii_alphanumeric() || "-._~+/".contains(c));
    let header = HeaderValue::from_str(&format!("Bearer {token}")).ok().filter(|_| is_valid);
    let mut header =
        header.ok_or_else(|| Error::Denied(format!("{place} must hold one token and nothing else")))?;
    header.set_sensitive(true);
    Ok(Some(header))
}
