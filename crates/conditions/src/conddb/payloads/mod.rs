//! The payload classes of our records, and where a global tag has each.
//!
//! A payload does not name its members, so a wrong order could decode without a fault. Like any other
//! source, each is therefore also checked for physical sense.

mod ecal;
mod hcal;
mod hf_windows;
mod strip;

use super::Tag;
use super::archive::{Load, Save, from_binary, from_xml, to_binary};
use crate::record::Erased;
use crate::{Arrays, Invalid, Kind, Record};

#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Binary(&'a [u8]),
    Xml(&'a str),
}

/// A record that CondDB has.
trait Stored: Record {
    /// The payload's class.
    type Class: Load;

    fn convert(payload: Self::Class) -> Result<Self::Data, Invalid>;
}

/// Implements [`Stored`] for records: `Record, Record: Class => |payload| conversion;`.
macro_rules! stored {
    ($($($record:ty),+: $class:ty => $convert:expr;)*) => {$($(
        impl super::Stored for $record {
            type Class = $class;

            fn convert(payload: $class) -> Result<Self::Data, crate::Invalid> {
                let convert: fn($class) -> Result<Self::Data, crate::Invalid> = $convert;
                convert(payload)
            }
        }
    )+)*};
}
use stored;

/// A record that has all that its payload holds, and so can be written.
trait Written: Stored<Class: Save> {
    fn payload(data: &Self::Data) -> Result<Self::Class, Invalid>;
}

/// Implements [`Written`] for records: `Record, Record => |data| payload;`.
macro_rules! written {
    ($($($record:ty),+ => $payload:expr;)*) => {$($(
        impl super::Written for $record {
            fn payload(data: &Self::Data) -> Result<Self::Class, crate::Invalid> {
                let payload: fn(&Self::Data) -> Result<Self::Class, crate::Invalid> = $payload;
                payload(data)
            }
        }
    )+)*};
}
use written;

/// Makes the binary payload of a record's constants.
pub(crate) type Encode = fn(&Erased) -> Result<Vec<u8>, Invalid>;

/// Where CondDB has one of our records.
pub struct Binding {
    pub kind: Kind,
    /// CMSSW's record.
    pub record: &'static str,
    pub label: &'static str,
    /// The C++ type of the payload.
    pub object_type: &'static str,
    /// What the name of a tag must all contain, in lower case and with `_` at its end, to be taken for
    /// this record when there is no global tag. Of the bindings of a type, the first that fits counts.
    /// A word's alternatives follow it after `|`.
    words: &'static [&'static str],
    pub(crate) decode: fn(Payload) -> Result<Box<Erased>, Invalid>,
    pub(crate) encode: Option<Encode>,
}

impl Binding {
    const fn of<R: Stored>(record: &'static str, object_type: &'static str) -> Self {
        Self {
            kind: Kind::of::<R>(),
            record,
            label: "",
            object_type,
            words: &[],
            decode: |payload| {
                Ok(Box::new(R::convert(match payload {
                    Payload::Binary(bytes) => from_binary(bytes)?,
                    Payload::Xml(text) => from_xml(text)?,
                })?))
            },
            encode: None,
        }
    }

    const fn written<R: Written>(record: &'static str, object_type: &'static str) -> Self {
        let encode: Encode = |data| {
            let data = data.downcast_ref().expect("the constants are those of the binding's record");
            Ok(to_binary(&R::payload(data)?))
        };
        Self { encode: Some(encode), ..Self::of::<R>(record, object_type) }
    }

    const fn labelled(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    const fn named(self, words: &'static [&'static str]) -> Self {
        Self { words, ..self }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        [ecal::BINDINGS, hcal::BINDINGS, strip::BINDINGS].into_iter().flatten()
    }

    /// Where CondDB has a record, if it does.
    pub fn of_kind(kind: Kind) -> Option<&'static Self> {
        Self::all().find(|binding| binding.kind == kind)
    }

    /// The constants in a binary payload, such as [`Database::payload`](super::Database::payload) gives.
    pub fn read(&self, payload: &[u8]) -> Result<Arrays<'static>, Invalid> {
        let mut data = (self.decode)(Payload::Binary(payload))?;
        (self.kind.check)(&mut *data)?;
        Ok((self.kind.to_arrays)(&*data).into_owned())
    }

    /// The record that a tag is for, if its type and name tell.
    pub(super) fn of_tag(tag: &Tag) -> Option<&'static Self> {
        let name = tag.name.to_lowercase() + "_";
        let has = |words: &&str| words.split('|').any(|word| name.contains(word));
        Self::all().find(|own| own.reads(&tag.object_type) && own.words.iter().all(has))
    }

    pub(crate) fn reads(&self, object_type: &str) -> bool {
        object_type.replace(' ', "") == self.object_type
    }
}
