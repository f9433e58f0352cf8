//! A file's streamer information: the members of each class, in each version that the file holds.
//!
//! The records' layout and the codes of types are those that uproot 5 reads, in `uproot/streamers.py` and `uproot/const.py`.

use super::members::Number;
use super::object::{Cursor, Pointee, object, pointer};
use super::tree::elements;
use crate::error::{Result, malformed};

/// `kObject` and `kAny`: a member that is an object.
const OBJECT_CODES: [i32; 2] = [61, 62];
/// `kOffsetL`: what an array of fixed length adds to the code of its elements.
const ARRAY_OFFSET: i32 = 20;

pub(crate) struct Classes<'a> {
    record: Cursor<'a>,
    all: Vec<Class<'a>>,
}

/// One version of a class. A file describes thousands, so its members are parsed only on demand.
pub(super) struct Class<'a> {
    name: String,
    pub version: u16,
    pub checksum: u32,
    members: Cursor<'a>,
}

pub(super) struct Member {
    pub name: String,
    pub form: Form,
    /// The length of an array, or 1.
    pub repeats: usize,
}

pub(super) enum Form {
    Number(Number),
    Text,
    Object(String),
    Base {
        version: u16,
    },
    Numbers(Number),
    Objects(String),
    /// Any other container. Its byte count lets a reader pass over it.
    Container,
    /// A type, such as a pointer, whose size is not known.
    Unknown(String),
}

impl Form {
    /// That of a container with this C++ name, whose elements have this code.
    pub fn of_container(name: &str, code: i32) -> Self {
        let element = name.strip_prefix("vector<").and_then(|rest| rest.strip_suffix('>'));
        match (element, Number::of_code(code)) {
            (Some(_), Some(number)) => Self::Numbers(number),
            (Some(class), None) => Self::Objects(class.to_owned()),
            (None, _) if name == "string" => Self::Text,
            (None, _) => Self::Container,
        }
    }
}

impl<'a> Classes<'a> {
    /// Parses the record's `TList`, whose key was `origin` bytes long.
    pub(super) fn parse(record: &'a [u8], origin: u64) -> Result<Self> {
        let record = Cursor::new(record, origin);
        let mut list = object(&mut record.clone())?.members;
        list.tobject()?;
        list.string()?;
        let mut all = Vec::new();
        for _ in 0..list.u32()? {
            let item = pointer(&mut list)?;
            list.string()?; // the item's option
            let Some(mut item) = item else { continue };
            if item.class(&record)? == "TStreamerInfo" {
                let mut members = object(&mut item.object)?.members;
                let name = members.tnamed()?.0.replace(' ', "");
                all.push(Class { name, checksum: members.u32()?, version: members.u32()? as u16, members });
            }
        }
        Ok(Self { record, all })
    }

    pub(super) fn versions(&self, name: &str) -> Vec<&Class<'a>> {
        let name = name.replace(' ', "");
        self.all.iter().filter(|class| class.name == name).collect()
    }

    pub(super) fn members(&self, class: &Class<'a>) -> Result<Vec<Member>> {
        let array = pointer(&mut class.members.clone())?;
        let mut array = array.ok_or_else(|| malformed!("the description of {} is empty", class.name))?;
        elements(&mut array.object)?.into_iter().map(|(_, element)| self.member(element)).collect()
    }

    /// Parses an object of one of the classes that derive from `TStreamerElement`.
    fn member(&self, mut element: Pointee<'a>) -> Result<Member> {
        let class = element.class(&self.record)?;
        let mut own = object(&mut element.object)?.members;
        if class == "TStreamerSTLstring" {
            own = object(&mut own)?.members;
        }
        let mut common = object(&mut own)?.members;
        let (name, _comment) = common.tnamed()?;
        let code = common.i32()?;
        common.skip(4)?; // fSize
        let length = common.u32()? as usize;
        common.skip(4 + 5 * 4)?; // fArrayDim, fMaxIndex
        let type_name = common.string()?;

        let element_code = if length > 0 { code.saturating_sub(ARRAY_OFFSET) } else { code };
        let form = match (class.as_str(), Number::of_code(element_code)) {
            ("TStreamerBase", _) => Form::Base { version: own.u32()? as u16 },
            ("TStreamerBasicType", Some(number)) => Form::Number(number),
            ("TStreamerSTL" | "TStreamerSTLstring", _) => {
                own.skip(4)?; // fSTLtype
                Form::of_container(&type_name, own.i32()?)
            }
            _ if OBJECT_CODES.contains(&element_code) => Form::Object(type_name),
            _ => Form::Unknown(type_name),
        };
        Ok(Member { name, form, repeats: length.max(1) })
    }
}
