//! Seeds the fuzz targets, and runs them one after the other with `cargo fuzz`.

use crate::{Result, in_project, project, run};

/// Each target, and the feature of the fuzz package that it needs.
const TARGETS: [(&str, &str); 11] = [
    ("ecal_dcc", "fragments"),
    ("hcal_uhtr", "fragments"),
    ("hcal_vme", "fragments"),
    ("strip", "fragments"),
    ("frd", "files"),
    ("edm", "files"),
    ("products", "files"),
    ("streamer", "files"),
    ("boost", "conditions"),
    ("text", "conditions"),
    ("frontier", "conditions"),
];

/// Runs the target that `arguments` begin with, or else all. The rest are libFuzzer's options.
pub fn fuzz(arguments: &[&str]) -> Result {
    let (chosen, options) = match arguments {
        [name, options @ ..] if !name.starts_with('-') => (Some(*name), options),
        options => (None, options),
    };
    let targets: Vec<_> = TARGETS.iter().filter(|(name, _)| chosen.is_none_or(|own| own == *name)).collect();
    if targets.is_empty() {
        return Err(format!("the targets are {}", TARGETS.map(|(name, _)| name).join(", ")).into());
    }
    let work = project("target/fuzz");
    run(in_project(env!("CARGO"))
        .args(["run", "--release", "--example", "fuzz_seeds", "--"])
        .arg(work.join("corpus")))?;
    for (target, feature) in targets {
        // The code is safe Rust, so it needs no sanitizer. Debug assertions bring the overflow checks.
        run(in_project(env!("CARGO"))
            .env("RUSTC_BOOTSTRAP", "1")
            .args(["fuzz", "run", "--fuzz-dir", "fuzz/.package", "--sanitizer", "none", "--debug-assertions"])
            .args(["--features", feature, "--target-dir", "target/fuzz", target])
            .arg(work.join("corpus").join(target))
            .args(["--", "-max_total_time=300", "-timeout=30", "-print_final_stats=1"])
            .args(options))?;
    }
    Ok(())
}
