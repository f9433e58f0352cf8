//! Why a remote file cannot be read.

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a remote file cannot be read. No text quotes an address, a token or a server's reply, which may all hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no way to the server.
    #[error(
        "cannot reach the server: {0}. Check the address and the network. For a machine without one, copy the file to it first"
    )]
    Unreachable(String),
    /// The connection broke, or the server had trouble, however often it was tried.
    #[error("the transfer failed again and again: {0}. Try later, or another server")]
    Interrupted(String),
    #[error("the server has no such file")]
    NotFound,
    /// The server wants credentials, or other ones. The text says what to do.
    #[error("the server refuses access: {0}")]
    Denied(String),
    #[error("it was changed on the server while it was being read")]
    Changed,
    /// The address, the server or this machine does not do. The text says why, and what to do.
    #[error("{0}")]
    Unusable(String),
}
