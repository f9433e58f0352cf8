//! A token goes only over HTTPS, to a server that the user named and that asks for it. It is never shown.

use std::os::unix::fs::MetadataExt;

use crate::jobs::SECRET;
use crate::servers::{Mock, Reply, Request, certify};
use crate::support::Folder;

pub const TESTS: &[crate::Test] = crate::tests![
    a_server_that_asks_gets_the_token_from_the_first_place_that_has_one,
    a_wrong_token_is_explained_and_not_shown,
    only_a_request_for_a_token_gets_one,
    no_token_goes_over_plain_http,
    no_token_follows_a_redirect_to_another_server,
    a_certificate_must_be_trusted_and_for_the_host,
    a_password_and_a_query_are_sent_and_not_shown,
];

const TRUST: &str = "SSL_CERT_FILE=authority.pem";

fn with_token() -> String {
    format!("{TRUST} BEARER_TOKEN={SECRET}")
}

fn has_token(request: &Request) -> bool {
    request.header("Authorization") == Some(&format!("Bearer {SECRET}"))
}

fn saw_token(mock: &Mock) -> bool {
    format!("{:?}", mock.requests()).contains(SECRET)
}

/// It quotes what it was sent, as some servers do.
fn challenge(request: &Request) -> Reply {
    let sent = request.header("Authorization").unwrap_or_default();
    Reply::new(401, sent).with(&format!("WWW-Authenticate: Basic realm=\"a\", Bearer error=\"{sent}\""))
}

/// Gives the folder's events only for the token.
fn guarded(folder: &Folder) -> impl Fn(&Request) -> Reply + use<> {
    let file = folder.read("events.raw");
    move |request| if has_token(request) { request.serve(&file) } else { challenge(request) }
}

fn a_server_that_asks_gets_the_token_from_the_first_place_that_has_one() {
    let folder = Folder::new();
    let mock = Mock::https(&certify(&folder.path("")), guarded(&folder));
    folder.write("right", format!("\t{SECRET}\r\n"));
    folder.write("wrong", "wrong");
    folder.write("blank", " \n");
    let by_user = format!("bt_u{}", folder.path("right").metadata().unwrap().uid());
    for (place, token) in [("good", SECRET), ("bad", "wrong")] {
        std::fs::create_dir(folder.path(place)).unwrap();
        folder.write(&format!("{place}/{by_user}"), token);
    }
    for variables in [
        &format!("BEARER_TOKEN=' {SECRET} ' BEARER_TOKEN_FILE=wrong"),
        "BEARER_TOKEN= BEARER_TOKEN_FILE=right XDG_RUNTIME_DIR=bad",
        "BEARER_TOKEN_FILE=blank XDG_RUNTIME_DIR=good",
    ] {
        let summary = folder.reads_all(&format!("{TRUST} {variables}"), &mock.url());
        assert!(!summary.contains(SECRET));
    }
    assert_eq!(mock.requests()[0].header("Authorization"), None);
}

fn a_wrong_token_is_explained_and_not_shown() {
    let folder = Folder::new();
    let mock = Mock::https(&certify(&folder.path("")), challenge);
    for (variable, words) in [
        (format!("BEARER_TOKEN={SECRET}"), "does not accept the token, which may have expired"),
        (format!("BEARER_TOKEN='Bearer {SECRET}'"), "BEARER_TOKEN must hold one token and nothing else"),
        (format!("BEARER_TOKEN='{SECRET}\r\nHost: a'"), "BEARER_TOKEN must hold one token and nothing else"),
        (format!("BEARER_TOKEN_FILE={SECRET}"), "cannot read the file that BEARER_TOKEN_FILE names"),
        ("BEARER_TOKEN_FILE=events.raw".into(), "must hold one token and nothing else"),
    ] {
        folder.refuses(&format!("{TRUST} {variable}"), &mock.url(), &["the server refuses access", words]);
    }
}

