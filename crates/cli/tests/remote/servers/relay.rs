//! Stands between a client and a server as a network does: it delays and breaks connections. It also counts the bytes.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Line {
    /// Is added to each request.
    pub delay: Duration,
    /// Is told the bytes that the server had sent in all before and with its latest, and says whether to break the connection.
    pub breaks: Option<Box<dyn Fn(u64, u64) -> bool + Send + Sync>>,
}

pub struct Relay {
    pub port: u16,
    bytes: Arc<AtomicU64>,
}

impl Relay {
    pub fn to(server_port: u16, line: Line) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), bytes: Arc::default() };
        let shared = (Arc::new(line), relay.bytes.clone());
        spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { return };
                [&client, &server].iter().for_each(|end| end.set_nodelay(true).unwrap());
                let (line, bytes) = shared.clone();
                pass_requests(client.try_clone().unwrap(), server.try_clone().unwrap(), line.delay);
                spawn(move || pass_replies(server, client, &line, &bytes));
            }
        });
        relay
    }

    /// All that the server has sent, with the protocol's own headers.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}

/// One request's delay does not add to that of the next on the same connection.
fn pass_requests(mut client: TcpStream, mut server: TcpStream, delay: Duration) {
    let (sender, receiver) = mpsc::channel();
    spawn(move || {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(count @ 1..) = client.read(&mut buffer) {
            _ = sender.send((Instant::now() + delay, buffer[..count].to_vec()));
        }
    });
    spawn(move || {
        for (due, bytes) in receiver {
            sleep(due.saturating_duration_since(Instant::now()));
            _ = server.write_all(&bytes);
        }
        _ = server.shutdown(Shutdown::Both);
    });
}

fn pass_replies(mut server: TcpStream, mut client: TcpStream, line: &Line, bytes: &AtomicU64) {
    let mut buffer = vec![0; BUFFER_BYTES];
    while let Ok(count @ 1..) = server.read(&mut buffer) {
        let before = bytes.fetch_add(count as u64, Relaxed);
        let breaks = line.breaks.as_ref().is_some_and(|breaks| breaks(before, before + count as u64));
        if breaks || client.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    _ = client.shutdown(Shutdown::Both);
}
