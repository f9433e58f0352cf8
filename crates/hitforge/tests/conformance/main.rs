//! Compares hitforge with CMSSW's algorithms, on the reference data in the folder that `HITFORGE_TEST_DATA` names.
//! Without that variable the tests are reported as ignored.

#[path = "../support/mod.rs"]
mod support;

mod cmssw74;
mod conddb;
mod conditions;
mod ecal_hits;
mod ecal_multifit;
mod ecal_nominal;
mod ecal_time;
mod ecal_unpack;
mod events;
mod extract;
mod files;
mod for_cmssw;
mod global_tag;
mod hcal_chain;
mod hcal_formats;
mod hcal_hits;
mod hcal_records;
mod hcal_unpack;
mod hcal_windows;
mod local_runs;
mod pedestals;
mod real_reports;
mod releases_ecal;
mod releases_geometry;
mod releases_hcal;
mod releases_products;
mod releases_strip;
mod strip_clusters;
mod strip_conditions;
mod strip_unpack;

fn main() -> std::process::ExitCode {
    #[rustfmt::skip]
    let modules = [
        conddb::TESTS,
        conditions::TESTS,
        global_tag::TESTS,
        ecal_multifit::TESTS,
        hcal_hits::TESTS,
        hcal_chain::TESTS,
        ecal_unpack::TESTS,
        strip_clusters::TESTS,
        strip_conditions::TESTS,
        strip_unpack::TESTS,
        ecal_time::TESTS,
        ecal_hits::TESTS,
        events::TESTS,
        ecal_nominal::TESTS,
        releases_ecal::TESTS,
        releases_geometry::TESTS,
        releases_products::TESTS,
        releases_strip::TESTS,
        files::TESTS,
        extract::TESTS,
        for_cmssw::TESTS,
        hcal_formats::TESTS,
        hcal_records::TESTS,
        hcal_unpack::TESTS,
        hcal_windows::TESTS,
        pedestals::TESTS,
        releases_hcal::TESTS,
        local_runs::TESTS,
        real_reports::TESTS,
    ];
    support::harness::run(&modules, std::env::var_os(support::DATA_VARIABLE).is_none())
}
