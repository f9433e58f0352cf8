//! Our own output with `--keep digis`, as input.

use std::ops::Range;

use arrow_array::RecordBatch;
use hitforge_detectors::{Config, Description};
use hitforge_kernels::fault::{Fault, Origin};
use hitforge_raw::EventId;

use crate::choice::{Class, catalogue};
use crate::error::Refusal;
use crate::output::HitsFile;
use crate::{DetectorId, Metadata, Result, table};

/// Events whose digis were stored, with the faults that unpacking found in them.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) ids: Vec<EventId>,
    table: RecordBatch,
    faults: Vec<Fault>,
}

impl Stored {
    /// Whether reconstructing `detectors` needs this column.
    pub fn needs(detectors: &[DetectorId], column: &str) -> bool {
        table::ID_COLUMNS.contains(&column)
            || column == table::FAULTS
            || detectors
                .iter()
                .any(|&detector| Description::get(detector).digi_names().any(|name| name == column))
    }

    /// Takes the rows of an output, which must have the columns that it [`needs`](Self::needs).
    pub fn new(table: RecordBatch, detectors: &[DetectorId]) -> Result<Self> {
        let mut columns = detectors
            .iter()
            .flat_map(|&detector| Description::get(detector).digi_names().map(move |name| (detector, name)));
        if let Some((detector, name)) = columns.find(|(_, name)| table.column_by_name(name).is_none()) {
            return Err(Refusal::NoDigis { detector, collection: name }.into());
        }
        // A fault that names no FED was found after unpacking, and will be found again if it still holds.
        let unpacked = |fault: &Fault| match fault.kind.origin() {
            Origin::Daq => true,
            origin => fault.fed != Fault::NO_FED && detectors.iter().any(|own| own.name() == origin.name()),
        };
        let faults = table::read_faults(&table)?.into_iter().filter(unpacked).collect();
        Ok(Self { ids: table::read_ids(&table)?, table, faults })
    }

    /// Its rows.
    pub fn table(&self) -> &RecordBatch {
        &self.table
    }

    /// The events' ids.
    pub fn events(&self) -> &[EventId] {
        &self.ids
    }

    /// The faults of unpacking.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// Some of the events.
    #[must_use]
    pub fn slice(&self, events: Range<usize>) -> Self {
        let own = self.faults.iter().filter(|fault| events.contains(&(fault.event as usize)));
        let faults = own.map(|fault| Fault { event: fault.event - events.start as u32, ..*fault }).collect();
        Self { table: self.table.slice(events.start, events.len()), ids: self.ids[events].to_vec(), faults }
    }
}

/// Refuses a file without events, or one in which some digis were cut away: their hits would be missing in silence.
pub(crate) fn check_whole(file: &HitsFile) -> Result<()> {
    file.expect_events()?;
    let is_on_digis = |cut: &&String| {
        let collection = cut.split('.').next();
        catalogue().iter().any(|entry| entry.class == Class::Digis && Some(entry.name) == collection)
    };
    let cut = file.metadata().cuts.iter().find(is_on_digis);
    cut.map_or(Ok(()), |cut| Err(Refusal::CutDigis(cut.clone()).into()))
}

/// Refuses a configuration whose unpackers would have given other digis than the `stored` ones.
pub(crate) fn check_unpacking(stored: &Metadata, config: &Config, detectors: &[DetectorId]) -> Result<()> {
    let now = config.to_table();
    let keys = |&detector| Description::get(detector).unpacking_keys.iter().map(move |key| (detector, key));
    for (detector, key) in detectors.iter().flat_map(keys) {
        let value = |table: &toml::Table| {
            key.split('.').try_fold(table.get(detector.name())?, |table, name| table.get(name)).cloned()
        };
        if let Some(then) =
            stored.configuration.values().filter_map(value).find(|then| Some(then) != value(&now).as_ref())
        {
            return Err(Refusal::Unpacking { key: format!("{detector}.{key}"), value: then }.into());
        }
    }
    Ok(())
}
