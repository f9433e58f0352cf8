//! The first pass: where each board's frames are, and how to step from one to the next.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{CablingView, Fragments, amc13, dcc};
use crate::fault::{Fault, Log};
use crate::fed::check_framing;
use crate::hcal::ElectronicsId;
use crate::hcal::fault::HcalKind;
use crate::hcal::frame::{ChannelHeader, Encoding, Qie8Sample, TriggerFrame, flags, flavor};
use crate::kernel::{Itemwise, Out, kernel};

/// The number of [`Board`]s that each fragment has room for.
pub const BOARDS_PER_FED: usize = 15;

/// How a board sets its frames apart.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    /// By headers.
    Uhtr,
    /// By headers, after trigger primitives that have none.
    HtrCompact,
    /// By the channel number in each word.
    HtrPlain,
}

/// The data of one board. Positions count the 16-bit words of the batch. All zeros is a board with no data.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Board {
    /// Where the trigger primitives of an HTR start.
    pub(super) start: u32,
    pub(super) frames: u32,
    pub(super) end: u32,
    pub(super) readout: ElectronicsId,
    /// The mark-and-pass bits of an HTR's precision and trigger chains.
    marked: [u32; 2],
    layout: u32,
    presamples: u16,
    flags: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Frame(Encoding, ElectronicsId),
    /// Filling, up to a whole 32 or 64 bits.
    Padding,
    Technical,
    /// A flavor that this kind of board does not send, or samples with no header.
    Unknown,
}

/// A run of a board's words that belong together.
#[derive(Clone, Debug)]
pub struct Channel {
    pub content: Content,
    /// Where they are. It is never empty.
    pub span: Range<usize>,
}

impl Board {
    #[inline(always)]
    pub(super) fn new(layout: Layout, readout: ElectronicsId, frames: Range<u32>, presamples: u32) -> Self {
        let (start, end, presamples) = (frames.start, frames.end, presamples as u16);
        Self { start, frames: start, end, readout, layout: layout as u32, presamples, ..Self::zeroed() }
    }

    #[inline(always)]
    pub(super) fn set_unsuppressed(&mut self, marked_channels: u32, marked_triggers: u32) {
        (self.flags, self.marked) = (flags::UNSUPPRESSED, [marked_channels, marked_triggers]);
    }

    #[inline(always)]
    pub(super) fn has(&self, layout: Layout) -> bool {
        self.layout == layout as u32
    }

    #[inline(always)]
    pub(super) fn presamples(&self) -> u8 {
        self.presamples as u8
    }

    /// Whether all its channels have the same [`flags`](Self::flags).
    #[inline(always)]
    pub(super) fn is_suppressed(&self) -> bool {
        self.flags & flags::UNSUPPRESSED == 0
    }

    #[inline(always)]
    pub(super) fn flags(&self, readout: ElectronicsId) -> u16 {
        if self.is_suppressed() {
            return self.flags;
        }
        let marks = if readout.is_trigger_chain() { self.marked[1] } else { self.marked[0] };
        let marked = dcc::mark_and_pass_bit(readout).is_some_and(|bit| marks >> bit & 1 == 1);
        self.flags | if marked { flags::MARK_AND_PASS } else { 0 }
    }

    /// The board's runs of words, in order.
    #[inline(always)]
    pub fn channels<'a>(&'a self, words: &'a [u16]) -> impl Iterator<Item = Channel> + 'a {
        let first = self.channel_at(words, self.start as usize);
        core::iter::successors(first, move |channel| self.channel_at(words, channel.span.end))
    }

    /// The run that starts at the word `at`, unless the board's data ends there.
    #[inline(always)]
    pub(super) fn channel_at(&self, words: &[u16], at: usize) -> Option<Channel> {
        let is_trigger = at < self.frames as usize;
        let (&first, rest) =
            words.get(at..if is_trigger { self.frames } else { self.end } as usize)?.split_first()?;
        let (dcc, spigot) = (self.readout.dcc(), self.readout.spigot());
        let (content, more) = if is_trigger || self.has(Layout::HtrPlain) {
            let sample = Qie8Sample(first);
            let content = if first == ChannelHeader::PADDING.0 {
                Content::Padding
            } else if is_trigger {
                let (site, channel) = TriggerFrame::slb(first);
                Content::Frame(
                    Encoding::TriggerHtr,
                    self.on_htr(ElectronicsId::vme_trigger(dcc, spigot, site, channel)),
                )
            } else {
                let readout = ElectronicsId::vme(dcc, spigot, sample.fiber(), sample.fiber_channel());
                Content::Frame(Encoding::Qie8Plain, self.on_htr(readout))
            };
            // A trigger word has its SLB site and channel where a sample has its fibre and channel.
            let same = |word| Qie8Sample(word).fiber_and_channel() == sample.fiber_and_channel();
            (content, leading(rest, same))
        } else {
            let more = leading(rest, |word| !ChannelHeader(word).is_marked());
            (self.content(ChannelHeader(first), more), more)
        };
        Some(Channel { content, span: at..at + 1 + more })
    }

