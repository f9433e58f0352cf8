//! The second pass without a map: a digi for each sound frame, in FED and byte order and with no cell.
//!
//! Only a map tells a channel's subdetector, so the chip chooses the collection.

use super::list::filtered;
use super::{BOARDS_PER_FED, Board, Channel, Content, Fragments, Group};
use crate::fault::{Fault, Log};
use crate::hcal::fault::HcalKind;
use crate::hcal::frame::Encoding;
use crate::hcal::{Digi, Format};
use crate::kernel::{In, Itemwise, Out, kernel};

kernel! {
    /// Counts the digis of one collection, or in a second launch lists them. An item is a board.
    pub struct ListUnmappedFrames<'a> {
        pub fragments: Fragments<'a>,
        pub boards: In<'a, Board>,
        /// The number of the collection's [`Group`].
        pub group: u32,
        /// Whether QIE8 and QIE11 frames with a link or capacitor error are dropped.
        pub filter: bool,
        /// Whether it logs what it finds, for all collections. One launch is to do that.
        pub reports: bool,
        /// In the first launch, each board's number of digis. In the second it is empty.
        pub counts: Out<'a, u32>,
        /// In the second launch, where each board's digis are to start. In the first it is empty.
        pub starts: In<'a, u32>,
        pub digis: Out<'a, Digi>,
        pub log: Log<'a>,
    }
}

#[inline(always)]
fn group(encoding: Encoding) -> Group {
    match encoding {
        Encoding::Qie10 => Group::Hf,
        Encoding::TriggerUhtr | Encoding::TriggerHtr => Group::Trigger,
        _ => Group::Hbhe,
    }
}

/// The digi of a run of words, or why there is none.
#[inline(always)]
fn judge(board: &Board, channel: &Channel, words: &[u16], filter: bool) -> Result<Digi, HcalKind> {
    let (encoding, readout) = match channel.content {
        Content::Frame(encoding, readout) => (encoding, readout),
        Content::Padding => return Err(HcalKind::Padding),
        Content::Technical => return Err(HcalKind::TechnicalData),
        Content::Unknown => return Err(HcalKind::UnknownFlavor),
    };
    let words = &words[channel.span.clone()];
    let samples = encoding.samples(words.len());
    let is_whole = encoding != Encoding::Qie10 || encoding.words(samples) == words.len();
    if !is_whole || !(1..=Format::MAX_SAMPLES).contains(&samples) {
        return Err(HcalKind::FrameLength);
    }
    if filter && let Some(kind) = filtered(encoding, words, board.presamples()) {
        return Err(kind);
    }
    let format = Format::new(encoding, samples, board.presamples(), board.flags(readout));
    Ok(Digi { id: 0, readout, start: channel.span.start as u32, format })
}

impl Itemwise for ListUnmappedFrames<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let words = bytemuck::cast_slice(self.fragments.words.slice());
        let fragment = self.fragments.list[item / BOARDS_PER_FED];
        let board = self.boards[item];
        let start = self.starts.get(item).copied();
        let mut count = 0;
        let mut seen = 0;
        for channel in board.channels(words) {
            let readout = if let Content::Frame(_, readout) = channel.content { Some(readout) } else { None };
            seen += u32::from(readout.is_some_and(|readout| !readout.is_trigger_chain()));
            match judge(&board, &channel, words, self.filter) {
                Ok(digi) if group(digi.format.encoding()) as u32 == self.group => {
                    if let Some(start) = start {
                        self.digis[(start + count) as usize] = digi;
                    }
                    count += 1;
                }
                Err(kind @ (HcalKind::Padding | HcalKind::TechnicalData)) if self.reports => {
                    self.log.count(kind, 1)
                }
                Err(kind) if self.reports => self.log.report(Fault {
                    byte: 2 * (channel.span.start as u32 - 4 * fragment.start),
                    electronics_id: readout.unwrap_or(board.readout).raw(),
                    ..Fault::new(kind, fragment.event, fragment.fed)
                }),
                _ => {}
            }
        }
        if start.is_none() {
            self.counts[item] = count;
        }
        if self.reports {
            self.log.count_channels(fragment.fed, seen, 0);
        }
    }
}
