//! The servlet's reply: XML around a table that is deflated and in base64.
//!
//! Source: `ResponseFormat.java`, `BlobTypedEncoder.java` and `FrontierServlet.java` in fermitools/frontier 25267cc18197.

use std::io::Read;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::bufread::ZlibDecoder;
use md5::{Digest, Md5};
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use crate::error::invalid;
use crate::{Invalid, file};

/// A value is this byte, its length as a big-endian `u32`, and its bytes.
const VALUE: u8 = 6;
const NULL: u8 = 0x80 | VALUE;
const END_OF_ROW: u8 = 7;
/// The values in one table. The longest list has one for each 10 hours of CMS's life.
const MOST_VALUES: usize = 1 << 20;
/// The characters of a server's message that are passed on.
const LONGEST_MESSAGE: usize = 300;

/// What the XML of a reply says.
#[derive(Default)]
pub struct Reply {
    /// The seconds for which a cache may keep it, if that is less than its header said.
    pub max_age: Option<u64>,
    /// The database refused the query, and the reply is sound.
    pub refusal: Option<String>,
    /// The servlet failed.
    failure: Option<String>,
    base64: Vec<u8>,
    md5: Option<String>,
    rows: Option<usize>,
}

impl Reply {
    /// Goes through the XML, which must be whole. Its DTD is never fetched.
    pub fn parse(xml: &[u8]) -> Result<Self, Invalid> {
        let mut events = quick_xml::Reader::from_reader(xml);
        let mut reply = Self::default();
        let mut is_in_data = false;
        loop {
            match events.read_event().map_err(|error| invalid!("the reply is not Frontier's XML: {error}"))? {
                Event::Start(start) | Event::Empty(start) if start.name().as_ref() != "data" => {
                    reply.note(&start)?
                }
                Event::Start(_) => is_in_data = true,
                Event::Text(text) if is_in_data => {
                    reply.base64.extend(text.bytes().filter(|byte| !byte.is_ascii_whitespace()));
                }
                Event::End(end) if end.name().as_ref() == "data" => is_in_data = false,
                Event::End(end) if end.name().as_ref() == "frontier" => return Ok(reply),
                Event::Eof => return Err(invalid!("the reply is cut short, or is not Frontier's")),
                _ => {}
            }
        }
    }

    fn note(&mut self, element: &BytesStart) -> Result<(), Invalid> {
        let text = |name| attribute(element, name);
        let message = |name| -> Result<_, Invalid> {
            Ok(Some(text(name)?.unwrap_or_default().chars().take(LONGEST_MESSAGE).collect()))
        };
        match element.name().as_ref() {
            "global_error" => self.failure = message("msg")?,
            "quality" => {
                if text("error")?.is_none_or(|code| code != "0") {
                    self.refusal = message("message")?;
                }
                self.md5 = text("md5")?;
                self.rows = text("records")?.and_then(|count| count.parse().ok());
                self.max_age = text("max_age")?.and_then(|seconds| seconds.parse().ok());
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks the data, and inflates them to at most `most_bytes`.
    pub fn table(self, most_bytes: u64) -> Result<Table, Invalid> {
        if let Some(message) = self.refusal.or(self.failure) {
            return Err(invalid!("the server says: {message}"));
        }
        let deflated =
            BASE64_STANDARD.decode(self.base64).map_err(|error| invalid!("the reply is damaged: {error}"))?;
        if self.md5.is_none_or(|md5| !md5.eq_ignore_ascii_case(&file::hexadecimal(&Md5::digest(&deflated)))) {
            return Err(invalid!("the reply is damaged: its MD5 is wrong"));
        }
        let mut bytes = Vec::new();
        let inflated = ZlibDecoder::new(&deflated[..]).take(most_bytes + 1).read_to_end(&mut bytes);
        if inflated.map_err(|error| invalid!("the reply is damaged: {error}"))? as u64 > most_bytes {
            return Err(too_large(most_bytes));
        }
        let table = Table::parse(bytes)?;
        if self.rows.is_some_and(|stated| stated != table.rows().len()) {
            return Err(invalid!("the reply lacks some of its rows"));
        }
        Ok(table)
    }
}

pub(super) fn too_large(most_bytes: u64) -> Invalid {
    invalid!("the reply is larger than the limit of {} MiB", most_bytes >> 20)
}

/// The value of an element's attribute, if it has that.
pub(super) fn attribute(element: &BytesStart, name: &str) -> Result<Option<String>, Invalid> {
    let Some(attribute) = element.try_get_attribute(name).map_err(Invalid::new)? else { return Ok(None) };
    Ok(Some(attribute.normalized_value(XmlVersion::Implicit1_0).map_err(Invalid::new)?.into_owned()))
}

/// The rows that a query gave. All but a payload's data is text, and NULL is empty.
pub struct Table {
    bytes: Vec<u8>,
    columns: usize,
    values: Vec<Range<usize>>,
}

impl Table {
    /// Finds the values in the inflated data. Their first row has a name and a type for each column.
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Invalid> {
        let damaged = || invalid!("the reply's table is damaged");
        let (mut values, mut columns) = (Vec::new(), None);
        let (mut place, mut row_start) = (0, 0);
        while let Some((&kind, rest)) = bytes[place..].split_first() {
            place += 1;
            match (kind, columns) {
                (NULL, _) => values.push(place..place),
                (VALUE, _) => {
                    let (length, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
                    let value = rest.get(..u32::from_be_bytes(*length) as usize).ok_or_else(damaged)?;
                    place += length.len() + value.len();
                    values.push(place - value.len()..place);
                }
                (END_OF_ROW, None) if !values.is_empty() && values.len() % 2 == 0 => {
                    columns = Some(values.len() / 2);
                    values.clear();
                }
                (END_OF_ROW, Some(columns)) if values.len() == row_start + columns => {
                    row_start = values.len()
                }
                _ => return Err(damaged()),
            }
            if values.len() > MOST_VALUES {
                return Err(invalid!("the reply has more than {MOST_VALUES} values"));
            }
        }
        let columns = columns.filter(|_| values.len() == row_start).ok_or_else(damaged)?;
        Ok(Self { bytes, columns, values })
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Vec<&[u8]>> {
        self.values
            .chunks(self.columns)
            .map(|row| row.iter().map(|value| &self.bytes[value.clone()]).collect())
    }
}
