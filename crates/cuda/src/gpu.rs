//! One card: its context, the loaded kernels, and the conditions that live on it.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};
use hitforge_pool::Pool;

use crate::{Error, Memory, Pinned, program};

const OLDEST_COMPUTE_CAPABILITY: (i32, i32) = (7, 5);
/// CUDA 11.2 brought memory that is allocated in the order of a stream.
const OLDEST_DRIVER: i32 = 11_020;
const SCHEDULERS_PER_PROCESSOR: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Handle<T>(pub T);

// SAFETY: the driver's module and function handles may be used from any thread whose context is current.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// The copy on the card of a table on the host.
pub(crate) struct Resident {
    /// Whether the host's table still exists. It also keeps the table's address from being used again.
    pub alive: Box<dyn Fn() -> bool + Send>,
    pub memory: Memory,
}

/// Makes the context that a thread had current again when it is dropped. Other libraries take that for the thread's GPU.
pub struct CallersContext(Handle<sys::CUcontext>);

impl Drop for CallersContext {
    fn drop(&mut self) {
        // SAFETY: the context was current a moment ago, and its owner has not run since.
        let _ = unsafe { result::ctx::set_current(self.0.0) };
    }
}

pub struct Gpu {
    pub(crate) context: Arc<CudaContext>,
    name: String,
    /// The warps that it can issue instructions for at the same time.
    pub(crate) schedulers: usize,
    module: Handle<sys::CUmodule>,
    functions: RwLock<HashMap<&'static str, Handle<sys::CUfunction>>>,
    /// Pinning is slow, so all streams share the blocks, and later jobs find them.
    pub(crate) pinned: Pool<Pinned>,
    /// The stream that owns the memory of `residents`.
    pub(crate) keeper: Arc<CudaStream>,
    /// By the address of the host's table.
    pub(crate) residents: Mutex<HashMap<usize, Resident>>,
}

impl Gpu {
    /// The number of GPUs that this process can see.
    pub fn count() -> Result<usize, Error> {
        // SAFETY: this loads NVIDIA's driver library, whose initialisers have no precondition.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDriver);
        }
        // `cudarc` panics at the first function that the driver lacks.
        let mut version = 0;
        // SAFETY: every driver has this function, which needs no initialisation and writes one `int`.
        unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
        if version < OLDEST_DRIVER {
            return Err(Error::OldDriver { version });
        }
        match CudaContext::device_count() {
            Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => Ok(0),
            count => Ok(count? as usize),
        }
    }

    /// Opens the GPU with the given number. The driver compiles the kernels for it, and keeps them in its cache.
    pub fn open(ordinal: usize) -> Result<Arc<Self>, Error> {
        let count = Self::count()?;
        if ordinal >= count {
            return Err(Error::NoGpu { ordinal, count });
        }
        let context = CudaContext::new(ordinal)?;
        let (name, (major, minor)) = (context.name()?, context.compute_capability()?);
        if (major, minor) < OLDEST_COMPUTE_CAPABILITY {
            return Err(Error::TooOld { name, major, minor });
        }
        keep_freed_memory(&context)?;
        let ptx = CString::new(program::text()).expect("PTX has no zero byte");
        // SAFETY: the context is current, and the image is text that ends in a zero byte.
        let module = Handle(unsafe { result::module::load_data(ptx.as_ptr().cast()) }?);
        let keeper = context.new_stream()?;
        let processors =
            context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Ok(Arc::new(Self {
            context,
            name,
            schedulers: SCHEDULERS_PER_PROCESSOR * processors as usize,
            module,
            functions: RwLock::default(),
            pinned: Pool::default(),
            keeper,
            residents: Mutex::default(),
        }))
    }

    /// The card's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number that it was opened by.
    pub fn ordinal(&self) -> usize {
        self.context.ordinal()
    }

    /// Notes this thread's current context, if it has one.
    pub fn callers_context(&self) -> Option<CallersContext> {
        Some(CallersContext(Handle(result::ctx::get_current().ok()??)))
    }

    /// Waits for all work that this process has queued on the card, that of other libraries too.
    pub fn wait(&self) -> Result<(), Error> {
        Ok(self.context.synchronize()?)
    }

    /// The bytes of the card's memory that are in use, by all programs.
    pub fn memory_in_use(&self) -> Result<usize, Error> {
        let (free, total) = self.context.mem_get_info()?;
        Ok(total - free)
    }

    /// The entry point called `name`. The context must be current.
    pub(crate) fn function(&self, name: &'static str) -> Result<sys::CUfunction, Error> {
        if let Some(function) = self.functions.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return Ok(function.0);
        }
        let symbol = CString::new(name).map_err(|_| Error::NoKernel(name))?;
        // SAFETY: the module stays loaded for as long as `self` exists.
        let function = match unsafe { result::module::get_function(self.module.0, symbol) } {
            Err(DriverError(sys::CUresult::CUDA_ERROR_NOT_FOUND)) => return Err(Error::NoKernel(name)),
            function => function?,
        };
        self.functions.write().unwrap_or_else(PoisonError::into_inner).insert(name, Handle(function));
        Ok(function)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: each stream holds the `Gpu` and waits for its work when dropped, so no kernel is running.
            let _ = unsafe { result::module::unload(self.module.0) };
        }
    }
}

/// By default the driver's pool gives freed memory back at every synchronisation, and each job would map it anew.
fn keep_freed_memory(context: &CudaContext) -> Result<(), DriverError> {
    let mut threshold = u64::MAX;
    // SAFETY: the device is the live context's, and this attribute is a `u64`.
    unsafe {
        let pool = result::device::get_default_mem_pool(context.cu_device())?;
        let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        result::mem_pool::set_attribute(pool, attribute, (&raw mut threshold).cast())
    }
}
