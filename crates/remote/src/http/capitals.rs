//! Spells the names of a request's headers as `Range` and `Authorization`.
//!
//! HTTP does not care, and ureq writes them in lower case. But XRootD before 5.7 knows only this spelling (`XrdHttpReq.cc` of
//! xrootd/xrootd v5.5.3 and v5.6.9), and would send the whole file.

use ureq::Error;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

/// The last link in a chain of connectors.
#[derive(Debug)]
pub(super) struct Capitals;

impl<T: Transport> Connector<T> for Capitals {
    type Out = Capitalised<T>;

    fn connect(&self, _: &ConnectionDetails<'_>, chained: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(chained.map(Capitalised))
    }
}

/// A connection for requests that have no body. ureq sends their lines whole.
#[derive(Debug)]
pub(super) struct Capitalised<T>(T);

impl<T: Transport> Transport for Capitalised<T> {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        capitalise(&mut self.0.buffers().output()[..amount]);
        self.0.transmit_output(amount, timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.0.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}

fn capitalise(lines: &mut [u8]) {
    let first_words =
        lines.split_mut(|&byte| byte == b'\n').filter_map(|line| line.split_mut(|&byte| byte == b' ').next());
    let parts = first_words.flat_map(|name| name.split_mut(|&byte| byte == b'-'));
    parts.filter_map(|part| part.first_mut()).for_each(u8::make_ascii_uppercase);
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_names_change() {
        let mut request = *b"GET /a-b HTTP/1.1\r\nrange: bytes=0-1\r\nuser-agent: a-b\r\n\r\n";
        super::capitalise(&mut request);
        assert_eq!(&request, b"GET /a-b HTTP/1.1\r\nRange: bytes=0-1\r\nUser-Agent: a-b\r\n\r\n");
    }
}
