// What typed modules need of cudarc. The files here are not part of this crate: they are joined
// into one module of `$OUT_DIR/kernels.rs`, with those of `cuda_platform_core::launch` inside it.

use ::core::ffi::c_void;
use ::core::marker::PhantomData;
use ::core::mem::{MaybeUninit, size_of, transmute};
use ::core::ptr::null_mut;
use ::std::ffi::CString;
use ::std::sync::{Arc, OnceLock};

pub use self::shape::{Dimensions, Launch};
pub use self::status::Status;
use self::submit::{Config, Driver, Function};
use super::__cudarc::driver::{self, DriverError, SyncOnDrop, sys};
pub use super::__cudarc::driver::{CudaContext, CudaStream, DeviceRepr, ValidAsZeroBits};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = ::core::result::Result<T, E>;

/// What a launcher takes for a `cudaStream_t`.
pub type Stream = sys::CUstream;

/// A kernel's C++ name, its symbol, and which of its source's images it is in.
type Names = (&'static str, &'static str, usize);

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
    /// The source's own, and then those of the instances that were compiled apart.
    handles: Vec<sys::CUmodule>,
    context: Arc<CudaContext>,
    names: &'static [Names],
    /// One for each of `names`, looked up at its first launch.
    functions: Vec<OnceLock<Function>>,
}

// SAFETY: only the driver looks behind the handles, and it may be called from any thread.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.context.record_err(self.context.bind_to_thread());
        for handle in &self.handles {
            // SAFETY: the module is live, and nothing refers to it any more.
            self.context.record_err(unsafe { sys::cuModuleUnload(*handle) }.result());
        }
    }
}

impl TypedModule {
    pub fn load(
        context: &Arc<CudaContext>,
        sources: &[super::Kernel],
        names: &'static [Names],
    ) -> Result<Self> {
        let functions = names.iter().map(|_| OnceLock::new()).collect();
        let mut loaded = Loaded { handles: Vec::new(), context: context.clone(), names, functions };
        for source in sources {
            loaded.handles.push(Self::load_one(context, source)?);
        }
        Ok(Self(Arc::new(loaded)))
    }

    fn load_one(context: &CudaContext, source: &super::Kernel) -> Result<sys::CUmodule> {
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
                Ok(handle) => return Ok(handle),
                Err(error) => cause = Some(error),
            }
        }
        Err(refused(cause))
    }

    pub fn as_raw(&self) -> sys::CUmodule {
        self.0.handles[0]
    }

    /// The place of `wanted` among the numbers that `template` was `built` for.
    #[inline]
    pub fn choose<T: PartialEq + ::core::fmt::Debug>(
        template: &str,
        wanted: T,
        built: &[T],
    ) -> Result<usize> {
        built.iter().position(|numbers| *numbers == wanted).ok_or_else(|| {
            let what = format!("kernel `{}` was not built for {:?}", template, wanted);
            Error::new(what, None, Some(format!("it was built for {:?}", built)))
        })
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
        let Loaded { handles, context, names, functions } = &*self.0;
        let (name, symbol, image) = names[index];
        let refused = |cause, detail| {
            Error::new(format!("kernel `{}` was not launched", name), cause, detail)
        };
        // This also reports a failure to make the stream wait for an argument.
        stream.context().bind_to_thread().map_err(|cause| refused(Some(cause), None))?;
        let function = match functions[index].get() {
            Some(function) => function,
            // SAFETY: the module is live, and so is a function that was just found in it.
            None => unsafe {
                let found = driver::result::module::get_function(handles[image], c_string(symbol));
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
    pub unsafe fn variable<T>(&self, (name, symbol): (&'static str, &str)) -> Result<Variable<'_, T>> {
        let (mut address, mut size, symbol) = (0, 0, c_string(symbol));
        // SAFETY: the module is live, and each pointer is to a live local.
        let found = self.0.context.bind_to_thread().and_then(|()| unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, &mut size, self.as_raw(), symbol.as_ptr())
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
