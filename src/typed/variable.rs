//! `__device__` and `__constant__` variables.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fmt;
use std::mem::MaybeUninit;

use cuda_platform_core::call;
use cuda_platform_core::driver::{NOT_FOUND, Opened};

use super::{DevicePtr, DevicePtrMut, TypedModule};
use crate::{Error, ErrorKind, Result, driver};

/// A `__device__`, `__constant__` or `__managed__` variable of a typed module.
///
/// Reads and writes are ordered with the default stream, and need the module's context to be
/// current. The variable can also be passed to a kernel as a pointer.
pub struct Variable<'a, T> {
    module: &'a TypedModule,
    name: &'static str,
    address: *mut T,
}

impl<'a, T> Variable<'a, T> {
    /// # Safety
    ///
    /// `T` must be the type of the variable `symbol`.
    pub(super) unsafe fn find(
        module: &'a TypedModule,
        name: &'static str,
        symbol: &str,
    ) -> Result<Self> {
        let driver = module.driver_in_context(name)?;
        let (mut address, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: the signature is the one in `cuda.h`, and the module is live.
        let found = CString::new(symbol).map_or(Err(NOT_FOUND), |symbol| unsafe {
            call!(driver.library, c"cuModuleGetGlobal_v2"(
                &mut address => *mut *mut T,
                &mut size => *mut usize,
                module.untyped().as_raw() => *mut c_void,
                symbol.as_ptr() => *const c_char
            ))
        });
        match found {
            Ok(()) if size == size_of::<T>() => Ok(Self { module, name, address }),
            Ok(()) | Err(NOT_FOUND) => {
                let message = format!("variable `{name}` is not in the code for this GPU");
                Err(Error::new(ErrorKind::Variable, message)
                    .hint("the compiler drops a `static` variable that no kernel uses"))
            }
            Err(status) => Err(failed(driver, name, "found", status)),
        }
    }

    /// Copies the variable from the GPU.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NoContext`], or [`ErrorKind::Variable`] if the driver fails, as it does after a
    /// kernel has crashed.
    pub fn read(&self) -> Result<T> {
        let mut value = MaybeUninit::uninit();
        // SAFETY: the pointer is to room for a `T`, which a copy that succeeds has filled.
        unsafe { self.copy_to(value.as_mut_ptr()).map(|()| value.assume_init()) }
    }

    /// As [`read`](Self::read), for a value that is too large for the stack.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_into(&self, value: &mut T) -> Result<()> {
        // SAFETY: a reference points to room for a `T`.
        unsafe { self.copy_to(value) }
    }

    /// Copies `value` to the GPU.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn write(&self, value: &T) -> Result<()> {
        let driver = self.module.driver_in_context(self.name)?;
        // SAFETY: the signature is the one in `cuda.h`, and both sides have the size of a `T`.
        let copied = unsafe {
            call!(driver.library, c"cuMemcpyHtoD_v2"(
                self.address => *mut T,
                value => *const T,
                size_of::<T>() => usize
            ))
        };
        copied.map_err(|status| failed(driver, self.name, "written", status))
    }

    /// The address on the device, which is valid while the module is.
    pub fn as_ptr(&self) -> *mut T {
        self.address
    }

    /// # Safety
    ///
    /// `host` must be valid for writing a `T`.
    unsafe fn copy_to(&self, host: *mut T) -> Result<()> {
        let driver = self.module.driver_in_context(self.name)?;
        // SAFETY: the signature is the one in `cuda.h`, and both sides have the size of a `T`.
        let copied = unsafe {
            call!(driver.library, c"cuMemcpyDtoH_v2"(
                host => *mut T,
                self.address => *const T,
                size_of::<T>() => usize
            ))
        };
        copied.map_err(|status| failed(driver, self.name, "read", status))
    }
}

fn failed(driver: &Opened, name: &str, participle: &str, status: c_int) -> Error {
    let status = driver::describe(driver, status);
    Error::new(
        ErrorKind::Variable,
        format!("variable `{name}` could not be {participle} ({status})"),
    )
    .hint("an earlier kernel may have failed, which spoils its context")
}

impl<T> DevicePtr<T> for Variable<'_, T> {
    fn device_ptr(&self) -> *const T {
        self.address
    }
}

impl<T> DevicePtrMut<T> for Variable<'_, T> {
    fn device_ptr_mut(&mut self) -> *mut T {
        self.address
    }
}

impl<T> fmt::Debug for Variable<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Variable").field(&self.name).field(&self.address).finish()
    }
}
