//! What goes wrong on the way ends in another attempt or in a clear error, and never in other hits.

use std::net::{TcpListener, TcpStream};

use crate::servers::{Mock, Reply};
use crate::support::{EVENTS, Folder};

pub const TESTS: &[crate::Test] = crate::tests![
    a_job_outlasts_broken_connections_and_a_busy_server,
    an_address_that_has_expired_is_asked_for_again,
    a_file_that_changes_is_an_error_even_under_salvage,
    a_failed_transfer_is_no_loss_to_salvage,
    damage_is_salvaged_as_in_a_local_file,
    a_server_that_will_not_do_is_explained,
];

fn a_job_outlasts_broken_connections_and_a_busy_server() {
    let folder = Folder::new();
    let file = folder.read("events.raw");
    let mock = Mock::http(move |request| match request.number % 7 {
        0 => Reply::new(503, "busy"),
        2 => request.serve(&file).cut(),
        5 => Reply::new(200, "").cut(),
        _ => request.serve(&file),
    });
    folder.reads_all("", &mock.url());
    assert!(mock.requests().len() > 7);
}

fn an_address_that_has_expired_is_asked_for_again() {
    let folder = Folder::new();
    let file = folder.read("events.raw");
    let mock = Mock::http(move |request| match request.target.strip_prefix("/signed?at=") {
        Some(time) if request.number > time.parse::<usize>().unwrap() + 3 => Reply::new(403, ""),
        Some(_) => request.serve(&file),
        None => Reply::redirect(&format!("/signed?at={}", request.number)),
    });
    folder.reads_all("", &format!("{} --threads 1", mock.url()));
}

fn a_file_that_changes_is_an_error_even_under_salvage() {
    let folder = Folder::new();
    let file = folder.read("events.raw");
    let mut other_start = file.clone();
    other_start[200] ^= 1;
    let changes = [
        (file.clone(), "ETag: \"2\""),
        (file.clone(), "Last-Modified: Sun, 06 Nov 1994 08:49:37 GMT"),
        (file[..file.len() / 2].to_vec(), "Age: 0"),
        (file.repeat(2), "Age: 0"),
        (other_start, "Age: 0"),
    ];
    for (changed, header) in changes {
        // Before the job opens the file that it has found, and after that.
        for sound_requests in [1, 3] {
            let (file, changed) = (file.clone(), changed.clone());
            let mock = Mock::http(move |request| match request.number < sound_requests {
                true => request.serve(&file),
                false => request.serve(&changed).with(header),
            });
            folder.refuses(
                "",
                &format!("{} --salvage", mock.url()),
                &[&mock.url(), "it was changed on the server"],
            );
        }
    }
}

fn a_failed_transfer_is_no_loss_to_salvage() {
    let folder = Folder::new();
    let file = folder.read("events.raw");
    let mock =
        Mock::http(move |request| match request.ranges().iter().any(|range| range.end > file.len() / 2) {
            true => Reply::new(404, ""),
            false => request.serve(&file),
        });
    folder.refuses("", &format!("{} --salvage", mock.url()), &["the server has no such file"]);
}

fn damage_is_salvaged_as_in_a_local_file() {
    let folder = Folder::new();
    let mut file = folder.read("events.raw");
    let middle = file.len() * 5 / 12;
    file[middle] ^= 1;
    file.truncate(file.len() - 100);
    folder.write("damaged.raw", &file);
    let mock = Mock::http(move |request| request.serve(&file));
    folder.refuses("", &mock.url(), &["entry 2", "CRC-32C"]);
    folder.reco("damaged.raw --salvage -o local.arrow").succeeds();
    folder.reco_remote("", &format!("{} --salvage", mock.url())).succeeds();
    assert_eq!(folder.digest("remote.arrow"), folder.digest("local.arrow"));
    assert_eq!(folder.digest("remote.arrow").0, EVENTS - 2);
}

fn a_server_that_will_not_do_is_explained() {
    let folder = Folder::new();
    let cases: [(fn() -> Reply, _); 7] = [
        (|| Reply::new(404, ""), "the server has no such file"),
        (|| Reply::new(405, ""), "the server answers 405"),
        (|| Reply::new(200, [0; 10_000]), "does not send parts of a file. Download it first"),
        (|| Reply::new(200, "<html>Log in").with("Content-Type: text/html"), "answers with a web page"),
        (|| Reply::redirect("/events.raw"), "redirects do not end"),
        (|| Reply::redirect("file:///events.raw"), "redirects to no address of HTTP"),
        (|| Reply::parts(&[], &[]), "it is empty"),
    ];
    for (reply, words) in cases {
        let mock = Mock::http(move |_| reply());
        folder.refuses("", &mock.url(), &[&mock.url(), words]);
    }
    // Nothing listens on a client's port, and nothing else can take it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let closed = client.local_addr().unwrap();
    folder.refuses("", &format!("http://{closed}/events.raw"), &["cannot reach the server", "copy the file"]);
}
