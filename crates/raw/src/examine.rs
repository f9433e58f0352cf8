//! Reads events for a search for damage: with the place of each in its file, and even if its checksum is wrong.

use std::path::PathBuf;

use hitforge_kernels::fault::DaqKind;
use hitforge_kernels::fed::Fragment;

use crate::{Batch, Cause, Damage, Error, Handle, Load};

/// Where an event of a batch came from.
#[derive(Clone, Debug)]
pub struct Whereabouts {
    pub path: PathBuf,
    /// Its position in the file, from 0.
    pub entry: u64,
    /// Whether its bytes are not those that were written, so that a job would not get it.
    pub fails_checksum: bool,
    /// Where its FED data begin in the file, if they lie there as they are.
    first_byte: Option<u64>,
    /// Where they begin in the batch.
    first_word: usize,
}

impl Whereabouts {
    /// The offset in the file of one of its fragments. Those of a ROOT or streamer file are compressed, and have none.
    pub fn offset_of(&self, fragment: Fragment) -> Option<u64> {
        Some(self.first_byte? + 8 * (fragment.start as usize - self.first_word) as u64)
    }

    /// The same for bytes that were dropped, if this file has them.
    pub fn offset_of_damage(&self, damage: Damage) -> Option<u64> {
        Some(self.first_byte.filter(|_| damage.bytes > 0)? + u64::from(damage.offset))
    }

    /// The words that were dropped, if the batch has them.
    pub fn dropped<'a>(&self, batch: &'a Batch, damage: Damage) -> Option<&'a [u64]> {
        let start = self.first_word + damage.offset as usize / 8;
        let is_read = matches!(damage.kind, DaqKind::Framing | DaqKind::RepeatedFed) && damage.bytes > 0;
        batch.words().get(start..start + damage.bytes as usize / 8).filter(|_| is_read)
    }
}

impl Load {
    /// As [`read`](Self::read), and gives the whereabouts of each event. An FRD event that fails its checksum is both in
    /// `lost` and in the batch.
    pub fn examine(self, batch: &mut Batch, lost: &mut Vec<String>) -> Result<Vec<Whereabouts>, Error> {
        batch.clear();
        let mut events = Vec::new();
        for found in self.0 {
            match found {
                Ok(handle) => events.extend(examine(handle, batch, lost)?),
                Err(error) => pass(error, lost)?,
            }
        }
        Ok(events)
    }
}

/// Notes damage that is being salvaged, and fails on any other error.
fn pass(error: Error, lost: &mut Vec<String>) -> Result<(), Error> {
    if error.place.lost.is_none() {
        return Err(error);
    }
    lost.push(error.to_string());
    Ok(())
}

fn examine(
    mut handle: Handle,
    batch: &mut Batch,
    lost: &mut Vec<String>,
) -> Result<Option<Whereabouts>, Error> {
    let (first_byte, unchecked) = handle.located.payload.as_stored().unzip();
    let mut whereabouts = Whereabouts {
        path: handle.storage.path().to_owned(),
        entry: handle.entry,
        fails_checksum: false,
        first_byte,
        first_word: batch.words().len(),
    };
    if let Err(error) = handle.load(batch) {
        whereabouts.fails_checksum = matches!(error.cause, Cause::Checksum { .. });
        pass(error, lost)?;
        let Some(unchecked) = unchecked.filter(|_| whereabouts.fails_checksum) else { return Ok(None) };
        handle.located.payload = unchecked;
        handle.load(batch)?;
    }
    Ok(Some(whereabouts))
}
