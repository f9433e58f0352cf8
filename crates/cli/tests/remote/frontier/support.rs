//! The servers of these tests, and the command with a cache and settings of its own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};

use tempfile::NamedTempFile;

use crate::support::{Folder, Ran};
use crate::xrootd::DATA_VARIABLE;

pub const GLOBAL_TAG: &str = "140X_mcRun3_2024_realistic_v26";

pub fn shared(path: &str) -> PathBuf {
    Path::new(&std::env::var_os(DATA_VARIABLE).unwrap()).join("..").join(path)
}

pub fn python() -> Command {
    Command::new(std::env::var_os("HITFORGE_TEST_PYTHON").unwrap_or("python3".into()))
}

fn script(path: &str) -> Command {
    let mut command = python();
    command.arg(shared(path));
    command
}

/// A simulation of the whole detector. Its `tag.db` has its constants as [`GLOBAL_TAG`], from the independent writer.
pub fn simulation() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("simulated-frontier");
        _ = std::fs::remove_dir_all(&folder);
        let ran = Folder::empty().command("simulate --events 8 -o").arg(&folder).output().unwrap();
        assert!(ran.status.success());
        let mut writer = script("conddb/make-global-tag");
        writer.args(["conditions", "tag.db", "--name", GLOBAL_TAG]).current_dir(&folder);
        assert!(writer.output().unwrap().status.success());
        folder
    });
    &FOLDER
}

/// A user's folder, with the [`simulation`] as `sim`.
pub struct User(pub Folder);

impl User {
    pub fn new() -> Self {
        let folder = Folder::empty();
        std::os::unix::fs::symlink(simulation(), folder.path("sim")).unwrap();
        Self(folder)
    }

    pub fn command(&self, servers: &str, arguments: &str) -> Command {
        // Unlike the real servlet, the stand-in is silent while it packs a large payload.
        let patient =
            servers.starts_with("http:").then(|| format!("(serverurl={servers})(readtimeoutsecs=300)"));
        let servers = patient.as_deref().unwrap_or(servers);
        let mut command = self.0.command(arguments);
        command.env("FRONTIER_SERVER", servers).env("XDG_CACHE_HOME", self.0.path("cache"));
        command.env_remove("FRONTIER_PROXY").env_remove("HITFORGE_CACHE_MIB");
        command
    }

    pub fn run(&self, servers: &str, arguments: &str) -> Ran {
        Ran::of(self.command(servers, arguments))
    }

    pub fn cached_payloads(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.0.path("cache/hitforge/payloads")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect()
    }
}

/// The script `frontier/serve`, over the [`simulation`]'s global tag.
pub struct StandIn {
    pub url: String,
    process: Child,
    log: NamedTempFile,
}

impl StandIn {
    pub fn new(options: &str) -> Self {
        Self::over(&simulation().join("tag.db"), options)
    }

    pub fn over(database: &Path, options: &str) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = script("frontier/serve");
        command.arg(database).args(options.split_whitespace());
        let mut process = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url, process, log }
    }

    /// Its address as a proxy.
    pub fn host(&self) -> &str {
        self.url.strip_suffix("/FrontierProd").unwrap()
    }

    /// The queries so far that have this text.
    pub fn queries(&self, text: &str) -> Vec<String> {
        let log = std::fs::read_to_string(self.log.path()).unwrap();
        let queries = log.lines().filter_map(|line| line.split('\t').nth(3));
        queries.filter(|query| query.contains(text)).map(str::to_owned).collect()
    }

    pub fn payloads(&self) -> Vec<String> {
        self.queries("STREAMER_INFO")
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// A server that gives these replies to its first requests, the last to all others, and keeps the requests. An empty
/// reply drops the connection.
pub struct Replay {
    pub url: String,
    pub requests: mpsc::Receiver<String>,
}

impl Replay {
    pub fn new(replies: Vec<Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/FrontierProd", listener.local_addr().unwrap());
        let (keep, requests) = mpsc::channel();
        std::thread::spawn(move || {
            let mut replies = replies.iter().chain(replies.last().into_iter().cycle());
            for connection in listener.incoming().map(Result::unwrap) {
                let mut lines = BufReader::new(&connection).lines().map_while(Result::ok).peekable();
                while lines.peek().is_some() {
                    let request: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
                    _ = keep.send(request.join("\n"));
                    let reply = replies.next().unwrap();
                    _ = (&connection).write_all(reply);
                    if reply.is_empty() || String::from_utf8_lossy(reply).contains("Connection: close") {
                        break;
                    }
                }
            }
        });
        Self { url, requests }
    }
}

/// An address that refuses connections: no program may take port 1 without privileges, and none does.
pub const DEAD: &str = "http://127.0.0.1:1";
