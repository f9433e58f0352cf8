//! What a record is, and the registry of all of them.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::{Arrays, Column, Error, Invalid, Listing, Result, Snapshot, Text, ecal, file, hcal, strip};

/// A named table of conditions. The type is only a name: the constants are its [`Data`].
///
/// A new record is declared with `records!`, and added to the `RECORDS` of its detector's module.
pub trait Record: 'static {
    /// The constants, usually a [`Table`](crate::Table).
    type Data: Data;
    /// The name that users give it, such as `ecal.pedestals`.
    const NAME: &'static str;
    /// What it holds, in a few words, with the unit.
    const ABOUT: &'static str;
    /// The members of a channel's constants, in the order that they have in memory and in text.
    const COLUMNS: &'static [Column] = &[];
    /// The constants that may stand in for it. They may depend on other records, such as a map.
    const NOMINAL: Option<Nominal<Self::Data>> = None;

    /// Reads the record's text form, where that is not the plain one of its data.
    fn from_text(text: &Text) -> Result<Self::Data, Invalid> {
        Self::Data::from_text(text, Self::COLUMNS)
    }

    /// Refuses constants for reasons beyond those of the columns.
    fn check(_data: &Self::Data) -> Result<(), Invalid> {
        Ok(())
    }

    /// Applies a patch.
    fn patch(data: &mut Self::Data, patch: Self::Data) {
        data.patch(patch);
    }

    /// Fills in what its patches have left open, and returns a warning if there was any.
    fn complete(_data: &mut Self::Data) -> Option<String> {
        None
    }
}

/// Declares types that are a [`Record`]. The keys are the items of that trait, and all but `about` may be left out.
macro_rules! records {
    ($($(#[$doc:meta])* $type:ident($name:literal): $data:ty {
        about: $about:literal,
        $(columns: $columns:expr,)?
        $(nominal: $nominal:expr,)?
        $(from_text: $from_text:expr,)?
        $(check: $check:expr,)?
        $(patch: $patch:expr,)?
        $(complete: $complete:expr,)?
    })*) => {$(
        #[doc = concat!("`", $name, "`: ", $about, ".\n")]
        $(#[$doc])*
        pub struct $type;

        impl crate::Record for $type {
            type Data = $data;
            const NAME: &str = $name;
            const ABOUT: &str = $about;
            $(const COLUMNS: &[crate::Column] = $columns;)?
            $(const NOMINAL: Option<crate::Nominal<$data>> = Some($nominal);)?
            $(fn from_text(text: &crate::Text) -> std::result::Result<$data, crate::Invalid> {
                let read: fn(&crate::Text) -> _ = $from_text;
                read(text)
            })?
            $(fn check(data: &$data) -> std::result::Result<(), crate::Invalid> {
                $check(data)
            })?
            $(fn patch(data: &mut $data, patch: $data) {
                $patch(data, patch)
            })?
            $(fn complete(data: &mut $data) -> Option<String> {
                let complete: fn(&mut $data) -> _ = $complete;
                complete(data)
            })?
        }
    )*};
}
pub(crate) use records;

pub type Nominal<D> = fn(&Snapshot) -> Result<D>;

/// The constants of a record. Each method is given the record's [`COLUMNS`](Record::COLUMNS).
pub trait Data: Clone + Send + Sync + 'static {
    fn from_text(text: &Text, columns: &[Column]) -> Result<Self, Invalid>;

    /// Writes the text table.
    fn list(&self, columns: &[Column], listing: &mut Listing);

    /// The stored form. Users keep it for years, so the arrays' names and meanings never change.
    fn to_arrays(&self, columns: &[Column]) -> Arrays<'_>;

    /// Reads the stored form, which may be damaged or made by hand.
    fn from_arrays(arrays: &Arrays, columns: &[Column]) -> Result<Self, Invalid>;

    /// Takes over every channel that `patch` has, and keeps the others.
    fn patch(&mut self, patch: Self);

    /// The raw ids of its channels, in rising order, if it is a table by channel.
    fn ids(&self) -> Vec<u32> {
        Vec::new()
    }

    /// Removes the channels whose constants are unusable, and returns a warning if there were any.
    fn check(&mut self, _columns: &[Column]) -> Result<Option<String>, Invalid> {
        Ok(None)
    }
}