    /// What `header` and the `more` words after it are.
    #[inline(always)]
    fn content(&self, header: ChannelHeader, more: usize) -> Content {
        let (is_uhtr, flavor) = (self.has(Layout::Uhtr), header.flavor());
        let known = if is_uhtr {
            flavor != flavor::QIE8_VERBOSE
        } else {
            matches!(flavor, flavor::QIE8 | flavor::QIE8_VERBOSE)
        };
        match Encoding::of(header) {
            _ if more == 0 && matches!(header, ChannelHeader::PADDING | ChannelHeader::SIMULATED_PADDING) => {
                Content::Padding
            }
            _ if !header.is_marked() || !known => Content::Unknown,
            None => Content::Technical,
            Some(encoding) if is_uhtr => Content::Frame(encoding, self.uhtr_channel(header, encoding)),
            Some(encoding) => {
                let (fiber, channel) = header.fiber_and_channel(encoding);
                let readout =
                    ElectronicsId::vme(self.readout.dcc(), self.readout.spigot(), fiber + 1, channel);
                Content::Frame(encoding, self.on_htr(readout))
            }
        }
    }

    /// The channel of this uHTR that `header` names.
    #[inline(always)]
    pub(super) fn uhtr_channel(&self, header: ChannelHeader, encoding: Encoding) -> ElectronicsId {
        let (fiber, channel) = header.fiber_and_channel(encoding);
        let readout =
            ElectronicsId::from_raw(self.readout.raw() | ElectronicsId::utca(0, 0, fiber, channel).raw());
        if encoding.is_trigger() { readout.in_trigger_chain() } else { readout }
    }

    #[inline(always)]
    fn on_htr(&self, channel: ElectronicsId) -> ElectronicsId {
        channel.with_htr(self.readout.crate_id(), self.readout.slot(), self.readout.is_top() == Some(true))
    }

    /// A number of digis that the board cannot exceed before the word `at`. A frame with a header has two words or more.
    #[inline(always)]
    pub(super) fn most_digis(&self, at: u32) -> u32 {
        let headers = if self.has(Layout::HtrPlain) { at } else { self.frames.min(at) };
        headers - self.start + (at - headers) / 2
    }

    /// The words at which the runs of one of its `parts` parts can start. Only a uHTR's runs can be found from any word on,
    /// so the first part of another board has all.
    #[inline(always)]
    pub(super) fn part(&self, words: &[u16], part: u32, parts: u32) -> Range<usize> {
        let size = if parts > 1 && self.has(Layout::Uhtr) {
            (self.end - self.start).div_ceil(parts)
        } else {
            self.end - self.start
        };
        let [first, end] = [part, part + 1].map(|n| (self.start + n * size).min(self.end) as usize);
        let passed =
            if part == 0 { 0 } else { leading(&words[first..end], |word| !ChannelHeader(word).is_marked()) };
        first + passed..end
    }
}

/// The number of words at the start of `words` for which `holds`.
#[inline(always)]
fn leading(words: &[u16], holds: impl Fn(u16) -> bool) -> usize {
    let mut count = 0;
    while count < words.len() && holds(words[count]) {
        count += 1;
    }
    count
}

/// What a fragment's headers say about one of its boards. Positions count from the fragment's start.
pub(super) struct Verdict {
    pub board: Board,
    pub finding: Option<HcalKind>,
    pub byte: u32,
}

impl Verdict {
    #[inline(always)]
    pub fn nothing() -> Self {
        Self { board: Board::zeroed(), finding: None, byte: 0 }
    }

    #[inline(always)]
    pub fn without_data(kind: HcalKind, byte: u32) -> Self {
        Self { finding: Some(kind), byte, ..Self::nothing() }
    }
}

kernel! {
    /// Finds and checks the boards. An item is one of the [`BOARDS_PER_FED`] boards of a fragment.
    pub struct IndexHcalBoards<'a> {
        pub fragments: Fragments<'a>,
        pub cabling: CablingView<'a>,
        pub boards: Out<'a, Board>,
        /// The room that each item's digis need.
        pub counts: Out<'a, u32>,
        pub log: Log<'a>,
    }
}

impl Itemwise for IndexHcalBoards<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let (fragment, n) = (self.fragments.list[item / BOARDS_PER_FED], item % BOARDS_PER_FED);
        let fault = |kind| Fault::new(kind, fragment.event, fragment.fed);
        if n == 0 && fragment.has_wrong_crc() {
            self.log.report(fault(HcalKind::Crc));
        }
        let words = fragment.words(&self.fragments.words);
        let Verdict { mut board, finding, byte } = match check_framing(fragment.fed, words) {
            Err(_) if n == 0 => Verdict::without_data(HcalKind::FedFraming, 0),
            Err(_) => Verdict::nothing(),
            Ok(_) if words.len() == 2 => Verdict::nothing(),
            Ok(_) if amc13::VERSION.is_set(words[1]) => amc13::board(words, n, &self.cabling),
            Ok(_) => dcc::board(words, &fragment, n),
        };
        match finding {
            Some(HcalKind::ServiceBoards) => self.log.count(HcalKind::ServiceBoards, 1),
            Some(kind) => {
                board.flags |= flags::DOUBTFUL_BOARD;
                self.log.report(Fault { byte, electronics_id: board.readout.raw(), ..fault(kind) })
            }
            None => {}
        }
        self.counts[item] = board.most_digis(board.end);
        for position in [&mut board.start, &mut board.frames, &mut board.end] {
            *position += 4 * fragment.start;
        }
        self.boards[item] = board;
    }
}
