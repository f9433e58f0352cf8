//! A short cut for the second pass.
//!
//! A board sends runs of frames that differ only in their channel and their samples. Once one has passed every check,
//! those after it need only be compared with it, in the bits that the checks depend on.

use core::ops::Range;

use super::board::Layout;
use super::list::{Lister, Reader};
use crate::hcal::frame::{ChannelHeader, Encoding, Qie8Frame, Qie8Sample};
use crate::hcal::{Digi, ElectronicsId, Format};

/// The words that a [`Template`] compares.
const WINDOW: usize = 16;
/// The most frames that are compared before they are listed. Those after an uncabled one are compared again.
const LOOK_AHEAD: usize = 128;

/// The words of a sound frame, with the bits that the checks read, and the marker of the header after it.
struct Template {
    mask: [u16; WINDOW],
    bits: [u16; WINDOW],
}

impl Template {
    /// The template of a frame of `len` words at the start of `window`.
    #[inline(always)]
    fn new(window: &[u16; WINDOW], len: usize) -> Self {
        /// From `WINDOW - len` on: ones for the words of a frame, and then the marker of a header.
        static SHAPES: [[u16; 2 * WINDOW]; 2] = {
            let (mut own, mut next_header) = ([0; 2 * WINDOW], [0; 2 * WINDOW]);
            (*own.first_chunk_mut().unwrap(), next_header[WINDOW]) =
                ([u16::MAX; WINDOW], ChannelHeader::MARKER);
            [own, next_header]
        };
        let (own, next_header) = (&SHAPES[0][WINDOW - len..][..WINDOW], &SHAPES[1][WINDOW - len..][..WINDOW]);
        let (mut mask, mut bits) = ([0; WINDOW], [0; WINDOW]);
        for i in 0..WINDOW {
            let status = if i == 0 { ChannelHeader::STATUS } else { ChannelHeader::MARKER };
            (mask[i], bits[i]) =
                (status & own[i] | next_header[i], window[i] & status & own[i] | next_header[i]);
        }
        Self { mask, bits }
    }

    #[inline(always)]
    fn fits(&self, window: &[u16; WINDOW]) -> bool {
        (0..WINDOW).fold(0, |differences, i| differences | (window[i] & self.mask[i] ^ self.bits[i])) == 0
    }
}

/// The frames without headers that an HTR is expected to send. A wrong guess of their length only costs time.
pub(super) struct PlainFrames {
    len: usize,
    mask: [u16; WINDOW],
}

impl PlainFrames {
    #[inline(always)]
    pub fn new(len: usize) -> Self {
        let len = len.min(Qie8Frame::MAX_SAMPLES);
        Self {
            len,
            mask: core::array::from_fn(|i| if (i as u16) < len as u16 { Qie8Sample::STATUS } else { 0 }),
        }
    }

    /// Whether `window` begins with so many sound samples of one channel.
    #[inline(always)]
    fn fits(&self, window: &[u16; WINDOW]) -> bool {
        let difference = |i: usize| (window[i] ^ Qie8Sample(window[0]).sound_status(i as u16)) & self.mask[i];
        (0..WINDOW).fold(0, |differences, i| differences | difference(i)) == 0
    }
}

impl Reader<'_> {
    /// Lists the sound frames from the word `at` on that are as `expected`, and of a cell. Returns where they end.
    #[inline(always)]
    pub fn list_plain(&self, expected: &PlainFrames, mut at: usize, lister: &mut Lister) -> usize {
        let places = self.cabling.places.of(Encoding::Qie8Plain);
        let board_places = self.cabling.places_from(self.board.readout);
        let end = self.board.end as usize;
        while at + expected.len <= end
            && let Some(window) = self.words[at..].first_chunk::<WINDOW>()
        {
            let [on_board, next] =
                [0, expected.len % WINDOW].map(|i| Qie8Sample(window[i]).fiber_and_channel());
            let place = usize::from(board_places[on_board as usize]);
            let is_whole = (on_board != next) | (at + expected.len == end);
            if !(expected.fits(window) & is_whole & places.contains(&place)) {
                break;
            }
            let readout = ElectronicsId::from_raw(self.board.readout.raw() + on_board);
            let flags = self.board.flags(readout);
            let format = Format::new(Encoding::Qie8Plain, expected.len, self.board.presamples(), flags);
            lister.push(Digi { id: 0, readout, start: at as u32, format }, place);
            at += expected.len;
        }
        at
    }

    /// Lists the frames that follow the sound one of `model`, in `span`, and are like it. Returns where they end.
    #[inline(always)]
    pub fn list_alike(&self, model: Digi, span: Range<usize>, lister: &mut Lister) -> usize {
        // Each call has its encoding's fields as constants, and the two of QIE11 have the same. The status of a verbose
        // frame is in how its samples relate to each other, which a template cannot tell.
        match model.format.encoding() {
            _ if span.len() >= WINDOW || !self.board.is_suppressed() => span.end,
            Encoding::Qie11He | Encoding::Qie11Hb => self.list_run(Encoding::Qie11He, model, span, lister),
            Encoding::Qie10 => self.list_run(Encoding::Qie10, model, span, lister),
            Encoding::Qie8Packed => self.list_run(Encoding::Qie8Packed, model, span, lister),
            Encoding::TriggerUhtr => self.list_run(Encoding::TriggerUhtr, model, span, lister),
            _ => span.end,
        }
    }

    #[inline(always)]
    fn list_run(&self, encoding: Encoding, model: Digi, span: Range<usize>, lister: &mut Lister) -> usize {
        let Some(window) = self.words[span.start..].first_chunk::<WINDOW>() else { return span.end };
        let (len, places) = (span.len(), self.cabling.places.of(encoding));
        let template = Template::new(window, len);
        let is_htr = encoding == Encoding::Qie8Packed && !self.board.has(Layout::Uhtr);
        let first_channel =
            if is_htr { self.board.readout } else { self.board.uhtr_channel(ChannelHeader(0), encoding) };
        let board_places = self.cabling.places_from(first_channel);
        let last = (self.board.end as usize - len).min(self.words.len() - WINDOW).min(self.end - 1);
        let (mut at, mut count) = (span.end, 0);
        let words = &self.words[..last.min(span.start + LOOK_AHEAD * len) + WINDOW];
        while let Some(window) = words.get(at..at + WINDOW).and_then(<[u16]>::first_chunk)
            && template.fits(window)
        {
            (at, count) = (at + len, count + 1);
        }

        let claims = &lister.claims[places.clone()];
        let mut digi = Digi { start: span.end as u32, ..model };
        let mut next = lister.next as u32;
        for slot in &mut lister.listed[lister.next..lister.next + count] {
            let (fiber, channel) = ChannelHeader(words[digi.start as usize]).fiber_and_channel(encoding);
            let on_board = match is_htr {
                true => ElectronicsId::vme(0, 0, fiber + 1, channel).linear_index(),
                false => ElectronicsId::utca(0, 0, fiber, channel).linear_index(),
            };
            let place = usize::from(board_places[on_board]).wrapping_sub(places.start);
            let Some(claim) = claims.get(place) else { break };
            *slot = Digi { readout: ElectronicsId::from_raw(first_channel.raw() + on_board as u32), ..digi };
            claim.replace(next);
            (digi.start, next) = (digi.start + len as u32, next + 1);
        }
        lister.next = next as usize;
        digi.start as usize
    }
}
