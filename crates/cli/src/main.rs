//! The `hitforge` command.

fn main() -> std::process::ExitCode {
    hitforge_cli::run(std::env::args_os(), None).into()
}
