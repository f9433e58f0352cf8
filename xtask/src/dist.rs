//! Builds the wheel and the command for users' machines, whose C library may be older than this one's.

use std::path::Path;
use std::{env, fs};

use crate::{Result, in_project, project, python, run};

/// That of AlmaLinux 8, and of the wheels' policy `manylinux_2_28` (PEP 600). Zig links against its symbols.
const GLIBC: &str = "2.28";

/// Leaves both in `dist/`.
pub fn build() -> Result {
    let interpreter = python::environment(&project("target/dist-tools"), "dist")?;
    let tools = interpreter.parent().ok_or("the environment has no folder")?;
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([tools.to_owned()].into_iter().chain(env::split_paths(&path)))?;
    let tool = |name: &str| {
        let mut command = in_project(tools.join(name));
        command.env("PATH", &path).env("CARGO_TARGET_DIR", project("target/dist"));
        command
    };
    let target = format!("{}-unknown-linux-gnu", env::consts::ARCH);

    // maturin refuses a library that needs a later symbol than the policy has.
    let policy = format!("manylinux_{}", GLIBC.replace('.', "_"));
    let wheel =
        ["build", "--release", "--zig", "--out", "dist", "--target", &target, "--compatibility", &policy];
    run(tool("maturin").args(wheel))?;

    let command =
        ["zigbuild", "--locked", "--release", "--bin", "hitforge", "--target", &format!("{target}.{GLIBC}")];
    run(tool("cargo-zigbuild").args(command))?;
    let name = format!("dist/hitforge-{}-linux-{}", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    let built = Path::new("target/dist").join(target).join("release/hitforge");
    fs::copy(project("").join(built), project(&name))?;
    println!("Wrote {name}");
    Ok(())
}
