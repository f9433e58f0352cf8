//! A server of HTTP or HTTPS whose every reply a test decides.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    /// The path with the query.
    pub target: String,
    pub headers: Vec<String>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.headers.iter().filter_map(|line| line.split_once(": "));
        fields.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn ranges(&self) -> Vec<Range<usize>> {
        let ends = self.header("Range").unwrap().strip_prefix("bytes=").unwrap().split(',');
        let ends = ends.map(|range| range.split_once('-').unwrap());
        ends.map(|(first, last)| first.parse().unwrap()..last.parse::<usize>().unwrap() + 1).collect()
    }

    /// What a sound server answers.
    pub fn serve(&self, file: &[u8]) -> Reply {
        Reply::parts(file, &self.ranges())
    }
}

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    is_cut: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into(), is_cut: false }
    }

    pub fn redirect(location: &str) -> Self {
        Self::new(307, "").with(&format!("Location: {location}"))
    }

    /// Some ranges of a file, as in RFC 9110, sections 14.6 and 15.3.7.
    pub fn parts(file: &[u8], ranges: &[Range<usize>]) -> Self {
        let size = file.len();
        let ranges =
            ranges.iter().filter(|range| range.start < size).map(|range| range.start..range.end.min(size));
        let field =
            |range: &Range<usize>| format!("Content-Range: bytes {}-{}/{size}", range.start, range.end - 1);
        match &ranges.collect::<Vec<_>>()[..] {
            [] => Self::new(416, "").with(&format!("Content-Range: bytes */{size}")),
            [range] => Self::new(206, &file[range.clone()]).with(&field(range)),
            ranges => {
                let mut body = Vec::new();
                for range in ranges {
                    body.extend(format!("--PART\r\n{}\r\nContent-Type: a/b\r\n\r\n", field(range)).bytes());
                    body.extend(&file[range.clone()]);
                    body.extend(b"\r\n");
                }
                body.extend(b"--PART--\r\n");
                Self::new(206, body).with("Content-Type: multipart/byteranges; boundary=PART")
            }
        }
    }

    pub fn with(mut self, header: &str) -> Self {
        self.headers += &format!("{header}\r\n");
        self
    }

    /// The connection is closed halfway through it.
    pub fn cut(self) -> Self {
        Self { is_cut: true, ..self }
    }

    fn bytes(&self) -> Vec<u8> {
        let Self { status, headers, body, is_cut } = self;
        let head = format!("HTTP/1.1 {status} Mock\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        let mut bytes = [head.as_bytes(), body].concat();
        bytes.truncate(bytes.len() / if *is_cut { 2 } else { 1 });
        bytes
    }
}

/// Makes an authority, `authority.pem` in `folder`, and has it certify 127.0.0.1.
pub fn certify(folder: &Path) -> Arc<ServerConfig> {
    const NEW: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    for rest in [
        "-subj /CN=authority -keyout authority.key -out authority.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let mut command = Command::new("openssl");
        let ran = command.args(NEW.split(' ').chain(rest.split(' '))).current_dir(folder).output();
        let ran = ran.expect("the tests of HTTPS need the program openssl");
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    }
    let certificate = CertificateDer::from_pem_file(folder.join("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    // It takes the only provider that is built.
    #[allow(deprecated)]
    let builder = ServerConfig::builder();
    Arc::new(builder.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap())
}

type Log = Mutex<Vec<Request>>;

pub struct Mock {
    /// The scheme, the host and the port.
    pub origin: String,
    log: Arc<Log>,
}

impl Mock {
    pub fn http(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, Arc::new(answer))
    }

    pub fn https(
        tls: &Arc<ServerConfig>,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::start(Some(tls.clone()), Arc::new(answer))
    }

    fn start(tls: Option<Arc<ServerConfig>>, answer: Arc<dyn Fn(&Request) -> Reply + Send + Sync>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let mock =
            Self { origin: format!("{scheme}://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let shared = (tls, answer, mock.log.clone());
        spawn(move || {
            for stream in listener.incoming().map(Result::unwrap) {
                let (tls, answer, log) = shared.clone();
                stream.set_nodelay(true).unwrap();
                spawn(move || match tls.map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(tls) => converse(StreamOwned::new(tls, stream), &*answer, &log),
                    None => converse(stream, &*answer, &log),
                });
            }
        });
        mock
    }

    /// The address of a file on it.
    pub fn url(&self) -> String {
        format!("{}/events.raw", self.origin)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().clone()
    }
}

fn converse(stream: impl Read + Write, answer: &dyn Fn(&Request) -> Reply, log: &Log) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let lines = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let lines: Vec<_> = lines.collect();
        let Some(target) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let mut log = log.lock().unwrap();
        let request = Request { number: log.len(), target: target.into(), headers: lines[1..].to_vec() };
        log.push(request.clone());
        drop(log);
        let reply = answer(&request);
        stream.get_mut().write_all(&reply.bytes())?;
        stream.get_mut().flush()?;
        if reply.is_cut {
            return Ok(());
        }
    }
}
