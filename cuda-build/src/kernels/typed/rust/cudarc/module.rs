// What typed modules need of cudarc. The files here are not part of this crate: they are joined
// into one module of `$OUT_DIR/kernels.rs`, with those of `cuda_platform_core::launch` inside it.

use ::core::ffi::c_void;
use ::core::marker::PhantomData;
use ::core::mem::{MaybeUninit, size_of, transmute};
use ::core::ptr::null_mut;
use ::std::ffi::CString;
use ::std::sync::{Arc, OnceLock};

pub use self::shape::{Dimensions, Launch};
use self::submit::{Config, Driver, Function};
use super::__cudarc::driver::{self, DriverError, SyncOnDrop, sys};
pub use super::__cudarc::driver::{CudaContext, CudaStream, DeviceRepr, ValidAsZeroBits};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = ::core::result::Result<T, E>;

/// A kernel's C++ name and its symbol.
type Names = (&'static str, &'static str);

impl From<driver::LaunchConfig> for Launch {
    fn from(config: driver::LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared_memory(config.shared_mem_bytes as usize)
    }
}

/// What a generated `Module` holds.
#[derive(Clone, Debug)]
pub struct TypedModule(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    handle: sys::CUmodule,
    context: Arc<CudaContext>,
    names: &'static [Names],
    /// One for each of `names`, looked up at its first launch.
    functions: Vec<OnceLock<Function>>,
}

// SAFETY: only the driver looks behind the handle, and it may be called from any thread.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.context.record_err(self.context.bind_to_thread());
        // SAFETY: the module is live, and nothing refers to it any more.
        self.context.record_err(unsafe { sys::cuModuleUnload(self.handle) }.result());
    }
}

impl TypedModule {
    pub fn load(
        context: &Arc<CudaContext>,
        source: super::Kernel,
        names: &'static [Names],
    ) -> Result<Self> {
        let refused = |cause| {
            let archs: Vec<_> = source.images.iter().flat_map(|image| image.archs).collect();
            let detail = format!("it was built for {:?}, which CUDA_PLATFORM_ARCHS sets", archs);
            Error::new(format!("kernel `{}` did not load", source.name), cause, Some(detail))
        };
        context.bind_to_thread().map_err(|cause| refused(Some(cause)))?;
        // Cubins come first, oldest first. The newest that the driver takes suits the GPU best.
        let cubins =
            source.images.iter().filter(|image| image.bytes.starts_with(b"\x7fELF")).count();
        let mut cause = None;
        for image in source.images[..cubins].iter().rev().chain(&source.images[cubins..]) {
            // SAFETY: the image is a compiler's whole output, aligned, with a NUL if it is PTX.
            match unsafe { driver::result::module::load_data(image.bytes.as_ptr().cast()) } {
                Ok(handle) => {
                    let functions = names.iter().map(|_| OnceLock::new()).collect();
                    let context = context.clone();
                    return Ok(Self(Arc::new(Loaded { handle, context, names, functions })));
                }
                Err(error) => cause = Some(error),
            }
        }
        Err(refused(cause))
    }

    pub fn as_raw(&self) -> sys::CUmodule {
        self.0.handle
    }

    /// # Safety
    ///
    /// `arguments` must point to values of the kernel's parameter types, with which it is sound to
    /// run.
    #[inline]
    pub unsafe fn launch(
        &self,
        index: usize,
        stream: &CudaStream,
        mut launch: Launch,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let Loaded { handle, context, names, functions } = &*self.0;
        let (name, symbol) = names[index];
        let refused = |cause, detail| {
            Error::new(format!("kernel `{}` was not launched", name), cause, detail)
        };
        // This also reports a failure to make the stream wait for an argument.
        stream.context().bind_to_thread().map_err(|cause| refused(Some(cause), None))?;
        let function = match functions[index].get() {
            Some(function) => function,
            // SAFETY: the module is live, and so is a function that was just found in it.
            None => unsafe {
                let found = driver::result::module::get_function(*handle, c_string(symbol));
                let absent = || Some("it is not in the code for this GPU".to_owned());
                let found = found.map_err(|cause| refused(Some(cause), absent()))?;
                functions[index].get_or_init(|| Function::new(&**context, found.cast()))
            },
        };
        launch.stream = stream.cu_stream() as usize;
        // SAFETY: the function and the stream are live, and the caller vouches for the arguments.
        unsafe { function.launch(&**context, &launch, arguments) }.map_err(|refusal| {
            // SAFETY: the number was made from a `CUresult` by `Driver::launch` below.
            let status = refusal.status.map(|it| unsafe { transmute::<i32, sys::CUresult>(it) });
            refused(status.map(DriverError), refusal.limit)
        })
    }

    /// # Safety
    ///
    /// `T` must be the variable's type.
    pub unsafe fn variable<T>(&self, (name, symbol): Names) -> Result<Variable<'_, T>> {
        let (mut address, mut size, symbol) = (0, 0, c_string(symbol));
        // SAFETY: the module is live, and each pointer is to a live local.
        let found = self.0.context.bind_to_thread().and_then(|()| unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, &mut size, self.0.handle, symbol.as_ptr())
                .result()
        });
        if found.is_err() || size != size_of::<T>() {
            let what = format!("variable `{}` is not in the code for this GPU", name);
            return Err(Error::new(what, found.err(), None));
        }
        Ok(Variable { name, address, module: PhantomData })
    }
}

fn c_string(symbol: &str) -> CString {
    CString::new(symbol).unwrap_or_default()
}
