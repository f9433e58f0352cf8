//! The shape of an endcap: 7324 crystals on a 100 by 100 grid, with a hole for the beam pipe.
//!
//! The shape is the same under a reflection in x, in y, or in the diagonal. Source: CMSSW's `EEDetId`.

pub(super) const CRYSTALS: u32 = 7324;

/// One column of the grid. It spans `outer` cells on each side of the x axis, the first `hole` of them empty.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
struct Column {
    /// Crystals in the columns before it.
    start: u16,
    outer: u8,
    hole: u8,
}

const fn column(ix: usize, start: u16) -> Column {
    let from_centre = if ix > 50 { ix - 50 } else { 51 - ix };
    let outer = match from_centre {
        ..=10 => 50,
        11..=15 => 47,
        16..=25 => 45,
        26..=30 => 42,
        31..=35 => 37,
        36..=37 => 35,
        38..=42 => 30,
        43..=45 => 25,
        46..=47 => 15,
        _ => 10,
    };
    let hole = match from_centre {
        ..=5 => 11,
        6..=7 => 10,
        8 => 9,
        9 => 8,
        10 => 7,
        11 => 5,
        _ => 0,
    };
    Column { start, outer, hole }
}

const COLUMNS: &[Column; 100] = &{
    let mut columns = [column(1, 0); 100];
    let mut i = 1;
    while i < 100 {
        let before = columns[i - 1];
        columns[i] = column(i + 1, before.start + 2 * (before.outer - before.hole) as u16);
        i += 1;
    }
    columns
};

/// The number of the crystal at (`ix`, `iy`), counted column by column, if there is one.
#[inline]
pub(super) fn number(ix: i32, iy: i32) -> Option<u32> {
    let column = COLUMNS.get((ix as usize).wrapping_sub(1))?;
    let (outer, hole) = (i32::from(column.outer), i32::from(column.hole));
    let below = if (51 - outer..51 - hole).contains(&iy) {
        iy - (51 - outer)
    } else if (51 + hole..51 + outer).contains(&iy) {
        iy - (51 - outer) - 2 * hole
    } else {
        return None;
    };
    Some(u32::from(column.start) + below as u32)
}

/// The inverse of [`number`], for a number below [`CRYSTALS`].
#[inline]
pub(super) fn position(number: u32) -> (i32, i32) {
    let ix = COLUMNS.partition_point(|column| u32::from(column.start) <= number).clamp(1, 100);
    let column = COLUMNS[ix - 1];
    let (outer, hole) = (i32::from(column.outer), i32::from(column.hole));
    let below = number as i32 - i32::from(column.start);
    (ix as i32, 51 - outer + below + if below < outer - hole { 0 } else { 2 * hole })
}
