//! Compresses the body of a page as one zstd frame.
//!
//! Hits are mostly noise with a skewed distribution. Huffman coding gains nearly all that there is to gain, and short
//! matches cost time and save nothing. The parameters are described in `lib/zstd.h` of zstd 1.6.0.

use std::io;

use zstd::stream::raw::{CParameter, Encoder, InBuffer, Operation, OutBuffer};
use zstd::zstd_safe::{ParamSwitch, compress_bound};

/// A shorter part would not repay a Huffman table of its own.
const SHORTEST_PART: usize = 256;

/// How closely zstd looks for matches.
#[derive(Clone, Copy, Default)]
pub enum Search {
    /// At each byte: ids and flags repeat in short runs.
    #[default]
    Dense,
    /// Just enough to find long runs.
    Sparse,
}

impl Search {
    /// In zstd's fastest strategy this is the distance between the places that it tries.
    fn target_length(self) -> u32 {
        match self {
            Self::Dense => 0,
            Self::Sparse => 255,
        }
    }
}

/// The bytes of a page before compression.
#[derive(Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    pub search: Search,
    part_ends: Vec<usize>,
}

impl Body {
    /// Says that the next bytes have another distribution, and so need a block with another Huffman table.
    pub fn end_part(&mut self) {
        if self.bytes.len() >= self.part_ends.last().unwrap_or(&0) + SHORTEST_PART {
            self.part_ends.push(self.bytes.len());
        }
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.part_ends.clear();
        self.search = Search::default();
    }
}

/// Keeps its memory from page to page.
pub struct Compressor {
    zstd: Encoder<'static>,
    body: Body,
}

impl Compressor {
    pub fn new() -> io::Result<Self> {
        let mut zstd = Encoder::new(1)?;
        // Only long and recent matches, so that few are found by chance.
        zstd.set_parameter(CParameter::MinMatch(7))?;
        zstd.set_parameter(CParameter::HashLog(8))?;
        // One block, which keeps zstd's copy of the input in the cache.
        zstd.set_parameter(CParameter::WindowLog(17))?;
        // A sparse search would turn it off.
        zstd.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
        Ok(Self { zstd, body: Body::default() })
    }

    /// An empty body for the next page.
    pub fn begin(&mut self) -> &mut Body {
        self.body.clear();
        &mut self.body
    }

    /// The body's frame, and its size before compression.
    pub fn finish(&mut self) -> io::Result<(Vec<u8>, usize)> {
        let Self { zstd, body } = self;
        let size = body.bytes.len();
        zstd.set_parameter(CParameter::TargetLength(body.search.target_length()))?;
        zstd.set_pledged_src_size(Some(size as u64))?;

        let mut frame = Vec::with_capacity(compress_bound(size) + SHORTEST_PART);
        let mut out = OutBuffer::around(&mut frame);
        let mut start = 0;
        for &end in body.part_ends.iter().filter(|&&end| end < size).chain([&size]) {
            let mut part = InBuffer::around(&body.bytes[start..end]);
            zstd.run(&mut part, &mut out)?;
            let unwritten = if end < size { zstd.flush(&mut out)? } else { zstd.finish(&mut out, true)? };
            if unwritten > 0 || part.pos() < end - start {
                return Err(io::Error::other("zstd exceeded its bound for a page"));
            }
            start = end;
        }
        Ok((frame, size))
    }
}
