//! Runs the command in a folder of its own.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use hitforge::output::HitsFile;
use hitforge_raw::FrdWriter;
use hitforge_sim::{Event, Options, Simulation};
use hitforge_tools::Digest;
use tempfile::TempDir;

/// The number of events in [`simulated`].
pub const EVENTS: u64 = 6;

/// What keeps a command from the GPU and from CMS's service: this is no list of servers.
pub const ISOLATION: [(&str, &str); 2] = [("CUDA_VISIBLE_DEVICES", ""), ("FRONTIER_SERVER", "(none")];

/// A folder with ECAL events and their conditions.
fn simulated() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("simulated-commands");
        let mut command = Command::new(env!("CARGO_BIN_EXE_hitforge"));
        command.args(["simulate", "--detectors=ecal", &format!("--events={EVENTS}"), "-o"]).arg(&folder);
        assert!(command.output().unwrap().status.success());
        folder
    });
    &FOLDER
}

/// A file with CMSSW's products, of those that `write_products.C` beside it describes.
pub fn products(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../raw/tests/fixtures/products").join(name)
}

/// What a command did.
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(mut command: Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Self {
            status: output.status.code().unwrap_or_else(|| panic!("{command:?}: {}\n{err}", output.status)),
            out,
            err,
        }
    }

    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!((self.status, self.err.as_str()), (0, ""));
        self.out
    }

    /// Checks the exit status, and that the message has each of `words`.
    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        assert!(
            words.iter().all(|word| self.err.contains(word)) && !self.err.contains("panicked"),
            "{}",
            self.err
        );
    }
}

/// A working folder.
pub struct Folder(TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the `events.raw` and `conditions` of [`simulated`].
    pub fn new() -> Self {
        let folder = Self::empty();
        std::fs::copy(simulated().join("events.raw"), folder.path("events.raw")).unwrap();
        std::os::unix::fs::symlink(simulated().join("conditions"), folder.path("conditions")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Writes the first events of [`simulated`], after a `change` to each that is told its index.
    pub fn write_events(&self, name: &str, count: usize, change: impl Fn(usize, &mut Event)) {
        let simulation = Simulation::new(Options { hcal: false, strip: false, ..Options::default() });
        let mut writer = FrdWriter::new(File::create(self.path(name)).unwrap()).unwrap();
        for (index, mut event) in simulation.events(0..count as u64).into_iter().enumerate() {
            change(index, &mut event);
            writer.write_event(event.id, &event.fragments).unwrap();
        }
        writer.finish().unwrap();
    }

    /// Writes an output for a later job to replace, and gives its bytes.
    pub fn write_earlier(&self, name: &str) -> Vec<u8> {
        let earlier = Self::new();
        earlier.reco(&format!("events.raw --events 0 -o {name}")).succeeds();
        self.write(name, earlier.read(name));
        earlier.read(name)
    }

    /// Writes an event for each run, as real data unless the run is 1.
    pub fn write_runs(&self, name: &str, runs: &[u32]) {
        self.write_events(name, runs.len(), |index, event| {
            event.id.run = runs[index];
            event.id.is_real = runs[index] != 1;
        });
    }

    /// The names in it, hidden ones too.
    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The command with these arguments, which hold no spaces of their own. It sees no GPU.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hitforge"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).envs(ISOLATION);
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(self.command(arguments))
    }

    /// The command after some lines of shell, which set its limits.
    pub fn command_after(&self, limits: &str, arguments: &str) -> Command {
        // Tests that run in the background inherit ignored signals.
        let mut shell = Command::new("env");
        shell.args(["--default-signal", "sh", "-c", &format!("{limits}; exec \"$0\" {arguments}")]);
        shell.arg(env!("CARGO_BIN_EXE_hitforge"));
        shell.current_dir(self.0.path()).envs(ISOLATION);
        shell
    }

    pub fn run_after(&self, limits: &str, arguments: &str) -> Ran {
        Ran::of(self.command_after(limits, arguments))
    }

    /// Reconstructs the ECAL with the simulation's conditions.
    pub fn reco(&self, arguments: &str) -> Ran {
        self.run(&format!("reco {arguments} --detectors ecal -c conditions"))
    }

    pub fn open(&self, name: &str) -> HitsFile {
        HitsFile::open(&self.path(name)).unwrap()
    }

    /// The number of events in an output, and their digest.
    pub fn digest(&self, name: &str) -> (u64, Digest) {
        let (mut events, mut digest) = (0, Digest::default());
        for table in self.open(name).tables(|_| true).map(Result::unwrap) {
            events += table.num_rows() as u64;
            digest.add(&table);
        }
        (events, digest)
    }
}
