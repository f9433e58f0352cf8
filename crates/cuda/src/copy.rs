//! Copies between the host and the card.
//!
//! The card's copy engines take one copy after another, from all streams, so a count of four bytes would wait behind
//! megabytes of another batch. Small copies are therefore made by a kernel, which reaches pinned memory directly.

use std::ops::Range;

use cudarc::driver::{result, sys};
use hitforge_pool::Lease;

use crate::shapes::{PIECES, Piece, Word};
use crate::stream::Grid;
use crate::{Error, Memory, Pinned, Stream};

/// The most bytes of a small copy.
const SMALL: u64 = 256 << 10;

/// Each piece of a download starts at a multiple of this, as Arrow recommends.
const ALIGNMENT: usize = 64;

impl Stream {
    pub fn upload(&self, bytes: &[u8], memory: &mut Memory) -> Result<(), Error> {
        let target = memory.remote::<u8>(bytes.len()).address;
        if bytes.len() as u64 > SMALL && self.is_pinned(bytes)? {
            // SAFETY: both are large enough, and `bytes` is borrowed until the stream has been waited for.
            let queued = unsafe { result::memcpy_htod_async(target, bytes, self.begin()?) };
            self.wait()?;
            return Ok(queued?);
        }
        let mut block = self.pin(bytes.len())?;
        block[..bytes.len()].copy_from_slice(bytes);
        let piece = Piece { source: block.address(), target, bytes: bytes.len() as u64 };
        // SAFETY: both are large enough, and the block is left alone until the stream has been waited for.
        let queued = unsafe { self.copy(vec![piece]) };
        self.hold(block);
        queued
    }

    fn is_pinned(&self, bytes: &[u8]) -> Result<bool, Error> {
        self.begin()?;
        let mut address = 0;
        // SAFETY: this looks the address up, and writes one number.
        Ok(unsafe {
            sys::cuMemHostGetDevicePointer_v2(&raw mut address, bytes.as_ptr().cast_mut().cast(), 0)
        }
        .result()
        .is_ok())
    }

    /// Copies some ranges of bytes to the host, into one block.
    pub fn download(&self, ranges: &[(&Memory, Range<usize>)]) -> Result<Download<'_>, Error> {
        let mut end = 0usize;
        let place = |(_, bytes): &(_, Range<usize>)| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + bytes.len();
            start..end
        };
        let places: Vec<_> = ranges.iter().map(place).collect();
        let block = self.pin(end)?;
        let piece = |((memory, bytes), place): (&(&Memory, Range<usize>), &Range<usize>)| Piece {
            source: memory.remote::<u8>(bytes.end).address + bytes.start as u64,
            target: block.address() + place.start as u64,
            bytes: place.len() as u64,
        };
        let pieces = ranges.iter().zip(&places).map(piece).collect();
        let download = Download { stream: self, block: Some(block), places };
        // SAFETY: all are large enough, and `Download` gives the block up only after the stream's work.
        unsafe { self.copy(pieces) }?;
        Ok(download)
    }

    /// # Safety
    /// The pieces lie in memory of the card or in pinned memory, which stays until the stream has been waited for.
    unsafe fn copy(&self, pieces: Vec<Piece>) -> Result<(), Error> {
        let (small, large): (Vec<_>, Vec<_>) =
            pieces.into_iter().filter(|piece| piece.bytes > 0).partition(|piece| piece.bytes <= SMALL);
        for some in small.chunks(PIECES) {
            let mut pieces = [Piece::default(); PIECES];
            pieces[..some.len()].copy_from_slice(some);
            let longest = some.iter().fold(0, |longest, piece| longest.max(piece.bytes as usize));
            let each = Grid::of(longest.div_ceil(4 * size_of::<Word>()));
            let threads = (each.blocks * each.threads) as u32;
            let arguments = [(&raw const pieces).cast(), (&raw const threads).cast()];
            // SAFETY: these are the entry point's arguments, and the caller vouches for the pieces.
            unsafe {
                self.call("copy_pieces", Grid { blocks: some.len() * each.blocks, ..each }, arguments)
            }?;
        }
        for Piece { source, target, bytes } in large {
            // SAFETY: the caller vouches for the piece. The driver tells the direction from the addresses.
            unsafe { sys::cuMemcpyAsync(target, source, bytes as usize, self.begin()?) }.result()?;
        }
        Ok(())
    }
}

/// A copy to the host that is under way.
pub struct Download<'a> {
    stream: &'a Stream,
    block: Option<Lease<Pinned>>,
    places: Vec<Range<usize>>,
}

impl Download<'_> {
    /// Waits for the stream, and gives the block and the place of each piece in it.
    pub fn wait(mut self) -> Result<(Lease<Pinned>, Vec<Range<usize>>), Error> {
        self.stream.wait()?;
        Ok((self.block.take().expect("a download is waited for once"), std::mem::take(&mut self.places)))
    }
}

impl Drop for Download<'_> {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.stream.hold(block);
        }
    }
}
