//! Named arrays of plain numbers: the form in which records are stored, and handed to NumPy.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytemuck::Pod;
use safetensors::{Dtype, SafeTensors, View};

use crate::error::invalid;
use crate::{Field, Invalid, Row};

/// A Rust number type that arrays and columns can hold.
pub trait Scalar: Pod + Field {
    const ELEMENT: Element;
}

macro_rules! elements {
    ($($variant:ident $type:ident),*) => {
        /// The type of the numbers in an array or a column.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Element {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant,)*
        }

        $(impl Scalar for $type {
            const ELEMENT: Element = Element::$variant;
        })*

        impl Element {
            /// The size of one number, in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }

            pub(crate) fn to_f64(self, bytes: &[u8]) -> f64 {
                match self { $(Self::$variant => bytemuck::pod_read_unaligned::<$type>(bytes) as f64,)* }
            }

            pub(crate) fn format(self, bytes: &[u8]) -> String {
                match self { $(Self::$variant => bytemuck::pod_read_unaligned::<$type>(bytes).to_string(),)* }
            }

            pub(crate) fn read(self, row: &mut Row, what: &str, out: &mut [u8]) -> Result<(), Invalid> {
                match self {
                    $(Self::$variant => out.copy_from_slice(bytemuck::bytes_of(&row.read::<$type>(what)?)),)*
                }
                Ok(())
            }

            /// A number, if it is whole.
            fn to_whole(self, bytes: &[u8]) -> Option<i128> {
                match self {
                    $(Self::$variant => {
                        let number = bytemuck::pod_read_unaligned::<$type>(bytes);
                        (number as i128 as $type == number).then_some(number as i128)
                    })*
                }
            }

            /// Writes a whole number, if it fits.
            fn put_whole(self, whole: i128, out: &mut [u8]) -> Option<()> {
                match self {
                    $(Self::$variant => (whole as $type as i128 == whole)
                        .then(|| out.copy_from_slice(bytemuck::bytes_of(&(whole as $type)))),)*
                }
            }

            fn dtype(self) -> Dtype {
                match self { $(Self::$variant => Dtype::$variant,)* }
            }

            fn of_dtype(dtype: Dtype) -> Option<Self> {
                match dtype { $(Dtype::$variant => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

elements!(U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64, F32 f32, F64 f64);

/// An array of numbers in row-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array<'a> {
    pub element: Element,
    /// Its length along each axis.
    pub shape: Vec<usize>,
    /// Its numbers, little-endian and not necessarily aligned.
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Array<'a> {
    /// A one-dimensional array that borrows its numbers.
    pub fn of<T: Scalar>(values: &'a [T]) -> Self {
        Self { element: T::ELEMENT, shape: vec![values.len()], bytes: bytemuck::cast_slice(values).into() }
    }

    /// A one-dimensional array that owns its numbers.
    pub fn collect<T: Scalar>(values: impl IntoIterator<Item = T>) -> Self {
        Array::of(&values.into_iter().collect::<Vec<_>>()).into_owned()
    }

    #[must_use]
    pub fn shaped(self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..self }
    }

    pub fn into_owned(self) -> Array<'static> {
        Array { element: self.element, shape: self.shape, bytes: self.bytes.into_owned().into() }
    }

    /// The numbers as `element`s. Floats are rounded; integers must fit.
    fn convert(&self, element: Element) -> Option<Cow<'_, [u8]>> {
        if element == self.element {
            return Some(Cow::Borrowed(&self.bytes));
        }
        let numbers = self.bytes.chunks_exact(self.element.size());
        let mut converted = vec![0; numbers.len() * element.size()];
        for (from, to) in numbers.zip(converted.chunks_exact_mut(element.size())) {
            match element {
                Element::F32 => to.copy_from_slice(&(self.element.to_f64(from) as f32).to_le_bytes()),
                Element::F64 => to.copy_from_slice(&self.element.to_f64(from).to_le_bytes()),
                _ => element.put_whole(self.element.to_whole(from)?, to)?,
            }
        }
        Some(converted.into())
    }
}

impl View for &Array<'_> {
    fn dtype(&self) -> Dtype {
        self.element.dtype()
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        Cow::Borrowed(&self.bytes)
    }

    fn data_len(&self) -> usize {
        self.bytes.len()
    }
}

/// The contents of a record, as arrays by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arrays<'a>(pub BTreeMap<String, Array<'a>>);

impl<'a> Arrays<'a> {
    #[must_use]
    pub fn with(mut self, name: &str, array: Array<'a>) -> Self {
        self.0.insert(name.to_owned(), array);
        self
    }

    /// All numbers of one array, converted to `T` if they are of another type.
    pub fn get<T: Scalar>(&self, name: &str) -> Result<Vec<T>, Invalid> {
        Ok(bytemuck::pod_collect_to_vec(&self.bytes(name, T::ELEMENT)?))
    }

    pub fn into_owned(self) -> Arrays<'static> {
        Arrays(self.0.into_iter().map(|(name, array)| (name, array.into_owned())).collect())
    }

    pub(crate) fn bytes(&self, name: &str, element: Element) -> Result<Cow<'_, [u8]>, Invalid> {
        let array = self
            .0
            .get(name)
            .ok_or_else(|| invalid!("there is no array called {name} among {:?}", self.0.keys()))?;
        array.convert(element).ok_or_else(|| invalid!("array {name} holds a number that is no {element:?}"))
    }

    /// The bytes of a safetensors file. The same arrays always give the same bytes.
    pub(crate) fn encode(&self) -> Result<Vec<u8>, Invalid> {
        safetensors::serialize(&self.0, None).map_err(Invalid::new)
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Self, Invalid> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|error| invalid!("the safetensors file is damaged: {error}"))?;
        let arrays = file.iter().map(|(name, tensor)| {
            let element = Element::of_dtype(tensor.dtype())
                .ok_or_else(|| invalid!("array {name} has the type {}", tensor.dtype()))?;
            Ok((
                name.to_owned(),
                Array { element, shape: tensor.shape().to_vec(), bytes: tensor.data().into() },
            ))
        });
        arrays.collect::<Result<_, _>>().map(Self)
    }
}
