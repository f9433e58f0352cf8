//! Reads by HTTP's range requests (RFC 9110, sections 14 and 15.3.7).
//!
//! XRootD 5.5 promises a range past the end of a file and then never sends it, and gives neither `ETag` nor `Last-Modified`.
//! So no more is read than the file's size allows, and neither header is required.

mod agent;
mod capitals;
mod ranges;
mod route;
mod token;
mod url;

use std::io::{self, BufReader, Read, Take};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hitforge_pool::lock;
use ureq::http::StatusCode;
use ureq::http::header::{CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, LAST_MODIFIED};

use self::ranges::{ContentRange, Run};
use self::route::{Reply, Route};
use self::url::Url;
use crate::error::{Error, Result};
use crate::fetcher::GAP_BYTES;
use crate::link::{HEAD_BYTES, Link, Marks, Opened, Stamp};

/// Pieces that are closer than this share a range, since each part of a reply has a header of its own.
const PART_GAP_BYTES: u64 = 256;

type Body = ureq::BodyReader<'static>;

struct Http {
    named: Url,
    /// Where the last request ended up. The next one starts there, to spare the redirector.
    route: Mutex<Route>,
    stamp: Stamp,
}

pub(crate) fn open(url: &str) -> Result<Opened> {
    let named = Url::parse(url).ok_or_else(|| Error::Unusable("it is no valid address".into()))?;
    let mut reply = Route::to(&named).get(&ranges::header(std::iter::once(0..HEAD_BYTES)))?;
    let size = size_in_first(&reply)?;
    let mut head = vec![0; size.min(HEAD_BYTES) as usize];
    let mut body = reply.response.body_mut().as_reader();
    body.read_exact(&mut head).map_err(interrupted)?;
    if size >= HEAD_BYTES {
        release(body);
    }
    let stamp = Stamp { size, marks: marks(&reply) };
    let link = Http { named, route: Mutex::new(reply.route), stamp };
    Ok(Opened { link: Arc::new(link), stamp, head })
}

/// The file's size, from the reply to the request for its head.
fn size_in_first(reply: &Reply) -> Result<u64> {
    let problem = match (reply.status(), ContentRange::parse(reply.header(CONTENT_RANGE))) {
        (StatusCode::PARTIAL_CONTENT, Some(range)) if range.bytes.start == 0 => return Ok(range.size),
        (StatusCode::RANGE_NOT_SATISFIABLE, _) => return Ok(0),
        _ if reply.header(CONTENT_TYPE).starts_with("text/html") => {
            "the server answers with a web page. Give the address of the file itself"
        }
        _ => match reply.header(CONTENT_LENGTH).parse() {
            Ok(size @ ..=HEAD_BYTES) if reply.status() == StatusCode::OK => return Ok(size),
            _ => "the server does not send parts of a file. Download it first, as with curl -fLO",
        },
    };
    Err(Error::Unusable(problem.into()))
}

fn marks(reply: &Reply) -> Marks {
    Marks::new(reply.route.url.without_secrets(), [reply.header(ETAG), reply.header(LAST_MODIFIED)])
}

fn interrupted(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::Interrupted("the server closed the connection".into()),
        _ => Error::Interrupted(error.to_string()),
    })
}

/// Reads to the end of a body, which leaves its connection for the next request.
fn release(body: impl Read) {
    _ = io::copy(&mut body.take(1024), &mut io::sink());
}

impl Http {
    fn get(&self, ranges: &str) -> Result<Reply> {
        let start = Route::to(&self.named);
        let last = lock(&self.route).clone();
        let is_short_cut = last != start;
        let reply = match last.get(ranges) {
            // The address that a redirector gave may have expired.
            Err(Error::Denied(_) | Error::NotFound | Error::Unusable(_)) if is_short_cut => start.get(ranges),
            reply => reply,
        }?;
        *lock(&self.route) = reply.route.clone();
        Ok(reply)
    }

    /// The bytes that a reply with these `marks` announces. It fails if they are of another file.
    fn announced(&self, marks: Marks, range: Option<ContentRange>) -> Result<Option<Range<u64>>> {
        match range {
            Some(range) if self.stamp.contradicts(&Stamp { size: range.size, marks }) => Err(Error::Changed),
            range => Ok(range.map(|range| range.bytes)),
        }
    }

    /// A body with the first bytes of `wanted`, or with all of them.
    fn get_start_of(&self, wanted: Range<u64>) -> Result<Take<Body>> {
        let reply = self.get(&ranges::header([wanted.clone()]))?;
        let is_partial = reply.status() == StatusCode::PARTIAL_CONTENT;
        let range = ContentRange::parse(reply.header(CONTENT_RANGE)).filter(|_| is_partial);
        let sent = self.announced(marks(&reply), range)?.filter(|sent| sent.start == wanted.start);
        let wrong = || Error::Interrupted("the server does not send the bytes that it is asked for".into());
        let end = sent.ok_or_else(wrong)?.end.min(wanted.end);
        Ok(reply.response.into_body().into_reader().take(end - wanted.start))
    }

    fn read_one(&self, run: Run<'_>, deliver: &mut dyn FnMut(Vec<u8>)) -> Result<()> {
        let mut stretch = Stretch { http: self, rest: run.bytes(), body: self.get_start_of(run.bytes())? };
        run.read(&mut stretch, deliver).map_err(interrupted)?;
        release(stretch.body.into_inner());
        Ok(())
    }

    /// Tells whether the server has sent each run as a part, in order. It is free to refuse, join or reorder them.
    fn read_many(&self, runs: &[Run<'_>], deliver: &mut dyn FnMut(Vec<u8>)) -> Result<bool> {
        let reply = match self.get(&ranges::header(runs.iter().map(|run| run.bytes()))) {
            Err(Error::Unusable(_)) => return Ok(false),
            reply => reply?,
        };
        let has_parts = reply.header(CONTENT_TYPE).to_ascii_lowercase().starts_with("multipart/byteranges");
        if reply.status() != StatusCode::PARTIAL_CONTENT || !has_parts {
            return Ok(false);
        }
        let marks = marks(&reply);
        let mut body = BufReader::new(reply.response.into_body().into_reader());
        for &run in runs {
            let range = ranges::next_part(&mut body).map_err(interrupted)?;
            if self.announced(marks, range)? != Some(run.bytes()) {
                return Ok(false);
            }
            run.read(&mut body, deliver).map_err(interrupted)?;
        }
        release(body);
        Ok(true)
    }
}

impl Link for Http {
    fn read(
        &self,
        ranges: &[Range<u64>],
        takes_many: &AtomicBool,
        deliver: &mut dyn FnMut(Vec<u8>),
    ) -> Result<()> {
        let asks_many = takes_many.load(Relaxed);
        let runs = Run::join(ranges, if asks_many { PART_GAP_BYTES } else { GAP_BYTES });
        if runs.len() == 1 || !asks_many {
            return self.read_one(runs[0], deliver);
        }
        if !self.read_many(&runs, deliver)? {
            takes_many.store(false, Relaxed);
        }
        Ok(())
    }
}

/// The bytes of one range. A server may send fewer than it is asked for, and is then asked for the rest.
struct Stretch<'a> {
    http: &'a Http,
    rest: Range<u64>,
    body: Take<Body>,
}

impl Read for Stretch<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.body.limit() == 0 && !self.rest.is_empty() {
            release(self.body.get_mut());
            self.body = self.http.get_start_of(self.rest.clone()).map_err(io::Error::other)?;
        }
        let count = self.body.read(buffer)?;
        self.rest.start += count as u64;
        Ok(count)
    }
}
