//! Runs a job, and prints each event's most energetic hit in the ECAL's barrel.
//!
//! ```text
//! cargo run --release -p hitforge --example reconstruct
//! cargo run --release -p hitforge --example reconstruct -- RAW.root 106X_dataRun2_v37
//! ```
//!
//! With no arguments it first simulates a few events.

use std::error::Error;
use std::ops::ControlFlow;
use std::path::Path;

use hitforge::conditions::{Source, Sources};
use hitforge::hits::{EcalHits, Table};
use hitforge::raw::Input;
use hitforge::{DetectorId, Device, Job, Reconstruction, Settings};
use hitforge_sim::{CONDITIONS_FOLDER, EVENTS_FILE, Options, Simulation};

fn main() -> Result<(), Box<dyn Error>> {
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [events, conditions] => reconstruct(events.as_ref(), Source::parse(conditions)?),
        [] => {
            let folder = tempfile::tempdir()?;
            let simulation = Simulation::new(Options { hcal: false, strip: false, ..Options::default() });
            simulation.write(folder.path(), 3, |_| ControlFlow::Continue(()))?;
            reconstruct(&folder.path().join(EVENTS_FILE), Source::path(folder.path().join(CONDITIONS_FOLDER)))
        }
        _ => Err("give an event file and its conditions, or nothing".into()),
    }
}

fn reconstruct(events: &Path, conditions: Source) -> Result<(), Box<dyn Error>> {
    let settings = Settings { detectors: vec![DetectorId::Ecal], ..Settings::default() };
    let fill_nominal = false;
    let reconstruction = Reconstruction::new(settings, Sources::open([conditions], fill_nominal)?)?;
    let job = Job::new(Input::resolve([events])?, reconstruction, Device::auto());

    // The stream gives Arrow tables, each with a few events.
    for table in job.stream()? {
        let barrel = Table::<EcalHits>::of(&table?, "RecHitEB")?;
        let hits = barrel.columns();
        for rows in barrel.events() {
            let count = rows.len();
            match rows.max_by(|&a, &b| hits.energy[a].total_cmp(&hits.energy[b])) {
                Some(top) => println!(
                    "{count} hits; the largest has {:.1} GeV at {:.1} ns",
                    hits.energy[top], hits.time[top]
                ),
                None => println!("no hits"),
            }
        }
    }
    Ok(())
}
