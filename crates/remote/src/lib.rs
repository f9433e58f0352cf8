//! Reads parts of files that lie on a server, over HTTP or XRootD.
//!
//! A name becomes an [`Address`]. Opening that gives a [`File`], which is read like a local one, at any position and by
//! many threads. Each read that has to ask the server costs a round trip. So whoever knows early which bytes it will need
//! [claims](File::claim) them. They then arrive in the background, merged into large requests, and stay in memory as long
//! as the [`Claim`] lives.
//!
//! ```no_run
//! use hitforge_remote::{Address, File};
//!
//! let address = Address::parse("root://127.0.0.1//store/events.root").expect("it is no local name")?;
//! let file = File::open(&address, None)?;
//! let claim = file.claim([100..200, 5000..9000]);
//! let mut bytes = [0; 100];
//! file.read_into(100, &mut bytes)?;
//! drop(claim);
//! file.finish()?;
//! # Ok::<(), hitforge_remote::Error>(())
//! ```

mod address;
mod error;
mod fetcher;
mod file;
mod http;
mod link;
mod pieces;
mod session;
mod xrootd;

pub use address::{Address, without_secrets};
pub use error::Error;
pub use file::File;
pub use link::Version;
pub use pieces::Claim;
