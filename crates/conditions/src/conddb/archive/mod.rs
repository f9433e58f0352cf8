//! Boost archives, in which CondDB keeps C++ objects: CMS's portable binary form, and the XML of `conddb dump`.
//!
//! Neither form says what it holds. A payload is read, and written, by walking the definition of its class, which
//! [`payload_class!`](crate::payload_class) states once for all. The depth of nesting is therefore that
//! of the definition, whatever the file holds, but for [`Shared`] pointers, whose depth has a limit.
//!
//! Boost writes a preamble the first time that it meets each C++ type, so each C++ type must be
//! one Rust type, and no two may share one.

mod binary;
mod pointer;
mod save;
mod xml;

use std::any::{Any, TypeId};
use std::rc::Rc;

pub use binary::from_binary;
use bytemuck::Zeroable;
pub use pointer::{Pointee, Shared, StdArray, Target};
pub(crate) use save::BOOST_VERSION;
pub use save::{Save, Writer, to_binary};
pub use xml::from_xml;

use crate::Invalid;
use crate::file::MAX_BYTES;

/// What a member is called. Only XML has names.
#[derive(Clone, Copy, Debug)]
pub enum Name {
    /// This name, but for letter case and punctuation.
    Is(&'static str),
    /// This name, followed by digits.
    Numbered(&'static str),
}

/// A C++ class, and the one version of it whose members are known.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    id: TypeId,
    version: u32,
}

impl Class {
    /// The class that `T` stands for.
    #[inline]
    pub fn of<T: Load>() -> Self {
        Self { id: TypeId::of::<T>(), version: T::VERSION }
    }
}

pub trait Archive {
    /// An integer, an enum or a count.
    fn integer(&mut self, name: Name) -> Result<i128, Invalid>;
    fn float(&mut self, name: Name) -> Result<f32, Invalid>;
    fn double(&mut self, name: Name) -> Result<f64, Invalid>;
    fn string(&mut self, name: Name) -> Result<String, Invalid>;
    /// Enters an object of a class, or a plain sequence if there is no `class`.
    fn enter(&mut self, name: Name, class: Option<Class>) -> Result<(), Invalid>;
    fn leave(&mut self) -> Result<(), Invalid>;
    /// What a pointer points to. The class of a new object must have this `version`, and is named if `is_named`.
    fn pointer(&mut self, is_named: bool, version: u32) -> Result<Target, Invalid>;
    /// Takes the newest object that [`pointer`](Self::pointer) began, for later pointers to it.
    fn keep(&mut self, object: Rc<dyn Any>);
    /// The number of bytes not yet read.
    fn remaining(&self) -> usize;
    /// The memory that has been claimed for sequences so far.
    fn claimed(&mut self) -> &mut u64;
    fn invalid(&self, cause: String) -> Invalid;

    /// Counts memory that is about to be used against the limit.
    fn claim(&mut self, bytes: usize) -> Result<(), Invalid> {
        *self.claimed() += bytes as u64;
        if *self.claimed() > MAX_BYTES {
            return Err(self.invalid(format!("its vectors pass the limit of {} MiB", MAX_BYTES >> 20)));
        }
        Ok(())
    }
}

/// A C++ type as an archive holds it.
pub trait Load: Sized + 'static {
    /// Whether it is a plain number, of which a vector has no preamble.
    const IS_NUMBER: bool = false;
    /// The version of its class.
    const VERSION: u32 = 0;

    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid>;
}

/// Defines Rust structs for C++ classes, with their members in the order of declaration.
///
/// A member's name is its C++ name, but for letter case and underscores. A base class is a first
/// member called `base`. A class whose version is not 0 has `(version N)` after its name.
#[macro_export]
macro_rules! payload_class {
    ($($(#[$meta:meta])* $visibility:vis struct $class:ident $(<$($parameter:ident),*>)? $((version $version:literal))? {
        $($member:ident: $type:ty),* $(,)?
    })*) => {$(
        $(#[$meta])*
        #[allow(dead_code, reason = "a member that is not used must still be read")]
        $visibility struct $class $(<$($parameter),*>)? {
            $($member: $type),*
        }

        impl $(<$($parameter: $crate::conddb::archive::Load),*>)? $crate::conddb::archive::Load
            for $class $(<$($parameter),*>)?
        {
            $(const VERSION: u32 = $version;)?

            fn load(
                archive: &mut impl $crate::conddb::archive::Archive,
                name: $crate::conddb::archive::Name,
            ) -> ::std::result::Result<Self, $crate::Invalid> {
                archive.enter(name, Some($crate::conddb::archive::Class::of::<Self>()))?;
                let object = Self {$(
                    $member: $crate::conddb::archive::Load::load(
                        archive,
                        $crate::conddb::archive::Name::Is(stringify!($member)),
                    )?
                ),*};
                archive.leave().map(|()| object)
            }
        }

        // The lifetime lets a bound be false, for a class that is only read.
        impl $(<$($parameter: $crate::conddb::archive::Load),*>)? $crate::conddb::archive::Save
            for $class $(<$($parameter),*>)?
        where
            $(for<'a> $type: $crate::conddb::archive::Save),*
        {
            fn save(&self, writer: &mut $crate::conddb::archive::Writer) {
                writer.enter($crate::conddb::archive::Class::of::<Self>());
                $($crate::conddb::archive::Save::save(&self.$member, writer);)*
            }
        }
    )*};
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        impl Load for $type {
            const IS_NUMBER: bool = true;

            #[inline]
            fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
                let value = archive.integer(name)?;
                value.try_into().map_err(|_| archive.invalid(format!("{value} is no {}", stringify!($type))))
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64);

/// A plain C++ `char`. It is signed where CMSSW runs on x86, and unsigned on Arm.
#[derive(Clone, Copy, Zeroable)]
pub struct Char(pub u8);

impl Load for Char {
    const IS_NUMBER: bool = true;

    #[inline]
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        match archive.integer(name)? {
            value @ -128..=255 => Ok(Self(value as u8)),
            value => Err(archive.invalid(format!("{value} is no char"))),
        }
    }
}

impl Load for bool {
    /// The binary form writes true as the letter T.
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        match u8::load(archive, name)? {
            0 => Ok(false),
            1 | b'T' => Ok(true),
            other => Err(archive.invalid(format!("{other} is no bool"))),
        }
    }
}

impl Load for f32 {
    const IS_NUMBER: bool = true;

    #[inline]
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        archive.float(name)
    }
}

