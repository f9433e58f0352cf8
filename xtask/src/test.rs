//! Runs Rust's tests, and then Python's.

use crate::{Result, in_project, python, run};

pub fn all() -> Result {
    let has_python = python::is_available();
    // With the whole workspace the dependencies get the features that the wheel needs, and so are compiled once.
    let packages = if has_python { &["--workspace"][..] } else { &[] };
    run(in_project(env!("CARGO")).args(["test", "--locked", "--release"]).args(packages))?;
    if !has_python {
        println!("The Python tests were skipped: they need python3, in version 3.11 or later.");
        return Ok(());
    }
    python::test()
}
