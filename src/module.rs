//! Kernels that are loaded into a context, and their functions.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cuda_platform_core::driver::{NOT_FOUND, Opened};
use cuda_platform_core::{call, list};

use crate::context::{Context, ContextId};
use crate::{Code, Error, ErrorKind, Result, driver, image};

const NO_BINARY_FOR_GPU: c_int = 209;
const UNSUPPORTED_PTX_VERSION: c_int = 222;
const JIT_ERROR_LOG_BUFFER: c_int = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;

/// One of the driver's opaque pointers.
#[derive(Clone, Copy)]
struct Handle(*mut c_void);

// SAFETY: only the driver dereferences the pointer, and it may be called from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// A kernel that is loaded into a context.
///
/// It is unloaded when its last clone and its last [`Function`] are dropped, provided that its
/// context is current then. Otherwise it stays until the context is destroyed. Drivers before
/// CUDA 12 cannot tell a context from its successor, so under those drop it before its context.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    handle: Handle,
    driver: &'static Opened,
    context: ContextId,
    name: String,
    /// C++ names, each with its mangled form.
    symbols: Vec<(String, String)>,
}

impl Loaded {
    /// Destroying a context frees its modules, so the handle is known to be good only while its
    /// context is current.
    fn is_current(&self) -> bool {
        ContextId::current(self.driver) == Some(self.context)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.is_current() {
            // SAFETY: the signature is the one in `cuda.h`, and the module is live.
            let unloaded = unsafe {
                call!(self.driver.library, c"cuModuleUnload"(self.handle.0 => *mut c_void))
            };
            if let Err(status) = unloaded {
                log::debug!("kernel `{}` did not unload (error {status})", self.name);
            }
        }
    }
}

impl Module {
    /// Loads `image`, which holds `codes`.
    pub(crate) fn load(
        context: &Context,
        name: &str,
        image: &[u8],
        codes: &[Code],
        symbols: Vec<(String, String)>,
    ) -> Result<Self> {
        let Context { id, driver, releases, gpu } = context;
        let (mut module, mut log) = (null_mut(), [0_u8; 4096]);
        let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the signature is the one in `cuda.h`, the image is aligned and as long as it
        // claims, and the log has the length that is passed.
        let loaded = image::with_checked(image, |image| unsafe {
            call!(driver.library, c"cuModuleLoadDataEx"(
                &mut module => *mut *mut c_void,
                image.as_ptr() => *const u8,
                options.len() as c_uint => c_uint,
                options.as_mut_ptr() => *mut c_int,
                values.as_mut_ptr() => *mut *mut c_void
            ))
        });
        let loaded = loaded.map_err(|defect| {
            Error::new(ErrorKind::Load, format!("kernel `{name}` did not load: {defect}"))
                .hint("rebuild the program after `cargo clean`")
        })?;
        let Err(status) = loaded else {
            log::debug!("loaded kernel `{name}` on {gpu}");
            let (handle, name) = (Handle(module), name.to_owned());
            return Ok(Self(Arc::new(Loaded { handle, driver, context: *id, name, symbols })));
        };
        let cause = match status {
            NO_BINARY_FOR_GPU => releases.no_code(codes, gpu),
            UNSUPPORTED_PTX_VERSION => releases.ptx_too_new(codes, gpu),
            _ => Error::new(ErrorKind::Load, "the driver refused it")
                .details(releases.comparison(codes, gpu))
                .details([CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy()])
                .hint("`cuda_platform::report()` compares the build with this machine"),
        };
        let status = driver::describe(driver, status);
        Err(cause.context(ErrorKind::Load, format_args!("kernel `{name}` did not load ({status})")))
    }

    /// The `__global__` function `name`. The module's context must be current.
    ///
    /// `name` is that of an `extern "C"` function, a mangled name, or a C++ name that was given to
    /// `nvrtc::Program::function`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NoFunction`], listing the module's functions where the driver can, or
    /// [`ErrorKind::NoContext`].
    pub fn function(&self, name: &str) -> Result<Function> {
        let Loaded { handle, driver, name: kernel, symbols, .. } = &*self.0;
        if !self.0.is_current() {
            let message =
                format!("the context that kernel `{kernel}` was loaded into is not current");
            return Err(Error::new(ErrorKind::NoContext, message)
                .hint("make it current on this thread, or load the kernel again"));
        }
        let symbol = symbols.iter().find(|entry| entry.0 == name).map_or(name, |entry| &entry.1);
        let mut function = null_mut();
        // SAFETY: the signature is the one in `cuda.h`, and the module is live.
        let found = CString::new(symbol).map_or(Err(NOT_FOUND), |symbol| unsafe {
            call!(driver.library, c"cuModuleGetFunction"(
                &mut function => *mut *mut c_void,
                handle.0 => *mut c_void,
                symbol.as_ptr() => *const c_char
            ))
        });
        let name = name.escape_debug();
        match found {
            Ok(()) => Ok(Function { handle: Handle(function), module: self.clone() }),
            Err(NOT_FOUND) => Err(Error::new(
                ErrorKind::NoFunction,
                format!("kernel `{kernel}` has no function `{name}`"),
            )
            .details(self.function_names().map(|names| format!("it has: {}", list(names))))
            .hint(
                "declare it `extern \"C\" __global__`, or name a C++ function to \
                 `nvrtc::Program::function`",
            )),
            // The driver loads a function's code when it is first asked for.
            Err(status) => {
                let status = driver::describe(driver, status);
                Err(Error::new(
                    ErrorKind::Load,
                    format!("`{name}` of kernel `{kernel}` did not load ({status})"),
                ))
            }
        }
    }

    /// `None` if there are none or the driver is older than CUDA 12.4. The context must be current.
    fn function_names(&self) -> Option<Vec<String>> {
        let (cuda, module) = (&self.0.driver.library, self.0.handle.0);
        let mut count = 0;
        // SAFETY: the signatures are those in `cuda.h`, the module is live, the list has the length
        // that is passed, and each name is a C string that lives as long as the module.
        unsafe {
            call!(cuda, c"cuModuleGetFunctionCount"(
                &mut count => *mut c_uint,
                module => *mut c_void
            ))
            .ok()?;
            let mut functions = vec![null_mut(); count as usize];
            call!(cuda, c"cuModuleEnumerateFunctions"(
                functions.as_mut_ptr() => *mut *mut c_void,
                count => c_uint,
                module => *mut c_void
            ))
            .ok()?;
            let names = functions.into_iter().map(|function| {
                let mut name = null();
                call!(cuda, c"cuFuncGetName"(
                    &mut name => *mut *const c_char,
                    function => *mut c_void
                ))
                .ok()?;
                (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
            });
            names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
        }
    }

    /// The `CUmodule`, as the pointer type of whichever bindings it is passed to.
    ///
    /// It is valid while this module and its context are.
    pub fn as_raw<T>(&self) -> *mut T {
        self.0.handle.0.cast()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.0.name).field(&self.0.handle.0).finish()
    }
}

/// A function to launch. It keeps its [`Module`] loaded.
#[derive(Clone)]
pub struct Function {
    handle: Handle,
    module: Module,
}

impl Function {
    /// The `CUfunction`, as the pointer type of whichever bindings it is passed to:
    /// `sys::driver::cuLaunchKernel` and cudarc's `launch_kernel` both take it as it is.
    ///
    /// It is valid while this value and its context are.
    pub fn as_raw<T>(&self) -> *mut T {
        self.handle.0.cast()
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.module).field(&self.handle.0).finish()
    }
}
