//! The folder that a measurement is written to: its conditions, and the list of flagged channels.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use hitforge_conditions::{Moment, Sources, check_replaceable};
use hitforge_destination::{Destination, Kind};
use hitforge_detectors::pedestals::{Flagged, Measured};

use crate::{Error, ErrorKind, Result};

/// The origin that the folder's records name.
pub(crate) const ORIGIN: &str = "a pedestal run";
/// The file in the folder that lists the dead, stuck and noisy channels.
pub const FLAGGED_FILE: &str = "flagged.csv";

const HEADER: &str = "detector,detId,channel,flaw,reason\n";
const LIST: Kind = Kind { name: "list of flagged channels", recognises: is_list };

fn is_list(path: &Path) -> bool {
    let mut start = [0; HEADER.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == HEADER.as_bytes()
}

/// A folder that may be written. It need not exist yet.
pub(crate) struct Folder<'a>(&'a Path);

impl<'a> Folder<'a> {
    /// Finds out all that would keep it from being written, and leaves nothing behind.
    pub fn check(path: &'a Path, sources: &Sources) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(Error::writing(path))?;
        let nearest = absolute.ancestors().find(|own| own.exists()).unwrap_or(path);
        if !nearest.is_dir() {
            return Err(usage(format!(
                "{} is a file, and pedestals are written to a folder",
                nearest.display()
            )));
        }
        check_replaceable(path, ORIGIN, sources.files()).map_err(usage)?;
        tempfile::tempfile_in(nearest).map_err(Error::writing(path))?;
        if path.exists() {
            Destination::create(&path.join(FLAGGED_FILE), LIST, [])?;
        }
        Ok(Self(path))
    }

    /// Writes nothing unless a job could read it.
    pub fn write(self, measured: &Measured, allows_unmatched: bool) -> Result<()> {
        let written =
            Sources::open([measured.records.clone().into()], false)?.allow_unmatched(allows_unmatched);
        let snapshot = written.at(Moment::run(1));
        measured.records.kinds().try_for_each(|kind| snapshot.provenance(kind).map(drop))?;

        let path = self.0.join(FLAGGED_FILE);
        fs::create_dir_all(self.0).map_err(Error::writing(self.0))?;
        let (list, file) = Destination::create(&path, LIST, [])?;
        write_list(file, &measured.flagged).map_err(Error::writing(&path))?;
        measured.records.write(self.0).map_err(Error::writing(self.0))?;
        Ok(list.commit()?)
    }
}

fn usage(cause: impl Into<crate::output::Cause>) -> Error {
    Error::Other { kind: ErrorKind::Usage, cause: cause.into() }
}

fn write_list(file: File, flagged: &[Flagged]) -> std::io::Result<()> {
    let mut file = BufWriter::new(file);
    file.write_all(HEADER.as_bytes())?;
    for Flagged { detector, det_id, channel, flaw, reason } in flagged {
        writeln!(file, "{detector},{det_id},{channel},{flaw},{reason}")?;
    }
    file.flush()
}
