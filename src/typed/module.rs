//! A loaded source whose kernels are launched by index.

use std::ffi::{c_int, c_uint, c_void};
use std::fmt;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use cuda_platform_core::call;
use cuda_platform_core::driver::{NOT_FOUND, Opened};
use cuda_platform_core::launch::{Config, Driver, Function, Launch, Refusal};

use super::Variable;
use crate::context::ContextId;
use crate::{Error, ErrorKind, Kernel, Module, Result, driver};

/// A kernel's C++ name, its symbol, and which of its source's images it is in.
type Names = (&'static str, &'static str, usize);

type LaunchKernel = unsafe extern "C" fn(
    *mut c_void,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
    *mut c_void,
    *mut *mut c_void,
    *mut *mut c_void,
) -> c_int;
type LaunchKernelEx =
    unsafe extern "C" fn(*const Config, *mut c_void, *mut *mut c_void, *mut *mut c_void) -> c_int;

/// What a generated `Module` holds.
#[derive(Clone)]
pub struct TypedModule {
    /// The source's own, and then those of the instances that were compiled apart.
    modules: Arc<[Module]>,
    calls: Calls,
    context: Option<ContextId>,
    names: &'static [Names],
    /// One for each of `names`. The driver loads a kernel's code when it is looked up, so that
    /// waits for its first launch.
    functions: Arc<[OnceLock<Function>]>,
}

/// The driver, with the functions of every launch looked up ahead.
#[derive(Clone, Copy)]
struct Calls {
    driver: &'static Opened,
    launch: Option<LaunchKernel>,
    launch_ex: Option<LaunchKernelEx>,
}

impl TypedModule {
    /// Loads a source's `images`, whose kernels have these names, into the current context.
    pub fn load(images: &[Kernel], names: &'static [Names]) -> Result<Self> {
        let modules = images.iter().map(Kernel::load).collect::<Result<_>>()?;
        let driver = driver::open()?;
        // SAFETY: the signatures are those in `cuda.h`.
        let calls = unsafe {
            let launch = driver.library.function(c"cuLaunchKernel");
            Calls { driver, launch, launch_ex: driver.library.function(c"cuLaunchKernelEx") }
        };
        let functions = names.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { modules, calls, context: ContextId::current(driver), names, functions })
    }

    /// The module, for calls that the generated methods do not make.
    pub fn untyped(&self) -> &Module {
        &self.modules[0]
    }

    /// The place of `wanted` among the numbers that `template` was `built` for.
    #[inline]
    pub fn choose<T: PartialEq + fmt::Debug>(
        template: &str,
        wanted: T,
        built: &[T],
    ) -> Result<usize> {
        built.iter().position(|numbers| *numbers == wanted).ok_or_else(|| {
            let message = format!("kernel `{template}` was not built for {wanted:?}");
            Error::new(ErrorKind::NoFunction, message)
                .hint(format!("use one of {built:?}, or add it to `instantiate` in build.rs"))
        })
    }

    /// Launches the kernel at `index` of the names.
    ///
    /// # Safety
    ///
    /// `arguments` must point to values of the kernel's parameter types, with which it is sound to
    /// run. The module's context and the launch's stream must be live.
    #[inline]
    pub unsafe fn launch(
        &self,
        index: usize,
        launch: &Launch,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let function = match self.functions[index].get() {
            Some(function) => function,
            None => self.look_up(index)?,
        };
        // SAFETY: the module keeps the function live, and the caller vouches for the rest.
        let launched = unsafe { function.launch(&self.calls, launch, arguments) };
        launched.map_err(|refusal| self.explain(index, refusal))
    }

    /// The variable with this C++ name and symbol.
    ///
    /// # Safety
    ///
    /// `T` must be the variable's type.
    pub unsafe fn variable<T>(
        &self,
        (name, symbol): (&'static str, &str),
    ) -> Result<Variable<'_, T>> {
        // SAFETY: the caller vouches for the type.
        unsafe { Variable::find(self, name, symbol) }
    }

    /// The driver, provided that the module's context is current, so that its handles are live.
    pub(super) fn driver_in_context(&self, name: &str) -> Result<&'static Opened> {
        if ContextId::current(self.calls.driver) == self.context {
            return Ok(self.calls.driver);
        }
        let message = format!("the context that `{name}` was loaded into is not current");
        Err(Error::new(ErrorKind::NoContext, message)
            .hint("make it current on this thread, or load the module again"))
    }

    #[cold]
    fn look_up(&self, index: usize) -> Result<&Function> {
        let (name, symbol, image) = self.names[index];
        let found = self.modules[image].function(symbol).map_err(|error| match error.kind() {
            ErrorKind::NoFunction => Error::new(
                ErrorKind::NoFunction,
                format!("kernel `{name}` was not built for this GPU"),
            )
            .hint(
                "see which `__CUDA_ARCH__` the source asks for, and add it to CUDA_PLATFORM_ARCHS",
            ),
            _ => error,
        })?;
        // SAFETY: the handle was just looked up in a module that `self` keeps loaded.
        Ok(self.functions[index]
            .get_or_init(|| unsafe { Function::new(&self.calls, found.as_raw()) }))
    }

    #[cold]
    fn explain(&self, index: usize, Refusal { status, limit }: Refusal) -> Error {
        let name = self.names[index].0;
        let driver = match self.driver_in_context(name) {
            Ok(driver) => driver,
            Err(error) => return error,
        };
        let status =
            status.map_or(String::new(), |it| format!(" ({})", driver::describe(driver, it)));
        let headline = format!("kernel `{name}` was not launched{status}");
        match limit {
            Some(limit) => Error::new(ErrorKind::Launch, format!("{headline}: {limit}"))
                .hint("change its `Launch`"),
            None => Error::new(ErrorKind::Launch, headline).hint(
                "an earlier kernel may have failed; to find it, run the program under \
                 `cargo cuda-platform exec --with sanitizer -- compute-sanitizer`",
            ),
        }
    }
}

