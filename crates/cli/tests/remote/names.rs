//! Remote names in each place that takes an input. A logical name is only ever tried with a redirector of our own.

use crate::servers::{Mock, Reply};
use crate::support::{EVENTS, Folder};

pub const TESTS: &[crate::Test] = crate::tests![
    a_list_may_mix_local_and_remote_files,
    inspect_and_sum_give_what_they_give_for_a_local_file,
    events_that_are_not_wanted_are_not_fetched,
    a_logical_name_goes_to_the_redirector,
    a_list_and_a_table_must_be_local,
    a_missing_library_is_explained,
    a_proxy_of_the_environment_is_used,
];

fn serve(file: Vec<u8>) -> Mock {
    Mock::http(move |request| request.serve(&file))
}

fn a_list_may_mix_local_and_remote_files() {
    let folder = Folder::new();
    let file = folder.read("events.raw");
    folder.write_events("other.raw", 2, |_, event| event.id.event += 100);
    let mock = Mock::http(move |request| request.serve(&file));
    let mut lists = [String::new(), String::new()];
    // More than are looked at, or read ahead, at a time.
    for index in 0..70 {
        let copy = format!("{index}.raw");
        std::fs::copy(
            folder.path(if index % 9 == 1 { "other.raw" } else { "events.raw" }),
            folder.path(&copy),
        )
        .unwrap();
        lists[0] += &format!("{copy}\n");
        lists[1] +=
            &if index % 9 == 1 { format!("{copy}\n") } else { format!("'{}/{copy}',\r\n", mock.origin) };
    }
    folder.write("local.txt", &lists[0]);
    folder.write("mixed.txt", &lists[1]);
    folder.reco("local.txt --columns RecHitEE.energy -o local.arrow").succeeds();
    folder.reco_remote("", "mixed.txt --columns RecHitEE.energy").succeeds();
    assert!(folder.read("remote.arrow") == folder.read("local.arrow"));
    assert_eq!(folder.digest("remote.arrow").0, 62 * EVENTS + 8 * 2);
}

fn inspect_and_sum_give_what_they_give_for_a_local_file() {
    let folder = Folder::new();
    let url = serve(folder.read("events.raw")).url();
    let [local, remote] = ["events.raw", &url].map(|input| {
        folder.run(&format!("sum {input} --detectors ecal -c conditions -o sums.arrow")).succeeds();
        let report = folder.run(&format!("inspect {input} --json")).succeeds();
        (folder.read("sums.arrow"), report.replace(input, "INPUT"))
    });
    assert!(local == remote);
}

fn events_that_are_not_wanted_are_not_fetched() {
    let folder = Folder::new();
    let file = folder.read("events.raw");
    for choice in ["--events 1", "--skip 5", "--pick 1:1:3"] {
        let mock = serve(file.clone());
        folder.reco(&format!("events.raw {choice} -o local.arrow")).succeeds();
        folder.reco_remote("", &format!("{} {choice}", mock.url())).succeeds();
        assert!(folder.read("remote.arrow") == folder.read("local.arrow"));
        assert_eq!(folder.digest("remote.arrow").0, 1);
        let fetched: usize =
            mock.requests().iter().flat_map(|request| request.ranges()).map(|range| range.len()).sum();
        assert!(fetched < file.len() / 2, "{choice}: {fetched} of {}", file.len());
    }
}

fn a_logical_name_goes_to_the_redirector() {
    let folder = Folder::new();
    let file = folder.read("events.raw");
    let mock = Mock::http(move |request| match request.target.as_str() {
        "/cms/store/data/events.raw" => request.serve(&file),
        _ => Reply::new(404, ""),
    });
    let redirector = format!("HITFORGE_REDIRECTOR={}/cms", mock.origin);
    folder.reads_all(&redirector, "/store/data/events.raw");
    folder.refuses(
        &redirector,
        "/store/data/other.raw",
        &["/store/data/other.raw: the server has no such file"],
    );
}

fn a_list_and_a_table_must_be_local() {
    let folder = Folder::new();
    folder.refuses("", &serve("events.raw\n".into()).url(), &["A list of files must be local"]);
    let table = serve(folder.write_earlier("hits.parquet"));
    folder.refuses("", &table.url(), &["Copy it here first"]);
    folder.run(&format!("compare hits.parquet {}", table.url())).fails(1, &["not read from a server"]);
}

fn a_missing_library_is_explained() {
    let folder = Folder::new();
    // The loader stops at the first file of the name.
    for name in ["libXrdPosix.so.3", "libXrdPosix.so.6"] {
        folder.write(name, "");
    }
    let address = serve(Vec::new()).url().replace("http", "root");
    folder.refuses("LD_LIBRARY_PATH=$PWD CONDA_PREFIX=", &address, &["Install the package libxrdposix3"]);
}

fn a_proxy_of_the_environment_is_used() {
    let folder = Folder::new();
    let proxy = serve(folder.read("events.raw"));
    let server = Mock::http(|_| Reply::new(404, ""));
    let variable = format!("http_proxy={}", proxy.origin);
    folder.reads_all(&variable, &server.url());
    assert_eq!(proxy.requests()[0].target, server.url());
    folder.refuses(&format!("{variable} no_proxy=127.0.0.1"), &server.url(), &["no such file"]);
}
