//! Runs the tests on a GPU, and keeps track of which GPU code has passed them.

use std::fs;

use sha2::{Digest, Sha256};

use crate::{Result, in_project, project, ptx, run};

const VERIFIED: &str = "crates/cuda/verified.toml";
const KEY: &str = "ptx_sha256";

/// Runs the `@cuda` tests, which then fail without a card, and gives the line for [`VERIFIED`].
pub fn test() -> Result {
    if std::env::var_os("HITFORGE_TEST_DATA").is_none() {
        return Err("set HITFORGE_TEST_DATA, or the conformance tests would be passed over".into());
    }
    let tests = ["--test", "suite", "--test", "conformance", "--", "@cuda"];
    let mut cargo = in_project(env!("CARGO"));
    run(cargo
        .args(["test", "--locked", "--release", "--workspace"])
        .args(tests)
        .env("HITFORGE_TEST_GPU", "1"))?;
    println!(
        "The tests passed. Put this in {VERIFIED}, with the card and the driver:\n{KEY} = \"{}\"",
        digest()?
    );
    Ok(())
}

/// Says whether the committed GPU code is the one that last passed. Most machines cannot mend that, so it does not fail.
pub fn check() -> Result {
    let verified: toml::Table = fs::read_to_string(project(VERIFIED))?.parse()?;
    let digest = digest()?;
    if verified.get(KEY).and_then(toml::Value::as_str) == Some(&digest) {
        println!("{VERIFIED} is current");
    } else {
        println!(
            "warning: {VERIFIED} is stale. The PTX {digest} has not run on a GPU: run `cargo xtask gpu` on one"
        );
    }
    Ok(())
}

/// The SHA-256 of the uncompressed PTX.
fn digest() -> Result<String> {
    Ok(Sha256::digest(ptx::committed()?).iter().map(|byte| format!("{byte:02x}")).collect())
}
