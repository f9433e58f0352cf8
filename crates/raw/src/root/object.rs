//! How ROOT serialises C++ objects: big-endian members behind a byte count and a class version.

pub(crate) use hep_root::cursor::Cursor;
use hep_root::cursor::{BYTE_COUNT_MASK, CLASS_MASK, MAP_OFFSET, NEW_CLASS_TAG, STREAMED_MEMBER_WISE};

use crate::error::{Result, malformed};

/// An object, or a container or string that is a member of one.
pub(crate) struct Object<'a> {
    /// The class version, or 0 for a class that is known by its checksum.
    pub version: u16,
    /// Whether this is a container stored member by member, not element by element.
    pub member_wise: bool,
    pub members: Cursor<'a>,
}

/// Takes the bytes that a byte count covers.
#[inline]
pub(super) fn counted<'a>(cursor: &mut Cursor<'a>) -> Result<Cursor<'a>> {
    let count = cursor.u32()?;
    if count & (CLASS_MASK | BYTE_COUNT_MASK) != BYTE_COUNT_MASK {
        return Err(malformed!("a ROOT object begins with {count:#010x}, which is no byte count"));
    }
    let origin = cursor.displacement();
    Ok(Cursor::new(cursor.bytes((count & !BYTE_COUNT_MASK) as usize)?, origin))
}

/// Takes a class version, and the checksum that stands in for a missing one.
pub(crate) fn version(cursor: &mut Cursor<'_>) -> Result<u16> {
    let version = cursor.u16()?;
    if version == 0 && cursor.remaining() >= 4 {
        cursor.skip(4)?;
    }
    Ok(version)
}

pub(crate) fn object<'a>(cursor: &mut Cursor<'a>) -> Result<Object<'a>> {
    let mut members = counted(cursor)?;
    let version = version(&mut members)?;
    Ok(Object {
        version: version & !STREAMED_MEMBER_WISE,
        member_wise: version & STREAMED_MEMBER_WISE != 0,
        members,
    })
}

pub(crate) fn string(cursor: &mut Cursor<'_>) -> Result<String> {
    Ok(object(cursor)?.members.string()?)
}

/// Takes a string that need not be text. Its length is one byte, or 255 and then four.
pub(crate) fn string_bytes<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let length = match cursor.u8()? {
        u8::MAX => cursor.u32()?,
        short => short.into(),
    };
    Ok(cursor.bytes(length as usize)?)
}

/// Takes all that is left of a class whose members are objects and booleans, perhaps followed by one 32-bit number,
/// and returns the last object. CMSSW's classes gained and lost base classes and leading members over the years.
pub(crate) fn last_object<'a>(members: &mut Cursor<'a>) -> Result<Object<'a>> {
    let mut last = None;
    while members.remaining() > 4 {
        if members.peek_u32()? & BYTE_COUNT_MASK == 0 {
            members.skip(1)?;
        } else {
            last = Some(object(members)?);
        }
    }
    last.ok_or_else(|| malformed!("a ROOT object lacks its members"))
}

/// An object that a pointer owns, whose class is named in the stream.
pub(crate) struct Pointee<'a> {
    /// Where in the record the class is named.
    class_at: u64,
    pub object: Cursor<'a>,
}

impl Pointee<'_> {
    /// The name of the class, given a cursor over the whole record.
    pub fn class(&self, record: &Cursor<'_>) -> Result<String> {
        let mut cursor = record.clone();
        let origin = cursor.displacement() - cursor.pos() as u64;
        cursor.seek(self.class_at.wrapping_sub(origin) as usize)?;
        Ok(cursor.cstring()?)
    }
}

/// Takes a pointer. It gives nothing if it is null, or refers to an object stored earlier.
pub(crate) fn pointer<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Pointee<'a>>> {
    if cursor.peek_u32()? & BYTE_COUNT_MASK == 0 {
        cursor.skip(4)?;
        return Ok(None);
    }
    let mut object = counted(cursor)?;
    let class_at = match object.u32()? {
        NEW_CLASS_TAG => {
            let class_at = object.displacement();
            object.cstring()?;
            class_at
        }
        tag => u64::from(tag & !CLASS_MASK) + 4 - MAP_OFFSET,
    };
    Ok(Some(Pointee { class_at, object }))
}
