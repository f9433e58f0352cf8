//! Dictionaries of NumPy arrays, to and from the library's named arrays.

use bytemuck::Pod;
use hitforge::conditions::{Array, Arrays, Element, Scalar};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyByteArray, PyDict};

use crate::error::{Result, usage};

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

/// Copies of NumPy arrays, by name. Other Python threads cannot change them while the GIL is released.
#[derive(Default)]
pub struct Named(pub Arrays<'static>);

impl Named {
    /// The entries of an array, each of which is one `T` or several.
    pub fn entries<T: Scalar, Entry: Pod>(&self, name: &str) -> Result<Vec<Entry>> {
        bytemuck::try_cast_vec(self.0.get::<T>(name)?).or_else(|(_, numbers)| {
            let entries =
                bytemuck::try_cast_slice(&numbers).map_err(|_| usage(format!("{name} has the wrong shape")));
            Ok(entries?.to_vec())
        })
    }

    /// The numbers of an array.
    pub fn numbers<T: Scalar>(&self, name: &str) -> Result<Vec<T>> {
        Ok(self.0.get(name)?)
    }

    /// Adds a number for each of `rows`.
    pub fn column<R, T: Scalar>(self, name: &str, rows: &[R], value: impl Fn(&R) -> T) -> Self {
        Self(self.0.with(name, Array::collect(rows.iter().map(value))))
    }

    /// Adds `N` numbers for each of `rows`.
    pub fn matrix<R, T: Scalar, const N: usize>(
        self,
        name: &str,
        rows: &[R],
        values: impl Fn(&R) -> [T; N],
    ) -> Self {
        let values: Vec<_> = rows.iter().map(values).collect();
        Self(self.0.with(name, Array::of(values.as_flattened()).shaped(&[rows.len(), N]).into_owned()))
    }
}

impl<'py> FromPyObject<'_, 'py> for Named {
    type Error = PyErr;

    fn extract(arrays: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut named = Arrays::default();
        for (name, array) in arrays.cast::<PyDict>()?.iter() {
            let (name, dtype) = (name.extract::<String>()?, array.getattr("dtype")?);
            let code: String = dtype.getattr("str")?.extract()?;
            let Some(&(element, _)) = DTYPES.iter().find(|(_, own)| *own == code) else {
                return Err(usage(format!("{name} has the type {dtype}: give integers or floats")).into());
            };
            let bytes = array.call_method0("tobytes")?.extract::<PyBackedBytes>()?.to_vec().into();
            named = named.with(&name, Array { element, shape: array.getattr("shape")?.extract()?, bytes });
        }
        Ok(Self(named))
    }
}

impl<'py> IntoPyObject<'py> for Named {
    type Target = PyDict;
    type Output = Bound<'py, PyDict>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let (numpy, arrays) = (py.import("numpy")?, PyDict::new(py));
        for (name, Array { element, shape, bytes }) in self.0.0 {
            let dtype = DTYPES.iter().find(|(own, _)| *own == element).map(|(_, dtype)| *dtype);
            let flat = numpy.call_method1("frombuffer", (PyByteArray::new(py, &bytes), dtype))?;
            arrays.set_item(name, flat.call_method1("reshape", (shape,))?)?;
        }
        Ok(arrays)
    }
}
