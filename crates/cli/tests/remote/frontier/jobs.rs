//! Commands on a global tag's name, beside the same on its file.

use std::collections::BTreeSet;
use std::process::Stdio;

use super::support::{GLOBAL_TAG, StandIn, User, python, shared};
use crate::support::{Folder, Ran};

pub const TESTS: &[crate::Test] = crate::tests![
    a_name_gives_the_files_hits_and_a_second_job_fetches_no_payload,
    only_what_the_job_needs_is_fetched,
    later_intervals_are_fetched_for_their_events_alone,
    what_came_after_the_snapshot_does_not_count,
    jobs_at_once_fetch_each_payload_once,
    a_damaged_cache_is_mended_and_a_small_one_keeps_its_size,
    an_export_serves_a_machine_without_a_network,
    a_tag_replaces_one_record,
    a_files_history_tells_its_global_tags,
    a_mistyped_path_or_a_bad_name_never_goes_out,
];

fn reco(source: &str, output: &str) -> String {
    format!("reco sim/events.raw -c {source} -o {output}")
}

fn hcal(source: &str, output: &str) -> String {
    reco(source, output) + " --detectors hcal"
}

fn a_name_gives_the_files_hits_and_a_second_job_fetches_no_payload() {
    let (user, server) = (User::new(), StandIn::new(""));
    user.0.run(&reco("sim/tag.db", "file.arrow")).succeeds();
    let summary = user.run(&server.url, &reco(GLOBAL_TAG, "first.arrow")).succeeds();
    assert_eq!(user.0.digest("first.arrow"), user.0.digest("file.arrow"));
    let fetched = server.payloads().len();
    assert!(
        summary.contains(&format!("from {}; payloads: {fetched} fetched, 0 from", server.url)),
        "{summary}"
    );
    assert_eq!(server.payloads().iter().collect::<BTreeSet<_>>().len(), fetched);

    let summary = user.run(&server.url, &reco(GLOBAL_TAG, "second.arrow")).succeeds();
    assert!(summary.contains(&format!("0 fetched, {fetched} from the cache")), "{summary}");
    assert_eq!(server.payloads().len(), fetched);
    assert_eq!(user.0.digest("second.arrow"), user.0.digest("file.arrow"));
}

fn only_what_the_job_needs_is_fetched() {
    let (user, server) = (User::new(), StandIn::new(""));
    user.run(&server.url, &hcal(GLOBAL_TAG, "hits.arrow")).succeeds();
    assert_eq!([server.queries("Ecal"), server.queries("SiStrip")], [[""; 0]; 2]);
    let hits = user.0.open("hits.arrow");
    let origins = hits.metadata().conditions.iter().flat_map(|record| &record.origins);
    assert_eq!(server.payloads().len(), origins.map(|origin| &origin.sha1).collect::<BTreeSet<_>>().len());
}

/// Adds two runs with an energy scale of their own, to the tag that has one interval.
const TWO_MORE_INTERVALS: &str = "
import hashlib, sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    query = 'SELECT TAG_NAME, IOV.INSERTION_TIME, OBJECT_TYPE, DATA, STREAMER_INFO FROM IOV JOIN PAYLOAD ON HASH = PAYLOAD_HASH'
    tag, time, kind, data, info = db.execute(query + ' WHERE OBJECT_TYPE = ?', ['EcalADCToGeVConstant']).fetchone()
    for run in (2, 3):
        other = data[:-3] + bytes([data[-3] ^ run]) + data[-2:]
        name = hashlib.sha1(kind.encode() + other).hexdigest()
        db.execute('INSERT INTO PAYLOAD VALUES (?, ?, ?, ?, ?, ?)', [name, kind, other, info, 'none', time])
        db.execute('INSERT INTO IOV VALUES (?, ?, ?, ?)', [tag, run, time, name])
";

fn later_intervals_are_fetched_for_their_events_alone() {
    let user = User::new();
    let database = user.0.path("runs.db");
    std::fs::copy(user.0.path("sim/tag.db"), &database).unwrap();
    assert!(python().args(["-c", TWO_MORE_INTERVALS]).arg(&database).status().unwrap().success());
    user.0.write_events("runs.raw", 3, |index, event| event.id.run = [1, 3, 3][index]);
    let job = |rest: &str| format!("reco runs.raw --detectors ecal --preset run3 --allow-unmatched {rest}");

    let server = StandIn::over(&database, "");
    user.run(&server.url, &job(&format!("-c {GLOBAL_TAG} --events 1 -o first.arrow"))).succeeds();
    let first = server.payloads().len();
    user.run(&server.url, &job(&format!("-c {GLOBAL_TAG} -o name.arrow"))).succeeds();
    assert_eq!(server.payloads().len(), first + 1);
    user.0.run(&job("-c runs.db -o file.arrow")).succeeds();
    assert_eq!(user.0.digest("name.arrow"), user.0.digest("file.arrow"));
}

fn what_came_after_the_snapshot_does_not_count() {
    let user = User::new();
    let database = user.0.path("late.db");
    std::fs::copy(user.0.path("sim/tag.db"), &database).unwrap();
    let freeze = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); \
        db.execute('UPDATE GLOBAL_TAG SET SNAPSHOT_TIME = ?', ['2001-01-01 00:00:00.000000']); db.commit()";
    assert!(python().args(["-c", freeze]).arg(&database).status().unwrap().success());
    let server = StandIn::over(&database, "");
    let show = format!("conditions show ecal.adc_to_gev --run 1 -c {GLOBAL_TAG}");
    user.run(&server.url, &show).fails(1, &["ecal.adc_to_gev", "interval"]);
    assert_eq!(server.payloads(), [""; 0]);
}

