//! What one source has for one record: intervals of validity, and a way to load each.

use std::path::PathBuf;
use std::sync::Arc;

use crate::conddb::{Binding, History, Payload, Store};
use crate::error::invalid;
use crate::intervals::Intervals;
use crate::record::Erased;
use crate::{
    Arrays, Error, Invalid, Kind, Moment, NominalChannels, Origin, Result, Text, Validity, file, plausible,
};

/// One source's offer of one record.
#[derive(Clone)]
pub(crate) struct Layer {
    pub kind: Kind,
    /// The source, for messages.
    pub source: String,
    /// The tags of a database that it stands for.
    pub tags: Vec<String>,
    timeline: Timeline,
}

#[derive(Clone)]
enum Timeline {
    Listed(Intervals<Supply>),
    /// Those of a tag, which are fetched as they are needed.
    Tag(Arc<History>),
}

/// Where the constants of one interval are.
#[derive(Clone)]
pub(crate) enum Supply {
    File {
        path: PathBuf,
        sha1: Option<String>,
        nominal: bool,
        known: Validity,
    },
    Memory(Arc<Erased>),
    Payload {
        store: Arc<dyn Store>,
        binding: &'static Binding,
        hash: String,
        known: Validity,
    },
    /// Why the source's constants cannot be used.
    Refusal(String),
    /// Some tags may hold the record. `example` is the source of the first.
    Undecided {
        tags: String,
        example: String,
    },
}

pub(crate) struct Contribution {
    pub data: Box<Erased>,
    pub origin: Origin,
    pub nominal: NominalChannels,
    /// The events that the source can know of: those up to a global tag's snapshot, and to the end of its copy.
    pub known: Validity,
    /// Why it may not be this record at all.
    pub doubt: Option<String>,
    /// What its format means for the channels that it leaves out, unless it is a patch.
    pub implied: Option<Box<Erased>>,
}

impl Contribution {
    fn new(kind: Kind, data: Box<Erased>, origin: Origin) -> Self {
        let nominal = NominalChannels::of(if origin.nominal { (kind.ids)(&*data) } else { Vec::new() });
        Self { data, origin, nominal, known: Validity::ALWAYS, doubt: None, implied: None }
    }

    /// Constants that no file holds. They get the hash that they would have in a folder.
    pub fn in_memory(kind: Kind, data: Box<Erased>, source: &str, nominal: bool) -> Result<Self> {
        let sha1 = kind.fingerprint(&*data).map_err(kind.invalid(source))?;
        Ok(Self::new(kind, data, Origin { source: source.to_owned(), sha1, nominal }))
    }

    /// Reads a file whose format is told from its contents.
    fn decode(kind: Kind, bytes: &[u8], origin: Origin) -> Result<Self, Invalid> {
        // A safetensors file starts with the length of its JSON header, as a u64.
        if let [_, _, _, _, 0, 0, 0, 0, b'{', ..] = bytes {
            let arrays = Arrays::decode(bytes)?;
            let whole = Self::new(kind, (kind.from_arrays)(&arrays)?, origin);
            return Ok(Self { nominal: whole.nominal.or_stored(&arrays)?, ..whole });
        }
        let text = Text::decode(bytes);
        if text.as_str().trim_start().starts_with('<') {
            let data = from_xml(kind, text.as_str())?;
            let implied = crate::ecal::xml::implied(kind).filter(|_| !is_dump(text.as_str()));
            return Ok(Self { implied, ..Self::new(kind, data, origin) });
        }
        text.check()?;
        let doubt = plausible::doubt_of_listing(kind, &text);
        match (kind.from_text)(&text) {
            Ok(data) => Ok(Self { doubt, ..Self::new(kind, data, origin) }),
            Err(invalid) => Err(doubt.map_or(invalid, Invalid::new)),
        }
    }
}

/// Whether some XML is that of `conddb dump`.
fn is_dump(text: &str) -> bool {
    text.contains("<boost_serialization")
}

fn from_xml(kind: Kind, text: &str) -> Result<Box<Erased>, Invalid> {
    match Binding::of_kind(kind) {
        Some(binding) if is_dump(text) => (binding.decode)(Payload::Xml(text)),
        Some(_) => match crate::ecal::xml::Layout::of(kind) {
            Some(layout) => layout.read(text),
            None => Err(invalid!("the only XML that can be read for this record is that of `conddb dump`")),
        },
        None => Err(invalid!("CondDB does not have this record, so it has no XML form")),
    }
}

impl Layer {
    pub fn new(kind: Kind, source: &str, intervals: Vec<(Validity, Supply)>) -> Result<Self> {
        let intervals = Intervals::new(intervals).map_err(kind.invalid(source))?;
        Ok(Self { kind, source: source.to_owned(), tags: Vec::new(), timeline: Timeline::Listed(intervals) })
    }

    pub fn of_tag(kind: Kind, source: String, tag: &str, history: History) -> Self {
        Self { kind, source, tags: vec![tag.to_owned()], timeline: Timeline::Tag(Arc::new(history)) }
    }

    /// One that stops each job that needs the record, which may be in any of `tags`.
    pub fn undecided(kind: Kind, source: &str, tags: Vec<String>, example: String) -> Self {
        let timeline =
            Timeline::Listed(Intervals::always(Supply::Undecided { tags: tags.join(" and "), example }));
        Self { kind, source: source.to_owned(), tags, timeline }
    }

