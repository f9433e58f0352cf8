//! The conditions at one moment of data taking.

use std::any::TypeId;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use hitforge_pool::lock;

use crate::layer::{Contribution, Layer};
use crate::memo::Basis;
use crate::plausible::{self, Scope};
use crate::real_events::{Fitness, is_made_up};
use crate::record::{Erased, downcast};
use crate::{Arrays, Error, Kind, Moment, NominalChannels, Provenance, Record, Result, Sources, Validity};

/// The conditions at one [`Moment`]. It is cheap to make, and notes for which other events all that
/// was read through it holds too.
pub struct Snapshot {
    sources: Sources,
    moment: Moment,
    basis: Mutex<Basis>,
}

/// A record, patched and checked.
pub(crate) struct Loaded {
    pub data: Arc<Erased>,
    pub provenance: Provenance,
    pub nominal: NominalChannels,
    /// The events that all its sources can know of.
    pub known: Validity,
}

impl Snapshot {
    pub(crate) fn new(sources: Sources, moment: Moment) -> Self {
        Self { sources, moment, basis: Mutex::new(Basis::valid(Validity::ALWAYS)) }
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// The events for which everything read so far is the same.
    pub fn validity(&self) -> Validity {
        lock(&self.basis).validity
    }

    /// Whether the run is one of `runs`. What is made through this snapshot then holds only as far as the answer does.
    pub fn is_in_runs(&self, runs: RangeInclusive<u32>) -> bool {
        let run = self.moment.run;
        let same_answer = match run {
            _ if run < *runs.start() => 0..=runs.start() - 1,
            _ if run > *runs.end() => runs.end() + 1..=u32::MAX,
            _ => runs.clone(),
        };
        self.inherit(Basis::valid(Validity::runs(same_answer)));
        runs.contains(&run)
    }

    pub fn get<R: Record>(&self) -> Result<Arc<R::Data>> {
        Ok(downcast(Arc::clone(&self.loaded(Kind::of::<R>())?.data)))
    }

    /// The constants of a record that can be done without, if a source supplies it.
    pub fn optional<R: Record>(&self) -> Result<Option<Arc<R::Data>>> {
        self.sources.supplies(Kind::of::<R>()).then(|| self.get::<R>()).transpose()
    }

    /// Whether the constants of a record are nominal ones, but for any patches.
    pub fn is_nominal<R: Record>(&self) -> Result<bool> {
        Ok(self.loaded(Kind::of::<R>())?.provenance.is_nominal())
    }

    /// The channels of a record whose constants are nominal. Those of a patch are not.
    pub fn nominal_channels<R: Record>(&self) -> Result<NominalChannels> {
        Ok(self.loaded(Kind::of::<R>())?.nominal.clone())
    }

    /// Checks that records are to be had, so that one message tells of all that are missing. Those of a server are
    /// fetched side by side.
    pub fn require(&self, kinds: &[Kind]) -> Result<()> {
        let missing =
            || kinds.iter().filter(|kind| !self.sources.supplies(**kind) && !self.sources.fills(**kind));
        let records: Vec<_> = missing().map(|kind| kind.name).collect();
        let without_nominal = missing().filter(|kind| !kind.has_nominal()).map(|kind| kind.name).collect();
        if !records.is_empty() {
            return Err(Error::Missing { records, without_nominal });
        }
        self.sources.prefetch(kinds, self.moment).map(drop)
    }

    /// Checks that the records read so far can serve a real event: no map is the simulator's, and no source ends before
    /// the event. Later events that would fail are left out of the [validity](Self::validity).
    pub fn check_real_event(&self) -> Result<()> {
        if self.sources.allows_unmatched() {
            return Ok(());
        }
        let mut basis = lock(&self.basis);
        for fitness in basis.fitness.clone() {
            basis.validity = basis.validity.within(fitness.check(self.moment)?);
        }
        Ok(())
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
        let (basis, value) = self.sources.memo().get(key, self.moment, &mut || {
            let inner = self.sources.at(self.moment);
            let value = build.take().expect("a value is built at most once")(&inner);
            let basis = lock(&inner.basis).clone();
            // A caller may go on without the value, for as long as it is not to be had.
            let value = value.inspect_err(|_| self.inherit(Basis::valid(basis.validity)))?;
            Ok((basis, Arc::new(value)))
        })?;
        self.inherit(basis);
        Ok(downcast(value))
    }

    pub fn arrays(&self, kind: Kind) -> Result<Arrays<'static>> {
        Ok((kind.to_arrays)(&*self.loaded(kind)?.data).into_owned())
    }

