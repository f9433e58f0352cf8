//! The high-level trigger's streamer files (`.dat`): a sequence of messages, each a code, a little-endian length and
//! a body. An event message holds all the event's products as one ROOT-serialised, compressed `edm::SendEvent`.
//!
//! The layout is that of `IOPool/Streamer/src/EventMsgBuilder.cc` and `StreamerOutputMsgBuilders.cc` (cms-sw/cmssw
//! 3735f5950e12). `StreamerInputFile.cc` there passes over the padding.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use crate::batch::PendingEvent;
use crate::checksum::Checksum;
use crate::codec::Codec;
use crate::edm::objects;
use crate::error::{Result, malformed, unsupported};
use crate::handle::{Located, Payload};
use crate::opened::{Events, Opened};
use crate::product::{Product, choose_raw};
use crate::records::{Framing, HEAD_BYTES, Records, little_endian};
use crate::root::object::{Cursor, Pointee, last_object, object, pointer, string, version};
use crate::storage::Storage;
use crate::{EventId, limits};

const INIT: u8 = 1;
const EVENT: u8 = 2;
const END_OF_FILE: u8 = 4;
/// Fills the gaps between messages in files that are aligned for writing.
const PADDING: u8 = 0xff;
const USUAL_GAP_BYTES: usize = 4096;
/// The protocol that CMSSW has written since 2015.
const PROTOCOL: u8 = 11;

/// Where the numbers of an event message's header are. The event's has 8 bytes, and the others 4.
mod at {
    pub const LENGTH: usize = 1;
    pub const RUN: usize = 6;
    pub const EVENT: usize = 10;
    pub const LUMI: usize = 18;
    pub const DECOMPRESSED_SIZE: usize = 22;
}
/// The code, the protocol, those numbers and two more.
const EVENT_HEADER_BYTES: usize = 34;

/// Whether a file that begins with `head` is a streamer file. One that was not merged lacks the INIT message.
pub(crate) fn recognise(head: &[u8]) -> bool {
    matches!(head, [INIT, _, _, _, _, 5..=15, ..] | [EVENT, _, _, _, _, PROTOCOL, ..])
}

pub(crate) fn open(storage: Arc<Storage>, tag: Option<&str>) -> Result<Opened> {
    let (first, products) = first_event(&storage)?.unzip();
    let product = products.as_ref().map(|products| choose_raw(products, tag)).transpose()?;
    let framing =
        Streamer { product: product.cloned().map(Arc::new), is_real: first.is_none_or(|id| id.is_real) };
    Ok(Opened { events: Box::new(Records::new(storage, framing)), products: products.unwrap_or_default() })
}

/// The first sound event, and the products that it lists. Every event lists all of them, present or not.
fn first_event(storage: &Arc<Storage>) -> Result<Option<(EventId, Vec<Product>)>> {
    let mut events = Records::new(storage.clone(), Streamer { product: None, is_real: true });
    loop {
        match events.next() {
            Ok(None) => return Ok(None),
            Ok(Some(event)) => {
                if let Some(Ok(products)) = event.bytes.map(|bytes| products_in(storage, bytes)) {
                    return Ok(Some(products));
                }
            }
            Err(problem) if problem.cause.is_damage() => _ = events.recover()?,
            Err(problem) => return Err(problem),
        }
    }
}

fn products_in(storage: &Storage, message: Range<u64>) -> Result<(EventId, Vec<Product>)> {
    let message = storage.read(message.start, (message.end - message.start) as usize)?;
    let bytes = unpack(&message)?;
    let (id, products) = send_event(&bytes)?;
    Ok((id, products.into_iter().map(|(product, _)| product).collect()))
}

struct Streamer {
    /// The RAW collection, unless the file has no sound event to name it.
    product: Option<Arc<Product>>,
    /// Whether its first event is real. The headers do not tell.
    is_real: bool,
}

impl Framing for Streamer {
    const FIRST_BYTES: RangeInclusive<u8> = EVENT..=EVENT;

    fn record(&mut self, storage: &Storage, offset: u64) -> Result<(u64, Option<Located>)> {
        let head = storage.read_up_to(offset, HEAD_BYTES)?;
        if head.first() == Some(&PADDING) {
            let gap = storage.read_up_to(offset, USUAL_GAP_BYTES)?;
            return Ok((gap.iter().take_while(|&&byte| byte == PADDING).count().max(1) as u64, None));
        }
        storage.require(offset, EVENT_HEADER_BYTES as u64)?;
        let field = |at| little_endian::<4>(&head, at).unwrap_or_default();
        let (code, length, protocol) = (head[0], field(at::LENGTH), head[5]);
        if code == INIT && offset == 0 && protocol != PROTOCOL {
            return Err(unsupported!(
                "it has streamer protocol {protocol}, and only {PROTOCOL} (since 2015) is read"
            ));
        }
        if !matches!((code, protocol), (INIT | EVENT, PROTOCOL) | (END_OF_FILE, _))
            || length < EVENT_HEADER_BYTES as u64
        {
            return Err(malformed!("this is not the start of a streamer message"));
        }
        let stored = limits::check("a streamer message", length, limits::EVENT_BYTES)?;
        storage.require(offset, length)?;
        let id = EventId::new(
            field(at::RUN) as u32,
            field(at::LUMI) as u32,
            little_endian::<8>(&head, at::EVENT).unwrap_or_default(),
        );
        // Run 0 marks a record of provenance that is sent as an event.
        let located = (code == EVENT && id.run != 0).then(|| Located {
            id: EventId { is_real: self.is_real, ..id },
            size: field(at::DECOMPRESSED_SIZE).max(length),
            bytes: Some(offset..offset + length),
            payload: Box::new(Message { offset, stored, product: self.product.clone() }),
        });
        Ok((length, located))
    }

