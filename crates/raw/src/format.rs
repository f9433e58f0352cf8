//! Tells a file's format from its first bytes.

use crate::error::{Cause, Result, unsupported};
use crate::frd::{self, Frd};
use crate::records::{HEAD_BYTES, Records};
use crate::storage::Storage;
use crate::{limits, streamer, text};

/// The kinds of file that hold events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Frd,
    /// A ROOT file: CMSSW's EDM format, or an HCAL local run.
    Root,
    /// The high-level trigger's streamer format.
    Streamer,
    /// A Parquet table. It holds no RAW data, so a [`Reader`](crate::Reader) refuses it.
    Parquet,
    /// An Arrow IPC table. It holds no RAW data, so a [`Reader`](crate::Reader) refuses it.
    Arrow,
}

impl Format {
    /// Whether it is one that hitforge writes.
    pub fn is_table(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }

    /// The format of a file of events, or nothing for a text file.
    pub(crate) fn of(storage: &Storage) -> Result<Option<Self>> {
        let head = storage.read_up_to(0, HEAD_BYTES)?;
        let compressed = |tool| format!("the whole file is compressed. Decompress it first, with {tool}");
        let refusal = match &head[..] {
            // The zero is the top byte of ROOT's version. It tells the file from a list of root:// addresses.
            [b'r', b'o', b'o', b't', 0, ..] => return Ok(Some(Self::Root)),
            [b'P', b'A', b'R', b'1', 0..b'\t' | 0x15, ..] => return Ok(Some(Self::Parquet)),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => return Ok(Some(Self::Arrow)),
            [0x1f, 0x8b, ..] => compressed("gunzip"),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => compressed("unzstd"),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => compressed("unxz"),
            _ if head.starts_with(b"SQLite format 3") => return Err(Cause::Database.into()),
            // It is for the reader to report, as a file that lost its contents.
            [] => return Ok(Some(Self::Frd)),
            _ if text::looks_like_text(&head) => return Ok(None),
            _ if streamer::recognise(&head) => return Ok(Some(Self::Streamer)),
            _ if frd::recognise(&head) => return Ok(Some(Self::Frd)),
            // Only its first header may be damaged.
            _ if Records::<Frd>::search(storage, 0, limits::LEADING_DAMAGE_BYTES)?.is_some() => {
                return Ok(Some(Self::Frd));
            }
            _ => format!(
                "this is no FRD (versions 3 to 6), ROOT or streamer file, nor a list of files. It begins with \"{}\"",
                head[..head.len().min(16)].escape_ascii()
            ),
        };
        Err(unsupported!("{refusal}"))
    }
}
