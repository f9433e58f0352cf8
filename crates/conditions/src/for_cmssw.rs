//! Writes what the sources amount to in one of the forms that CMSSW takes.

use std::collections::BTreeSet;
use std::path::Path;

use hitforge_kernels::ecal::EcalId;

use crate::conddb::{self, Binding, TagIntervals};
use crate::record::{Erased, downcast};
use crate::snapshot::Loaded;
use crate::source::some_of;
use crate::strip::{self, Apv};
use crate::{
    Channel, Element, Error, Invalid, Kind, Result, Snapshot, Sources, Table, Validity, ecal, file, hcal,
};

/// The signature of a text or XML file lies within its first so many bytes.
const SIGNED_BYTES: usize = 512;

/// A kind of file that CMSSW reads constants from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// CondDB's SQLite, with a tag for each of several records of the ECAL and the strips.
    Database,
    /// One table of the HCAL. Its payloads are in the order of CMSSW's topology, which CMSSW applies to the text.
    HcalText,
    /// One table of the ECAL.
    EcalXml,
}

impl Form {
    const ALL: [Self; 3] = [Self::Database, Self::HcalText, Self::EcalXml];

    /// What the name of such a file ends in.
    pub fn extension(self) -> &'static str {
        ["db", "txt", "xml"][self as usize]
    }

    /// The form that a name asks for. One that ends in a slash is a folder's.
    pub fn of_name(path: &Path) -> Option<Self> {
        let extension = path.extension().filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/"))?;
        let own = Self::ALL.into_iter().find(|form| extension.eq_ignore_ascii_case(form.extension()));
        own.or(extension.eq_ignore_ascii_case("sqlite").then_some(Self::Database))
    }

    /// Whether a record can be written in it.
    pub fn holds(self, kind: Kind) -> bool {
        match self {
            Self::Database => binding_of(kind).is_some(),
            Self::HcalText => hcal::for_cmssw::has_text(kind),
            Self::EcalXml => ecal::xml::Layout::of(kind).is_some(),
        }
    }

    /// Whether hitforge wrote a file in the form that its name asks for.
    pub fn is_written_here(path: &Path) -> bool {
        let has = |signature| {
            file::start(path, SIGNED_BYTES)
                .is_ok_and(|start| String::from_utf8_lossy(&start).contains(signature))
        };
        Self::of_name(path).is_some_and(|form| match form {
            Self::Database => conddb::is_written_here(path),
            Self::HcalText => has(hcal::for_cmssw::SIGNATURE),
            Self::EcalXml => has(ecal::xml::SIGNATURE),
        })
    }
}

/// A file for CMSSW.
pub struct Exported {
    pub bytes: Vec<u8>,
    /// A phrase for each record in it.
    pub contents: Vec<String>,
    /// What was left out, and what else the user should know.
    pub warnings: Vec<String>,
}

impl Sources {
    /// The records that `names` [stand for](Self::select) and `form` holds, for the events of `range`, with patches applied.
    pub fn export_as(&self, form: Form, names: &[String], range: Validity) -> Result<Exported> {
        let (kinds, others): (Vec<_>, Vec<_>) =
            self.select(names)?.into_iter().partition(|&kind| form.holds(kind));
        let is_named = |kind: &&Kind| names.iter().any(|name| name.eq_ignore_ascii_case(kind.name));
        if let Some(&kind) = others.iter().find(is_named).or(others.first().filter(|_| kinds.is_empty())) {
            let endings: Vec<_> =
                Form::ALL.iter().filter(|form| form.holds(kind)).map(|form| form.extension()).collect();
            let choice = if endings.is_empty() {
                "a folder".into()
            } else {
                format!("a .{} file", endings.join(" or ."))
            };
            let extension = form.extension();
            return Err(Error::Inconsistent(format!(
                "{} cannot be written to a .{extension} file, but to {choice}",
                kind.name
            )));
        }
        crate::export::check_not_empty(&kinds, range)?;
        self.prefetch_range(&kinds, range)?;
        let mut exported = match (form, &kinds[..]) {
            (Form::Database, _) => self.database(&kinds, range)?,
            (_, &[kind]) => self.table(form, kind, range)?,
            _ => {
                let (extension, names) = (form.extension(), names_of(&kinds));
                return Err(Error::Inconsistent(format!(
                    "a .{extension} file holds one record; choose it among {names}"
                )));
            }
        };
        if form == Form::Database {
            let (tables, rest): (Vec<_>, Vec<_>) =
                others.into_iter().partition(|&kind| Form::HcalText.holds(kind));
            let reasons = [
                (tables, "CMSSW takes each from a .txt file"),
                (rest, "hitforge does not write their payloads"),
            ];
            let left_out = reasons.iter().filter(|(kinds, _)| !kinds.is_empty());
            exported
                .warnings
                .extend(left_out.map(|(kinds, why)| format!("left out, since {why}: {}", names_of(kinds))));
        }
        let used = self.provenance();
        let is_nominal = |kind: &Kind| used.iter().any(|own| own.record == kind.name && own.is_nominal());
        let nominal: Vec<_> = kinds.into_iter().filter(is_nominal).collect();
        if !nominal.is_empty() {
            exported
                .warnings
                .push(format!("the file cannot tell that these are nominal: {}", names_of(&nominal)));
        }
        Ok(exported)
    }

