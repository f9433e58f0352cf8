//! Scattered parts of a file arrive whole and in few requests, whichever of RFC 9110's liberties a server takes.

use std::ops::Range;
use std::sync::LazyLock;

use hitforge_remote::{Address, Error, File};

use crate::servers::{Mock, Reply, Request};

pub const TESTS: &[crate::Test] = crate::tests![
    claims_are_merged_and_nothing_else_is_fetched,
    a_server_may_refuse_join_reorder_or_shorten_ranges,
    a_broken_reply_of_many_parts_is_asked_for_again,
    bytes_from_another_place_are_never_taken,
];

pub static CONTENTS: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..3u32 << 20).flat_map(|word| word.wrapping_mul(0x9e37_79b1).to_le_bytes()).collect());

/// 300 small ranges, near each other and far apart, and then some large ones up to the file's last byte.
fn scattered() -> Vec<Range<u64>> {
    let small =
        (0..300).map(|index| 10_000 + index * 1500 + index / 10 * 100_000).map(|start| start..start + 1000);
    let end = CONTENTS.len() as u64;
    small.chain([4_000_001..6_500_000, 6_600_000..6_900_003, end - 3_000_000..end]).collect()
}

/// Reads those ranges of a file that has the [`CONTENTS`].
pub fn read_scattered(address: &str) -> Result<(), Error> {
    let file = File::open(&Address::parse(address).unwrap()?, None)?;
    let _claim = file.claim(scattered());
    for range in scattered() {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.read_into(range.start, &mut bytes)?;
        assert!(bytes == CONTENTS[range.start as usize..range.end as usize], "{address}: {range:?}");
    }
    file.finish()
}

fn claims_are_merged_and_nothing_else_is_fetched() {
    let mock = Mock::http(|request| request.serve(&CONTENTS));
    read_scattered(&mock.url()).unwrap();
    let requests = mock.requests();
    assert!(requests.len() <= 7, "{requests:?}");
    // The first request and the last are for the file's head.
    let asked =
        requests[1..requests.len() - 1].iter().flat_map(Request::ranges).map(|range| range.len() as u64);
    assert_eq!(asked.sum::<u64>(), scattered().iter().map(|range| range.end - range.start).sum::<u64>());
}

fn a_server_may_refuse_join_reorder_or_shorten_ranges() {
    fn parts(ranges: impl IntoIterator<Item = Range<usize>>) -> Reply {
        Reply::parts(&CONTENTS, &Vec::from_iter(ranges))
    }
    type Answer = fn(Vec<Range<usize>>) -> Reply;
    let answers_to_many: [Answer; 8] = [
        |_| Reply::new(200, &CONTENTS[..]),
        |_| Reply::new(400, ""),
        |_| Reply::new(416, ""),
        |_| Reply::new(500, ""),
        |ranges| parts(ranges.into_iter().take(1)),
        |ranges| parts(ranges.into_iter().take(3)),
        |ranges| parts(ranges.into_iter().rev()),
        |ranges| parts(ranges.chunks(2).map(|pair| pair[0].start..pair[pair.len() - 1].end)),
    ];
    for answer in answers_to_many {
        let mock = Mock::http(move |request| match request.ranges() {
            ranges if ranges.len() == 1 => parts(ranges),
            ranges => answer(ranges),
        });
        read_scattered(&mock.url()).unwrap();
        assert!(mock.requests().len() < 80, "{}", mock.requests().len());
    }
    let short = |range: Range<usize>| range.start..range.end.min(range.start + 100_000);
    read_scattered(&Mock::http(move |request| parts(request.ranges().into_iter().map(short))).url()).unwrap();
}

fn a_broken_reply_of_many_parts_is_asked_for_again() {
    let mock = Mock::http(|request| match request.serve(&CONTENTS) {
        reply if request.ranges().len() > 1 && request.number < 6 => reply.cut(),
        reply => reply,
    });
    read_scattered(&mock.url()).unwrap();
}

/// This waits for all further attempts to fail.
fn bytes_from_another_place_are_never_taken() {
    let shifted = |range: Range<usize>| range.start.saturating_sub(1)..range.end;
    let mock = Mock::http(move |request| {
        Reply::parts(&CONTENTS, &Vec::from_iter(request.ranges().into_iter().map(shifted)))
    });
    let error = read_scattered(&mock.url()).unwrap_err();
    assert!(
        matches!(&error, Error::Interrupted(reason) if reason.contains("does not send the bytes")),
        "{error}"
    );
}
