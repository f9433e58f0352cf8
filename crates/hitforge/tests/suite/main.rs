//! The tests that need no outside data. One suite, and one answer, for every device.

#[path = "../support/mod.rs"]
mod support;

mod bad_conditions;
mod conditions;
mod earlier_releases;
mod ecal_chain;
mod ecal_hits;
mod ecal_laser;
mod ecal_multifit;
mod ecal_recovery;
mod ecal_time;
mod ecal_unpack;
mod events;
mod hcal_frames;
mod hcal_hits;
mod hcal_local;
mod hcal_noise;
mod hcal_simulation;
mod hcal_tables;
mod hcal_unpack;
mod inspect;
mod manual;
mod matching;
mod mutations;
mod pedestals;
mod plain;
mod queue;
mod same_bits;
mod simulation;
mod slim;
mod stored;
mod strip;
mod sums;

fn main() -> std::process::ExitCode {
    #[rustfmt::skip]
    let modules = [
        ecal_chain::TESTS,
        ecal_hits::TESTS,
        ecal_laser::TESTS,
        ecal_recovery::TESTS,
        ecal_time::TESTS,
        conditions::TESTS,
        ecal_unpack::cases::TESTS,
        ecal_unpack::checks::TESTS,
        ecal_unpack::properties::TESTS,
        simulation::TESTS,
        hcal_frames::TESTS,
        hcal_simulation::TESTS,
        hcal_hits::cases::TESTS,
        hcal_hits::conditions::TESTS,
        hcal_hits::forward::TESTS,
        hcal_hits::mahi::TESTS,
        hcal_hits::physics::TESTS,
        hcal_local::TESTS,
        hcal_noise::TESTS,
        hcal_tables::TESTS,
        hcal_unpack::TESTS,
        strip::cases::TESTS,
        strip::clusterizer::TESTS,
        strip::faults::TESTS,
        strip::pedestals::TESTS,
        strip::properties::TESTS,
        strip::whole_apvs::TESTS,
        strip::whole_tracker::TESTS,
        ecal_multifit::TESTS,
        ecal_multifit::inputs::TESTS,
        ecal_multifit::options::TESTS,
        ecal_multifit::weights::TESTS,
        bad_conditions::TESTS,
        earlier_releases::TESTS,
        events::TESTS,
        inspect::TESTS,
        manual::TESTS,
        matching::TESTS,
        mutations::TESTS,
        pedestals::cases::TESTS,
        pedestals::closure::TESTS,
        queue::TESTS,
        same_bits::TESTS,
        slim::TESTS,
        stored::TESTS,
        sums::TESTS,
    ];
    support::harness::run(&modules, false)
}
