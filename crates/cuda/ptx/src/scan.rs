//! The two steps of a prefix sum. A block has a tile of the values, and each of its warps a stretch of that.

use core::arch::{asm, global_asm};

use hitforge_kernels::kernel::{Remote, thread};
use hitforge_kernels::unroll;

use crate::shapes::{SCAN_THREADS, TILE};

/// The threads that exchange values among themselves.
const WARP: usize = 32;
const WARPS: usize = SCAN_THREADS / WARP;
/// The values of one thread. They are a warp apart, so that a warp's loads are side by side.
const ROWS: usize = TILE / SCAN_THREADS;

global_asm!(".shared .align 4 .b32 warp_sums[{}];", const WARPS);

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

/// A thread's share of a prefix sum.
struct Share {
    tile: usize,
    warp: usize,
    lane: usize,
    counts: [u32; ROWS],
}

impl Share {
    #[inline(always)]
    fn load(values: Remote) -> Self {
        let (tile, own) = (thread::index() / SCAN_THREADS, thread::index() % SCAN_THREADS);
        let mut share = Self { tile, warp: own / WARP, lane: own % WARP, counts: [0; ROWS] };
        // The last value is in no sum, and may never have been written.
        let summed = Remote { len: values.len.saturating_sub(1), ..values };
        share.counts =
            core::array::from_fn(|row| element(summed, share.index(row)).map_or(0, |count| *count));
        share
    }

    #[inline(always)]
    fn index(&self, row: usize) -> usize {
        self.tile * TILE + (self.warp * ROWS + row) * WARP + self.lane
    }

    /// The sum of the values in the block's first `warps` warps. The whole block must call it, and once only.
    #[inline(always)]
    fn sum_of_warps(&self, warps: usize) -> u32 {
        let own = self.counts.iter().fold(0u32, |sum, count| sum.wrapping_add(*count));
        let (own, mut other) = (running_sum(own, self.lane), 0);
        // SAFETY: each warp has an element of the block's shared array. One thread writes it before the barrier, which
        // all threads reach, and others read it after.
        unsafe {
            let sums: usize;
            asm!("mov.u64 {}, warp_sums;", out(reg64) sums);
            if self.lane == WARP - 1 {
                asm!("st.shared.b32 [{}], {};", in(reg64) sums + self.warp * size_of::<u32>(), in(reg32) own);
            }
            asm!("barrier.sync 0;");
            if self.lane < warps {
                asm!("ld.shared.b32 {}, [{}];", out(reg32) other, in(reg64) sums + self.lane * size_of::<u32>());
            }
        }
        of_last_lane(running_sum(other, self.lane))
    }
}

/// Writes the total of each tile.
#[unsafe(no_mangle)]
extern "ptx-kernel" fn sum_tiles(values: Remote, totals: Remote) {
    let share = Share::load(values);
    let sum = share.sum_of_warps(WARPS);
    if let (0, 0, Some(total)) = (share.warp, share.lane, element(totals, share.tile)) {
        *total = sum;
    }
}

/// Replaces each value by the sum of those before it, given the totals of all tiles but the last.
#[unsafe(no_mangle)]
extern "ptx-kernel" fn scan_tiles(values: Remote, totals: Remote) {
    let share = Share::load(values);
    let earlier = (share.lane..share.tile).step_by(WARP).filter_map(|tile| element(totals, tile));
    let earlier = earlier.fold(0u32, |sum, total| sum.wrapping_add(*total));
    let mut before =
        of_last_lane(running_sum(earlier, share.lane)).wrapping_add(share.sum_of_warps(share.warp));
    let mut scan = |row: usize| {
        let (count, start) = (share.counts[row], before);
        let sum = running_sum(count, share.lane);
        before = start.wrapping_add(of_last_lane(sum));
        if let Some(value) = element(values, share.index(row)) {
            *value = start.wrapping_add(sum).wrapping_sub(count);
        }
    };
    unroll!(HIGH in 0..ROWS / 4 => unroll!(LOW in 0..4 => scan(4 * HIGH + LOW)));
}
