//! Servers and proxies that fail, and the settings that name them.

use std::net::TcpListener;

use super::support::{DEAD, GLOBAL_TAG, StandIn, User};
use crate::support::Ran;

pub const TESTS: &[crate::Test] = crate::tests![
    a_fault_that_passes_is_retried,
    a_fault_that_stays_means_the_next_server_or_an_error,
    proxies_are_tried_in_order,
    a_sites_file_names_the_servers,
    without_a_network_the_message_says_what_to_do,
];

const FAULTS: [(&str, &str); 4] = [("md5", "MD5"), ("503", "503"), ("error", "ORA-03113"), ("cut", "failed")];

fn show() -> String {
    format!("conditions show ecal.adc_to_gev -c {GLOBAL_TAG}")
}

fn export() -> String {
    format!("conditions export -o folder --only ecal.adc_to_gev -c {GLOBAL_TAG}")
}

fn a_fault_that_passes_is_retried() {
    let expected = User::new().run(&StandIn::new("").url, &show()).succeeds();
    for (fault, _) in FAULTS {
        for (query, form) in [("GLOBAL_TAG_MAP", ""), ("DISTINCT", "--keepalive"), ("STREAMER_INFO", "")] {
            let server = StandIn::new(&format!("--fault {fault} --match {query} --times 1 {form}"));
            assert_eq!(User::new().run(&server.url, &show()).succeeds(), expected);
            assert_eq!(server.queries(query).len(), 2, "{fault} in {query}");
        }
    }
}

fn a_fault_that_stays_means_the_next_server_or_an_error() {
    let sound = StandIn::new("");
    for (fault, cause) in FAULTS {
        let (user, broken) = (User::new(), StandIn::new(&format!("--fault {fault} --match STREAMER_INFO")));
        let job = format!("reco sim/events.raw --detectors hcal -c {GLOBAL_TAG} -o hits.arrow");
        user.run(&broken.url, &job).fails(1, &[cause, &broken.url, "Try again later"]);
        assert!(user.cached_payloads().is_empty() && !user.0.path("hits.arrow").exists());
        let summary =
            user.run(&format!("(serverurl={})(serverurl={})", broken.url, sound.url), &job).succeeds();
        assert!(summary.contains(&sound.url), "{summary}");
    }
}

fn proxies_are_tried_in_order() {
    let server = StandIn::new("");
    let (url, proxy) = (&server.url, server.host());
    let through = format!("through the proxy {}", proxy.strip_prefix("http://").unwrap());
    let route = |servers: &str, proxy: &str| {
        let user = User::new();
        let mut command = user.command(servers, &export());
        command.env("FRONTIER_PROXY", proxy);
        let ran = Ran::of(command);
        (ran.status, ran.err.contains(&through))
    };
    assert_eq!(route(&format!("{DEAD}/FrontierProd"), proxy), (0, true));
    assert_eq!(route(&format!("(serverurl={DEAD}/FrontierProd)(backupproxyurl={proxy})"), DEAD), (0, true));
    assert_eq!(route(url, DEAD), (0, false));
    assert_eq!(route(&format!("(serverurl={url})(failovertoserver=no)"), DEAD), (1, false));
    assert_eq!(route(&format!("(serverurl={url})(backupproxyurl={DEAD})"), ""), (1, false));
}

fn a_sites_file_names_the_servers() {
    let (user, server) = (User::new(), StandIn::new(""));
    std::fs::create_dir_all(user.0.path("site/JobConfig")).unwrap();
    // The proxy takes any server's requests, so that nothing leaves the machine even if the file is not read.
    let site = format!(
        r#"<site-local-config><site name="T2"><calib-data><frontier-connect>
          <!-- <server url="{DEAD}/old"/> --> <load balance="proxies"/>
          <server url="{DEAD}/FrontierInt"/>
        </frontier-connect></calib-data></site></site-local-config>"#
    );
    user.0.write("site/JobConfig/site-local-config.xml", site);
    let mut command = user.command("", &export());
    command.env("SITECONFIG_PATH", "site").env("FRONTIER_PROXY", server.host());
    let ran = Ran::of(command);
    assert!(ran.status == 0 && ran.err.contains(&format!("from {DEAD}/FrontierProd through")), "{}", ran.err);
}

fn without_a_network_the_message_says_what_to_do() {
    let user = User::new();
    let advice = ["cannot be reached", "FRONTIER_SERVER", "hitforge conditions export"];
    user.run(&format!("{DEAD}/FrontierProd"), &show()).fails(1, &advice);
    user.run("(serverurl=", &show()).fails(2, &["FRONTIER_SERVER", "a list like"]);

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let servers =
        format!("(serverurl=http://{}/FrontierProd)(readtimeoutsecs=1)", silent.local_addr().unwrap());
    user.run(&servers, &show()).fails(1, &["timeout"]);
}
