//! Commands on a global tag's name, beside the same on its file.

use std::collections::BTreeSet;
use std::process::Stdio;

use crate::servers::{GLOBAL_TAG, StandIn, User};
use crate::support::Ran;

crate::tests![
    a_name_gives_the_files_hits_and_a_second_job_fetches_no_payload,
    only_what_the_job_needs_is_fetched,
    jobs_at_once_fetch_each_payload_once,
    a_damaged_cache_is_mended_and_a_small_one_keeps_its_size,
    an_export_serves_a_machine_without_a_network,
    a_tag_replaces_one_record,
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
