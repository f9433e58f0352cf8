//! The collections of the output, each declared once.
//!
//! `collection!` takes each field's name, type, unit and meaning. It gives a struct of columns for kernels to write and
//! for users to read, and a [`Schema`]. From that come the buffers, the Arrow arrays, the reader of stored tables, the
//! labels of comparisons, and the tables of the manual.

use core::marker::PhantomData;

use bytemuck::{NoUninit, Pod};

use crate::kernel::{Argument, In, Out, argument};

#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit)]
#[repr(u8)]
pub enum Number {
    U8,
    U16,
    U32,
    I8,
    I16,
    F32,
    /// A byte on the device, and a bit in the output.
    Bool,
}

/// How many values a field has in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Single,
    Array(usize),
    List,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Its name in each collection, or one name for all. A collection in which it is empty lacks the field.
    pub names: &'static [&'static str],
    pub number: Number,
    /// How many of them a row has.
    pub shape: Shape,
    pub unit: Option<&'static str>,
    /// What they mean, as the manual tells it.
    pub meaning: &'static str,
    /// Whether a job may leave it out.
    pub is_optional: bool,
}

impl Field {
    /// Its name in the collection with this place among [`Schema::names`], if that has the field.
    pub fn name(&self, collection: usize) -> Option<&'static str> {
        Some(*self.names.get(collection).unwrap_or(&self.names[0])).filter(|name| !name.is_empty())
    }
}

/// Some collections that kernels write through the same columns.
#[derive(Clone, Copy, Debug)]
pub struct Schema {
    pub names: &'static [&'static str],
    /// Their first fields, which other collections have too.
    pub shared: &'static [Field],
    pub own: &'static [Field],
}

impl Schema {
    pub fn fields(self) -> impl Iterator<Item = &'static Field> {
        self.shared.iter().chain(self.own)
    }
}

/// Whether columns are for reading or for writing.
pub trait Access {
    type Slice<T: Pod>: Argument;
}

/// Columns that are slices on the host, and that a kernel can read.
pub struct Read<'a>(PhantomData<&'a ()>);

pub struct Write<'a>(PhantomData<&'a ()>);

impl<'a> Access for Read<'a> {
    type Slice<T: Pod> = In<'a, T>;
}

impl<'a> Access for Write<'a> {
    type Slice<T: Pod> = Out<'a, T>;
}

/// The memory of a collection: an array for each field in turn, and for a list its offsets first.
pub trait Arrays<A: Access> {
    /// A view of the next array.
    fn next<T: Pod>(&mut self) -> A::Slice<T>;
}

pub trait Collection {
    const SCHEMA: Schema;
    /// The same struct, for another access.
    type With<A: Access>;

    fn view<A: Access>(arrays: &mut impl Arrays<A>) -> Self::With<A>;
}

/// What a row can hold in one field.
pub trait Cell {
    const NUMBER: Number;
    const SHAPE: Shape = Shape::Single;
    type Column<A: Access>: Argument;

    fn view<A: Access>(arrays: &mut impl Arrays<A>) -> Self::Column<A>;
}

macro_rules! cells {
    ($($cell:ty as $stored:ty: $number:ident),*) => {$(
        impl Cell for $cell {
            const NUMBER: Number = Number::$number;
            type Column<A: Access> = A::Slice<$stored>;

            fn view<A: Access>(arrays: &mut impl Arrays<A>) -> Self::Column<A> {
                arrays.next()
            }
        }
    )*};
}

cells!(u8 as u8: U8, u16 as u16: U16, u32 as u32: U32, i8 as i8: I8, i16 as i16: I16);
cells!(f32 as f32: F32, bool as u8: Bool);

impl<T: Cell + Pod, const N: usize> Cell for [T; N] {
    const NUMBER: Number = T::NUMBER;
    const SHAPE: Shape = Shape::Array(N);
    type Column<A: Access> = A::Slice<Self>;

    fn view<A: Access>(arrays: &mut impl Arrays<A>) -> Self::Column<A> {
        arrays.next()
    }
}

argument! {
    /// A column of lists: row `i` holds `values[offsets[i]..offsets[i + 1]]`.
    pub struct Lists<A: Access, T: Pod> {
        pub offsets: A::Slice<u32>,
        pub values: A::Slice<T>,
    }
}

impl<'a, T: Pod> Lists<Read<'a>, T> {
    pub fn of(&self, row: usize) -> &'a [T] {
        &self.values.slice()[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }
}

impl<T: Cell + Pod> Cell for [T] {
    const NUMBER: Number = T::NUMBER;
    const SHAPE: Shape = Shape::List;
    type Column<A: Access> = Lists<A, T>;

    fn view<A: Access>(arrays: &mut impl Arrays<A>) -> Lists<A, T> {
        Lists { offsets: arrays.next(), values: arrays.next() }
    }
}

/// Declares the columns of some collections, or with no names the first columns of several.
///
/// A field is `identifier: type as "name" in "unit"`, and its comment is its meaning in the manual. `[T]` is a list.
/// Several names are one for each collection. With `with rows Row`, `set` writes a whole row at a time.
macro_rules! collection {
    (
        $(#[$meta:meta])*
        pub struct $name:ident as $names:tt with rows $row:ident {
            $(..$group:ident: $shared:ident,)?
            $($(#[doc = $doc:literal])+ $field:ident: $type:ty as $($label:literal)|+ $(in $unit:literal)?,)*
        }
    ) => {
        collection! {
            $(#[$meta])*
            pub struct $name as $names {
                $(..$group: $shared,)?
                $($(#[doc = $doc])+ $field: $type as $($label)|+ $(in $unit)?,)*
            }
        }

        #[derive(Clone, Copy, Default)]
        struct $row {
            $($field: $type,)*
        }

        impl $name<$crate::collection::Write<'_>> {
            #[inline(always)]
            fn set(&mut self, place: usize, row: $row) {
                $(self.$field[place] = row.$field;)*
            }
        }
    };
    (
        $(#[$meta:meta])*
        pub struct $name:ident as $names:tt {
            $(..$group:ident: $shared:ident,)?
            $(
                $(#[doc = $doc:literal])+
                $field:ident: $type:ty as $($label:literal)|+ $(in $unit:literal)? $(is_optional = $optional:literal)?,
            )*
        }
    ) => {
        $crate::kernel::argument! {
            $(#[$meta])*
            pub struct $name<A: $crate::collection::Access = $crate::collection::Read<'static>> {
                $(pub $group: $shared<A>,)?
                $($(#[doc = $doc])+ pub $field: <$type as $crate::collection::Cell>::Column<A>,)*
            }
        }

        const _: () = {
            use $crate::collection::{Access, Arrays, Cell, Collection, Field, Schema};

            impl Collection for $name {
                const SCHEMA: Schema = Schema {
                    names: &$names,
                    shared: [$(<$shared>::SCHEMA.own,)? &[]][0],
                    own: &[$(Field {
                        names: &[$($label),+],
                        number: <$type>::NUMBER,
                        shape: <$type>::SHAPE,
                        unit: [$(Some($unit),)? None][0],
                        meaning: concat!($($doc),+).trim_ascii(),
                        is_optional: [$($optional,)? false][0],
                    }),*],
                };
                type With<A: Access> = $name<A>;

                fn view<A: Access>(arrays: &mut impl Arrays<A>) -> $name<A> {
                    $name { $($group: <$shared>::view(arrays),)? $($field: <$type>::view(arrays),)* }
                }
            }
        };
    };
}

pub(crate) use collection;
