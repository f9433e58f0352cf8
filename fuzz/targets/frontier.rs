//! A Frontier server's reply, and the table within it, which so passes no MD5.

#![no_main]

use hitforge_conditions::frontier::{Reply, Table};

const MOST_BYTES: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let table = match bytes {
        [b'<', ..] => Reply::parse(bytes).and_then(|reply| reply.table(MOST_BYTES)),
        _ => Table::parse(bytes.to_vec()),
    };
    if let Ok(table) = table {
        assert!(table.rows().all(|row| row.len() == table.columns()));
    }
});
