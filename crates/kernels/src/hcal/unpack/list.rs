//! The second pass: a digi for each sound frame of a cabled channel.
//!
//! A uHTR sends long runs of frames that differ only in their channel and their samples. Once one has passed every check,
//! those after it need only be compared with it, in the bits that the checks depend on.

use core::ops::Range;

use super::{BOARDS_PER_FED, Board, CablingView, Channel, Content, Fragments, Places};
use crate::fault::{Fault, Log};
use crate::hcal::fault::HcalKind;
use crate::hcal::frame::{ChannelHeader, Encoding, Frame, flags};
use crate::hcal::{Digi, ElectronicsId, Format};
use crate::kernel::{Counter, Counters, In, Itemwise, Out, kernel};

/// The words that a [`Template`] compares.
const WINDOW: usize = 16;
/// The most frames that are compared before they are listed. Those after an uncabled one are compared again.
const LOOK_AHEAD: usize = 128;

kernel! {
    /// Lists the digis of each board, and claims their places. An item is a FED, or a part of a board.
    pub struct ListHcalChannels<'a> {
        pub fragments: Fragments<'a>,
        pub boards: In<'a, Board>,
        /// The parts of each. With 1, an item has all boards of a FED. No result depends on it.
        pub parts: u32,
        /// Where each board's room starts.
        pub offsets: In<'a, u32>,
        pub cabling: CablingView<'a>,
        /// Whether QIE8 and QIE11 frames with a link or capacitor error are dropped.
        pub filter: bool,
        /// The digis in FED and byte order, without their ids, and with gaps.
        pub listed: Out<'a, Digi>,
        /// Where each part's digis start and end.
        pub extents: Out<'a, [u32; 2]>,
        /// For each event and place, one of the digis that claim it. All bits are set beforehand.
        pub claims: Counters<'a>,
        /// One counter, zeroed: the digis that are listed.
        pub count: Counters<'a>,
        pub log: Log<'a>,
    }
}

enum Fate {
    Listed(Digi, usize),
    Counted(HcalKind),
    Lost(HcalKind),
}

/// The lengths of a FED's QIE10 and QIE11 frames, where they have been looked for.
#[derive(Default)]
struct Lengths {
    qie10: Option<usize>,
    qie11: Option<usize>,
}

struct Lister<'a, 'b> {
    listed: &'a mut Out<'b, Digi>,
    claims: &'a [Counter],
    next: usize,
}

impl Lister<'_, '_> {
    /// Lists a digi, and claims its place.
    #[inline(always)]
    fn push(&mut self, digi: Digi, place: usize) {
        self.listed[self.next] = digi;
        self.claims[place].replace(self.next as u32);
        self.next += 1;
    }
}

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

struct Reader<'a> {
    words: &'a [u16],
    /// The item's board, after those before it in its fragment.
    boards: &'a [Board],
    board: Board,
    /// No run of the item starts at this word or after it.
    end: usize,
    cabling: CablingView<'a>,
    filter: bool,
}

impl Reader<'_> {
    #[inline(always)]
    fn judge(&self, channel: &Channel, lengths: &mut Lengths) -> Fate {
        let (encoding, readout) = match channel.content {
            Content::Frame(encoding, readout) => (encoding, readout),
            Content::Padding => return Fate::Counted(HcalKind::Padding),
            Content::Technical => return Fate::Counted(HcalKind::TechnicalData),
            Content::Unknown => return Fate::Lost(HcalKind::UnknownFlavor),
        };
        let place = match self.cabling.place(readout) {
            Places::AUXILIARY => return Fate::Counted(HcalKind::Auxiliary),
            Places::UNCABLED if encoding.is_trigger() => return Fate::Counted(HcalKind::UncabledTriggers),
            Places::UNCABLED => return Fate::Counted(HcalKind::Uncabled),
            place => usize::from(place),
        };
        if !self.cabling.places.of(encoding).contains(&place) {
            return Fate::Lost(HcalKind::WrongChip);
        }

        let (len, samples) = (channel.span.len(), encoding.samples(channel.span.len()));
        let expected = match encoding {
            Encoding::Qie10 => Some(&mut lengths.qie10),
            Encoding::Qie11He | Encoding::Qie11Hb => Some(&mut lengths.qie11),
            _ => None,
        };
        let agrees = match expected {
            Some(Some(known)) => *known == len,
            Some(unknown) => *unknown.insert(self.first_length(encoding)) == len,
            None => true,
        };
        if samples == 0 || !agrees {
            return Fate::Lost(HcalKind::FrameLength);
        }

        let (presamples, flag_word) = (self.board.presamples(), self.board.flags(readout));
        // CMSSW's `HcalDataFrameFilter.cc` (cms-sw/cmssw 05018a2c44be) keeps QIE10 frames, whose anodes are judged later.
        if self.filter && encoding != Encoding::Qie10 {
            let found = Frame::new(encoding, &self.words[channel.span.clone()], presamples).flags();
            if found & flags::LINK_ERROR != 0 {
                return Fate::Lost(HcalKind::LinkError);
            } else if found & flags::CAPID_ERROR != 0 {
                return Fate::Lost(HcalKind::CapidError);
            }
        }
        let format = Format::new(encoding, samples, presamples, flag_word);
        Fate::Listed(Digi { id: 0, readout, start: channel.span.start as u32, format }, place)
    }

    /// The words of the FED's first whole frame from a cell with the same chip as `encoding`, or 0.
    #[inline(always)]
    fn first_length(&self, encoding: Encoding) -> usize {
        let places = self.cabling.places.of(encoding);
        for board in self.boards {
            for Channel { content, span } in board.channels(self.words) {
                let samples = encoding.samples(span.len());
                if let Content::Frame(other, readout) = content
                    && self.cabling.places.of(other) == places
                    && places.contains(&self.cabling.place(readout).into())
                    && (1..=Format::MAX_SAMPLES).contains(&samples)
                    && encoding.words(samples) == span.len()
                {
                    return span.len();
                }
            }
        }
        0
    }

    /// Lists the frames that follow the sound one of `model`, in `span`, and are like it. Returns where they end.
    #[inline(always)]
    fn list_alike(&self, model: Digi, span: Range<usize>, lister: &mut Lister) -> usize {
        // Each call has its encoding's fields as constants, and the two of QIE11 have the same. The status of a verbose
        // frame is in how its samples relate to each other, which a template cannot tell.
        match model.format.encoding() {
            _ if span.len() >= WINDOW || !model.readout.is_utca() => span.end,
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
        let first_channel = self.board.uhtr_channel(ChannelHeader(0), encoding);
        let board_places = self.cabling.uhtr_places(first_channel);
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
            let on_board = ElectronicsId::utca(0, 0, fiber, channel).linear_index();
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

impl Itemwise for ListHcalChannels<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let share = Self::parts_per_item(self.parts);
        self.list(item * share..(item + 1) * share);
    }
}