    pub fn is_remote(&self) -> bool {
        matches!(&self.timeline, Timeline::Tag(history) if history.is_remote())
    }

    /// The intervals that reach into `range`, in order. Those of a tag may end once there are `enough`.
    pub fn overlapping(&self, range: Validity, enough: usize) -> Result<Vec<(Validity, Supply)>> {
        match &self.timeline {
            Timeline::Listed(intervals) => Ok(intervals.overlapping(range).into_iter().cloned().collect()),
            Timeline::Tag(history) => history.overlapping(range, enough),
        }
    }

    /// The interval in which an event lies.
    pub fn at(&self, moment: Moment) -> Result<(Validity, Supply)> {
        // A tag has one axis, so the first of its intervals decides.
        let near = self.overlapping(Validity::around(moment), 1)?;
        let (record, origin) = (self.kind.name, self.source.clone());
        if near.is_empty() {
            return Err(Error::OutsideIntervals { record, origin, moment });
        }
        let found = near.into_iter().find(|(validity, _)| validity.contains(moment));
        found.ok_or(Error::NoTime { record, origin, moment })
    }

    /// Events that lie in no interval, around one that does not: its whole run, if that is so.
    pub fn gap(&self, moment: Moment) -> Validity {
        let run = Validity::runs(moment.run..=moment.run);
        let is_whole_run = self.overlapping(run, 1).is_ok_and(|intervals| intervals.is_empty());
        if is_whole_run { run } else { Validity::around(moment) }
    }

    /// The files that hold its constants, apart from a database.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.listed().iter().filter_map(|(_, supply)| match supply {
            Supply::File { path, .. } => Some(path),
            _ => None,
        })
    }

    /// Whether it is a folder's record of nominal constants.
    pub fn is_nominal(&self) -> bool {
        matches!(self.listed().first(), Some((_, Supply::File { nominal: true, .. })))
    }

    /// Its tag and its intervals in words, or why it cannot be used.
    pub fn describe(&self) -> Result<String> {
        Ok(match (&self.timeline, self.listed()) {
            (Timeline::Tag(history), _) => history.describe()?,
            (_, [(_, Supply::Undecided { tags, .. })]) => {
                format!("perhaps in {tags}; name the record and its tag")
            }
            (Timeline::Listed(intervals), _) if self.is_nominal() => {
                format!("nominal: {}", intervals.describe())
            }
            (Timeline::Listed(intervals), _) => intervals.describe(),
        })
    }

    fn listed(&self) -> &[(Validity, Supply)] {
        match &self.timeline {
            Timeline::Listed(intervals) => intervals.all(),
            Timeline::Tag(_) => &[],
        }
    }

    pub fn load(&self, supply: &Supply) -> Result<Contribution> {
        let kind = self.kind;
        match supply {
            Supply::Memory(data) => Contribution::in_memory(kind, (kind.clone)(&**data), &self.source, false),
            Supply::Refusal(cause) => Err(kind.invalid(&self.source)(Invalid::new(cause))),
            Supply::Undecided { tags, example } => Err(Error::Undecided {
                record: kind.name,
                origin: self.source.clone(),
                tags: tags.clone(),
                example: example.clone(),
            }),
            Supply::Payload { store, binding, hash, known } => {
                let data = store.payload(hash).and_then(|(object_type, bytes)| {
                    if !binding.reads(&object_type) {
                        let expected = binding.object_type;
                        return Err(invalid!("payload {hash} is of type {object_type}, not {expected}"));
                    }
                    (binding.decode)(Payload::Binary(&bytes))
                });
                let data = data.map_err(kind.invalid(&self.source))?;
                let origin = Origin { source: self.source.clone(), sha1: hash.clone(), nominal: false };
                Ok(Contribution { known: *known, ..Contribution::new(kind, data, origin) })
            }
            Supply::File { path, sha1: expected, nominal, known } => {
                let bytes = file::read(path)?;
                let sha1 = file::sha1(&[&bytes]);
                let read = match expected {
                    Some(expected) if !expected.eq_ignore_ascii_case(&sha1) => Err(invalid!(
                        "the file was changed or damaged: its SHA-1 is {sha1}, and its folder says {expected}"
                    )),
                    _ => {
                        let origin = Origin { source: path.display().to_string(), sha1, nominal: *nominal };
                        Contribution::decode(kind, &bytes, origin)
                    }
                };
                Ok(Contribution { known: *known, ..read.map_err(kind.invalid(path.display()))? })
            }
        }
    }
}

/// Groups the intervals that one source offers into a layer for each record.
pub(crate) fn layers(
    source: &str,
    intervals: impl IntoIterator<Item = (Kind, Validity, Supply)>,
) -> Result<Vec<Layer>> {
    let mut records: Vec<(Kind, Vec<_>)> = Vec::new();
    for (kind, validity, supply) in intervals {
        match records.iter_mut().find(|(own, _)| *own == kind) {
            Some((_, intervals)) => intervals.push((validity, supply)),
            None => records.push((kind, vec![(validity, supply)])),
        }
    }
    records.into_iter().map(|(kind, intervals)| Layer::new(kind, source, intervals)).collect()
}
