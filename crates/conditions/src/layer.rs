//! What one source has for one record: intervals of validity, and a way to load each.

use std::path::PathBuf;
use std::sync::Arc;

use crate::conddb::{Binding, Database, Payload};
use crate::record::Erased;
use crate::{Arrays, Error, Invalid, Kind, Moment, Origin, Result, Text, Validity, file};

/// One source's offer of one record.
#[derive(Clone)]
pub(crate) struct Layer {
    pub kind: Kind,
    /// The source, for messages.
    pub source: String,
    /// Intervals that do not overlap.
    pub intervals: Vec<(Validity, Supply)>,
}

/// Where the constants of one interval are.
#[derive(Clone)]
pub(crate) enum Supply {
    File {
        path: PathBuf,
        sha1: Option<String>,
        nominal: bool,
    },
    Memory(Arc<Erased>),
    Payload {
        database: Arc<Database>,
        binding: &'static Binding,
        hash: String,
    },
    /// Why the source's constants cannot be used.
    Refusal(String),
}

impl Layer {
    /// Adds an interval, unless it overlaps one that the layer has.
    pub fn push(&mut self, validity: Validity, supply: Supply) -> Result<()> {
        let overlap = self.intervals.iter().find(|(other, _)| !other.within(validity).is_empty());
        let cause = match overlap {
            _ if validity.is_empty() => format!("its interval ({validity}) ends before it begins"),
            Some((other, _)) => format!("two of its intervals overlap ({other}; {validity})"),
            None => {
                self.intervals.push((validity, supply));
                return Ok(());
            }
        };
        Err(self.kind.invalid(&self.source)(Invalid::new(cause)))
    }

    /// The interval in which an event lies.
    pub fn at(&self, moment: Moment) -> Result<&(Validity, Supply)> {
        self.intervals.iter().find(|(validity, _)| validity.contains(moment)).ok_or_else(|| {
            let (record, origin) = (self.kind.name, self.source.clone());
            if moment.time.is_none() && self.intervals.iter().any(|(own, _)| own.contains_lumi(moment)) {
                Error::NoTime { record, origin, moment }
            } else {
                Error::OutsideIntervals { record, origin, moment }
            }
        })
    }

    /// Reads the constants of one interval.
    pub fn load(&self, supply: &Supply) -> Result<(Box<Erased>, Origin)> {
        let kind = self.kind;
        match supply {
            Supply::Memory(data) => {
                let data = (kind.clone)(&**data);
                let origin = origin_in_memory(kind, &*data, &self.source, false)?;
                Ok((data, origin))
            }
            Supply::Refusal(cause) => Err(kind.invalid(&self.source)(Invalid::new(cause))),
            Supply::Payload { database, binding, hash } => {
                let data = database.payload(hash).and_then(|(object_type, bytes)| {
                    if !binding.reads(&object_type) {
                        let expected = binding.object_type;
                        return Err(Invalid::new(format!(
                            "payload {hash} is of type {object_type}, not {expected}"
                        )));
                    }
                    (binding.decode)(Payload::Binary(&bytes))
                });
                let origin = Origin { source: self.source.clone(), sha1: hash.clone(), nominal: false };
                Ok((data.map_err(kind.invalid(&self.source))?, origin))
            }
            Supply::File { path, sha1: expected, nominal } => {
                let bytes = file::read(path)?;
                let (source, sha1) = (path.display().to_string(), file::sha1(&[&bytes]));
                let data = match expected {
                    Some(expected) if !expected.eq_ignore_ascii_case(&sha1) => Err(Invalid::new(format!(
                        "the file was changed or damaged: its SHA-1 is {sha1}, and its folder says {expected}"
                    ))),
                    _ => decode(kind, &bytes),
                };
                Ok((data.map_err(kind.invalid(&source))?, Origin { source, sha1, nominal: *nominal }))
            }
        }
    }
}

/// Groups the intervals that one source offers into a layer for each record.
pub(crate) fn layers(
    source: &str,
    intervals: impl IntoIterator<Item = (Kind, Validity, Supply)>,
) -> Result<Vec<Layer>> {
    let mut layers: Vec<Layer> = Vec::new();
    for (kind, validity, supply) in intervals {
        let index = layers.iter().position(|layer| layer.kind.name == kind.name).unwrap_or_else(|| {
            layers.push(Layer { kind, source: source.to_owned(), intervals: Vec::new() });
            layers.len() - 1
        });
        layers[index].push(validity, supply)?;
    }
    Ok(layers)
}

/// The origin of constants that no file holds. They get the hash that they would have in a folder.
pub(crate) fn origin_in_memory(kind: Kind, data: &Erased, source: &str, nominal: bool) -> Result<Origin> {
    let stored = (kind.to_arrays)(data).encode().map_err(kind.invalid(source))?;
    Ok(Origin { source: source.to_owned(), sha1: file::sha1(&[&stored]), nominal })
}

/// Reads a record from a file whose format is told from its contents.
fn decode(kind: Kind, bytes: &[u8]) -> Result<Box<Erased>, Invalid> {
    // A safetensors file starts with the length of its JSON header, as a u64.
    if let [_, _, _, _, 0, 0, 0, 0, b'{', ..] = bytes {
        return (kind.from_arrays)(&Arrays::decode(bytes)?);
    }
    let text = Text::decode(bytes);
    if text.as_str().trim_start().starts_with('<') {
        return match Binding::of_kind(kind) {
            Some(binding) if text.as_str().contains("<boost_serialization") => {
                (binding.decode)(Payload::Xml(text.as_str()))
            }
            Some(_) => Err(Invalid::new("the only XML that can be read is that of `conddb dump`")),
            None => Err(Invalid::new("CondDB does not have this record, so it has no XML form")),
        };
    }
    text.check()?;
    (kind.from_text)(&text)
}
