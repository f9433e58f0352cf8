//! Routine chores of the project: `cargo xtask CHORE`.

mod budget;
mod dist;
mod fuzz;
mod gpu;
mod ptx;
mod python;
mod readers;
mod test;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: cargo xtask CHORE

  test           run Rust's tests, build the wheel, and run Python's tests on it
  lint-python    check the Python code with ruff and mypy
  readers        check that old and current DuckDB, polars and pyarrow read our Parquet files rightly
  dist           build a wheel and the command into dist/, for Linux with glibc 2.28 or later
  fuzz [TARGET]  fuzz each parser, or one, for five minutes (needs cargo-fuzz)
  ptx            compile the kernels for the GPU, and update crates/cuda/kernels.ptx.zst
  ptx --check    fail if that file is not what the source compiles to, or if clippy warns
  ptx --budget   print each kernel's registers and stack, and fail if one is over its budget
  gpu            run the tests on a GPU, and print the SHA-256 of the PTX that passed
  gpu --check    say whether crates/cuda/verified.toml has that of the committed PTX";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let done = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] => test::all(),
        ["lint-python"] => python::lint(),
        ["readers"] => readers::check(),
        ["dist"] => dist::build(),
        ["fuzz", ref arguments @ ..] => fuzz::fuzz(arguments),
        ["ptx"] => ptx::update(),
        ["ptx", "--check"] => ptx::check(),
        ["ptx", "--budget"] => budget::check(),
        ["gpu"] => gpu::test(),
        ["gpu", "--check"] => gpu::check(),
        _ => Err(USAGE.into()),
    };
    done.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// A path within the project.
fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// A command that runs in the project's root.
fn in_project(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(project("."));
    command
}

/// Runs a command, which must succeed.
fn run(command: &mut Command) -> Result {
    let program = command.get_program().display().to_string();
    match command.status().map_err(|error| format!("cannot run {program}: {error}"))? {
        status if status.success() => Ok(()),
        status => Err(format!("{program} failed: {status}").into()),
    }
}
