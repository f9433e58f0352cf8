//! How two outputs differ.
//!
//! Events are matched by run, luminosity block and number, whatever their order. Within an event, the rows of a
//! collection are matched by detector id, and then each field is compared, bit for bit unless it has a tolerance.
//! If CMSSW made one of the files, the question is whether they agree, and `agreement.rs` gives the defaults.

mod agreement;
mod collection;
mod digest;
mod events;
mod field;
mod outcome;
mod page;
mod pairing;
mod rows;
mod settings;
mod tolerance;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;

use arrow_schema::DataType;
use hitforge::Result;
use hitforge::cmssw::Request;
use hitforge::job::Progress;
use hitforge::output::HitsFile;

use self::agreement::Agreement;
use self::collection::Collection;
use self::digest::Digest;
use self::events::{Matching, Pair};
pub use self::outcome::Differences;
use self::outcome::Unmatched;
use self::settings::Setting;
use self::tolerance::Rules;
pub use self::tolerance::{Limit, Tolerances};
use crate::Refusal;
use crate::blocks::{self, Meter, Watch};
use crate::page::Page;

/// The name under which the event's own columns are compared, as a collection of one row.
const EVENT: &str = "Event";
const EVENT_FIELDS: [&str; 4] = ["bunchCrossing", "time", "isRealData", "triggerType"];

/// Compares two files, called A and B: outputs, or [EDM files](HitsFile::open_any).
pub struct Comparison<'a> {
    files: [&'a HitsFile; 2],
    pub tolerances: Tolerances,
    pub threads: NonZeroUsize,
    /// What the caller puts before the name of a job's setting, such as `keep`. Nothing by default.
    pub option_prefix: &'static str,
}

/// Opens two files, each an output or an EDM file. `products` are taken from the latter in place of the standard ones.
pub fn open(paths: [&Path; 2], products: Vec<String>) -> Result<[HitsFile; 2]> {
    let request = Request { tags: products, only_digis: false };
    let files = [HitsFile::open_any(paths[0], &request)?, HitsFile::open_any(paths[1], &request)?];
    if !request.tags.is_empty() && !files.iter().any(HitsFile::is_edm) {
        return Err(Refusal::NoEdm.into());
    }
    Ok(files)
}

/// The names of the fields of each collection.
type Layout = BTreeMap<String, Vec<String>>;

fn layout(file: &HitsFile) -> Layout {
    let collections = file.schema().fields().iter().filter_map(|column| {
        let DataType::List(row) = column.data_type() else { return None };
        let DataType::Struct(fields) = row.data_type() else { return None };
        Some((column.name().clone(), fields.iter().map(|field| field.name().clone()).collect()))
    });
    let own = EVENT_FIELDS.into_iter().filter(|name| file.schema().column_with_name(name).is_some());
    collections.chain([(EVENT.to_owned(), own.map(str::to_owned).collect())]).collect()
}

impl<'a> Comparison<'a> {
    /// A comparison with the default tolerances, and a thread for each core.
    pub fn new(a: &'a HitsFile, b: &'a HitsFile) -> Self {
        Self {
            files: [a, b],
            tolerances: Tolerances::default(),
            threads: hitforge::job::default_threads(),
            option_prefix: "",
        }
    }

    /// Reads both files. `watch` is told of the progress, and can stop the work.
    pub fn run(&self, watch: impl Fn(Progress) -> ControlFlow<()> + Sync) -> Result<Differences> {
        self.on_threads(false, &watch)
    }

