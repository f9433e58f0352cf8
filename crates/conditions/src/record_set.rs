//! Records in memory, as a simulation or a script makes them.

use std::path::Path;
use std::sync::Arc;

use crate::folder::{Stored, Writer, check_replaceable};
use crate::layer::{Supply, layers};
use crate::real_events::known_to_simulation;
use crate::record::Erased;
use crate::source::Offer;
use crate::{Arrays, Invalid, Kind, Moment, NominalChannels, Record, Result, Snapshot, Sources, Validity};

/// Records in memory. They can be a [`Source`](crate::Source), or be written as a conditions folder.
#[derive(Clone)]
pub struct RecordSet {
    name: String,
    preset: Option<String>,
    is_patch: bool,
    /// The real events that its folder can serve.
    known: Validity,
    records: Vec<(Kind, Validity, Arc<Erased>)>,
}

impl RecordSet {
    /// An empty set. `name` is the origin that its records report.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            preset: None,
            is_patch: false,
            known: Validity::ALWAYS,
            records: Vec::new(),
        }
    }

    /// The origin that its records report.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Names the preset for events whose run number tells no era.
    pub fn set_preset(&mut self, preset: &str) {
        self.preset = Some(preset.to_owned());
    }

    /// Makes its records patch those of earlier sources, and not replace them.
    pub fn make_patch(&mut self) {
        self.is_patch = true;
    }

    /// Says that its constants were measured in simulated events, so that real ones refuse its folder.
    pub fn mark_simulated(&mut self) {
        self.known = known_to_simulation();
    }

    /// The record of each of its intervals.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.records.iter().map(|(kind, ..)| *kind)
    }

    /// Sets a record for all events, in place of anything that the set had for it.
    pub fn insert<R: Record>(&mut self, data: impl Into<Arc<R::Data>>) {
        self.records.retain(|(kind, ..)| kind.name != R::NAME);
        self.insert_during::<R>(Validity::ALWAYS, data);
    }

    /// Adds one interval of a record. The intervals of a record must not overlap.
    pub fn insert_during<R: Record>(&mut self, validity: Validity, data: impl Into<Arc<R::Data>>) {
        self.records.push((Kind::of::<R>(), validity, data.into()));
    }

    /// Adds one interval of a record, from arrays like those of [`Snapshot::arrays`].
    pub fn insert_arrays(&mut self, kind: Kind, validity: Validity, arrays: &Arrays) -> Result<()> {
        let data = (kind.from_arrays)(arrays).map_err(kind.invalid(&self.name))?;
        let own = (kind.to_arrays)(&*data).0.into_keys().collect::<Vec<_>>();
        if let Some(name) = arrays.0.keys().find(|name| !own.contains(name)) {
            let cause = format!("it has no array called {name}; its arrays are {}", own.join(", "));
            return Err(kind.invalid(&self.name)(Invalid::new(cause)));
        }
        self.records.push((kind, validity, data.into()));
        Ok(())
    }

    /// The conditions of run 1, with this set as the only source.
    pub fn snapshot(self, fill_nominal: bool) -> Result<Snapshot> {
        Ok(Sources::open([self.into()], fill_nominal)?.at(Moment::run(1)))
    }

    /// Writes the set as a conditions folder, in place of one that a set of its name wrote there.
    pub fn write(&self, folder: &Path) -> Result<()> {
        self.offer()?;
        check_replaceable(folder, &self.name, &[])?;
        let mut writer = Writer::create(folder, &[], self.preset.as_deref(), None)?;
        writer.set_patch(self.is_patch);
        for (kind, validity, data) in &self.records {
            let stored = Stored {
                data: &**data,
                origin: self.name.clone(),
                is_nominal: false,
                nominal: NominalChannels::default(),
                known: self.known,
            };
            writer.add(*kind, *validity, &stored)?;
        }
        writer.finish().map(drop)
    }

    pub(crate) fn offer(&self) -> Result<Offer> {
        let supplies = self
            .records
            .iter()
            .map(|(kind, validity, data)| (*kind, *validity, Supply::Memory(data.clone())));
        Ok(Offer {
            layers: layers(&self.name, supplies)?,
            preset: self.preset.clone(),
            is_patch: self.is_patch,
            ..Offer::default()
        })
    }
}
