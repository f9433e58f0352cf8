//! The conditions at one moment of data taking.

use std::any::TypeId;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use crate::layer::{Layer, origin_in_memory};
use crate::memo::lock;
use crate::record::{Erased, downcast};
use crate::{Arrays, Error, Kind, Moment, Origin, Provenance, Record, Result, Sources, Validity};

/// The conditions at one [`Moment`]. It is cheap to make, and notes for which other events all that
/// was read through it holds too.
pub struct Snapshot {
    sources: Sources,
    moment: Moment,
    validity: Mutex<Validity>,
}

/// A record, patched and checked.
pub(crate) struct Loaded {
    pub data: Arc<Erased>,
    pub provenance: Provenance,
}

impl Snapshot {
    pub(crate) fn new(sources: Sources, moment: Moment) -> Self {
        Self { sources, moment, validity: Mutex::new(Validity::ALWAYS) }
    }

    /// The sources that it reads.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// The events for which everything read so far is the same.
    pub fn validity(&self) -> Validity {
        *lock(&self.validity)
    }

    /// The constants of a record.
    pub fn get<R: Record>(&self) -> Result<Arc<R::Data>> {
        Ok(downcast(Arc::clone(&self.loaded(Kind::of::<R>())?.data)))
    }

    /// The constants of a record that can be done without, if a source supplies it.
    pub fn optional<R: Record>(&self) -> Result<Option<Arc<R::Data>>> {
        self.sources.supplies(Kind::of::<R>()).then(|| self.get::<R>()).transpose()
    }

    /// Whether the constants of a record are nominal ones.
    pub fn is_nominal<R: Record>(&self) -> Result<bool> {
        Ok(self.loaded(Kind::of::<R>())?.provenance.is_nominal())
    }

    /// Checks that records are to be had, so that one message names all that are missing.
    pub fn require(&self, kinds: &[Kind]) -> Result<()> {
        let missing =
            || kinds.iter().filter(|kind| !self.sources.supplies(**kind) && !self.sources.fills(**kind));
        let records: Vec<_> = missing().map(|kind| kind.name).collect();
        let without_nominal = missing().filter(|kind| !kind.has_nominal()).map(|kind| kind.name).collect();
        if records.is_empty() { Ok(()) } else { Err(Error::Missing { records, without_nominal }) }
    }

    /// A value made from records, built again only when one of those that `build` read has changed.
    ///
    /// Values are told apart by their type and by the `Debug` form of `key`, which must hold all that
    /// `build` uses besides the snapshot that it is given: usually a part of the configuration, or `()`.
    pub fn derive<T: Send + Sync + 'static>(
        &self,
        key: impl Debug,
        build: impl FnOnce(&Snapshot) -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut build = Some(build);
        let key = (TypeId::of::<T>(), format!("{key:?}"));
        let (validity, value) = self.sources.memo().get(key, self.moment, &mut || {
            let inner = self.sources.at(self.moment);
            let value = build.take().expect("a value is built at most once")(&inner)?;
            Ok((inner.validity(), Arc::new(value)))
        })?;
        self.narrow(validity);
        Ok(downcast(value))
    }

    /// The constants of a record, as arrays.
    pub fn arrays(&self, kind: Kind) -> Result<Arrays<'static>> {
        Ok((kind.to_arrays)(&*self.loaded(kind)?.data).into_owned())
    }

    /// Where a record came from.
    pub fn provenance(&self, kind: Kind) -> Result<Provenance> {
        Ok(self.loaded(kind)?.provenance.clone())
    }

    fn narrow(&self, validity: Validity) {
        let mut own = lock(&self.validity);
        *own = own.within(validity);
    }

    pub(crate) fn loaded(&self, kind: Kind) -> Result<Arc<Loaded>> {
        self.derive(kind, |snapshot| snapshot.load(kind))
    }

    fn load(&self, kind: Kind) -> Result<Loaded> {
        self.require(&[kind])?;
        let mut parts = self.parts(kind);
        let (mut data, origin) = parts.next().expect("a required record has a source")?;
        let mut origins = vec![origin];
        for part in parts {
            let (patch, origin) = part?;
            (kind.patch)(&mut *data, patch).map_err(kind.invalid(&origin.source))?;
            origins.push(origin);
        }
        let validity = self.validity().to_string();
        let mut provenance = Provenance { record: kind.name.to_owned(), validity, origins, warning: None };
        provenance.warning = (kind.check)(&mut *data).map_err(kind.invalid(provenance.sources()))?;
        self.sources.note(provenance.clone());
        Ok(Loaded { data: data.into(), provenance })
    }

    /// Each source's contribution to a record: the whole of it, then the patches.
    pub(crate) fn parts(&self, kind: Kind) -> impl Iterator<Item = Result<(Box<Erased>, Origin)>> {
        let nominal = kind.nominal.filter(|_| self.sources.fills(kind)).map(|make| {
            let data = make(self)?;
            let origin = origin_in_memory(kind, &*data, "nominal", true)?;
            Ok((data, origin))
        });
        let load = |layer: &Layer| {
            let (validity, supply) = layer.at(self.moment)?;
            self.narrow(*validity);
            layer.load(supply)
        };
        nominal.into_iter().chain(self.sources.layers(kind).iter().map(load))
    }
}
