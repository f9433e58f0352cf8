//! The `hitforge` command.

/// It takes huge pages, and reconstruction reads tables of tens of megabytes at scattered places.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hitforge_cli::run(std::env::args_os(), None).into()
}
