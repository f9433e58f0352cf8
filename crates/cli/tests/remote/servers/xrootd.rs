//! A real XRootD server, which speaks its own protocol and HTTP on one port.

use std::fs::{self, File, Permissions};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::network;

/// Nothing else listens in our own network, but on the high ports that the system hands out.
static NEXT_PORT: AtomicU16 = AtomicU16::new(1094);
const START_UP: Duration = Duration::from_secs(60);

pub struct Xrootd {
    pub port: u16,
    process: Child,
    folder: TempDir,
}

impl Xrootd {
    pub fn is_available() -> bool {
        network::is_own() && Command::new("xrootd").arg("-v").output().is_ok()
    }

    /// Serves an empty `/store`, with some more lines of `configuration`.
    pub fn start(configuration: &str) -> Self {
        assert!(network::is_own());
        let port = NEXT_PORT.fetch_add(1, Relaxed);
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        // It refuses to run as root.
        for (name, mode) in [("", 0o755), ("store", 0o755), ("run", 0o777)] {
            fs::create_dir_all(root.join(name)).unwrap();
            fs::set_permissions(root.join(name), Permissions::from_mode(mode)).unwrap();
        }
        let common = format!(
            "all.export /store r/o\noss.localroot {}\nxrd.protocol http:{port} libXrdHttp.so",
            root.display()
        );
        fs::write(root.join("configuration"), format!("{common}\n{configuration}\n")).unwrap();
        let log = File::create(root.join("log")).unwrap();
        let mut command = Command::new("xrootd");
        command.args(["-R", "nobody", "-I", "v4", "-p", &port.to_string()]).current_dir(root.join("run"));
        for (option, name) in [("-a", "run"), ("-s", "run/pid"), ("-c", "configuration")] {
            command.arg(option).arg(root.join(name));
        }
        command.env("XRDNET_IDENTITY", "localhost").stdout(log.try_clone().unwrap()).stderr(log);
        let mut server = Self { port, process: command.spawn().unwrap(), folder };
        server.wait_until_it_listens();
        server
    }

    fn wait_until_it_listens(&mut self) {
        let began = Instant::now();
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() {
            let is_hopeless = self.process.try_wait().unwrap().is_some() || began.elapsed() > START_UP;
            assert!(!is_hopeless, "{}", fs::read_to_string(self.folder.path().join("log")).unwrap());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Where `/store/NAME` lies on the disk.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("store").join(name)
    }

    /// Serves a copy of `file` as `/store/NAME`.
    pub fn add(&self, name: &str, file: &Path) {
        fs::copy(file, self.path(name)).unwrap();
        fs::set_permissions(self.path(name), Permissions::from_mode(0o644)).unwrap();
    }

    /// The addresses of `/store/NAME` behind a port, by both protocols.
    pub fn addresses(port: u16, name: &str) -> [String; 2] {
        [format!("root://127.0.0.1:{port}//store/{name}"), format!("http://127.0.0.1:{port}/store/{name}")]
    }
}

impl Drop for Xrootd {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
