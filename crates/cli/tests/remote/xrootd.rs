//! Jobs against a real XRootD server, over its own protocol and over HTTP.

use std::fs;
use std::path::PathBuf;
use std::sync::Once;
use std::time::SystemTime;

use crate::frontier::support::{GLOBAL_TAG, StandIn, User};
use crate::ranges::{CONTENTS, read_scattered};
use crate::servers::{Line, Relay, Xrootd};
use crate::support::Folder;

pub const TESTS: &[crate::Test] = crate::tests![
    scattered_ranges_arrive_whole,
    a_logical_name_is_found_through_a_redirector,
    a_job_outlasts_broken_connections,
    a_file_that_is_replaced_or_written_to_is_an_error,
    mistakes_are_explained,
];
pub const TESTS_WITH_DATA: &[crate::Test] = crate::tests![
    a_job_on_two_servers_equals_that_on_local_files_in_every_bit,
    real_files_give_what_their_local_copies_give,
    less_than_a_third_of_a_simulation_is_fetched
];

pub const DATA_VARIABLE: &str = "HITFORGE_TEST_DATA";
const STEP2: &str = "releases/cmssw74_mc/step2.root";

fn data(name: &str) -> PathBuf {
    fs::canonicalize(std::env::var_os(DATA_VARIABLE).unwrap()).unwrap().join(name)
}

/// A folder, and a server of its `events.raw`.
fn serve_events() -> (Folder, Xrootd) {
    let (folder, server) = (Folder::new(), Xrootd::start(""));
    server.add("events.raw", &folder.path("events.raw"));
    (folder, server)
}

fn a_job_on_two_servers_equals_that_on_local_files_in_every_bit() {
    let (user, server, frontier) = (User::new(), Xrootd::start(""), StandIn::new(""));
    let folder = &user.0;
    server.add("events.raw", &folder.path("sim/events.raw"));
    folder.run("reco sim/events.raw -c sim/tag.db -o local.parquet").succeeds();
    user.run(&frontier.url, &format!("reco sim/events.raw -c {GLOBAL_TAG} -o named.parquet")).succeeds();
    assert_eq!(folder.digest("local.parquet").0, 8);
    for address in Xrootd::addresses(server.port, "events.raw") {
        user.run(&frontier.url, &format!("reco {address} -c {GLOBAL_TAG} -o remote.parquet")).succeeds();
        assert_eq!(folder.digest("remote.parquet"), folder.digest("local.parquet"), "{address}");
        // The metadata names the source of the conditions.
        assert!(folder.read("remote.parquet") == folder.read("named.parquet"), "{address}");
    }
}

fn scattered_ranges_arrive_whole() {
    let (folder, server) = (Folder::empty(), Xrootd::start(""));
    folder.write("contents", &*CONTENTS);
    server.add("contents", &folder.path("contents"));
    for address in Xrootd::addresses(server.port, "contents") {
        read_scattered(&address).unwrap();
    }
}

fn a_logical_name_is_found_through_a_redirector() {
    let (folder, server) = serve_events();
    let redirector = Xrootd::start(&format!("xrootd.redirect 127.0.0.1:{} /store", server.port));
    folder.reads_all(&format!("HITFORGE_REDIRECTOR=127.0.0.1:{}", redirector.port), "/store/events.raw");
}

fn a_job_outlasts_broken_connections() {
    let (folder, server) = serve_events();
    let size = folder.read("events.raw").len() as u64;
    for protocol in 0..2 {
        let places = [size / 4, size * 3 / 4];
        let breaks = move |before, after| places.iter().any(|place| (before..after).contains(place));
        let relay = Relay::to(server.port, Line { breaks: Some(Box::new(breaks)), ..Line::default() });
        folder.reads_all("", &Xrootd::addresses(relay.port, "events.raw")[protocol]);
        assert!(relay.bytes() > size);
    }
}

/// A relay that does something once a job has begun to read events.
fn relay_with(server: &Xrootd, action: impl Fn() + Send + Sync + 'static) -> Relay {
    let once = Once::new();
    let breaks = move |before, _| {
        if before > 100_000 {
            once.call_once(&action);
        }
        false
    };
    Relay::to(server.port, Line { breaks: Some(Box::new(breaks)), ..Line::default() })
}

