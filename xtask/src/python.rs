//! Tests and checks the Python package, in a virtual environment under `target/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, project, run};

/// The pip that can install a group of `pyproject.toml`.
const PIP: &str = "pip>=25.1";

/// Runs Rust's tests, and then Python's on a wheel.
pub fn test() -> Result {
    let is_recent =
        Command::new("python3").args(["-c", "import sys; sys.exit(sys.version_info < (3, 11))"]).status();
    let has_python = is_recent.is_ok_and(|status| status.success());
    // With the whole workspace the dependencies get the features that the wheel needs, and so are compiled once.
    let packages = if has_python { &["--workspace"][..] } else { &[] };
    run(in_project(env!("CARGO")).args(["test", "--locked", "--release"]).args(packages))?;
    if !has_python {
        println!("The Python tests were skipped: they need python3, in version 3.11 or later.");
        return Ok(());
    }
    run(&mut module(&install()?, "pytest"))
}

/// Runs ruff on all Python, and mypy on the package.
pub fn lint() -> Result {
    let python = tools()?;
    run(module(&python, "ruff").arg("check"))?;
    run(module(&python, "ruff").args(["format", "--check"]))?;
    run(&mut module(&python, "mypy"))
}

fn in_project(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(project("."));
    command
}

fn module(python: &Path, name: &str) -> Command {
    let mut command = in_project(python);
    command.args(["-m", name]);
    command
}

fn pip_install(python: &Path) -> Command {
    let mut command = module(python, "pip");
    command.args(["install", "--quiet", "--no-compile"]);
    command
}

/// Makes the environment with the pinned tools, and gives its interpreter.
fn tools() -> Result<PathBuf> {
    let (folder, python) = (project("target/python"), project("target/python/bin/python"));
    if !python.exists() {
        run(module(Path::new("python3"), "venv").arg("--clear").arg(folder))?;
    }
    run(pip_install(&python).arg(PIP))?;
    run(pip_install(&python).args(["--group", "dev"]))?;
    Ok(python)
}

/// Builds the wheel into `target/wheels`, and installs it in the environment.
fn install() -> Result<PathBuf> {
    let (python, wheels) = (tools()?, project("target/wheels"));
    if wheels.exists() {
        fs::remove_dir_all(&wheels)?;
    }
    run(module(&python, "maturin").args(["build", "--release", "--out"]).arg(&wheels))?;
    let wheel = fs::read_dir(&wheels)?.next().ok_or("maturin built no wheel")??.path();
    run(pip_install(&python).args(["--force-reinstall", "--no-deps"]).arg(&wheel))?;
    run(pip_install(&python).arg(&wheel))?;
    Ok(python)
}
