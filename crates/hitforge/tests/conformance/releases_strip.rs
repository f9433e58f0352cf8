//! The strip tracker against what a whole job of CMSSW 7_4 packed and clustered.

use std::collections::BTreeSet;

use hitforge::Device;

use crate::cmssw74::{csv, field, unpack};
use crate::support::table::Table;

crate::tests! { device: [digis_are_those_packed_and_most_clusters_agree] }

fn digis_are_those_packed_and_most_clusters_agree(device: &Device) {
    let events = unpack(device);
    assert_digis(&events);
    assert_clusters(&events);
}

/// Two fields of each row of a collection, with its event number and module.
fn pairs(events: &[Table], collection: &str, names: [&str; 2]) -> Vec<((u64, u32), [usize; 2])> {
    let [first, second] = names.map(|name| field(events, &[collection], name));
    first.into_iter().zip(second).map(|((key, first), (_, second))| (key, [first, second])).collect()
}

pub fn assert_digis(events: &[Table]) {
    let digi = |(key, fields): (_, Vec<String>)| (key, [0, 1].map(|at| fields[at].parse().unwrap()));
    let mut expected = Vec::from_iter(csv("strip_digis").into_iter().map(digi));
    expected.sort_unstable();
    println!("{} digis", expected.len());
    assert!(pairs(events, "SiStripDigi", ["strip", "adc"]) == expected);
}

/// CMSSW's noises and gains are not known, so only the extents can agree, and not all of them.
fn assert_clusters(events: &[Table]) {
    let ours = BTreeSet::from_iter(pairs(events, "SiStripCluster", ["firstStrip", "size"]));
    let extent =
        |(key, fields): (_, Vec<String>)| (key, [fields[0].parse().unwrap(), fields[1].split(' ').count()]);
    let expected = Vec::from_iter(csv("strip_clusters").into_iter().map(extent));
    let differing = expected.iter().filter(|cluster| !ours.contains(cluster)).count();
    println!("{} of {} clusters have the same extent", expected.len() - differing, expected.len());
    // Another noise decides only on the smallest clusters.
    for cluster @ (_, [_, size]) in &expected {
        assert!(*size <= 5 || ours.contains(cluster), "{cluster:?}");
    }
    assert!(differing <= 47, "{differing}");
}
