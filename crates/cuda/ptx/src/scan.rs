//! The two steps of a prefix sum.

use core::arch::asm;

use hitforge_kernels::kernel::Remote;

use crate::thread;

include!("tile.rs");

/// The sum of `value` over the lanes of the warp up to and including this one. The whole warp must call it.
#[inline(always)]
fn running_sum(mut value: u32, lane: usize) -> u32 {
    for step in 0..WARP.ilog2() {
        let distance = 1u32 << step;
        let below: u32;
        // SAFETY: this only exchanges registers, among threads that all get here.
        unsafe {
            asm!("shfl.sync.up.b32 {}, {}, {}, 0, -1;", out(reg32) below, in(reg32) value, in(reg32) distance)
        };
        value = value.wrapping_add(if lane >= distance as usize { below } else { 0 });
    }
    value
}

/// The last lane's `value`. The whole warp must call it.
#[inline(always)]
fn of_last_lane(value: u32) -> u32 {
    let last: u32;
    // SAFETY: as in `running_sum`.
    unsafe { asm!("shfl.sync.idx.b32 {}, {}, 31, 31, -1;", out(reg32) last, in(reg32) value) };
    last
}

/// The place of a `u32` in `slice`, if it has that many.
#[inline(always)]
fn element<'a>(slice: Remote, index: usize) -> Option<&'a mut u32> {
    // SAFETY: the host passes allocations of this length, and no two threads write the same element.
    (index < slice.len as usize).then(|| unsafe { &mut *(slice.address as *mut u32).add(index) })
}

/// Each warp replaces the values of its tile by the sums before them, and writes the tile's total.
#[unsafe(no_mangle)]
extern "ptx-kernel" fn sum_tiles(values: Remote, totals: Remote) {
    let (tile, lane) = (thread::index() / WARP, thread::index() % WARP);
    let index = |row: usize| tile * TILE + row * WARP + lane;
    // The last value is in no sum, and may never have been written.
    let summed = Remote { len: values.len.saturating_sub(1), ..values };
    let counts: [u32; TILE / WARP] =
        core::array::from_fn(|row| element(summed, index(row)).map_or(0, |count| *count));
    let mut before = 0u32;
    for (row, &count) in counts.iter().enumerate() {
        let sum = before.wrapping_add(running_sum(count, lane));
        if let Some(value) = element(values, index(row)) {
            *value = sum.wrapping_sub(count);
        }
        before = of_last_lane(sum);
    }
    if let (0, Some(total)) = (lane, element(totals, tile)) {
        *total = before;
    }
}

/// Adds to each value the sum of the tiles before its own.
#[unsafe(no_mangle)]
extern "ptx-kernel" fn add_totals(values: Remote, totals: Remote) {
    let index = thread::index();
    if let (Some(value), Some(before)) = (element(values, index), element(totals, index / TILE)) {
        *value = value.wrapping_add(*before);
    }
}
