//! The short cut for SIMD lanes through a channel without zero suppression: all its bytes are put in order at once.

use crate::strip::PAIR_STRIPS;
use crate::strip::channel::{MAX_ADC, Stream};
use crate::strip::mode::Packing;

/// The words of a channel, at so many bits a value.
const fn words(packing: Packing) -> usize {
    PAIR_STRIPS * packing.bits() / 64
}

/// Gives what [`Stream::adc`] gives for each of the values from the byte `at`, but for any bits above the tenth.
#[inline(always)]
pub(in crate::strip) fn read(
    stream: Stream,
    packing: Packing,
    at: usize,
    values: &mut [u16; PAIR_STRIPS],
) -> Option<()> {
    match packing {
        Packing::Wide => *values = bytemuck::cast(stream.block::<{ words(Packing::Wide) }>(at)?),
        Packing::Dense => {
            let block = stream.block::<{ words(Packing::Dense) }>(at)?;
            let bytes: &[u8] = bytemuck::cast_slice(&block);
            // Four values fill five bytes.
            for (four, &[a, b, c, d, e]) in values.as_chunks_mut::<4>().0.iter_mut().zip(bytes.as_chunks().0)
            {
                let bits = u64::from(u32::from_be_bytes([a, b, c, d])) << 8 | u64::from(e);
                let value = |index: u32| (bits >> (30 - 10 * index) & u64::from(MAX_ADC)) << (16 * index);
                *four = bytemuck::cast(value(0) | value(1) | value(2) | value(3));
            }
        }
        _ => {
            let block = stream.block::<{ words(Packing::Byte) }>(at)?;
            let bytes: &[u8] = bytemuck::cast_slice(&block);
            for index in 0..PAIR_STRIPS {
                values[index] = u16::from(bytes[index]) << packing.dropped_bits();
            }
        }
    }
    Some(())
}