fn a_file_that_is_replaced_or_written_to_is_an_error() {
    const CHANGED: &[&str] = &["it was changed on the server"];
    let (folder, server) = serve_events();
    folder.run("simulate --detectors ecal --events 7 --seed 2 -o other").succeeds();
    for protocol in 0..2 {
        server.add("events.raw", &folder.path("events.raw"));
        server.add("next.raw", &folder.path("other/events.raw"));
        let [next, path] = ["next.raw", "events.raw"].map(|name| server.path(name));
        let relay = relay_with(&server, move || fs::rename(&next, &path).unwrap());
        folder.refuses("", &Xrootd::addresses(relay.port, "events.raw")[protocol], CHANGED);
    }
    // Over HTTP, XRootD 5.5 does not tell the time.
    let file = fs::File::open(server.path("events.raw")).unwrap();
    let relay = relay_with(&server, move || file.set_modified(SystemTime::UNIX_EPOCH).unwrap());
    folder.refuses("", &Xrootd::addresses(relay.port, "events.raw")[0], CHANGED);
}

fn mistakes_are_explained() {
    let (folder, server) = serve_events();
    folder.write("empty", "");
    server.add("empty.raw", &folder.path("empty"));
    for (name, words) in [("missing.raw", "the server has no such file"), ("empty.raw", "it is empty")] {
        for address in Xrootd::addresses(server.port, name) {
            folder.refuses("", &address, &[&address, words]);
        }
    }
    let [address, _] = Xrootd::addresses(server.port, "events.raw");
    folder.refuses("", &address.replace("//store", "/store"), &["two slashes after the server"]);
    folder.refuses("", &address.replace("/events.raw", ""), &["this is a folder"]);
    drop(server);
    folder.refuses("", &address, &["cannot reach the server"]);
}

fn real_files_give_what_their_local_copies_give() {
    let (folder, server) = (Folder::empty(), Xrootd::start(""));
    let files =
        ["real/raw", "real/containers"].into_iter().flat_map(|name| fs::read_dir(data(name)).unwrap());
    let files = files.map(|entry| entry.unwrap().path()).chain([data(STEP2)]);
    let is_of_events =
        |path: &PathBuf| path.extension().is_some_and(|end| end == "root" || end == "frd" || end == "dat");
    let files: Vec<_> = files.filter(is_of_events).collect();
    assert!(files.len() > 10);
    for file in files {
        let name = file.file_name().unwrap().to_str().unwrap();
        server.add(name, &file);
        let inspect = |input: &str| {
            let ran = folder.run(&format!("inspect {input} --json"));
            (ran.status, (ran.out + &ran.err).replace(input, "INPUT"))
        };
        let local = inspect(file.to_str().unwrap());
        for address in Xrootd::addresses(server.port, name) {
            assert_eq!(inspect(&address), local, "{address}");
        }
    }
}

fn less_than_a_third_of_a_simulation_is_fetched() {
    let (folder, server) = (Folder::empty(), Xrootd::start(""));
    server.add("step2.root", &data(STEP2));
    std::os::unix::fs::symlink(data(""), folder.path("data")).unwrap();
    let reco = |input: &str| {
        let maps = "ecal.electronics_map=data/real/conditions/ecal/EEMap.txt.zst \
            hcal.electronics_map=data/real/conditions/hcal/version_E_emap.txt.zst \
            strip.cabling=data/releases/cmssw74_mc/strip_cabling_inferred.txt.zst \
            strip.modules=data/real/conditions/strip/SiStripDetInfo.dat.zst";
        let options = "--preset run1 --fill-nominal --allow-unmatched -o hits.parquet";
        folder.run(&format!("reco {input} {options} -c {maps}")).succeeds();
        folder.read("hits.parquet")
    };
    let local = reco(&format!("data/{STEP2}"));
    let size = data(STEP2).metadata().unwrap().len();
    for protocol in 0..2 {
        let relay = Relay::to(server.port, Line::default());
        let address = &Xrootd::addresses(relay.port, "step2.root")[protocol];
        assert!(reco(address) == local, "{address}");
        println!("{address}: {} of {size} bytes", relay.bytes());
        assert!(relay.bytes() < size / 3);
    }
}
