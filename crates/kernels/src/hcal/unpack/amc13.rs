//! The uTCA format: an AMC13 lists its crate's boards, a word for each, and then sends their data one after the other.
//!
//! The layouts are those of `AMC13Header.h` (cms-sw/cmssw 2fa967b1851d) and `HcalUHTRData.h` (f3548b94a39d) in
//! `EventFilter/HcalRawToDigi/interface`.

use super::CablingView;
use super::board::{Board, Layout, Verdict};
use crate::bits::Field;
use crate::hcal::ElectronicsId;
use crate::hcal::fault::HcalKind;

/// The words before the list of boards: the FED's header and the AMC13's.
pub const HEADER_WORDS: usize = 2;
/// The format version in the AMC13's header. A DCC has 0 in its place.
pub const VERSION: Field = Field::new(60, 4);
/// The number of boards, in the AMC13's header.
pub const BOARDS: Field = Field::new(52, 4);

/// The fields of a board's word in the list.
pub mod entry {
    use super::Field;

    pub const CRATE: Field = Field::new(0, 8);
    pub const SLOT: Field = Field::new(16, 4);
    /// The length of the board's data in 64-bit words.
    pub const SIZE: Field = Field::new(32, 24);
    pub const CRC_OK: Field = Field::new(56, 1);
    /// The board's event and bunch numbers were the AMC13's.
    pub const VALID: Field = Field::new(57, 1);
    pub const PRESENT: Field = Field::new(58, 1);
    /// The board takes part in the run.
    pub const ENABLED: Field = Field::new(59, 1);
    /// The board's data is cut into several blocks.
    pub const SEGMENTED: Field = Field::new(60, 1);
    /// The board's own length was another.
    pub const LENGTH_ERROR: Field = Field::new(62, 1);
}

/// The fields of a uHTR's two header words, after which come its frames and one trailer word.
pub mod uhtr {
    use super::Field;

    /// In the first word and in the trailer: the length in 64-bit words.
    pub const SIZE: Field = Field::new(0, 20);
    /// In the first word: the bunch crossing.
    pub const BUNCH_CROSSING: Field = Field::new(20, 12);
    /// In the first word: the count of Level-1 accepts.
    pub const L1_ID: Field = Field::new(32, 24);
    /// In the second word: the crate.
    pub const CRATE: Field = Field::new(0, 8);
    /// In the second word: the slot.
    pub const SLOT: Field = Field::new(8, 4);
    /// In the second word: the samples before the one of interest.
    pub const PRESAMPLES: Field = Field::new(12, 4);
    /// In the second word: what the payload is.
    pub const FORMAT: Field = Field::new(44, 4);
    /// The [`FORMAT`] of a uHTR.
    pub const FRAMES: u32 = 1;
}

#[inline(always)]
pub(super) fn board(words: &[u64], n: usize, cabling: &CablingView) -> Verdict {
    let boards = BOARDS.get(words[1]) as usize;
    let Some(list) = words.get(HEADER_WORDS..HEADER_WORDS + boards) else {
        return if n == 0 { Verdict::without_data(HcalKind::BoardLength, 8) } else { Verdict::nothing() };
    };
    let Some(&entry) = list.get(n).filter(|&&entry| entry::ENABLED.is_set(entry)) else {
        return Verdict::nothing();
    };
    let byte = 8 * (HEADER_WORDS + n) as u32;
    if !entry::PRESENT.is_set(entry) {
        return Verdict::without_data(HcalKind::MissingBoard, byte);
    }
    if entry::SEGMENTED.is_set(entry) {
        return Verdict::without_data(HcalKind::SegmentedBoard, byte);
    }

    // CMSSW's simulation overwrites the last board's trailer with the FED's, so a board may reach the very end.
    let size = |entry: &u64| entry::SIZE.get(*entry) as usize;
    let start = HEADER_WORDS + boards + list[..n].iter().map(size).sum::<usize>();
    let Some(&[_, header, ref frames @ .., _]) = words.get(start..start + size(&entry)) else {
        return Verdict::without_data(HcalKind::BoardLength, byte);
    };
    let readout = ElectronicsId::utca(entry::CRATE.get(entry), entry::SLOT.get(entry), 0, 0);
    if uhtr::FORMAT.get(header) != uhtr::FRAMES {
        // Another format is that of a uMNio, which records the state of the run, unless cells are cabled to the board.
        let kind =
            if cabling.has_cells_on(readout) { HcalKind::UnknownFormat } else { HcalKind::ServiceBoards };
        return Verdict::without_data(kind, byte);
    }

    // Under another crate's number, its frames would take the cells of that crate's FED.
    if uhtr::CRATE.get(header) != entry::CRATE.get(entry) {
        return Verdict::without_data(HcalKind::WrongCrate, byte);
    }

    let first = 4 * (start as u32 + 2);
    let span = first..first + 4 * frames.len() as u32;
    let finding = if !entry::CRC_OK.is_set(entry) {
        Some(HcalKind::BoardCrc)
    } else {
        let in_step = entry::VALID.is_set(entry) && !entry::LENGTH_ERROR.is_set(entry);
        (!in_step || uhtr::SLOT.get(header) != entry::SLOT.get(entry)).then_some(HcalKind::BoardOutOfStep)
    };
    Verdict { board: Board::new(Layout::Uhtr, readout, span, uhtr::PRESAMPLES.get(header)), finding, byte }
}