    fn database(&self, kinds: &[Kind], range: Validity) -> Result<Exported> {
        let mut writer = conddb::Writer::new()?;
        let (mut contents, mut outside) = (Vec::new(), Vec::new());
        // Tick heights take the place of the first gain, and so of its tag.
        let heights = Kind::of::<strip::TickHeights>();
        let is_replaced = |kind| kind == Kind::of::<strip::Gain>() && self.supplies(heights);
        let kinds = kinds.iter().filter(|&&kind| !(is_replaced(kind) && kinds.contains(&heights)));
        let kinds = kinds.map(|&kind| if is_replaced(kind) { heights } else { kind });
        for kind in kinds {
            let (binding, encode) = binding_of(kind).expect("the form holds the record");
            let (mut intervals, mut origins) = (Vec::new(), BTreeSet::new());
            self.walk(kind, range, usize::MAX, |snapshot, loaded| {
                let payload = self.encode(binding.kind, snapshot, loaded, range, encode)?;
                intervals.push((snapshot.validity(), writer.add_payload(binding, &payload)?));
                origins.insert(loaded.provenance.sources());
                Ok(())
            })?;
            if intervals.is_empty() {
                outside.push(kind);
                continue;
            }
            let origins = some_of(&Vec::from_iter(origins));
            let history = TagIntervals::new(intervals, range).map_err(kind.invalid(&origins))?;
            let tag = writer.add_tag(binding, &history, &format!("{} from {origins}", kind.name))?;
            let label =
                if binding.label.is_empty() { String::new() } else { format!(", label {}", binding.label) };
            let count = history.starts.len();
            let plural = if count == 1 { "" } else { "s" };
            contents.push(format!("{tag} ({}{label}, {count} interval{plural})", binding.record));
        }
        let absent = (!outside.is_empty()).then(|| no_interval(&outside, range));
        match absent {
            Some(cause) if contents.is_empty() => Err(Error::Inconsistent(cause)),
            _ => Ok(Exported { bytes: writer.finish()?, contents, warnings: Vec::from_iter(absent) }),
        }
    }

    fn table(&self, form: Form, kind: Kind, range: Validity) -> Result<Exported> {
        let mut found = None;
        self.walk(kind, range, usize::MAX, |snapshot, loaded| {
            if found.is_some() {
                let (name, extension) = (kind.name, form.extension());
                let cause = format!(
                    "{name} has several intervals, and a .{extension} file holds one; choose a run or a time"
                );
                return Err(Error::Inconsistent(cause));
            }
            let since = snapshot.validity().within(range).start().run.max(1);
            let text =
                self.encode(kind, snapshot, loaded, range, |data| match ecal::xml::Layout::of(kind) {
                    Some(layout) => check_finite(kind, data).map(|()| layout.write(data, since)),
                    None => hcal::for_cmssw::text(kind, data),
                })?;
            let without = hcal::for_cmssw::lacks(kind).map(|what| format!(" (without {what})"));
            let contents = vec![format!("{}{}", loaded.provenance, without.unwrap_or_default())];
            found = Some(Exported { bytes: text.into(), contents, warnings: Vec::new() });
            Ok(())
        })?;
        found.ok_or_else(|| Error::Inconsistent(no_interval(&[kind], range)))
    }

