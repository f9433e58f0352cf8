//! A simulation as a folder of files.

use std::fs::{self, File};
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use hitforge::Error;
use hitforge::job::thread_pool;
use hitforge_destination::{Destination, Kind};
use hitforge_kernels::clock;
use hitforge_raw::{Batch, EventId, FrdWriter, Input, Reader};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::file::properties::WriterProperties;

use crate::{Event, START_SECONDS, Simulation, truth};

pub const EVENTS_FILE: &str = "events.raw";
pub const CONDITIONS_FOLDER: &str = "conditions";
pub const TRUTH_FILE: &str = "truth.parquet";

/// The events that each thread makes while those before are written.
const EVENTS_PER_THREAD: u64 = 4;
/// A Parquet writer holds a row group in memory.
const ROW_GROUP_BYTES: usize = 32 << 20;

const EVENTS: Kind = Kind { name: "simulation of hitforge", recognises: is_simulation };
const TRUTH: Kind = Kind { name: "truth of a simulation", recognises: is_truth };

/// Every simulation begins with the same event number at the same time, unless it has no event.
fn is_simulation(path: &Path) -> bool {
    let inputs = Input::resolve([path]).ok().filter(|inputs| inputs[0].path == path);
    let Some(mut events) = inputs.and_then(|inputs| Reader::new(inputs, Default::default()).ok()) else {
        return false;
    };
    let mut batch = Batch::new();
    let is_first =
        |id: &EventId| (id.run, id.event, id.time) == (1, 1, Some(clock::join([START_SECONDS, 0])));
    events.next().map_or(Ok(()), |first| first?.load(&mut batch)).is_ok()
        && batch.events().iter().all(is_first)
}

fn is_truth(path: &Path) -> bool {
    let footer =
        File::open(path).ok().and_then(|file| ArrowReaderMetadata::load(&file, Default::default()).ok());
    let own = truth::table(&[]).ok();
    footer.zip(own).is_some_and(|(footer, own)| footer.schema().fields() == own.schema().fields())
}

impl Simulation {
    /// Writes the first `events` events, the conditions and the truth into `folder`, which is made if need be.
    ///
    /// `progress` is told the number of events written so far, and may stop the work. Only the files of an earlier
    /// simulation are replaced, and only once all events are written.
    pub fn write(
        &self,
        folder: &Path,
        events: u64,
        mut progress: impl FnMut(u64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let in_folder = Error::writing(folder);
        fs::create_dir_all(folder).map_err(&in_folder)?;
        let (events_destination, events_file) = Destination::create(&folder.join(EVENTS_FILE), EVENTS, [])?;
        let (truth_destination, truth_file) = Destination::create(&folder.join(TRUTH_FILE), TRUTH, [])?;
        let conditions = self.conditions();
        hitforge_conditions::check_replaceable(&folder.join(CONDITIONS_FOLDER), conditions.name(), &[])
            .map_err(Error::writing(folder))?;
        let mut writers = Writers::new(events_file, truth_file).map_err(&in_folder)?;

        let pool = thread_pool(None)?;
        let step = EVENTS_PER_THREAD * pool.current_num_threads() as u64;
        let mut made = Vec::new();
        let mut written = 0;
        while written < events {
            let first = written + made.len() as u64;
            let (result, next) =
                pool.join(|| writers.write(&made), || self.events(first..events.min(first + step)));
            result.map_err(&in_folder)?;
            (made, written) = (next, first);
            if progress(written).is_break() {
                return Err(Error::Interrupted);
            }
        }
        writers.finish().map_err(&in_folder)?;

        conditions.write(&folder.join(CONDITIONS_FOLDER)).map_err(Error::writing(folder))?;
        truth_destination.commit()?;
        Ok(events_destination.commit()?)
    }
}

struct Writers {
    events: FrdWriter<File>,
    truth: ArrowWriter<File>,
}

impl Writers {
    fn new(events: File, truth: File) -> io::Result<Self> {
        let schema = truth::table(&[]).map_err(io::Error::other)?.schema();
        let plain = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .build();
        Ok(Self { events: FrdWriter::new(events)?, truth: ArrowWriter::try_new(truth, schema, Some(plain))? })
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
        self.events.finish()?;
        Ok(self.truth.close().map(drop)?)
    }
}
