//! The VME format: a DCC gives the status of each of its 15 spigots, and then the data of the HTR on each.
//!
//! The layouts are those of `HcalDCCHeader` and `HcalHTRData` in `EventFilter/HcalRawToDigi` (cms-sw/cmssw-cvs 9f3f934c50a3).

use super::board::{Board, Layout, Verdict};
use crate::bits::Field;
use crate::fed::Fragment;
use crate::hcal::ElectronicsId;
use crate::hcal::fault::HcalKind;

pub const FIRST_FED: u16 = 700;
pub const DCCS: u16 = 32;
pub const SPIGOTS: usize = 15;
/// The 32-bit words before the first spigot's status.
pub const FIRST_STATUS: usize = 6;
/// The 16-bit words before the first HTR's data.
pub const HEADER_WORDS: usize = 48;

/// The fields of a spigot's 32-bit status.
pub mod spigot {
    use super::Field;

    /// The length of the HTR's data in 32-bit words.
    pub const SIZE: Field = Field::new(0, 10);
    pub const CRC_ERROR: Field = Field::new(10, 1);
    /// The HTR's event number was the DCC's.
    pub const VALID: Field = Field::new(12, 1);
    /// The HTR's bunch crossing was not the DCC's.
    pub const CROSSING_MISMATCH: Field = Field::new(13, 1);
    pub const PRESENT: Field = Field::new(14, 1);
    /// The HTR takes part in the run.
    pub const ENABLED: Field = Field::new(15, 1);
}

/// An HTR's data: two 64-bit header words, trigger primitives, frames, and a trailer that ends in one 64-bit word.
pub mod htr {
    use super::Field;

    /// The 16-bit words of the header.
    pub const HEADER_WORDS: usize = 8;
    /// The 16-bit words of the trailer from format 5 on. The first three have the mark-and-pass bits.
    pub const TRAILER_WORDS: usize = 12;
    /// The first [`VERSION`] in which frames have headers.
    pub const COMPACT: u32 = 6;

    /// In the first word: the count of Level-1 accepts, the low byte.
    pub const L1_ID_LOW: Field = Field::new(0, 8);
    /// In the first word: the rest of that count.
    pub const L1_ID_HIGH: Field = Field::new(16, 16);
    /// In the first word: the HTR's buffers were full, and it sent no frames.
    pub const EMPTY_EVENT: Field = Field::new(34, 1);
    /// In the first word: the data are histograms.
    pub const HISTOGRAMS: Field = Field::new(45, 1);
    /// In the first word: the format has a [`VERSION`], as all have since before the first collisions.
    pub const VERSIONED: Field = Field::new(47, 1);
    /// In the first word: the top half of the board.
    pub const TOP: Field = Field::new(48, 1);
    /// In the first word: the slot.
    pub const SLOT: Field = Field::new(49, 5);
    /// In the first word: the crate.
    pub const CRATE: Field = Field::new(54, 5);

    /// In the second word: the bunch crossing.
    pub const BUNCH_CROSSING: Field = Field::new(0, 12);
    /// In the second word: the version of the format.
    pub const VERSION: Field = Field::new(12, 4);
    /// In the second word: the samples before the one of interest.
    pub const PRESAMPLES: Field = Field::new(19, 5);
    /// In the second word: the 16-bit words of trigger primitives.
    pub const TRIGGER_WORDS: Field = Field::new(24, 8);
    /// In the second word: no channel was suppressed.
    pub const UNSUPPRESSED: Field = Field::new(47, 1);
    /// In the second word: what the firmware is for.
    pub const FIRMWARE: Field = Field::new(56, 8);
    /// The [`FIRMWARE`] of HO, whose trigger words are muon bits and not towers.
    pub const HO_FIRMWARE: u32 = 0;
    /// The first [`FIRMWARE`] of boards that read no cells, such as the technical trigger processor.
    pub const SERVICE_FIRMWARE: u32 = 0x80;

    /// In the last word: the 16-bit words of frames.
    pub const FRAME_WORDS: Field = Field::new(0, 11);
    /// In the last word, up to format 3: the length in 16-bit words.
    pub const LENGTH: Field = Field::new(16, 16);

    /// In each of the trailer's first three words: a mark-and-pass bit for each of 8 channels.
    pub const MARKED_CHANNELS: Field = Field::new(0, 8);
    /// The same for 8 trigger channels.
    pub const MARKED_TRIGGERS: Field = Field::new(8, 8);
}

/// Four 16-bit words as one, since an HTR's data is aligned to 32 bits only.
#[inline(always)]
fn joined(words: &[u16], at: usize) -> u64 {
    words[at..at + 4].iter().rfold(0, |high, &word| high << 16 | u64::from(word))
}