    /// Does the same, and also draws the differences in a page at `path`.
    pub fn write(
        &self,
        path: &Path,
        watch: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Differences> {
        let [a, b] = self.files.map(|file| file.path().display());
        Page::write(path, &self.files, format!("Differences between {a} (A) and {b} (B)"), |page| {
            self.on_threads(true, &watch).inspect(|differences| page::draw(page, differences))
        })
    }

    /// The columns to compare, and the collections and fields that only A has, and only B.
    fn columns(&self, agreement: Option<&Agreement>) -> Result<(Layout, [Vec<String>; 2])> {
        let mut layouts = self.files.map(layout);
        agreement.inspect(|agreement| layouts.iter_mut().for_each(|layout| agreement.adapt(layout)));
        if let Some(name) = self.tolerances.unknown_name(&layouts) {
            return Err(Refusal::UnknownName { name: name.to_owned() }.into());
        }
        let (mut shared, mut own) = (Layout::new(), [Vec::new(), Vec::new()]);
        for side in [0, 1] {
            for (collection, fields) in
                layouts[side].iter().filter(|(name, _)| !self.tolerances.ignores(name, ""))
            {
                let Some(others) = layouts[1 - side].get(collection) else {
                    own[side].push(collection.clone());
                    continue;
                };
                let fields =
                    fields.iter().filter(|field| !self.tolerances.ignores(collection, field)).cloned();
                let (both, alone): (Vec<_>, Vec<_>) = fields.partition(|field| others.contains(field));
                // Outputs of earlier releases lack some of the event's columns, and are no different for that.
                if collection != EVENT && agreement.is_none() {
                    own[side].extend(alone.iter().map(|field| format!("{collection}.{field}")));
                }
                if agreement.is_some() && !layouts[side][collection].iter().any(|field| field == "detId") {
                    let path = self.files[side].path().to_owned();
                    return Err(Refusal::NoIds { path, collection: collection.clone() }.into());
                }
                shared.insert(collection.clone(), both);
            }
        }
        Ok((shared, own))
    }

    fn on_threads(&self, is_drawn: bool, watch: Watch) -> Result<Differences> {
        let [a, b] = self.files.map(HitsFile::blocks);
        blocks::on_threads(self.threads, a.max(b), || self.differences(is_drawn, watch))
    }

    fn differences(&self, is_drawn: bool, watch: Watch) -> Result<Differences> {
        let agreement = Agreement::of(self.files.map(HitsFile::metadata));
        let rules = Rules { tolerances: &self.tolerances, agreement };
        let agreement = rules.agreement.as_ref();
        let (shared, only_columns) = self.columns(agreement)?;
        let matching = Matching::new(self.files)?;
        if agreement.is_some() && (shared.is_empty() || matching.pairs() == 0) {
            let what = if shared.is_empty() { "collection" } else { "event" };
            return Err(Refusal::NothingShared { what }.into());
        }
        let meter = Meter::new(matching.pairs(), watch);
        let wanted = |name: &str| shared.contains_key(name) || EVENT_FIELDS.contains(&name);
        let mut collections = matching.fold(wanted, |totals: &mut BTreeMap<_, Collection>, pair| {
            let adapted = agreement
                .map(|_| Pair { id: pair.id, tables: pair.tables.each_ref().map(agreement::comparable) });
            let pair = adapted.as_ref().unwrap_or(pair);
            for (name, fields) in &shared {
                totals.entry(name.clone()).or_default().add(name, fields, &rules, is_drawn, pair)?;
            }
            meter.tick()
        })?;
        collections.retain(|name, own| name != EVENT || !own.fields.is_empty());
        let is_sound =
            |agreement: &Agreement| collections.iter().all(|(name, own)| agreement.holds(name, own));
        let agrees = agreement.map(is_sound);
        // An empty subset must not pass for agreement.
        if agrees == Some(true) && collections.values().all(|own| own.matched == 0) {
            return Err(Refusal::NothingShared { what: "hit, cluster or digi" }.into());
        }

        let only_events = matching.unmatched.each_ref().map(|events| Unmatched::of(events));
        let complete = only_columns.iter().all(Vec::is_empty) && matching.unmatched.iter().all(Vec::is_empty);
        let [a, b] = self.files.map(HitsFile::metadata);
        let (same, configuration, conditions) = match agrees {
            Some(agrees) => (agrees, vec![], vec![]),
            None => (
                complete && collections.values().all(Collection::is_same),
                settings::configuration(a, b, self.option_prefix),
                settings::conditions(a, b),
            ),
        };
        Ok(Differences {
            same,
            cmssw: agreement.map(|agreement| Digest::new(agreement, &rules, &shared, &collections)),
            files: self.files.map(|file| file.path().display().to_string()),
            events: matching.pairs() as u64,
            only_events,
            only_columns,
            collections,
            configuration,
            conditions,
        })
    }
}
