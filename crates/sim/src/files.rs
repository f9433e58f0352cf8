//! A simulation as a folder of files.

use std::fs;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use hitforge_raw::FrdWriter;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use crate::{Event, Simulation, truth};

/// The name of the file of events.
pub const EVENTS_FILE: &str = "events.raw";
/// The name of the conditions folder.
pub const CONDITIONS_FOLDER: &str = "conditions";
/// The name of the file of truth.
pub const TRUTH_FILE: &str = "truth.parquet";

/// The events that each thread makes while those before are written.
const EVENTS_PER_THREAD: u64 = 4;
/// A Parquet writer holds a row group in memory.
const ROW_GROUP_BYTES: usize = 32 << 20;

/// Why a simulation was not written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The conditions folder could not be written.
    #[error(transparent)]
    Conditions(#[from] hitforge_conditions::Error),
    /// The caller asked to stop.
    #[error("the simulation was interrupted, and nothing was written")]
    Interrupted,
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Write { path: path.to_owned(), cause }
}

impl Simulation {
    /// Writes the first `events` events, the conditions and the truth into `folder`, which is made if need be.
    ///
    /// `progress` is told the number of events written so far, and may stop the work. The files of an earlier
    /// simulation are replaced only once all events are written.
    pub fn write(
        &self,
        folder: &Path,
        events: u64,
        mut progress: impl FnMut(u64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let in_folder = cannot_write(folder);
        fs::create_dir_all(folder).map_err(&in_folder)?;
        let unfinished =
            tempfile::Builder::new().prefix(".unfinished").tempdir_in(folder).map_err(&in_folder)?;
        let mut writers = Writers::create(unfinished.path()).map_err(&in_folder)?;

        let step = EVENTS_PER_THREAD * rayon::current_num_threads() as u64;
        let (mut made, mut written) = (Vec::new(), 0);
        while written < events {
            let first = written + made.len() as u64;
            let (result, next) =
                rayon::join(|| writers.write(&made), || self.events(first..events.min(first + step)));
            result.map_err(&in_folder)?;
            (made, written) = (next, first);
            if progress(written).is_break() {
                return Err(Error::Interrupted);
            }
        }
        writers.finish().map_err(&in_folder)?;

        self.conditions().write(&folder.join(CONDITIONS_FOLDER))?;
        for name in [TRUTH_FILE, EVENTS_FILE] {
            let path = folder.join(name);
            fs::rename(unfinished.path().join(name), &path).map_err(cannot_write(&path))?;
        }
        Ok(())
    }
}

struct Writers {
    events: FrdWriter<fs::File>,
    truth: ArrowWriter<fs::File>,
}

impl Writers {
    fn create(folder: &Path) -> io::Result<Self> {
        let schema = truth::table(&[]).map_err(io::Error::other)?.schema();
        let plain = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .build();
        Ok(Self {
            events: FrdWriter::new(fs::File::create(folder.join(EVENTS_FILE))?)?,
            truth: ArrowWriter::try_new(fs::File::create(folder.join(TRUTH_FILE))?, schema, Some(plain))?,
        })
    }

    /// Each event goes to Parquet alone, so that the file does not depend on the number of threads.
    fn write(&mut self, events: &[Event]) -> io::Result<()> {
        for event in events {
            self.events.write_event(event.id, &event.fragments)?;
            self.truth.write(&truth::table(std::slice::from_ref(event)).map_err(io::Error::other)?)?;
        }
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        self.events.finish()?.sync_all()?;
        self.truth.into_inner()?.sync_all()
    }
}
