//! The portable binary archive (`eos::portable_oarchive`), in which CondDB stores payloads.
//!
//! Every number is an integer: a signed byte with its length and sign, then that many bytes, lowest
//! first. A float is the integer with the same bits.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::{Archive, Class, Load, Name, Target, check_version};
use crate::Invalid;
use crate::error::invalid;

pub(super) const MAGIC: u8 = 0x7f;
/// Boost's numbers for the layout. CondDB began with 9, and 19 is Boost 1.80.
const LIBRARY_VERSIONS: RangeInclusive<i128> = 9..=20;
const UNNAMED: Name = Name::Is("");
/// The class id of a null pointer: -1, which some versions of Boost write as an unsigned 16-bit number.
const NULL_CLASS: [i128; 2] = [-1, 0xffff];
/// The most pointers that may lead to an object, one through the other.
const MAX_DEPTH: usize = 32;

/// Reads a payload, which must be a `T` to its last byte.
pub fn from_binary<T: Load>(bytes: &[u8]) -> Result<T, Invalid> {
    let Some((&MAGIC, rest)) = bytes.split_first() else {
        return Err(invalid!("the payload is no portable Boost archive, which starts with 0x7f"));
    };
    let mut reader = Reader { rest, size: bytes.len(), ..Reader::default() };
    let version = reader.integer(UNNAMED)?;
    if !LIBRARY_VERSIONS.contains(&version) {
        return Err(
            reader.invalid(format!("the archive has version {version}, not one of {LIBRARY_VERSIONS:?}"))
        );
    }
    let payload = T::load(&mut reader, UNNAMED)?;
    match reader.rest.len() {
        0 => Ok(payload),
        left => Err(reader.invalid(format!("{left} bytes are left over, so its class is not the one known"))),
    }
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    size: usize,
    /// The classes met so far, and whether their objects are tracked.
    classes: Vec<(TypeId, bool)>,
    /// The number of tracked objects met so far.
    objects: u32,
    /// The name of each class that a pointer has led to, by its id. Other classes take ids too, so there are gaps.
    pointed_classes: HashMap<i128, String>,
    /// The objects that pointers have led to, by their numbers.
    shared: HashMap<u32, Rc<dyn Any>>,
    /// The numbers of those whose members are being read.
    unfinished: Vec<u32>,
    claimed: u64,
}

impl<'a> Reader<'a> {
    #[inline]
    fn take(&mut self, count: usize) -> Result<&'a [u8], Invalid> {
        self.rest.split_off(..count).ok_or_else(|| self.invalid("it ends too early".to_owned()))
    }

    fn any_integer(&mut self) -> Result<i128, Invalid> {
        let length = self.take(1)?[0] as i8;
        if length.unsigned_abs() > 8 {
            return Err(self.invalid(format!("an integer claims {length} bytes")));
        }
        let bytes = self.take(length.unsigned_abs().into())?;
        let low = i128::from(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)));
        Ok(if length < 0 { low - (1 << (8 * bytes.len())) } else { low })
    }
}

impl Archive for Reader<'_> {
    #[inline]
    fn integer(&mut self, _: Name) -> Result<i128, Invalid> {
        // The strips' noise is a vector of ten million bytes.
        if let [1, byte, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok((*byte).into());
        }
        self.any_integer()
    }

    #[inline]
    fn float(&mut self, name: Name) -> Result<f32, Invalid> {
        // All floats but 0 take four bytes, and one payload has eleven million of them.
        if let [4, a, b, c, d, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(f32::from_le_bytes([*a, *b, *c, *d]));
        }
        u32::load(self, name).map(f32::from_bits)
    }

    fn double(&mut self, name: Name) -> Result<f64, Invalid> {
        u64::load(self, name).map(f64::from_bits)
    }

    fn string(&mut self, name: Name) -> Result<String, Invalid> {
        let length = usize::load(self, name)?;
        Ok(String::from_utf8_lossy(self.take(length)?).into_owned())
    }

    #[inline]
    fn enter(&mut self, name: Name, class: Option<Class>) -> Result<(), Invalid> {
        let Some(class) = class else { return Ok(()) };
        let tracked = match self.classes.iter().find(|(known, _)| *known == class.id) {
            Some(&(_, tracked)) => tracked,
            None => {
                let (tracked, version) = (bool::load(self, name)?, self.integer(name)?);
                check_version(self, version, class.version)?;
                self.classes.push((class.id, tracked));
                tracked
            }
        };
        if tracked {
            if u32::load(self, name)? != self.objects {
                return Err(self.invalid("an object refers to an earlier one".to_owned()));
            }
            self.objects += 1;
        }
        Ok(())
    }

    fn leave(&mut self) -> Result<(), Invalid> {
        Ok(())
    }

    fn pointer(&mut self, is_named: bool, version: u32) -> Result<Target, Invalid> {
        let class_id = self.integer(UNNAMED)?;
        if NULL_CLASS.contains(&class_id) {
            return Ok(Target::Null);
        }
        if !self.pointed_classes.contains_key(&class_id) {
            let name = if is_named { self.string(UNNAMED)? } else { String::new() };
            if !bool::load(self, UNNAMED)? {
                return Err(self.invalid("a pointer's class is not tracked".to_owned()));
            }
            let found = self.integer(UNNAMED)?;
            check_version(self, found, version)?;
            self.pointed_classes.insert(class_id, name);
        }
        let number = u32::load(self, UNNAMED)?;
        if number != self.objects {
            let known = self.shared.get(&number).cloned().map(Target::Known);
            return known.ok_or_else(|| {
                self.invalid(format!("a pointer leads to object {number}, which is not there"))
            });
        }
        if self.unfinished.len() == MAX_DEPTH {
            return Err(self.invalid(format!("pointers lead more than {MAX_DEPTH} deep")));
        }
        self.objects += 1;
        self.unfinished.push(number);
        Ok(Target::New { class: self.pointed_classes[&class_id].clone() })
    }

    fn keep(&mut self, object: Rc<dyn Any>) {
        self.shared.extend(self.unfinished.pop().map(|number| (number, object)));
    }

    fn remaining(&self) -> usize {
        self.rest.len()
    }

    fn claimed(&mut self) -> &mut u64 {
        &mut self.claimed
    }

    #[cold]
    fn invalid(&self, cause: String) -> Invalid {
        invalid!("at byte {} of the payload, {cause}", self.size - self.rest.len())
    }
}
