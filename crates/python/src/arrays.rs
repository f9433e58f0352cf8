//! Dictionaries of NumPy arrays, to and from the library's named arrays.

use std::collections::BTreeMap;

use bytemuck::Pod;
use hitforge_conditions::{Array, Arrays, Element, Scalar};
use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::usage;

const DTYPES: [(Element, &str); 10] = [
    (Element::U8, "|u1"),
    (Element::U16, "<u2"),
    (Element::U32, "<u4"),
    (Element::U64, "<u8"),
    (Element::I8, "|i1"),
    (Element::I16, "<i2"),
    (Element::I32, "<i4"),
    (Element::I64, "<i8"),
    (Element::F32, "<f4"),
    (Element::F64, "<f8"),
];

/// NumPy arrays, by name. As with NumPy's own functions, no other thread may change them during a call.
pub struct Lent<'py>(Vec<(String, Element, Vec<usize>, PyReadonlyArray1<'py, u8>)>);

impl Lent<'_> {
    /// Their contents, which can be read without the GIL.
    pub fn given(&self) -> Given<'_> {
        Given(BTreeMap::from_iter(self.0.iter().map(|(name, element, shape, bytes)| {
            let bytes = bytes.as_slice().expect("a flat array is contiguous");
            (name.as_str(), Array { element: *element, shape: shape.clone(), bytes: bytes.into() })
        })))
    }
}

/// The contents of some arrays.
///
/// The Python half gives each the name and the type that are asked for, so a mismatch is a bug and panics.
pub struct Given<'a>(BTreeMap<&'a str, Array<'a>>);

/// A constant that has an entry for each channel, or one for all.
pub struct Rows<'a, T>(&'a [T]);

impl<T: Copy> Rows<'_, T> {
    pub fn at(&self, row: usize) -> T {
        if let [shared] = self.0 { *shared } else { self.0[row] }
    }
}

impl Given<'_> {
    /// The entries of an array, each of which is one number or several.
    pub fn get<T: Pod>(&self, name: &str) -> &[T] {
        // No entries need no alignment.
        Some(&*self.0[name].bytes).filter(|bytes| !bytes.is_empty()).map_or(&[], bytemuck::cast_slice)
    }

    /// The same, for an array that may be left out.
    pub fn optional<T: Pod>(&self, name: &str) -> Option<&[T]> {
        self.0.contains_key(name).then(|| self.get(name))
    }

    /// The same, for an array whose only entry may stand for all.
    pub fn rows<T: Pod>(&self, name: &str) -> Rows<'_, T> {
        Rows(self.get(name))
    }

    /// The rows of the arrays that are not shared, or 1.
    pub fn row_count(&self) -> usize {
        self.0.values().map(|array| array.shape[0]).find(|&rows| rows != 1).unwrap_or(1)
    }

    /// The length of an array's last axis.
    pub fn width(&self, name: &str) -> usize {
        self.0[name].shape.last().copied().unwrap_or(1)
    }

    /// All of them, whatever their types.
    pub fn arrays(&self) -> Arrays<'_> {
        self.0.iter().fold(Arrays::default(), |arrays, (name, array)| arrays.with(name, array.clone()))
    }
}

impl<'py> FromPyObject<'_, 'py> for Lent<'py> {
    type Error = PyErr;

    fn extract(arrays: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (require, mut given) = (arrays.py().import("numpy")?.getattr("require")?, Vec::new());
        for (name, array) in arrays.cast::<PyDict>()?.iter() {
            let (name, dtype) = (name.extract::<String>()?, array.getattr("dtype")?);
            let code: String = dtype.getattr("str")?.extract()?;
            let Some(&(element, _)) = DTYPES.iter().find(|(_, own)| *own == code) else {
                return Err(usage(format!("{name} has the type {dtype}: give integers or floats")).into());
            };
            // This copies only an array that is strided, or not aligned.
            let flat = require.call1((&array, arrays.py().None(), "CAE"))?.call_method0("ravel")?;
            given.push((
                name,
                element,
                array.getattr("shape")?.extract()?,
                flat.call_method1("view", ("u1",))?.extract()?,
            ));
        }
        Ok(Self(given))
    }
}

/// Arrays on their way to NumPy, by name.
#[derive(Default)]
pub struct Results(pub Arrays<'static>);

impl Results {
    /// Adds an array with a number in each row.
    pub fn column<T: Scalar>(self, name: &str, rows: impl ExactSizeIterator<Item = T>) -> Self {
        self.with(name, T::ELEMENT, vec![rows.len()], rows)
    }

    /// Adds an array with `N` numbers in each row.
    pub fn matrix<T: Scalar, const N: usize>(
        self,
        name: &str,
        rows: impl ExactSizeIterator<Item = [T; N]>,
    ) -> Self {
        self.with(name, T::ELEMENT, vec![rows.len(), N], rows)
    }

    fn with<R: Pod>(
        self,
        name: &str,
        element: Element,
        shape: Vec<usize>,
        rows: impl Iterator<Item = R>,
    ) -> Self {
        let mut bytes = vec![0; shape[0] * size_of::<R>()];
        for (place, row) in bytes.chunks_exact_mut(size_of::<R>()).zip(rows) {
            place.copy_from_slice(bytemuck::bytes_of(&row));
        }
        Self(self.0.with(name, Array { element, shape, bytes: bytes.into() }))
    }
}

impl<'py> IntoPyObject<'py> for Results {
    type Target = PyDict;
    type Output = Bound<'py, PyDict>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let (empty, arrays) = (py.import("numpy")?.getattr("empty")?, PyDict::new(py));
        for (name, Array { element, shape, bytes }) in self.0.0 {
            let dtype = DTYPES.iter().find(|(own, _)| *own == element).map(|(_, dtype)| *dtype);
            let array = empty.call1((shape, dtype))?;
            let raw = array.call_method0("ravel")?.call_method1("view", ("u1",))?;
            raw.extract::<PyReadwriteArray1<u8>>()?.as_slice_mut()?.copy_from_slice(&bytes);
            arrays.set_item(name, array)?;
        }
        Ok(arrays)
    }
}
