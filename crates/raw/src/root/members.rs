//! The values of an object's members, as a flat column for each, however the file has laid them out.
//!
//! A member is named by its path from the branch, such as `obj.obj.id_.id_`. Base classes have no part in a path. The
//! column of a vector or a string has the size of each.

use std::sync::Arc;

use crate::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number {
    pub bytes: usize,
    is_float: bool,
}

impl Number {
    pub const BYTE: Self = Self { bytes: 1, is_float: false };
    pub const SIZE: Self = Self { bytes: 4, is_float: false };

    /// The type with this code of ROOT's `EDataType`, if it is a plain number.
    pub fn of_code(code: i32) -> Option<Self> {
        let (bytes, is_float) = match code {
            1 | 11 | 18 => (1, false),
            2 | 12 => (2, false),
            3 | 6 | 13 => (4, false),
            4 | 14 | 16 | 17 => (8, false),
            5 => (4, true),
            8 => (8, true),
            _ => return None,
        };
        Some(Self { bytes, is_float })
    }
}

pub(super) struct Slot {
    pub path: String,
    pub number: Number,
    /// Whether only some of the file's versions of its class have it.
    pub is_partial: bool,
}

/// The members of one entry.
pub struct Members {
    slots: Arc<[Slot]>,
    /// For each slot, its values as they are stored: big-endian.
    pub(super) columns: Vec<Vec<u8>>,
}

type Result<T> = std::result::Result<T, Cause>;

impl Members {
    pub(super) fn new(slots: Arc<[Slot]>) -> Self {
        Self { columns: vec![Vec::new(); slots.len()], slots }
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        has(&self.slots, path)
    }

    fn column(&self, path: &str) -> Result<(Number, &[u8])> {
        let slot = self.slots.iter().position(|slot| slot.path == path);
        let slot = slot.ok_or_else(|| Cause::Unsupported(format!("its class has no member {path}")))?;
        Ok((self.slots[slot].number, &self.columns[slot]))
    }

    /// The bits of each value of an integer member.
    pub(crate) fn integers(&self, path: &str) -> Result<Vec<u32>> {
        match self.column(path)? {
            (Number { bytes: 1, is_float: false }, column) => Ok(each(column, |[byte]| byte.into())),
            (Number { bytes: 2, is_float: false }, column) => {
                Ok(each(column, |bytes| u16::from_be_bytes(bytes).into()))
            }
            (Number { bytes: 4, is_float: false }, column) => Ok(each(column, u32::from_be_bytes)),
            _ => Err(other_type(path)),
        }
    }

    /// The same for a member whose class only wraps an integer, as `std::atomic<int>` does, or that is a plain one.
    pub(crate) fn wrapped_integers(&self, path: &str) -> Result<Vec<u32>> {
        let is_within = |own: &&str| own.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
        let within: Vec<_> = self.slots.iter().map(|slot| slot.path.as_str()).filter(is_within).collect();
        let is_plain = self.slots.iter().any(|slot| slot.path == path);
        match within[..] {
            [] => self.integers(path),
            [only] if !is_plain => self.integers(only),
            _ => Err(other_type(path)),
        }
    }

    pub(crate) fn floats(&self, path: &str) -> Result<Vec<f32>> {
        match self.column(path)? {
            (Number { bytes: 4, is_float: true }, column) => Ok(each(column, f32::from_be_bytes)),
            (Number { bytes: 8, is_float: true }, column) => {
                Ok(each(column, |bytes| f64::from_be_bytes(bytes) as f32))
            }
            _ => Err(other_type(path)),
        }
    }

    pub(crate) fn bytes(&self, path: &str) -> Result<&[u8]> {
        match self.column(path)? {
            (Number::BYTE, column) => Ok(column),
            _ => Err(other_type(path)),
        }
    }

    /// The bytes of each value of a string member.
    pub(crate) fn strings(&self, path: &str) -> Result<Vec<&[u8]>> {
        let mut letters = self.bytes(&values_of(path))?;
        let string = |size: u32| letters.split_off(..size as usize).unwrap_or_default();
        Ok(self.integers(path)?.into_iter().map(string).collect())
    }

    pub(crate) fn texts(&self, path: &str) -> Result<Vec<String>> {
        Ok(self.strings(path)?.into_iter().map(|letters| String::from_utf8_lossy(letters).into()).collect())
    }
}

/// Whether every object has the member.
pub(super) fn has(slots: &[Slot], path: &str) -> bool {
    slots.iter().any(|slot| slot.path == path && !slot.is_partial)
}

/// The path of the numbers in a vector, or of the letters in a string.
pub(super) fn values_of(path: &str) -> String {
    format!("{path}[]")
}

fn each<const N: usize, T>(column: &[u8], convert: impl Fn([u8; N]) -> T) -> Vec<T> {
    column.as_chunks().0.iter().map(|&bytes| convert(bytes)).collect()
}

fn other_type(path: &str) -> Cause {
    Cause::Unsupported(format!("its member {path} has a type that is not known for it"))
}