fn jobs_at_once_fetch_each_payload_once() {
    let (user, server) = (User::new(), StandIn::new(""));
    let start = |job| {
        let mut command = user.command(&server.url, &hcal(GLOBAL_TAG, &format!("{job}.arrow")));
        command.stdout(Stdio::null()).spawn().unwrap()
    };
    for mut job in [1, 2, 3, 4].map(start) {
        assert!(job.wait().unwrap().success());
    }
    assert_eq!(server.payloads().len(), user.cached_payloads().len());
}

fn a_damaged_cache_is_mended_and_a_small_one_keeps_its_size() {
    let (user, server) = (User::new(), StandIn::new(""));
    user.run(&server.url, &hcal(GLOBAL_TAG, "sound.arrow")).succeeds();
    let cached = user.cached_payloads();
    let mut bytes = std::fs::read(&cached[0]).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(&cached[0], bytes).unwrap();
    std::fs::write(&cached[1], "").unwrap();
    user.run(&server.url, &hcal(GLOBAL_TAG, "mended.arrow")).succeeds();
    assert_eq!(server.payloads().len(), cached.len() + 2);
    assert_eq!(user.0.digest("mended.arrow"), user.0.digest("sound.arrow"));

    for mebibytes in [0, 1] {
        let other = User::new();
        let mut command = other.command(&server.url, &hcal(GLOBAL_TAG, "small.arrow"));
        command.env("HITFORGE_CACHE_MIB", mebibytes.to_string());
        Ran::of(command).succeeds();
        assert_eq!(other.0.digest("small.arrow"), user.0.digest("sound.arrow"));
        let size: u64 = other.cached_payloads().iter().map(|path| path.metadata().unwrap().len()).sum();
        assert!(size <= mebibytes << 20, "{size}");
    }
}

fn an_export_serves_a_machine_without_a_network() {
    let (user, server) = (User::new(), StandIn::new(""));
    let listed = |source| user.run(&server.url, &format!("conditions list {source}")).succeeds();
    let records = |list: String| list.lines().skip(1).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(records(listed(GLOBAL_TAG)), records(listed("sim/tag.db")));
    assert_eq!(server.payloads(), [""; 0]);

    let export = user.run(&server.url, &format!("conditions export -o folder --only hcal -c {GLOBAL_TAG}"));
    assert!(export.status == 0 && export.err.contains(&server.url), "{}", export.err);
    user.0.run(&hcal("folder", "folder.arrow")).succeeds();
    user.0.run(&hcal("sim/tag.db", "file.arrow")).succeeds();
    assert_eq!(user.0.digest("folder.arrow"), user.0.digest("file.arrow"));
}

fn a_tag_replaces_one_record() {
    let (user, server) = (User::new(), StandIn::new(""));
    let list = user.0.run("conditions list sim/tag.db").succeeds();
    let line = list.lines().find(|line| line.contains("ecal.adc_to_gev")).unwrap();
    let tag = line.split_whitespace().nth(1).unwrap().trim_end_matches(':');
    let rows = |source: &str| {
        let table = user.run(&server.url, &format!("conditions show ecal.adc_to_gev -c {source}")).succeeds();
        table.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(rows(&format!("ecal.adc_to_gev=frontier:{tag}")), rows("sim/tag.db"));
    assert_eq!(server.payloads().len(), 1);
    let wrong = format!("conditions show ecal.pedestals -c ecal.pedestals=frontier:{tag}");
    user.run(&server.url, &wrong).fails(1, &["does not have ecal.pedestals"]);
}

fn a_files_history_tells_its_global_tags() {
    let folder = Folder::empty();
    std::os::unix::fs::symlink(shared("data/releases/cmssw74_mc/step2.root"), folder.path("step2.root"))
        .unwrap();
    let text = folder.run("inspect step2.root").succeeds();
    let processes: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("  Process ")).collect();
    assert_eq!(processes.len(), 2, "{text}");
    assert_eq!(processes[0], "SIM in CMSSW_7_3_0_pre1, with the global tag PRE_LS172_V15");
    assert!(
        processes[1].starts_with("HLT in CMSSW_7_4") && processes[1].ends_with(" MCRUN2_73_V7"),
        "{text}"
    );
    let reco = shared("data/releases/cmssw74_mc/step3.root");
    let text = folder.run(&format!("inspect {}", reco.display())).out;
    assert!(
        text.contains("process RECO in CMSSW_7_4_X_2014-12-29-0200, with the global tag MCRUN2_73_V7"),
        "{text}"
    );
    folder.run("reco step2.root -o hits.arrow").fails(1, &["Try: hitforge reco INPUT -c MCRUN2_73_V7 -o"]);
}

fn a_mistyped_path_or_a_bad_name_never_goes_out() {
    let (user, server) = (User::new(), StandIn::new(""));
    for path in
        ["conditons", "sim/tga.db", "140X_dataRun3_v20.db", "./140X_dataRun3_v20", "ecal.pedestals=my_v2"]
    {
        user.run(&server.url, &reco(path, "hits.arrow")).fails(1, &["No such file"]);
    }
    user.run(&server.url, &reco("frontier:a'b", "hits.arrow")).fails(2, &["no name of a tag"]);
    assert_eq!(server.queries(""), [""; 0]);
    let unknown = reco("140X_dataRun3_v999", "hits.arrow");
    user.run(&server.url, &unknown).fails(1, &["no such file", "no global tag of that name", &server.url]);
}
