//! A block of trigger primitives: a header, then four 16-bit words in a word.

use crate::bits::Field;
use crate::ecal::Dcc;

pub const MARKER: u64 = 0x6000_0000_6000_0000;
pub const ID: Field = Field::new(0, 8);
/// In the endcaps, whether the card's inputs, the pseudo-strips, lie before each group of primitives.
pub const PSEUDO_STRIPS: Field = Field::new(11, 1);
pub const TOWERS: Field = Field::new(48, 7);
/// The number of primitives a tower.
pub const SAMPLES: Field = Field::new(55, 4);

#[inline(always)]
pub fn words(dcc: Dcc, header: u64) -> usize {
    match (dcc.is_barrel(), PSEUDO_STRIPS.is_set(header)) {
        (true, _) => 18,
        (false, false) => 9,
        (false, true) => 24,
    }
}

/// The number of towers that card `tcc` has: 68 in the barrel, 16 in the outer endcap, 28 in the inner.
#[inline(always)]
pub const fn towers(tcc: u32) -> u32 {
    match tcc {
        37..=72 => 68,
        19..=36 | 73..=90 => 16,
        _ => 28,
    }
}

/// The word of the block, and the field in it, with the primitive of tower `number` (from 1), if it has one.
#[inline(always)]
pub fn place(dcc: Dcc, version: u32, header: u64, number: u32) -> Option<(usize, Field)> {
    let (n, sent) = (number - 1, TOWERS.get(header));
    let half_word = if dcc.is_barrel() {
        // On the positive side each row of four comes in the opposite order.
        if dcc.is_positive() { n ^ 3 } else { n }
    } else {
        // There are two groups, of 16 and of 12. Since version 1 an outer card puts eight towers in each.
        let slot = if version > 0 && towers(ID.get(header)) == 16 && n >= 8 { n + 8 } else { n };
        if slot >= sent && (version == 0 || sent < 16) {
            return None;
        }
        slot + PSEUDO_STRIPS.get(header) * if slot < 16 { 30 } else { 60 }
    };
    Some((1 + half_word as usize / 4, Field::new(16 * (half_word % 4), 16)))
}
