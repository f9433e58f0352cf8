//! Our requests beside CMSSW's, and the real servlet's replies to them.

use hitforge_conditions::conddb::Store;
use hitforge_conditions::frontier::{Frontier, Settings};

use super::support::{Replay, shared};

pub const TESTS: &[crate::Test] = crate::tests![
    requests_equal_cmssws_and_their_replies_decode,
    a_reply_in_chunks_after_a_wait_decodes,
    the_servlets_errors_are_passed_on,
    a_cache_is_told_to_drop_an_old_damaged_reply,
    a_dropped_connection_does_not_end_a_route,
];

const HASH: &str = "19c9a82eeb40acc7f29763da6372a754091c8376";

fn recording(name: &str, ending: &str) -> Vec<u8> {
    std::fs::read(shared(&format!("frontier/recorded/{name}.{ending}"))).unwrap()
}

fn client(replies: Vec<Vec<u8>>) -> (Frontier, Replay) {
    let server = Replay::new(replies);
    (Frontier::new("test".into(), &Settings::parse(&server.url).unwrap(), None).unwrap(), server)
}

fn replay(names: &[&str]) -> (Frontier, Replay) {
    client(names.iter().map(|name| recording(name, "reply")).collect())
}

fn requests_equal_cmssws_and_their_replies_decode() {
    let names = ["01-global-tag", "02-global-tag-map", "03-tag", "04-groups", "05-intervals", "06-payload"];
    let (frontier, server) = replay(&names);

    // The values are those of `recorded/setup.sql`.
    let global_tag = frontier.global_tag("Demo_v1").unwrap().unwrap();
    let snapshot = global_tag.snapshot.as_deref();
    assert_eq!(snapshot, Some("2024-06-01 12:00:00"));
    let mappings = frontier.mappings(&global_tag).unwrap();
    let mappings: Vec<_> = mappings.iter().map(|own| [&own.record, &own.label, &own.tag]).collect();
    assert_eq!(
        mappings,
        [["DemoRcd", "label", "Demo_time"], ["EBAlignmentRcd", "", "EBAlignment_measured_v05_offline"]]
    );
    let tag = frontier.tag("Demo_time").unwrap().unwrap();
    assert_eq!([&tag.time_type, &tag.object_type], ["Time", "Demo"]);
    let groups = frontier.groups(&tag, snapshot).unwrap();
    assert_eq!(groups, [1, (1_699_992_000 << 32) + 1, 1_700_100_000 << 32]);
    let starts = frontier.starts(&tag, snapshot, groups[1], Some(groups[2])).unwrap();
    let starts: Vec<_> = starts.iter().map(|(since, hash)| (*since, &hash[..4])).collect();
    assert_eq!(starts, [(groups[1], "f29a"), (groups[1], "f7f8"), ((1_699_994_400 << 32) + 999_999, "f7f8")]);
    assert_eq!(frontier.payload(HASH).unwrap().0, "Alignments");

    for (name, ours) in names.iter().zip(server.requests.try_iter().collect::<Vec<_>>()) {
        let theirs = String::from_utf8(recording(name, "request")).unwrap();
        assert_eq!(ours.split(' ').nth(1), theirs.split(' ').nth(1), "{name}");
        let mut headers: Vec<_> = ours.lines().skip(1).map(str::to_lowercase).collect();
        headers.retain(|header| !header.starts_with("host: "));
        let identity = concat!("x-frontier-id: hitforge ", env!("CARGO_PKG_VERSION"));
        assert_eq!(headers, [identity, "x-frontier-opts: dontcacheerrors", "cache-control: max-stale=1"]);
    }
}

fn a_reply_in_chunks_after_a_wait_decodes() {
    let global_tag = replay(&["09-keepalive-chunked"]).0.global_tag("Demo_v1").unwrap().unwrap();
    assert_eq!(global_tag.snapshot.unwrap(), "2024-06-01 12:00:00");
}

fn the_servlets_errors_are_passed_on() {
    for (name, cause) in [
        ("07-no-id", "X-frontier-id header missing"),
        ("08-no-such-payload", "Empty result from query not allowed"),
        ("10-late-error", "Empty result from query not allowed"),
        ("11-busy", "HTTP 503"),
    ] {
        let message = replay(&[name]).0.payload(HASH).unwrap_err().to_string();
        assert!(message.contains(cause), "{name}: {message}");
    }
    // This is a sound reply with another payload.
    let message = replay(&["06-payload"]).0.payload(&"0".repeat(40)).unwrap_err().to_string();
    assert!(message.contains("SHA-1"), "{message}");
}

fn a_cache_is_told_to_drop_an_old_damaged_reply() {
    let sound = recording("01-global-tag", "reply");
    let text = String::from_utf8(sound.clone()).unwrap();
    let damaged =
        text.replace("md5=\"460a", "md5=\"0000").replacen("Date:", "Age: 301\r\nDate:", 1).into_bytes();
    let (frontier, server) = client(vec![damaged.clone(), damaged, sound]);
    assert!(frontier.global_tag("Demo_v1").unwrap().is_some());
    let control =
        |request: String| request.to_lowercase().rsplit("cache-control: ").next().unwrap().to_owned();
    let controls: Vec<_> = server.requests.try_iter().map(control).collect();
    assert_eq!(controls, ["max-stale=1", "max-stale=1,max-age=300", "max-stale=1,no-cache"]);
}

fn a_dropped_connection_does_not_end_a_route() {
    let sound = recording("01-global-tag", "reply");
    let [first, second] = [vec![sound.clone(), Vec::new(), sound.clone()], vec![sound]].map(Replay::new);
    let settings = Settings::parse(&format!("(serverurl={})(serverurl={})", first.url, second.url)).unwrap();
    let frontier = Frontier::new("test".into(), &settings, None).unwrap();
    for _ in 0..3 {
        assert!(frontier.global_tag("Demo_v1").unwrap().is_some());
    }
    assert_eq!([first, second].map(|server| server.requests.try_iter().count()), [4, 0]);
}
