//! Ranges as HTTP writes them: with both ends included, and several in the parts of one reply.

use std::io::{self, BufRead, Read};
use std::ops::Range;

/// The most that is read of the lines before a part.
const PART_HEADER_BYTES: u64 = 4096;

/// Pieces that are asked for as one range, with the gaps between them.
#[derive(Clone, Copy)]
pub(super) struct Run<'a>(&'a [Range<u64>]);

impl<'a> Run<'a> {
    /// Joins ascending pieces across gaps of up to `gap` bytes.
    pub fn join(pieces: &'a [Range<u64>], gap: u64) -> Vec<Self> {
        pieces.chunk_by(|piece, next| next.start - piece.end <= gap).map(Self).collect()
    }

    pub fn bytes(self) -> Range<u64> {
        self.0[0].start..self.0[self.0.len() - 1].end
    }

    /// Takes its bytes from `body`, and delivers each piece as it arrives.
    pub fn read(self, body: &mut impl Read, deliver: &mut dyn FnMut(Vec<u8>)) -> io::Result<()> {
        let mut position = self.bytes().start;
        for piece in self.0 {
            io::copy(&mut body.take(piece.start - position), &mut io::sink())?;
            let mut bytes = vec![0; (piece.end - piece.start) as usize];
            body.read_exact(&mut bytes)?;
            deliver(bytes);
            position = piece.end;
        }
        Ok(())
    }
}

/// The value of the header `Range`.
pub(super) fn header(ranges: impl IntoIterator<Item = Range<u64>>) -> String {
    let ranges: Vec<_> =
        ranges.into_iter().map(|range| format!("{}-{}", range.start, range.end - 1)).collect();
    format!("bytes={}", ranges.join(","))
}

/// The value of the header `Content-Range`: `bytes FIRST-LAST/SIZE`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct ContentRange {
    /// It is not empty.
    pub bytes: Range<u64>,
    /// That of the whole file.
    pub size: u64,
}

impl ContentRange {
    pub fn parse(value: &str) -> Option<Self> {
        let value = value.trim().to_ascii_lowercase();
        let (range, size) = value.strip_prefix("bytes ")?.split_once('/')?;
        let (first, last) = range.split_once('-')?;
        // No system has larger offsets, and sums of two must not overflow.
        let number = |text: &str| u64::try_from(text.parse::<i64>().ok()?).ok();
        let bytes = number(first)?..number(last)? + 1;
        let size = number(size)?;
        (!bytes.is_empty()).then_some(Self { bytes, size })
    }
}

/// Passes the boundary and the header of the next part, and gives its range if there is one.
pub(super) fn next_part(body: &mut impl BufRead) -> io::Result<Option<ContentRange>> {
    let mut range = None;
    for line in body.take(PART_HEADER_BYTES).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim().to_ascii_lowercase();
        if let Some(value) = line.strip_prefix("content-range:") {
            range = ContentRange::parse(value);
        } else if line.is_empty() && range.is_some() {
            return Ok(range);
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As XRootD 5.5.3 answered `bytes=0-3,20-23`.
    const REPLY: &[u8] = b"\r\n--123456\r\nContent-type: text/plain; charset=UTF-8\r\n\
        Content-range: bytes 0-3/2307180\r\n\r\nroot\r\n--123456\r\nContent-type: text/plain; charset=UTF-8\r\n\
        Content-range: bytes 20-23/2307180\r\n\r\n\0\0\0\x04\r\n--123456--\r\n";

    fn pieces_in(mut body: &[u8]) -> Vec<Vec<u8>> {
        let runs = Run::join(&[0..1, 2..4, 20..24], 1);
        assert_eq!(header(runs.iter().map(|run| run.bytes())), "bytes=0-3,20-23");
        let mut pieces = Vec::new();
        for run in runs {
            if next_part(&mut body).unwrap().is_some_and(|range| range.bytes == run.bytes()) {
                _ = run.read(&mut body, &mut |bytes| pieces.push(bytes));
            }
        }
        pieces
    }

    #[test]
    fn a_reply_that_is_cut_anywhere_gives_only_whole_pieces() {
        let expected = [&b"r"[..], b"ot", b"\0\0\0\x04"];
        assert_eq!(pieces_in(REPLY), expected);
        for end in 0..REPLY.len() {
            let pieces = pieces_in(&REPLY[..end]);
            assert_eq!(pieces, expected[..pieces.len()]);
        }
    }

    #[test]
    fn a_range_needs_its_ends_in_order_and_the_size_of_its_file() {
        for value in
            ["bytes 3-2/9", "bytes 0-3/*", "bytes */9", "bytes 0-3/-1", "bytes 0-3/18446744073709551615", ""]
        {
            assert_eq!(ContentRange::parse(value), None);
        }
    }
}
