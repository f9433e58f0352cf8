//! The uHTR and HTR packers, the inverse of the unpacker. Both take the layouts from [`amc13`] and [`dcc`].

use std::collections::BTreeMap;

use hitforge_kernels::hcal::frame::{self, ChannelHeader, Encoding, Sample, flags};
use hitforge_kernels::hcal::unpack::amc13::{self, entry, uhtr};
use hitforge_kernels::hcal::unpack::dcc::{self, htr, spigot};
use hitforge_kernels::hcal::{ElectronicsId, Format};
use hitforge_raw::EventId;

use crate::fed_header;

/// A uTCA crate's FED has this id plus the crate's number, as in CMSSW's simulation.
const FIRST_UTCA_FED: u16 = 1100;
/// The last version of the HTR's format in which frames have no headers.
const PLAIN_VERSION: u32 = htr::COMPACT - 1;
/// The firmware of an HTR that reads HB and HE.
const HBHE_FIRMWARE: u32 = 1;

/// What HCAL's boards send for one event.
///
/// ```
/// use hitforge_kernels::hcal::frame::{Encoding, Sample};
/// use hitforge_kernels::hcal::{ElectronicsId, Format};
///
/// let mut crates = hitforge_sim::hcal::Crates::default();
/// crates.push(ElectronicsId::utca(20, 1, 0, 0), Format::new(Encoding::Qie11Hb, 8, 3, 0), &[Sample::default(); 8]);
/// assert_eq!(crates.pack(hitforge_raw::EventId::new(1, 1, 1)).len(), 1);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Crates {
    /// By FED, and then by slot or spigot.
    feds: BTreeMap<u16, BTreeMap<u32, Board>>,
}

#[derive(Clone, Debug, Default)]
struct Board {
    /// Any of its channels.
    readout: ElectronicsId,
    presamples: u8,
    frames: Vec<u16>,
    /// The rest is an HTR's.
    triggers: Vec<u16>,
    plain: bool,
    unsuppressed: bool,
    marked_channels: u32,
    marked_triggers: u32,
}

impl Crates {
    pub fn fed(readout: ElectronicsId) -> u16 {
        readout.dcc() as u16 + if readout.is_utca() { FIRST_UTCA_FED } else { dcc::FIRST_FED }
    }

    fn board(&mut self, readout: ElectronicsId) -> &mut Board {
        let boards = self.feds.entry(Self::fed(readout)).or_default();
        boards.entry(readout.spigot()).or_insert_with(|| Board { readout, ..Board::default() })
    }

    /// Adds words as they are to the frames of the board that has the channel `readout`. With none, the board answers
    /// even if it has no frame.
    pub fn push_words(&mut self, readout: ElectronicsId, words: &[u16]) {
        self.board(readout).frames.extend(words);
    }

    /// Adds a frame after those that its board has. A board has one number of presamples, and an HTR has one
    /// [`flags::UNSUPPRESSED`] and either plain frames or others: the last frame decides.
    pub fn push(&mut self, readout: ElectronicsId, format: Format, samples: &[Sample]) {
        let (board, encoding) = (self.board(readout), format.encoding());
        if !encoding.is_trigger() {
            (board.presamples, board.plain) = (format.presamples(), encoding == Encoding::Qie8Plain);
        }
        board.unsuppressed = format.flags() & flags::UNSUPPRESSED != 0;
        if !readout.is_utca() && format.flags() & flags::MARK_AND_PASS != 0 {
            let marks =
                if encoding.is_trigger() { &mut board.marked_triggers } else { &mut board.marked_channels };
            *marks |= dcc::mark_and_pass_bit(readout).map_or(0, |bit| 1 << bit);
        }
        let words = if encoding == Encoding::TriggerHtr { &mut board.triggers } else { &mut board.frames };
        let start = words.len();
        words.resize(start + encoding.words(samples.len()), 0);
        frame::write(encoding, readout, format.flags(), samples, &mut words[start..]);
    }

    /// The fragment of each FED that has a board, by FED id.
    ///
    /// # Panics
    /// If an HTR has more words than its spigot can tell: 255 of trigger primitives, and 2046 in all.
    pub fn pack(&self, id: EventId) -> Vec<Vec<u64>> {
        let fragment = |(&fed, boards): (&u16, &BTreeMap<u32, Board>)| {
            let payload = if fed >= FIRST_UTCA_FED { pack_amc13(boards, id) } else { pack_dcc(boards, id) };
            hitforge_raw::frame(fed_header(fed, id).with_more_headers(true), &payload)
        };
        self.feds.iter().map(fragment).collect()
    }
}