    /// Encodes one interval as the record `target`, if CMSSW can use it.
    fn encode<T>(
        &self,
        target: Kind,
        snapshot: &Snapshot,
        loaded: &Loaded,
        range: Validity,
        encode: impl FnOnce(&Erased) -> Result<T, Invalid>,
    ) -> Result<T> {
        let origin = loaded.provenance.sources();
        let changed: Option<Box<Erased>> = if loaded.provenance.record != target.name {
            let modules = self.at(snapshot.validity().within(range).start()).get::<strip::Modules>()?;
            let heights = with_unusable(Kind::of::<strip::TickHeights>(), snapshot, &origin)?;
            let gains = strip::from_tick_heights(&downcast(heights.into()), &modules);
            Some(Box::new(gains.iter().map(|(apv, gain)| (apv, gain.max(0.0))).collect::<Table<_, _>>()))
        } else if loaded.provenance.warning.is_some() {
            Some(with_unusable(target, snapshot, &origin)?)
        } else {
            None
        };
        let data = changed.as_deref().unwrap_or(&*loaded.data);
        if let Some(gaps) = gaps(target, data).filter(|_| !self.allows_unmatched()) {
            let cause = format!("{gaps}, for which CMSSW would get zeros. Make it a patch of a whole record");
            return Err(Error::Unmatched { record: target.name, origin, cause });
        }
        encode(data).map_err(target.invalid(origin))
    }
}

/// The tag that takes a record, and the writer of its payloads.
fn binding_of(kind: Kind) -> Option<(&'static Binding, conddb::Encode)> {
    let binding = Binding::of_kind(if kind == Kind::of::<strip::TickHeights>() {
        Kind::of::<strip::Gain>()
    } else {
        kind
    })?;
    Some((binding, binding.encode?))
}

fn names_of(kinds: &[Kind]) -> String {
    kinds.iter().map(|kind| kind.name).collect::<Vec<_>>().join(", ")
}

fn no_interval(kinds: &[Kind], range: Validity) -> String {
    format!("there is no interval of validity in {range} for {}", names_of(kinds))
}

/// A record with the channels that a job drops as unusable. CMSSW's tables have a place for every channel, and the
/// sources' way of marking a dead one is kept.
fn with_unusable(kind: Kind, snapshot: &Snapshot, origin: &str) -> Result<Box<Erased>> {
    let mut parts = snapshot.parts(kind);
    let mut data = parts.next().expect("a loaded record has a source")?.data;
    for patch in parts {
        (kind.patch)(&mut *data, patch?.data);
    }
    check_finite(kind, &*data).map_err(kind.invalid(origin))?;
    Ok(data)
}

fn check_finite(kind: Kind, data: &Erased) -> Result<(), Invalid> {
    let is_finite =
        |bytes: &[u8]| bytes.as_chunks().0.iter().all(|&number| f32::from_le_bytes(number).is_finite());
    let arrays = (kind.to_arrays)(data);
    match arrays.0.iter().find(|(_, array)| array.element == Element::F32 && !is_finite(&array.bytes)) {
        Some((name, _)) => Err(Invalid::new(format!(
            "{name} has a NaN or an infinity, which CMSSW would put into its hits; give a number"
        ))),
        None => Ok(()),
    }
}

/// The crystals that a table lacks, or the APVs of its modules.
fn gaps(kind: Kind, data: &Erased) -> Option<String> {
    let ids = (kind.ids)(data);
    let (lacking, channels) = match kind.detector() {
        "ecal" if EcalId::from_raw(*ids.first()?).is_some() => {
            (EcalId::all().count() - ids.len(), "crystals")
        }
        "strip" => {
            let apvs: Vec<_> = ids.into_iter().filter_map(Apv::from_raw).collect();
            let modules = apvs.chunk_by(|a, b| a.module() == b.module());
            (
                modules.map(|own| own[own.len() - 1].least_module_size() - own.len()).sum(),
                "APVs of its modules",
            )
        }
        _ => return None,
    };
    (lacking > 0).then(|| format!("it lacks {lacking} {channels}"))
}