impl Load for f64 {
    const IS_NUMBER: bool = true;

    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        archive.double(name)
    }
}

impl Load for String {
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        archive.string(name)
    }
}

const COUNT: Name = Name::Is("count");
const ITEM: Name = Name::Is("item");

/// A C array of numbers, or of arrays of them.
impl<T: Load + Zeroable, const N: usize> Load for [T; N] {
    #[inline]
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        enter_array(archive, name, N)?;
        let items = load_each(archive, ITEM)?;
        archive.leave().map(|()| items)
    }
}

#[inline]
fn enter_array(archive: &mut impl Archive, name: Name, length: usize) -> Result<(), Invalid> {
    archive.enter(name, None)?;
    match usize::load(archive, COUNT)? {
        count if count == length => Ok(()),
        count => Err(archive.invalid(format!("an array has {count} elements, not {length}"))),
    }
}

#[inline]
fn load_each<T: Load + Zeroable, const N: usize>(
    archive: &mut impl Archive,
    name: Name,
) -> Result<[T; N], Invalid> {
    let mut items = <[T; N]>::zeroed();
    for item in &mut items {
        *item = T::load(archive, name)?;
    }
    Ok(items)
}

/// `N` members in a row whose names differ only in a number, such as `mValue0` to `mValue3`.
pub struct Numbered<T, const N: usize>(pub [T; N]);

impl<T: Load + Zeroable, const N: usize> Load for Numbered<T, N> {
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        let (Name::Is(stem) | Name::Numbered(stem)) = name;
        load_each(archive, Name::Numbered(stem)).map(Self)
    }
}

/// A `std::vector`.
impl<T: Load> Load for Vec<T> {
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        load_sequence(archive, name, (!T::IS_NUMBER).then(Class::of::<Self>))
    }
}

fn load_sequence<T: Load>(
    archive: &mut impl Archive,
    name: Name,
    class: Option<Class>,
) -> Result<Vec<T>, Invalid> {
    archive.enter(name, class)?;
    let count = usize::load(archive, COUNT)?;
    if count > archive.remaining() {
        let left = archive.remaining();
        return Err(
            archive.invalid(format!("a vector claims {count} elements, but only {left} bytes are left"))
        );
    }
    archive.claim(count * size_of::<T>())?;
    let version = archive.integer(Name::Is("item_version"))?;
    check_version(archive, version, T::VERSION)?;
    let mut items = Vec::with_capacity(count);
    for _ in 0..count {
        items.push(T::load(archive, ITEM)?);
    }
    archive.leave().map(|()| items)
}

/// No class that is read here has ever had another version, so one would have members that are not known.
fn check_version(archive: &impl Archive, version: i128, known: u32) -> Result<(), Invalid> {
    if version == known.into() {
        return Ok(());
    }
    Err(archive.invalid(format!("a class has version {version}, and only version {known} is known")))
}

/// A `std::pair`.
impl<A: Load, B: Load> Load for (A, B) {
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        archive.enter(name, Some(Class::of::<Self>()))?;
        let pair = (A::load(archive, Name::Is("first"))?, B::load(archive, Name::Is("second"))?);
        archive.leave().map(|()| pair)
    }
}

/// A `std::map`, as its entries in the order of their keys.
pub struct Map<K, V>(pub Vec<(K, V)>);

payload_class! {
    /// The key of a map's pair is `const`, which makes it a type of its own.
    struct MapEntry<K, V> { first: K, second: V }
}

impl<K: Load, V: Load> Load for Map<K, V> {
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        let entries = load_sequence::<MapEntry<K, V>>(archive, name, Some(Class::of::<Self>()))?;
        Ok(Self(entries.into_iter().map(|entry| (entry.first, entry.second)).collect()))
    }
}