/// Judges the HTR on spigot `n` of a fragment.
#[inline(always)]
pub(super) fn board(words: &[u64], fragment: &Fragment, n: usize) -> Verdict {
    let dcc = fragment.fed.wrapping_sub(FIRST_FED);
    if dcc >= DCCS || 4 * words.len() <= HEADER_WORDS {
        return if n == 0 { Verdict::without_data(HcalKind::UnknownFormat, 8) } else { Verdict::nothing() };
    }
    let statuses = &bytemuck::cast_slice::<_, u32>(words)[FIRST_STATUS..][..SPIGOTS];
    let Some(&status) = statuses.get(n) else { return Verdict::nothing() };
    let byte = 4 * (FIRST_STATUS + n) as u32;
    if !spigot::PRESENT.is_set(status) {
        let missing = spigot::ENABLED.is_set(status);
        return if missing {
            Verdict::without_data(HcalKind::MissingBoard, byte)
        } else {
            Verdict::nothing()
        };
    }

    let size = |status: &u32| 2 * spigot::SIZE.get(*status) as usize;
    // A loop of one length has no end to mispredict.
    let before = (0..SPIGOTS).map(|spigot| size(&statuses[spigot]) as u32 * u32::from(spigot < n));
    let start = HEADER_WORDS + before.fold(0, u32::wrapping_add) as usize;
    let payload: &[u16] = bytemuck::cast_slice(&words[..words.len() - 1]);
    let data = payload.get(start..start + size(&status)).unwrap_or_default();
    let readout = ElectronicsId::vme(dcc.into(), n as u32, 1, 0);
    let board = if data.len() < htr::HEADER_WORDS + 4 {
        Err(HcalKind::BoardLength)
    } else if spigot::CRC_ERROR.is_set(status) {
        Err(HcalKind::SpigotCrc)
    } else {
        htr_board(data, start as u32, readout)
    };
    // CMSSW's `HcalDCCHeader.cc` (cms-sw/cmssw 1d4d3178219e) packs "valid" into the bit next to the one that it reads.
    let is_simulated = fragment.flags & Fragment::SIMULATED != 0;
    let in_step = spigot::VALID.is_set(status) || is_simulated && spigot::CROSSING_MISMATCH.is_set(status);
    match board {
        Ok(board) => Verdict { board, finding: (!in_step).then_some(HcalKind::BoardOutOfStep), byte },
        Err(kind) => Verdict::without_data(kind, byte),
    }
}

/// Reads the header and trailer of an HTR whose `data` starts at the 16-bit word `start` of its fragment.
#[inline(always)]
fn htr_board(data: &[u16], start: u32, readout: ElectronicsId) -> Result<Board, HcalKind> {
    let (first, second, last) = (joined(data, 0), joined(data, 4), joined(data, data.len() - 4));
    let version = htr::VERSION.get(second);
    let firmware = (version >= 2).then(|| htr::FIRMWARE.get(second));
    let (trigger_words, frame_words) = (htr::TRIGGER_WORDS.get(second), htr::FRAME_WORDS.get(last));
    if !htr::VERSIONED.is_set(first) || htr::HISTOGRAMS.is_set(first) {
        return Err(HcalKind::UnknownFormat);
    }
    if htr::EMPTY_EVENT.is_set(first) {
        return Err(HcalKind::MissingBoard);
    }
    let overflows = htr::HEADER_WORDS + (trigger_words + frame_words) as usize + 4 > data.len();
    if overflows || (version <= 3 && htr::LENGTH.get(last) as usize != data.len()) {
        return Err(HcalKind::BoardLength);
    }
    if firmware >= Some(htr::SERVICE_FIRMWARE) {
        return Err(HcalKind::ServiceBoards);
    }

    let layout = if version >= htr::COMPACT { Layout::HtrCompact } else { Layout::HtrPlain };
    let readout = readout.with_htr(htr::CRATE.get(first), htr::SLOT.get(first), htr::TOP.is_set(first));
    let frames = start + htr::HEADER_WORDS as u32 + trigger_words;
    let mut board = Board::new(layout, readout, frames..frames + frame_words, htr::PRESAMPLES.get(second));
    if version < 3 || firmware != Some(htr::HO_FIRMWARE) {
        board.start -= trigger_words;
    }
    if version >= 4 && htr::UNSUPPRESSED.is_set(second) {
        let marks = if version >= 5 { &data[data.len() - htr::TRAILER_WORDS..][..3] } else { &[] };
        let gather = |field: Field| marks.iter().rfold(0, |high, &word| high << 8 | field.get(word));
        board.set_unsuppressed(gather(htr::MARKED_CHANNELS), gather(htr::MARKED_TRIGGERS));
    }
    Ok(board)
}

/// Which of an HTR's 24 mark-and-pass bits is that of the channel `readout`, in its own chain.
#[inline(always)]
pub fn mark_and_pass_bit(readout: ElectronicsId) -> Option<u32> {
    let (site, channel) = (readout.slb_site(), readout.fiber_channel());
    if readout.is_trigger_chain() {
        (1..=6).contains(&site).then(|| 4 * (site - 1) + channel)
    } else {
        readout.htr_channel().filter(|_| channel < 3).map(|number| number - 1)
    }
}