pub(crate) type Erased = dyn Any + Send + Sync;

/// A [`Record`] as a value, for when its name is known only at run time.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    pub about: &'static str,
    pub(crate) nominal: Option<Nominal<Box<Erased>>>,
    pub(crate) from_text: fn(&Text) -> Result<Box<Erased>, Invalid>,
    pub(crate) from_arrays: fn(&Arrays) -> Result<Box<Erased>, Invalid>,
    pub(crate) to_arrays: fn(&Erased) -> Arrays<'_>,
    pub(crate) list: fn(&Erased, &mut Listing),
    pub(crate) ids: fn(&Erased) -> Vec<u32>,
    pub(crate) clone: fn(&Erased) -> Box<Erased>,
    pub(crate) patch: fn(&mut Erased, Box<Erased>),
    pub(crate) check: fn(&mut Erased) -> Result<Option<String>, Invalid>,
}

const ONE_TYPE: &str = "one name stands for one type of record";

impl Kind {
    pub const fn of<R: Record>() -> Self {
        Self {
            name: R::NAME,
            about: R::ABOUT,
            nominal: match R::NOMINAL {
                Some(_) => Some(|snapshot| Ok(Box::new(R::NOMINAL.expect("matched above")(snapshot)?))),
                None => None,
            },
            from_text: |text| Ok(Box::new(R::from_text(text)?)),
            from_arrays: |arrays| Ok(Box::new(R::Data::from_arrays(arrays, R::COLUMNS)?)),
            to_arrays: |data| data.downcast_ref::<R::Data>().expect(ONE_TYPE).to_arrays(R::COLUMNS),
            list: |data, listing| data.downcast_ref::<R::Data>().expect(ONE_TYPE).list(R::COLUMNS, listing),
            ids: |data| data.downcast_ref::<R::Data>().expect(ONE_TYPE).ids(),
            clone: |data| Box::new(data.downcast_ref::<R::Data>().expect(ONE_TYPE).clone()),
            patch: |data, patch| {
                R::patch(data.downcast_mut().expect(ONE_TYPE), *patch.downcast().expect(ONE_TYPE))
            },
            check: |data| {
                let data = data.downcast_mut::<R::Data>().expect(ONE_TYPE);
                let warnings = [R::complete(data), data.check(R::COLUMNS)?];
                R::check(data).map(|()| warnings.into_iter().flatten().reduce(|all, next| all + "; " + &next))
            },
        }
    }

    /// Every record of every detector.
    pub fn all() -> impl Iterator<Item = Self> {
        [ecal::RECORDS, hcal::RECORDS, strip::RECORDS].into_iter().flatten().copied()
    }

    /// The record of this name, in any letter case.
    pub fn named(name: &str) -> Result<Self> {
        let lower = name.to_lowercase();
        Self::all().find(|kind| kind.name == lower).ok_or_else(|| {
            let likeness = |kind: &Self| strsim::sorensen_dice(kind.name, &lower);
            let nearest = Self::all().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            Error::UnknownRecord { name: name.to_owned(), nearest: nearest.map_or("", |kind| kind.name) }
        })
    }

    pub fn has_nominal(&self) -> bool {
        self.nominal.is_some()
    }

    /// The first part of its name: `ecal`, `hcal` or `strip`.
    pub fn detector(&self) -> &'static str {
        self.name.split_once('.').map_or(self.name, |(detector, _)| detector)
    }

    /// The SHA-1 of the stored form of some constants, which does not depend on the form that they were read from.
    pub(crate) fn fingerprint(&self, data: &Erased) -> Result<String, Invalid> {
        Ok(file::sha1(&[&(self.to_arrays)(data).encode()?]))
    }

    pub(crate) fn invalid(&self, origin: impl fmt::Display) -> impl FnOnce(Invalid) -> Error {
        let record = self.name;
        move |cause| Error::Invalid { record, origin: origin.to_string(), cause }
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kind {}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub(crate) fn downcast<T: Any + Send + Sync>(data: Arc<Erased>) -> Arc<T> {
    data.downcast().expect(ONE_TYPE)
}