    fn starts_event(storage: &Storage, offset: u64, head: &[u8]) -> bool {
        const LONGEST_HEADER: usize = 4096;
        let is_consistent = |header: Vec<u8>| {
            blob_place(&header).is_some_and(|(start, size, _)| {
                little_endian::<4>(head, at::LENGTH) == Some((start + size) as u64)
            })
        };
        matches!(head, [EVENT, _, _, _, _, PROTOCOL, ..])
            && storage.read_up_to(offset, LONGEST_HEADER).is_ok_and(is_consistent)
    }

    fn describe(&self) -> String {
        let collection = self.product.as_ref().map(|product| format!(", collection {}", product.tag()));
        format!("streamer, protocol {PROTOCOL}{}", collection.unwrap_or_default())
    }
}

/// The start, size and checksum of the serialised event in a message. Before it come the Level-1 bits, two bits for
/// each trigger path, the checksum and a host name.
fn blob_place(message: &[u8]) -> Option<(usize, usize, Checksum)> {
    let field = |at| little_endian::<4>(message, at).map(|value| value as usize);
    let paths = EVENT_HEADER_BYTES + 4 + field(EVENT_HEADER_BYTES)?.div_ceil(8);
    let checksum = paths + 4 + field(paths)?.div_ceil(4);
    let size = checksum + 5 + usize::from(*message.get(checksum + 4)?);
    Some((size + 4, field(size)?, Checksum::Adler32(field(checksum)? as u32)))
}

/// The serialised event in a message, checked and decompressed.
fn unpack(message: &[u8]) -> Result<Cow<'_, [u8]>> {
    let place = blob_place(message).filter(|&(start, size, _)| start + size == message.len());
    let (start, _, checksum) = place.ok_or_else(|| malformed!("an event message's lengths disagree"))?;
    let blob = &message[start..];
    checksum.verify(blob)?;
    let size = match little_endian::<4>(message, at::DECOMPRESSED_SIZE).unwrap_or_default() {
        0 => return Ok(blob.into()),
        size => limits::check("a decompressed event", size, limits::EVENT_BYTES)?,
    };
    let (codec, stream) = match blob {
        [b'X', b'Z', 0, 0, stream @ ..] => (Codec::Lzma, stream),
        [b'Z', b'S', 0, 0, stream @ ..] => (Codec::Zstd, stream),
        stream => (Codec::Zlib, stream),
    };
    let mut event = vec![0; size];
    codec.decompress(stream, &mut event)?;
    Ok(event.into())
}

/// A product that an event lists, with its wrapper if it is present.
type Listed<'a> = (Product, Option<Pointee<'a>>);

/// Decodes an `edm::SendEvent`, whose first member is the event's identity and whose last is its products: first a
/// pointer to each, then a pointer to each one's description.
fn send_event(bytes: &[u8]) -> Result<(EventId, Vec<Listed<'_>>)> {
    fn required<'a>(cursor: &mut Cursor<'a>) -> Result<Cursor<'a>> {
        let mut pointee = pointer(cursor)?.ok_or_else(|| malformed!("an event lacks one of its parts"))?;
        Ok(object(&mut pointee.object)?.members)
    }
    let mut members = required(&mut Cursor::new(bytes, 0))?;
    let id = objects::event_id(&mut object(&mut members)?.members)?;
    let mut list = last_object(&mut members)?.members;
    version(&mut list)?;
    let count = list.u32()?;
    limits::check("the list of products", 4 * u64::from(count), 1 << 20)?;
    let wrappers: Vec<_> = (0..count).map(|_| pointer(&mut list)).collect::<Result<_>>()?;
    let describe = |wrapper| {
        let names = &mut required(&mut list)?;
        names.skip(4)?; // branchType_
        let (label, process) = (string(names)?, string(names)?);
        object(names)?; // branchID_
        object(names)?; // fullClassName_
        Ok((Product { class: string(names)?, instance: string(names)?, label, process }, wrapper))
    };
    Ok((id, wrappers.into_iter().map(describe).collect::<Result<_>>()?))
}

struct Message {
    offset: u64,
    stored: usize,
    product: Option<Arc<Product>>,
}

impl Payload for Message {
    fn load(&self, storage: &Storage, event: &mut PendingEvent<'_>, id: &mut EventId) -> Result<()> {
        let message = storage.read(self.offset, self.stored)?;
        let bytes = unpack(&message)?;
        let (stored_id, products) = send_event(&bytes)?;
        if (stored_id.run, stored_id.lumi, stored_id.event) != (id.run, id.lumi, id.event) {
            return Err(malformed!("the message holds event {stored_id}, unlike its header"));
        }
        *id = stored_id;
        let spacing = products.iter().find(|(product, _)| product.is_bunch_spacing());
        if let Some((_, Some(wrapper))) = spacing {
            id.bunch_spacing_ns = objects::bunch_spacing(&mut wrapper.object.clone())?;
        }
        match products.into_iter().find(|(product, _)| Some(product) == self.product.as_deref()) {
            Some((_, Some(mut wrapper))) => {
                objects::wrapper(&mut object(&mut wrapper.object)?.members, event)
            }
            Some((_, None)) => Ok(()),
            None => Err(malformed!("the event does not list the RAW collection of the file's first event")),
        }
    }
}