/// The words as 64-bit ones, the last filled up with `filler`.
fn widen(words: &[u16], filler: u16) -> impl Iterator<Item = u64> {
    words.chunks(4).map(move |part| bytemuck::cast([0, 1, 2, 3].map(|i| *part.get(i).unwrap_or(&filler))))
}

fn narrow(word: u64) -> [u16; 4] {
    bytemuck::cast(word)
}

fn pack_amc13(boards: &BTreeMap<u32, Board>, id: EventId) -> Vec<u64> {
    let size = |board: &Board| 3 + board.frames.len().div_ceil(4) as u32;
    let sound = entry::CRC_OK.mask() | entry::VALID.mask() | entry::PRESENT.mask() | entry::ENABLED.mask();
    let mut words = vec![amc13::VERSION.put(1) | amc13::BOARDS.put(boards.len() as u32)];
    for (&slot, board) in boards {
        words.push(
            sound
                | entry::SIZE.put(size(board))
                | entry::SLOT.put(slot)
                | entry::CRATE.put(board.readout.crate_id()),
        );
    }
    for (&slot, board) in boards {
        let trigger = uhtr::L1_ID.put(id.event as u32) | uhtr::BUNCH_CROSSING.put(id.bunch_crossing.into());
        let place = uhtr::CRATE.put(board.readout.crate_id()) | uhtr::SLOT.put(slot);
        let format = uhtr::FORMAT.put(uhtr::FRAMES) | uhtr::PRESAMPLES.put(board.presamples.into());
        words.extend([trigger | uhtr::SIZE.put(size(board)), place | format]);
        words.extend(widen(&board.frames, ChannelHeader::PADDING.0));
        words.push(uhtr::SIZE.put(size(board)));
    }
    // The AMC13's own trailer, which nothing reads.
    words.push(0);
    words
}

fn pack_dcc(boards: &BTreeMap<u32, Board>, id: EventId) -> Vec<u64> {
    let mut words = vec![0; dcc::HEADER_WORDS];
    for (&input, board) in boards {
        let data = pack_htr(board, id);
        let size = data.len() as u32 / 2;
        assert!(
            size <= spigot::SIZE.max() && board.triggers.len() as u32 <= htr::TRIGGER_WORDS.max(),
            "an HTR is too full"
        );
        let status =
            spigot::ENABLED.mask() | spigot::PRESENT.mask() | spigot::VALID.mask() | spigot::SIZE.put(size);
        words[2 * (dcc::FIRST_STATUS + input as usize)] = status as u16;
        words.extend(data);
    }
    // The first word is where the FED's header goes.
    widen(&words, 0).skip(1).collect()
}

fn pack_htr(board: &Board, id: EventId) -> Vec<u16> {
    let (readout, l1_id) = (board.readout, id.event as u32);
    let place = htr::CRATE.put(readout.crate_id()) | htr::SLOT.put(readout.slot());
    let first = htr::L1_ID_LOW.put(l1_id)
        | htr::L1_ID_HIGH.put(l1_id >> 8)
        | htr::VERSIONED.mask()
        | htr::TOP.put((readout.is_top() == Some(true)).into())
        | place;
    let second = htr::BUNCH_CROSSING.put(id.bunch_crossing.into())
        | htr::VERSION.put(if board.plain { PLAIN_VERSION } else { htr::COMPACT })
        | htr::PRESAMPLES.put(board.presamples.into())
        | htr::TRIGGER_WORDS.put(board.triggers.len() as u32)
        | htr::UNSUPPRESSED.put(board.unsuppressed.into())
        | htr::FIRMWARE.put(if board.triggers.is_empty() { htr::HO_FIRMWARE } else { HBHE_FIRMWARE });
    let mut words = [&narrow(first), &narrow(second), &board.triggers[..], &board.frames].concat();
    words.resize(words.len().next_multiple_of(2), ChannelHeader::PADDING.0);

    let length = words.len() + htr::TRAILER_WORDS;
    words.extend([0, 8, 16].map(|first| {
        (htr::MARKED_CHANNELS.put(board.marked_channels >> first)
            | htr::MARKED_TRIGGERS.put(board.marked_triggers >> first)) as u16
    }));
    words.resize(length - 4, 0);
    words.extend(narrow(htr::FRAME_WORDS.put(board.frames.len() as u32) | htr::LENGTH.put(length as u32)));
    words
}
