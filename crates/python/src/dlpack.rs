//! Hands arrays over where they are, through DLPack's protocol for Python.

use arrow_schema::DataType;
use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice};
use dlpark::metadata::Dynamic;
use dlpark::python::ExportRequest;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use hitforge::hits::{LentArray, LentCollection, LentField};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// A name, the offsets of its events, and each field's name, offsets of lists and values.
pub type Collection = (&'static str, DeviceArray, Vec<(&'static str, Option<DeviceArray>, DeviceArray)>);

pub fn collection(LentCollection { name, offsets, fields }: LentCollection) -> Collection {
    let field = |LentField { name, offsets, values }| (name, offsets.map(DeviceArray), DeviceArray(values));
    (name, DeviceArray(offsets), fields.into_iter().map(field).collect())
}

/// An array on the device that made it. `from_dlpack` of torch, CuPy or NumPy takes it without a copy.
#[pyclass(frozen, module = "hitforge")]
pub struct DeviceArray(LentArray);

impl DeviceArray {
    fn device(&self) -> DLDevice {
        self.0.device().ordinal().map_or(DLDevice::CPU, |ordinal| DLDevice::cuda(ordinal as i32))
    }

    fn data_type(&self) -> DLDataType {
        let own = self.0.data_type();
        let code = match own {
            DataType::Boolean => DLDataTypeCode::BOOL,
            _ if own.is_floating() => DLDataTypeCode::FLOAT,
            _ if own.is_signed_integer() => DLDataTypeCode::INT,
            _ => DLDataTypeCode::UINT,
        };
        DLDataType::scalar(code, 8 * own.primitive_width().unwrap_or(1) as u8)
    }

    #[expect(unsafe_code, reason = "a tensor names the card's memory by its address")]
    fn tensor<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let tensor = Dynamic::compact(self.0.shape()).initialize_as::<M>(Box::new(self.0.clone()));
        let mut tensor = tensor.map_err(|cause| PyBufferError::new_err(cause.to_string()))?;
        tensor.set_data(std::ptr::with_exposed_provenance_mut(self.0.address() as usize));
        tensor.set_device(self.device());
        tensor.set_dtype(self.data_type());
        // SAFETY: the array is dense, with this shape and type, and the tensor owns a clone that keeps its memory.
        Ok(unsafe { tensor.finish() })
    }
}

#[pymethods]
impl DeviceArray {
    /// The kernels that wrote it have finished, so the consumer's `stream` has nothing to wait for.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let request = ExportRequest::parse(stream, max_version, dl_device, copy)?;
        request.export_zero_copy(py, self.device(), DlpackFlags::empty(), || self.tensor(), || self.tensor())
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        (self.device().device_type.0, self.device().device_id)
    }

    /// Its rows, and for a field with several values in a row their number.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    fn __repr__(&self) -> String {
        format!("<DeviceArray {} {:?} on {}>", self.0.data_type(), self.0.shape(), self.0.device().name())
    }
}
