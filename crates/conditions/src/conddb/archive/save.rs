//! Writes the portable binary archive, from the same definitions of classes that it is [read](super::from_binary) by.

use std::any::TypeId;

use bytemuck::Zeroable;

use super::binary::MAGIC;
use super::{Class, Load, Numbered};

/// The layout's number in Boost 1.57. Boost reads earlier numbers and refuses later ones
/// (`CondFormats/Serialization/interface/eos/portable_iarchive.hpp`, CMSSW 55ed5498ff47), so an old one serves more releases.
const LIBRARY_VERSION: u64 = 11;
/// The same, as CondDB spells it.
pub(crate) const BOOST_VERSION: &str = "1_57";

/// The bytes of a payload.
pub fn to_binary<T: Save>(payload: &T) -> Vec<u8> {
    let mut writer = Writer { bytes: vec![MAGIC], classes: Vec::new() };
    writer.integer(LIBRARY_VERSION);
    payload.save(&mut writer);
    writer.bytes
}

/// An archive that is being written.
pub struct Writer {
    bytes: Vec<u8>,
    /// The classes whose preamble has been written.
    classes: Vec<TypeId>,
}

impl Writer {
    #[inline]
    fn integer(&mut self, value: u64) {
        let length = (u64::BITS - value.leading_zeros()).div_ceil(8);
        self.bytes.push(length as u8);
        self.bytes.extend_from_slice(&value.to_le_bytes()[..length as usize]);
    }

    /// Begins an object. The first of its class says that it is not tracked, and gives its version.
    #[inline]
    pub fn enter(&mut self, class: Class) {
        if !self.classes.contains(&class.id) {
            self.classes.push(class.id);
            self.integer(false.into());
            self.integer(class.version.into());
        }
    }
}

/// A C++ type that can be written too. A class of [`payload_class!`](crate::payload_class) is one if all its members are.
pub trait Save: Load {
    fn save(&self, writer: &mut Writer);
}

macro_rules! numbers {
    ($($type:ty => $bits:expr;)*) => {$(
        impl Save for $type {
            #[inline]
            fn save(&self, writer: &mut Writer) {
                writer.integer($bits(*self).into());
            }
        }
    )*};
}

numbers! {
    u8 => u8::from;
    super::Char => |own: super::Char| own.0;
    u16 => u16::from;
    u32 => u32::from;
    u64 => u64::from;
    f32 => f32::to_bits;
    f64 => f64::to_bits;
}

impl<T: Save + Zeroable, const N: usize> Save for [T; N] {
    #[inline]
    fn save(&self, writer: &mut Writer) {
        writer.integer(N as u64);
        self.iter().for_each(|item| item.save(writer));
    }
}

impl<T: Save + Zeroable, const N: usize> Save for Numbered<T, N> {
    fn save(&self, writer: &mut Writer) {
        self.0.iter().for_each(|member| member.save(writer));
    }
}

impl<T: Save> Save for Vec<T> {
    fn save(&self, writer: &mut Writer) {
        if !T::IS_NUMBER {
            writer.enter(Class::of::<Self>());
        }
        writer.integer(self.len() as u64);
        writer.integer(T::VERSION.into());
        self.iter().for_each(|item| item.save(writer));
    }
}
