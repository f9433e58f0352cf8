//! Tests and checks the Python package, in a virtual environment under `target/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, in_project, project, run};

/// The pip that can install a group of `pyproject.toml`.
const PIP: &str = "pip>=25.1";

/// Whether there is a Python that the package supports.
pub fn is_available() -> bool {
    let is_recent =
        Command::new("python3").args(["-c", "import sys; sys.exit(sys.version_info < (3, 11))"]).status();
    is_recent.is_ok_and(|status| status.success())
}

/// Runs Python's tests on a wheel.
pub fn test() -> Result {
    run(&mut module(&install()?, "pytest"))
}

/// Runs ruff on all Python, and mypy on the package.
pub fn lint() -> Result {
    let python = tools()?;
    run(module(&python, "ruff").arg("check"))?;
    run(module(&python, "ruff").args(["format", "--check"]))?;
    run(&mut module(&python, "mypy"))
}

/// Puts a package's files in a folder, unless they are there.
pub fn install_in(folder: &Path, package: &str) -> Result {
    if folder.exists() {
        return Ok(());
    }
    run(pip_install(Path::new("python3")).args(["--no-deps", package, "--target"]).arg(folder))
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

fn tools() -> Result<PathBuf> {
    environment(&project("target/python"), "dev")
}

/// Makes an environment with a group of `pyproject.toml`, and gives its interpreter.
pub fn environment(folder: &Path, group: &str) -> Result<PathBuf> {
    let python = folder.join("bin/python");
    if !python.exists() {
        run(module(Path::new("python3"), "venv").arg("--clear").arg(folder))?;
    }
    run(pip_install(&python).arg(PIP))?;
    run(pip_install(&python).args(["--group", group]))?;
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
