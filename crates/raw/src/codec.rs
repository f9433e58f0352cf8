//! Decompression into a buffer of known size.

use liblzma::stream::{Action, Status, Stream};

use crate::error::{Result, malformed};

/// The memory that an LZMA stream may ask for. The strongest preset needs 65 MiB.
const LZMA_MEMORY: u64 = 128 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Codec {
    Zlib,
    Lzma,
    Zstd,
}

impl Codec {
    /// Fills `output`, exactly, from one compressed stream.
    pub fn decompress(self, input: &[u8], output: &mut [u8]) -> Result<()> {
        let expected = output.len();
        let (name, written) = match self {
            Self::Zlib => ("zlib", inflate(input, output)),
            Self::Lzma => ("LZMA", unxz(input, output)),
            Self::Zstd => {
                ("zstd", zstd::bulk::decompress_to_buffer(input, output).map_err(|e| e.to_string()))
            }
        };
        let reason = match written {
            Ok(written) if written == expected => return Ok(()),
            Ok(written) => format!("it gives {written} bytes in place of {expected}"),
            Err(reason) => reason,
        };
        Err(malformed!("{name} data cannot be decompressed ({reason})"))
    }
}

const UNFINISHED: &str = "the stream does not end where it should";

fn inflate(input: &[u8], output: &mut [u8]) -> Result<usize, String> {
    match zlib_rs::decompress_slice(output, input, zlib_rs::InflateConfig::default()) {
        (written, zlib_rs::ReturnCode::Ok) => Ok(written.len()),
        (_, zlib_rs::ReturnCode::BufError) => Err(UNFINISHED.into()),
        _ => Err("corrupt stream".into()),
    }
}

fn unxz(input: &[u8], output: &mut [u8]) -> Result<usize, String> {
    let mut stream = Stream::new_stream_decoder(LZMA_MEMORY, 0).map_err(|error| error.to_string())?;
    match stream.process(input, output, Action::Finish).map_err(|error| error.to_string())? {
        Status::StreamEnd => Ok(stream.total_out() as usize),
        _ => Err(UNFINISHED.into()),
    }
}
