//! From FED fragments to digis, sorted by id.
//!
//! A fragment holds the data of up to 15 boards: uHTRs behind an AMC13 ([`amc13`]), or HTRs behind a DCC ([`dcc`]).
//! A board's data is a run of frames, one for each channel that passed zero suppression.
//!
//! 1. [`IndexHcalBoards`] checks each board's headers, and finds the room that its digis need.
//! 2. [`ListHcalChannels`] checks each frame, looks its channel up in the map, and lists a digi for it. Each cell has a
//!    place in the order of the ids, which the digi claims for its event.
//! 3. [`MarkHcalClaims`] counts the places that are claimed. If there are more digis, [`SettleHcalRepeats`] lets the
//!    first in FED and byte order win, and reports the others.
//! 4. [`GatherHcalDigis`] collects the winners in the order of their places.
//!
//! Without a map, [`ListUnmappedFrames`] takes the place of the last three.

mod alike;
pub mod amc13;
mod board;
mod cabling;
pub mod dcc;
mod list;
mod sort;
mod unmapped;

pub use board::{BOARDS_PER_FED, Board, Channel, Content, IndexHcalBoards};
pub use cabling::{CablingView, Group, Places};
pub use list::ListHcalChannels;
pub use sort::{GatherHcalDigis, MarkHcalClaims, SettleHcalRepeats};
pub use unmapped::ListUnmappedFrames;

use crate::fed::Fragment;
use crate::kernel::{In, argument};

argument! {
    #[derive(Clone, Copy)]
    pub struct Fragments<'a> {
        /// Where they are, by event and then by FED.
        pub list: In<'a, Fragment>,
        pub words: In<'a, u64>,
    }
}