fn only_a_request_for_a_token_gets_one() {
    let folder = Folder::new();
    let tls = certify(&folder.path(""));
    let file = folder.read("events.raw");
    let open = Mock::https(&tls, move |request| request.serve(&file));
    folder.reads_all(&with_token(), &open.url());
    assert!(!saw_token(&open));

    for (status, header, is_request) in [
        (401, "WWW-Authenticate: Basic realm=\"a\"", false),
        (403, "Server: Apache", false),
        (401, "Server: Apache", true),
        (403, "Server: XrootD/v5.5.3", true),
    ] {
        let mock = Mock::https(&tls, move |_| Reply::new(status, "").with(header));
        folder.refuses(&with_token(), &mock.url(), &["the server refuses access"]);
        assert_eq!(saw_token(&mock), is_request, "{status} {header}");
    }
}

fn no_token_goes_over_plain_http() {
    let folder = Folder::new();
    let mock = Mock::http(guarded(&folder));
    folder.refuses(&format!("BEARER_TOKEN={SECRET}"), &mock.url(), &["a token is sent only over HTTPS"]);
    assert!(!saw_token(&mock));
}

fn no_token_follows_a_redirect_to_another_server() {
    let folder = Folder::new();
    let tls = certify(&folder.path(""));
    let redirector_to = |server: &Mock| {
        let url = server.url();
        Mock::https(
            &tls,
            move |request| if has_token(request) { Reply::redirect(&url) } else { challenge(request) },
        )
    };
    let file = folder.read("events.raw");
    let open = Mock::http(move |request| request.serve(&file));
    folder.reads_all(&with_token(), &redirector_to(&open).url());
    let asking = Mock::https(&tls, guarded(&folder));
    folder.refuses(&with_token(), &redirector_to(&asking).url(), &["only to a server that you name"]);
    assert!(!saw_token(&open) && !saw_token(&asking));

    let serve = guarded(&folder);
    let same = Mock::https(&tls, move |request| match request.target.as_str() {
        "/moved" => serve(request),
        _ => Reply::redirect("moved"),
    });
    folder.reads_all(&with_token(), &same.url());
}

fn a_certificate_must_be_trusted_and_for_the_host() {
    let folder = Folder::new();
    let mock = Mock::https(&certify(&folder.path("")), guarded(&folder));
    let token = format!("BEARER_TOKEN={SECRET}");
    folder.refuses(&token, &mock.url(), &["certificate is not trusted", "SSL_CERT_FILE"]);
    folder.refuses(
        &with_token(),
        &mock.url().replace("127.0.0.1", "localhost"),
        &["certificate is not trusted"],
    );
    assert!(mock.requests().is_empty());

    std::fs::create_dir(folder.path("grid")).unwrap();
    folder.write("grid/01234567.0", folder.read("authority.pem"));
    folder.write("grid/01234567.signing_policy", "access_id_CA X509 '/CN=authority'");
    folder.reads_all(&format!("{token} X509_CERT_DIR=grid"), &mock.url());
}

fn a_password_and_a_query_are_sent_and_not_shown() {
    let folder = Folder::new();
    let file = folder.read("events.raw");
    let mock = Mock::http(move |request| match request.target.split_once("?authz=") {
        Some(("/events.raw", SECRET)) if request.header("Authorization").is_some() => {
            request.serve(&file[..file.len() - 1])
        }
        _ => Reply::new(404, request.target.clone()),
    });
    let name = format!("{}?authz={SECRET}", mock.url()).replace("//", &format!("//me:{SECRET}@"));
    folder.write("list.txt", format!("{name}\n{name}\n"));
    folder.write("missing.txt", name.replace("events", "missing"));
    folder.write("mistyped.txt", name.replace("http", "htp"));
    folder.refuses("", "list.txt", &[&format!("{}, entry", mock.url()), "truncated"]);
    folder.refuses("", "missing.txt", &["missing.raw: the server has no such file"]);
    folder.refuses("", "mistyped.txt", &["line 1", "an address must begin with"]);

    let summary = folder.reco_remote("", "list.txt --salvage").succeeds();
    assert!(summary.contains("named 2 times") && summary.contains(&mock.url()), "{summary}");
    let others = ["inspect list.txt --json".into(), format!("report {name} -o page.html")];
    let shown = others.map(|command| folder.run(&command)).map(|ran| ran.out + &ran.err);
    let stored = format!("{:?}", folder.open("remote.arrow").metadata());
    for text in shown.iter().chain([&summary, &stored]) {
        assert!(text.contains(&mock.url()) && !text.contains(SECRET), "{text}");
    }
}
