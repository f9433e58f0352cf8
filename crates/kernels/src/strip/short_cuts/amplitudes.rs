//! The short cut to the clusters' amplitudes, for SIMD lanes.
//!
//! Nineteen clusters in twenty have at most eight strips, so a lane is a cluster, and takes eight digis whatever its size.
//! The others are done one by one, with a lane for each strip.

use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::strip::APV_STRIPS;
use crate::strip::calibration::{Constants, apply_gain};
use crate::strip::cluster::{Sums, amplitudes};
use crate::strip::digi::Digi;
use crate::strip::found::Shape;
use crate::worklist::each_lane;

/// The strips that a lane takes. So many digis must follow a cluster's first, and so many bytes its first amplitude.
pub(in crate::strip) const HEAD: usize = 8;

/// Gives the sums of a cluster in each lane, and writes the amplitudes from its place in `starts` on, unless `out` is empty.
/// What follows the last cluster there may be overwritten.
#[inline(always)]
pub(in crate::strip) fn of_lanes<L: Lanes>(
    l: L,
    digis: &[Digi],
    constants: &Constants,
    [first_digis, shapes]: [&[u32]; 2],
    starts: L::U,
    out: &mut [u8],
) -> Sums<L::U> {
    let zero = l.splat_u32(0);
    let words = l.load_u32(shapes);
    let [address, size] = [Shape::ADDRESS.lanes(words), Shape::SIZE.lanes(words)];
    let head = |lane: usize| &digis[first_digis[lane] as usize..][..HEAD].as_chunks::<HEAD>().0[0];
    let strips: [L::F; HEAD] = l.transpose(head);
    let weight = l.gather(|lane| constants.weight(Shape(shapes[lane]).address()));

    let mut sums = Sums { charge: zero, moment: zero };
    let mut bytes = [zero; HEAD / 4];
    for strip in (0..HEAD).rev() {
        let gained = apply_gain(Digi::ADC.lanes(strips[strip].to_bits()), weight);
        let amplitude = l.splat_u32(strip as u32).lt(size).select(gained, zero);
        sums.moment = sums.moment.wrapping_add(sums.charge);
        sums.charge = sums.charge.wrapping_add(amplitude);
        bytes[strip / 4] = bytes[strip / 4] << 8 | amplitude;
    }

    let mut columns = [[0; MAX_WIDTH]; 5];
    for (column, lanes) in columns.iter_mut().zip([starts, bytes[0], bytes[1], sums.charge, sums.moment]) {
        lanes.store(column);
    }
    let [starts, low, high, charges, moments] = &mut columns;
    let end_in_apv = (address & (APV_STRIPS as u32 - 1)).wrapping_add(size);
    let is_unusual = l.splat_u32(HEAD as u32).lt(size)
        | l.splat_u32(APV_STRIPS as u32).lt(end_in_apv)
        | words.has(Shape::PADDED.mask() as u32);
    for lane in each_lane::<L>(is_unusual.bits()) {
        let own = out.get_mut(starts[lane] as usize..).unwrap_or_default();
        let found = of_one(l, &digis[first_digis[lane] as usize..], constants, Shape(shapes[lane]), own);
        if let Some(&head) = own.first_chunk::<HEAD>() {
            [low[lane], high[lane]] = bytemuck::cast(head);
        }
        charges[lane] = found.charge;
        moments[lane] = found.moment;
    }
    // Each head overwrites the start of the next cluster, so they are written last, and in order.
    if !out.is_empty() {
        for lane in 0..L::WIDTH {
            let own = &mut out[starts[lane] as usize..][..HEAD];
            own[..4].copy_from_slice(&low[lane].to_ne_bytes());
            own[4..].copy_from_slice(&high[lane].to_ne_bytes());
        }
    }
    Sums { charge: l.load_u32(charges), moment: l.load_u32(moments) }
}

/// [`amplitudes`], with a lane for each strip. The rest of `out` may be overwritten.
#[inline(always)]
pub(in crate::strip) fn of_one<L: Lanes>(
    l: L,
    digis: &[Digi],
    constants: &Constants,
    shape: Shape,
    out: &mut [u8],
) -> Sums<u32> {
    let mut sums = Sums { charge: 0, moment: 0 };
    let mut done = 0;
    while !shape.is_padded()
        && let Some(part) = round(l, digis, constants, shape, done, out)
    {
        sums.charge += part.charge;
        sums.moment += part.moment + done as u32 * part.charge;
        done += L::WIDTH;
        if done >= shape.size() as usize {
            return sums;
        }
    }
    out_of_line(digis, constants, shape, out)
}

/// One vector of strips from number `first`, if a whole vector fits in the slices.
#[inline(always)]
fn round<L: Lanes>(
    l: L,
    digis: &[Digi],
    constants: &Constants,
    shape: Shape,
    first: usize,
    out: &mut [u8],
) -> Option<Sums<u32>> {
    let words = l.load_u32(bytemuck::cast_slice(digis.get(first..first + L::WIDTH)?));
    let lanes = l.numbers();
    let address = shape.address() + first as u32;
    let is_in_next_apv = l.splat_u32(!address % APV_STRIPS as u32).lt(lanes);
    let next_weight = constants.weight(address + APV_STRIPS as u32);
    let weights = is_in_next_apv.select(l.splat(next_weight), l.splat(constants.weight(address)));
    let gained = apply_gain(Digi::ADC.lanes(words), weights);
    let amplitude = lanes.lt(l.splat_u32(shape.size() - first as u32)).select(gained, l.splat_u32(0));
    if !out.is_empty() {
        amplitude.store_bytes(out.get_mut(first..first + L::WIDTH)?);
    }
    // Both sums are below 2^16, so they are added up in the halves of one word.
    let sums = amplitude.wrapping_mul(lanes << 16 | 1).sum();
    Some(Sums { charge: sums & 0xffff, moment: sums >> 16 })
}

/// Keeps the general code out of the vector loops, whose registers it would take.
#[cold]
#[inline(never)]
fn out_of_line(digis: &[Digi], constants: &Constants, shape: Shape, out: &mut [u8]) -> Sums<u32> {
    amplitudes(digis, constants, shape, out)
}