impl ListHcalChannels<'_> {
    /// The parts of boards that make an item.
    #[inline(always)]
    pub fn parts_per_item(parts: u32) -> usize {
        if parts == 1 { BOARDS_PER_FED } else { 1 }
    }

    #[inline(always)]
    fn list(&mut self, parts: Range<usize>) {
        let words = bytemuck::cast_slice(self.fragments.words.slice());
        let places = self.cabling.places.count();
        let mut lengths = Lengths::default();
        for index in parts {
            let number = (index as u32 / self.parts) as usize;
            let part = index as u32 % self.parts;
            let fragment = self.fragments.list[number / BOARDS_PER_FED];
            let (event, board) = (fragment.event as usize, self.boards[number]);
            let boards = &self.boards[number - number % BOARDS_PER_FED..=number];
            let Range { start: mut at, end } = board.part(words, part, self.parts);
            let first = self.offsets[number] + board.most_digis(at as u32);
            let reader = Reader { words, boards, board, end, cabling: self.cabling, filter: self.filter };
            let mut lister = Lister {
                listed: &mut self.listed,
                claims: self.claims.part(event * places..(event + 1) * places),
                next: first as usize,
            };

            // A length that was found holds for the FED's later boards. Where none was, they may have the first whole frame.
            for length in [&mut lengths.qie10, &mut lengths.qie11] {
                *length = length.filter(|&words| words > 0);
            }
            let (mut seen, mut uncabled) = (0, 0);
            while at < end
                && let Some(channel) = board.channel_at(words, at)
            {
                let before = lister.next;
                let readout =
                    if let Content::Frame(_, readout) = channel.content { Some(readout) } else { None };
                let is_channel = readout.is_some_and(|readout| !readout.is_trigger_chain());
                at = channel.span.end;
                match reader.judge(&channel, &mut lengths) {
                    Fate::Listed(digi, place) => {
                        lister.push(digi, place);
                        at = reader.list_alike(digi, channel.span, &mut lister);
                    }
                    Fate::Counted(HcalKind::Uncabled) => uncabled += 1,
                    // A map may have only the calibration channels of a FED whose cells another crate reads.
                    Fate::Counted(HcalKind::Auxiliary) if is_channel => {
                        self.log.count(HcalKind::Auxiliary, 1);
                        self.log.count(HcalKind::Channels, 1);
                        continue;
                    }
                    Fate::Counted(kind) => self.log.count(kind, 1),
                    Fate::Lost(kind) => {
                        let fault = Fault {
                            byte: 2 * (channel.span.start as u32 - 4 * fragment.start),
                            det_id: readout.map_or(0, |readout| self.cabling.id(readout)),
                            electronics_id: readout.unwrap_or(board.readout).raw(),
                            ..Fault::new(kind, fragment.event, fragment.fed)
                        };
                        self.log.report(fault);
                    }
                }
                if is_channel {
                    seen += (lister.next - before).max(1) as u32;
                }
            }

            self.extents[index] = [first, lister.next as u32];
            if lister.next as u32 > first {
                self.count[0].add(lister.next as u32 - first);
            }
            self.log.count_channels(fragment.fed, seen, uncabled);
        }
    }
}
