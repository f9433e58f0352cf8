//! Checks that old and current DuckDB, polars and pyarrow read our Parquet files rightly.
//!
//! Each file has a twin in Arrow's format, and every value must be the twin's.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use crate::{Result, in_project, project, python, run};

/// In `pyproject.toml`.
const GROUPS: [&str; 2] = ["old-readers", "current-readers"];
const EVERYTHING: &str = "--keep=digis,uncalibrated,candidates";

pub fn check() -> Result {
    // With the whole workspace, nothing is compiled again after the tests.
    let build = ["build", "--locked", "--release", "--workspace", "--bin=hitforge", "--example=samples"];
    run(in_project(env!("CARGO")).args(build))?;
    let folder = project("target/readers/files");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    run(in_project(project("target/release/examples/samples")).arg(&folder))?;
    write_outputs(&folder)?;

    for group in GROUPS {
        let python = python::environment(&folder.with_file_name(group), group)?;
        run(in_project(python).arg("xtask/readers/compare.py").arg(&folder))?;
    }
    Ok(fs::remove_dir_all(&folder)?)
}

fn write_outputs(folder: &Path) -> Result {
    let hitforge = |arguments: &str| {
        let mut command = in_project(project("target/release/hitforge"));
        run(command.current_dir(folder).args(arguments.split_whitespace()).stdout(Stdio::null()))
    };
    // Row groups grow with the job, and with 12 events on one thread the last have several.
    hitforge("simulate -o standard --events=12")?;
    hitforge("simulate -o heavy-ion --events=1 --occupancy=heavy-ion")?;
    hitforge("simulate -o empty --events=40 --occupancy=empty")?;
    run(in_project("python3").arg("xtask/readers/damage.py").arg(folder.join("standard/events.raw")))?;

    let slim =
        "--columns=RecHitEB.eta,SiStripCluster.adcs --cut=RecHitEB.energy>1 --cut=SiStripCluster.size>9";
    let jobs = [
        ("hits", "standard", "reco".into()),
        ("digis", "standard", format!("reco --events=3 {EVERYTHING}")),
        ("no-event", "standard", "reco --events=0".into()),
        ("large-event", "heavy-ion", format!("reco {EVERYTHING}")),
        ("empty-events", "empty", format!("reco {EVERYTHING}")),
        ("slim", "standard", format!("reco {slim}")),
        ("sums", "standard", "sum --events=3 --by=lumi".into()),
    ];
    for (name, input, command) in jobs {
        for format in ["parquet", "arrow"] {
            hitforge(&format!(
                "{command} {input}/events.raw -c {input}/conditions --threads=1 -o {name}.{format}"
            ))?;
        }
    }
    Ok(())
}
