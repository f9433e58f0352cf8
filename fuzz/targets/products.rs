//! The hits, clusters and digis of EDM files, with the streamer information that describes them.

#![no_main]

use std::sync::Arc;

use hitforge_raw::products::{
    Block, Cluster, EcalDigi, HcalDigi, Hit, Object, ProductFile, Request, SrFlag, StripDigi,
    TriggerPrimitive,
};
use hitforge_raw::{Error, Input};

/// A few bytes of a ROOT file can claim any number of events.
const MOST_BLOCKS: usize = 4;
const MOST_STEPS: usize = 4;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A text would be taken for a list of files, and those opened.
    if bytes.starts_with(b"root\0") {
        _ = read(bytes);
    }
});

fn read(bytes: &[u8]) -> Result<(), Error> {
    let path = hitforge_fuzz::temporary_file(bytes);
    let file = Arc::new(ProductFile::open(&Input::resolve([&path])?[0], &Request::default())?);
    let mut collections: Vec<_> = file.chosen().map(|product| product.collection.as_str()).collect();
    collections.dedup();
    for block in 0..file.blocks().len().min(MOST_BLOCKS) {
        let mut block = Block::new(file.clone(), block)?;
        for _ in 0..MOST_STEPS {
            let Some(events) = block.advance().map(<[_]>::len) else { break };
            // One damaged product must not hide the others from the fuzzer.
            collections.iter().for_each(|name| _ = read_collection(&mut block, name, events));
        }
    }
    Ok(())
}

fn read_collection(block: &mut Block, name: &str, events: usize) -> Result<(), Error> {
    match name {
        "DigiEB" | "DigiEE" => check::<EcalDigi>(block, name, events, |_| 0),
        "EcalTrigPrim" => check::<TriggerPrimitive>(block, name, events, |_| 0),
        "EcalSrFlag" => check::<SrFlag>(block, name, events, |_| 0),
        "DigiHBHE" | "DigiHF" | "DigiHO" => check::<HcalDigi>(block, name, events, |digi| digi.words.end),
        "SiStripDigi" => check::<StripDigi>(block, name, events, |_| 0),
        "SiStripCluster" => check::<Cluster>(block, name, events, |cluster| cluster.amplitudes.end),
        _ => check::<Hit>(block, name, events, |_| 0),
    }
}

/// Checks what the reader promises. `end` gives the end of an object's values.
fn check<T: Object>(block: &mut Block, name: &str, events: usize, end: fn(&T) -> usize) -> Result<(), Error> {
    let objects = block.read::<T>(name)?;
    assert_eq!(objects.events().count(), events);
    assert!(objects.events().all(|rows| rows.is_sorted_by(|a, b| a.key() <= b.key())));
    assert!(objects.rows.iter().all(|row| end(row) <= objects.values.len()));
    Ok(())
}
