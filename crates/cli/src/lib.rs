//! The `hitforge` command: arguments in, messages out. It is a library so that the Python package can install it too.

mod arguments;
mod bench;
mod compare;
mod conditions;
mod demo;
mod extract;
mod failure;
mod inspect;
mod limits;
mod pedestals;
mod preset;
mod printable;
mod reco;
mod report;
mod signals;
mod simulate;
mod sum;
mod terminal;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser};
use hitforge::output::RootLibrary;

pub use crate::printable::printable;

/// The Python package gets it too. It takes huge pages, which suit tables of tens of megabytes that are read at scattered
/// places, and it keeps what one batch frees for the next.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DONE: u8 = 0;
const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;

/// What a command gives: its exit status, or why it failed.
type Result<T = u8> = hitforge::Result<T>;

/// Reconstructs the RAW data of the CMS detector: ECAL and HCAL rechits and silicon-strip clusters.
#[derive(Parser)]
#[command(name = "hitforge", version, after_help = "Start with: hitforge demo")]
enum Command {
    Demo(demo::Demo),
    Simulate(simulate::Simulate),
    Reco(reco::Reco),
    Sum(sum::Sum),
    Extract(extract::Extract),
    Pedestals(pedestals::Pedestals),
    Inspect(inspect::Inspect),
    #[command(subcommand)]
    Conditions(conditions::Conditions),
    Compare(compare::Compare),
    Report(report::Report),
    Bench(bench::Bench),
    Preset(preset::PrintPreset),
    /// Print the script that completes hitforge's arguments in a shell
    #[command(after_help = "Example:\n  source <(hitforge completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, root: Option<RootLibrary>) -> Result {
        match self {
            Self::Demo(command) => command.run(),
            Self::Simulate(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Reco(command) => command.run(root),
            Self::Sum(command) => command.run(),
            Self::Extract(command) => command.run(root),
            Self::Pedestals(command) => command.run(),
            Self::Conditions(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Preset(command) => command.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "hitforge", &mut script);
                std::io::stdout().write_all(&script).map_err(failure::system)?;
                Ok(DONE)
            }
        }
    }
}

/// Runs the command line, whose first argument is the program's name. It returns the exit status: 0 when done, 1 when
/// failed, and 2 for wrong usage. Without `root`, it writes no ROOT files.
pub fn run(arguments: impl IntoIterator<Item = OsString>, root: Option<RootLibrary>) -> u8 {
    let arguments = Vec::from_iter(arguments);
    let command = match Command::try_parse_from(&arguments) {
        Ok(command) => command,
        // It may quote a file's name, from a pattern that the shell expanded.
        Err(message) if message.use_stderr() => {
            let message = message.to_string();
            terminal::note(message.trim_end());
            if message.contains("\n  <INPUT>")
                && arguments.iter().any(|word| word == "-c" || word == "--conditions")
            {
                terminal::note(
                    "All the names after -c are taken for conditions, so put the inputs before it.",
                );
            }
            return WRONG_USAGE;
        }
        Err(help) => {
            let _ = help.print();
            return DONE;
        }
    };
    signals::listen().and_then(|()| limits::within(|| command.run(root))).unwrap_or_else(failure::tell)
}