    pub fn provenance(&self, kind: Kind) -> Result<Provenance> {
        Ok(self.loaded(kind)?.provenance.clone())
    }

    fn inherit(&self, basis: Basis) {
        lock(&self.basis).add(basis);
    }

    pub(crate) fn loaded(&self, kind: Kind) -> Result<Arc<Loaded>> {
        self.derive(kind, |snapshot| snapshot.load(kind))
    }

    fn load(&self, kind: Kind) -> Result<Loaded> {
        self.require(&[kind])?;
        self.sources.check_none_hidden(kind)?;
        let mut warnings = Vec::new();
        let mut heed = |doubt: Option<String>, source: &str| {
            if let Some(cause) = doubt.clone().filter(|_| !self.sources.allows_unmatched()) {
                return Err(Error::Unmatched { record: kind.name, origin: source.to_owned(), cause });
            }
            warnings.extend(doubt);
            Ok(())
        };

        let mut parts = self.parts(kind);
        let Contribution { mut data, origin, mut nominal, mut known, doubt, .. } =
            parts.next().expect("a required record has a source")?;
        heed(doubt, &origin.source)?;
        let mut origins = vec![origin];
        for patch in parts {
            let patch = patch?;
            let doubt = patch.doubt.or_else(|| plausible::doubt(kind, &*patch.data, Scope::Patch));
            heed(doubt, &patch.origin.source)?;
            nominal = nominal.patched(&(kind.ids)(&*patch.data), &patch.nominal);
            known = known.within(patch.known);
            (kind.patch)(&mut *data, patch.data);
            origins.push(patch.origin);
        }

        let validity = self.validity().to_string();
        let mut provenance = Provenance { record: kind.name.to_owned(), validity, origins, warning: None };
        let unusable = (kind.check)(&mut *data).map_err(kind.invalid(provenance.sources()))?;
        heed(plausible::doubt(kind, &*data, Scope::Whole), &provenance.sources())?;
        warnings.extend(unusable);
        warnings.dedup();
        provenance.warning = (!warnings.is_empty()).then(|| warnings.join("; "));
        self.sources.note(provenance.clone());
        Ok(Loaded { data: data.into(), provenance, nominal, known })
    }

    /// Each source's contribution to a record: the whole of it, then the patches.
    pub(crate) fn parts(&self, kind: Kind) -> impl Iterator<Item = Result<Contribution>> {
        let nominal = kind.nominal.filter(|_| self.sources.fills(kind));
        let nominal = nominal.map(|make| Contribution::in_memory(kind, make(self)?, "nominal", true));
        let load = move |layer: &Layer| {
            let (validity, supply) =
                layer.at(self.moment).inspect_err(|_| self.inherit(Basis::valid(layer.gap(self.moment))))?;
            let part = layer.load(&supply)?;
            let fitness = Fitness {
                record: kind.name,
                origin: layer.source.clone(),
                is_made_up: is_made_up(kind, &*part.data),
                known: part.known,
            };
            let limits = fitness.is_made_up || fitness.known != Validity::ALWAYS;
            self.inherit(Basis { validity, fitness: limits.then_some(fitness).into_iter().collect() });
            Ok(part)
        };
        nominal.into_iter().chain(self.sources.layers(kind).iter().map(load)).enumerate().map(
            move |(place, part)| {
                let mut part = part?;
                if let Some(others) = part.implied.take().filter(|_| place == 0) {
                    let given = std::mem::replace(&mut part.data, others);
                    (kind.patch)(&mut *part.data, given);
                }
                Ok(part)
            },
        )
    }
}
