//! The block of selective-readout flags: a header, then four 3-bit flags in each 16 bits.

use crate::bits::Field;
use crate::ecal::Dcc;

pub const MARKER: u64 = 0x8000_0000_8000_0000;
pub const WORDS: usize = 6;
pub const FLAGS: Field = Field::new(48, 7);

/// The word of the block, and the field in it, with the flag of `tower` (1 to 68).
#[inline(always)]
pub fn place(dcc: Dcc, version: u32, tower: u32) -> (usize, Field) {
    let mirrored = version > 0 && dcc.is_barrel() && dcc.is_positive();
    let n = if mirrored { (tower - 1) ^ 3 } else { tower - 1 };
    (1 + n as usize / 16, Field::new(16 * (n / 4 % 4) + 3 * (n % 4), 3))
}
