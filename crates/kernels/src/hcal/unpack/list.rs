//! The second pass: a digi for each sound frame of a cabled channel.

use core::ops::Range;

use super::alike::PlainFrames;
use super::board::Layout;
use super::{BOARDS_PER_FED, Board, CablingView, Channel, Content, Fragments, Places};
use crate::fault::{Fault, Log};
use crate::hcal::fault::HcalKind;
use crate::hcal::frame::{Encoding, Frame, Qie8Frame, flags};
use crate::hcal::{Digi, Format};
use crate::kernel::{Counter, Counters, In, Itemwise, Out, kernel};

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

pub(super) struct Lister<'a, 'b> {
    pub listed: &'a mut Out<'b, Digi>,
    pub claims: &'a [Counter],
    pub next: usize,
}

impl Lister<'_, '_> {
    /// Lists a digi, and claims its place.
    #[inline(always)]
    pub fn push(&mut self, digi: Digi, place: usize) {
        self.listed[self.next] = digi;
        self.claims[place].replace(self.next as u32);
        self.next += 1;
    }
}

pub(super) struct Reader<'a> {
    pub words: &'a [u16],
    /// The item's board, after those before it in its fragment.
    pub boards: &'a [Board],
    pub board: Board,
    /// No run of the item starts at this word or after it.
    pub end: usize,
    pub cabling: CablingView<'a>,
    pub filter: bool,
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
        if self.filter
            && let Some(kind) = filtered(encoding, &self.words[channel.span.clone()], presamples)
        {
            return Fate::Lost(kind);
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
}

/// Why the data-quality filter drops a frame, if it does. CMSSW's `HcalDataFrameFilter.cc` (cms-sw/cmssw 05018a2c44be)
/// keeps QIE10 frames, whose anodes are judged later.
#[inline(always)]
pub(super) fn filtered(encoding: Encoding, words: &[u16], presamples: u8) -> Option<HcalKind> {
    if encoding == Encoding::Qie10 {
        return None;
    }
    let found = Frame::new(encoding, words, presamples).flags();
    if found & flags::LINK_ERROR != 0 {
        Some(HcalKind::LinkError)
    } else {
        (found & flags::CAPID_ERROR != 0).then_some(HcalKind::CapidError)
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
        let mut plain = PlainFrames::new(Qie8Frame::MAX_SAMPLES);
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
            while at < end {
                if board.has(Layout::HtrPlain) && at >= board.frames as usize {
                    let before = lister.next;
                    at = reader.list_plain(&plain, at, &mut lister);
                    seen += (lister.next - before) as u32;
                }
                let Some(channel) = board.channel_at(words, at) else { break };
                let before = lister.next;
                let readout =
                    if let Content::Frame(_, readout) = channel.content { Some(readout) } else { None };
                let is_channel = readout.is_some_and(|readout| !readout.is_trigger_chain());
                at = channel.span.end;
                match reader.judge(&channel, &mut lengths) {
                    Fate::Listed(digi, place) => {
                        lister.push(digi, place);
                        if digi.format.encoding() == Encoding::Qie8Plain {
                            plain = PlainFrames::new(channel.span.len());
                        }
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