impl fmt::Debug for TypedModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.untyped().fmt(f)
    }
}

impl Driver for Calls {
    #[inline]
    unsafe fn launch(
        &self,
        function: *mut c_void,
        config: &Config,
        arguments: *mut *mut c_void,
    ) -> Result<(), i32> {
        let Config { grid: [gx, gy, gz], block: [bx, by, bz], shared_memory, stream, .. } = *config;
        // SAFETY: the caller vouches for the function, the stream and the arguments.
        let status = unsafe {
            if config.attribute_count == 0 {
                let launch = self.launch.ok_or(NOT_FOUND)?;
                launch(
                    function,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared_memory,
                    stream,
                    arguments,
                    null_mut(),
                )
            } else {
                self.launch_ex.ok_or(NOT_FOUND)?(config, function, arguments, null_mut())
            }
        };
        if status == 0 { Ok(()) } else { Err(status) }
    }

    unsafe fn function_attribute(&self, function: *mut c_void, attribute: u32) -> Option<u32> {
        let mut value = 0;
        // SAFETY: the signature is the one in `cuda.h`, and the caller vouches for the function.
        let asked = unsafe {
            call!(self.driver.library, c"cuFuncGetAttribute"(
                &mut value => *mut u32,
                attribute => u32,
                function => *mut c_void
            ))
        };
        asked.ok().map(|()| value)
    }

    unsafe fn set_function_attribute(&self, function: *mut c_void, attribute: u32, value: u32) {
        // SAFETY: the signature is the one in `cuda.h`, and the caller vouches for the function.
        let set = unsafe {
            call!(self.driver.library, c"cuFuncSetAttribute"(
                function => *mut c_void,
                attribute => u32,
                value => u32
            ))
        };
        if let Err(status) = set {
            log::debug!("function attribute {attribute} was not set to {value} (error {status})");
        }
    }

    unsafe fn occupancy(&self, function: *mut c_void, threads: u32, shared: usize) -> Option<u32> {
        let mut blocks = 0;
        // SAFETY: the signature is the one in `cuda.h`, and the caller vouches for the function.
        let asked = unsafe {
            call!(self.driver.library, c"cuOccupancyMaxActiveBlocksPerMultiprocessor"(
                &mut blocks => *mut u32,
                function => *mut c_void,
                threads => u32,
                shared => usize
            ))
        };
        asked.ok().map(|()| blocks)
    }

    unsafe fn largest_cluster(&self, function: *mut c_void, config: &Config) -> Option<u32> {
        let mut blocks = 0;
        // SAFETY: the signature is the one in `cuda.h`, and the caller vouches for the function.
        let asked = unsafe {
            call!(self.driver.library, c"cuOccupancyMaxPotentialClusterSize"(
                &mut blocks => *mut u32,
                function => *mut c_void,
                config => *const Config
            ))
        };
        asked.ok().map(|()| blocks)
    }

    fn device_attribute(&self, attribute: u32) -> Option<u32> {
        let (cuda, mut device, mut value) = (&self.driver.library, 0, 0);
        // SAFETY: the signatures are those in `cuda.h`, and each pointer is to a live local.
        unsafe {
            call!(cuda, c"cuCtxGetDevice"(&mut device => *mut c_int)).ok()?;
            call!(cuda, c"cuDeviceGetAttribute"(&mut value => *mut u32, attribute => u32, device => c_int))
                .ok()?;
        }
        Some(value)
    }
}
