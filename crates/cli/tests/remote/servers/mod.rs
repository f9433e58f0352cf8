//! The servers of the tests. All are on loopback.

mod mock;
pub mod network;
mod relay;
mod xrootd;

pub use mock::{Mock, Reply, Request, certify};
pub use relay::{Line, Relay};
pub use xrootd::Xrootd;
