//! The CRC-16 of a fragment, and the framing that packers put around a payload.
//!
//! The CRC has the polynomial x¹⁶ + x¹⁵ + x² + 1 and starts from all ones. It takes each 64-bit word from its
//! most significant bit, with the trailer's CRC field counted as zero.

use crc_fast::{CrcAlgorithm, Digest};
use hitforge_kernels::fed::{Header, Trailer};

/// Words put in big-endian order at a time: most fragments in one go, and still within the first-level cache.
const BLOCK_WORDS: usize = 1024;

/// Aligned so that the CRC starts with whole vectors.
#[repr(align(128))]
struct Block([u64; BLOCK_WORDS]);

thread_local! {
    static BLOCK: std::cell::RefCell<Block> = const { std::cell::RefCell::new(Block([0; BLOCK_WORDS])) };
}

/// The CRC-16 that belongs in the trailer, the last of `words`.
pub fn crc16(words: &[u64]) -> u16 {
    let mut digest = Digest::new(CrcAlgorithm::Crc16Cms);
    BLOCK.with_borrow_mut(|Block(block)| {
        let mut chunks = words.chunks(BLOCK_WORDS).peekable();
        while let Some(chunk) = chunks.next() {
            let block = &mut block[..chunk.len()];
            block.iter_mut().zip(chunk).for_each(|(swapped, word)| *swapped = word.to_be());
            if chunks.peek().is_none() {
                let last = chunk.len() - 1;
                block[last] = Trailer(chunk[last]).with_crc(0).0.to_be();
            }
            digest.update(bytemuck::cast_slice(block));
        }
    });
    digest.finalize() as u16
}

/// Whether the last of `words` holds the CRC-16 of them all.
pub fn has_valid_crc(words: &[u64]) -> bool {
    words.last().is_some_and(|&last| Trailer(last).crc() == crc16(words))
}

/// Writes the length and the CRC-16 of `words` into their trailer, and keeps its other fields.
pub fn seal(words: &mut [u64]) {
    let Some(last) = words.len().checked_sub(1) else { return };
    let trailer = Trailer(words[last]).with_length(words.len() as u32);
    words[last] = trailer.0;
    words[last] = trailer.with_crc(crc16(words)).0;
}

/// The fragment of a FED that is ready for triggers: `header`, `payload`, and a trailer with length and CRC.
pub fn frame(header: Header, payload: &[u64]) -> Vec<u64> {
    let trailer = Trailer::new(0).with_throttle_state(Trailer::READY);
    let mut words = [&[header.0], payload, &[trailer.0]].concat();
    seal(&mut words);
    words
}

#[cfg(test)]
mod tests {
    use hitforge_kernels::fed::{FedId, check_framing};

    use super::*;

    /// The shift register of the definition, one bit at a time.
    fn bitwise_crc(words: &[u64]) -> u16 {
        let bits = words.iter().flat_map(|word| (0..64).rev().map(move |bit| (word >> bit) as u16 & 1));
        bits.fold(0xffff, |crc, bit| (crc << 1) ^ (((crc >> 15) ^ bit) * 0x8005))
    }

    #[test]
    fn framed_payloads_have_the_crc_of_the_definition() {
        for len in (0..70).chain(BLOCK_WORDS - 3..BLOCK_WORDS + 3).chain([5000]) {
            let payload: Vec<u64> = (1..=len as u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
            let mut words = frame(Header::new(FedId::from_bits(50)), &payload);
            let (_, trailer) = check_framing(50, &words).unwrap();
            assert!(has_valid_crc(&words));
            words[len + 1] = trailer.with_crc(0).0;
            assert_eq!(trailer.crc(), bitwise_crc(&words), "{len} words");
            words[len + 1] = trailer.0;
            words[len / 2] ^= 1 << 17;
            assert!(!has_valid_crc(&words));
        }
    }
}
