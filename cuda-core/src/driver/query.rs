//! Listing GPUs through a loaded driver.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use super::Opened;
use crate::dylib::Dylib;
use crate::{Capability, Gpu};

const ATTRIBUTE_MAJOR: c_int = 75;
const ATTRIBUTE_MINOR: c_int = 76;

/// Calls a function of a [`Dylib`] that returns a status, in an `unsafe` block. The types must be
/// the function's. A missing symbol gives the driver's status for a name that is not found.
#[doc(hidden)]
#[macro_export]
macro_rules! call {
    ($library:expr, $name:tt($($arg:expr => $ty:ty),*)) => {
        match $library
            .function::<unsafe extern "C" fn($($ty),*) -> ::std::ffi::c_int>($name)
            .map(|f| f($($arg),*))
        {
            Some(0) => Ok(()),
            status => Err(status.unwrap_or($crate::driver::NOT_FOUND)),
        }
    };
}

/// Starts the driver and lists the GPUs that this process may use, or gives the driver's error.
pub fn visible_gpus(driver: &Opened) -> Result<Vec<Gpu>, i32> {
    let cuda = &driver.library;
    let mut count = 0;
    // SAFETY: the signatures are those in `cuda.h`, and each pointer is to a live local.
    unsafe {
        call!(cuda, c"cuInit"(0 => c_uint))?;
        call!(cuda, c"cuDeviceGetCount"(&mut count => *mut c_int))?;
        (0..count)
            .map(|ordinal| {
                let mut device = 0;
                call!(cuda, c"cuDeviceGet"(&mut device => *mut c_int, ordinal => c_int))?;
                gpu_of(driver, device)
            })
            .collect()
    }
}

/// The GPU behind a `CUdevice`, or the driver's error.
pub fn gpu_of(driver: &Opened, device: i32) -> Result<Gpu, i32> {
    let cuda = &driver.library;
    let (mut major, mut minor, mut name) = (0, 0, [0; 256]);
    // SAFETY: the signatures are those in `cuda.h`, and each pointer is to a live local.
    unsafe {
        for (value, attribute) in [(&mut major, ATTRIBUTE_MAJOR), (&mut minor, ATTRIBUTE_MINOR)] {
            call!(cuda, c"cuDeviceGetAttribute"(
                value => *mut c_int,
                attribute => c_int,
                device => c_int
            ))?;
        }
        // The name is only for messages, so a failure to get it is ignored.
        let _ = call!(cuda, c"cuDeviceGetName"(
            name.as_mut_ptr().cast() => *mut c_char,
            255 => c_int,
            device => c_int
        ));
    }
    Ok(gpu(&name, major, minor))
}

/// Lists all GPUs through the NVML that was installed with `driver`, if that finds any.
pub(super) fn nvml_gpus(driver: &Opened) -> Option<Vec<Gpu>> {
    // An NVML from another folder may belong to another driver.
    let path = driver.path.with_file_name(super::NVML);
    let mut count = 0;
    // SAFETY: the library is the driver's own, the signatures are those in `nvml.h`, and each
    // pointer is to a live local.
    unsafe {
        let nvml = Dylib::open(&path).ok()?;
        call!(nvml, c"nvmlInit_v2"()).ok()?;
        call!(nvml, c"nvmlDeviceGetCount_v2"(&mut count => *mut c_uint)).ok()?;
        let gpus = (0..count).map(|index| {
            let (mut device, mut major, mut minor, mut name) =
                (std::ptr::null_mut(), 0, 0, [0; 256]);
            call!(nvml, c"nvmlDeviceGetHandleByIndex_v2"(
                index => c_uint,
                &mut device => *mut *mut c_void
            ))
            .ok()?;
            call!(nvml, c"nvmlDeviceGetCudaComputeCapability"(
                device => *mut c_void,
                &mut major => *mut c_int,
                &mut minor => *mut c_int
            ))
            .ok()?;
            call!(nvml, c"nvmlDeviceGetName"(
                device => *mut c_void,
                name.as_mut_ptr().cast() => *mut c_char,
                255 => c_uint
            ))
            .ok()?;
            Some(gpu(&name, major, minor))
        });
        gpus.collect::<Option<Vec<Gpu>>>().filter(|gpus| !gpus.is_empty())
    }
}

fn gpu(name: &[u8], major: c_int, minor: c_int) -> Gpu {
    let name = CStr::from_bytes_until_nul(name).unwrap_or_default().to_string_lossy();
    let name = name.replace(char::is_control, " ");
    let name = if name.trim().is_empty() { "GPU".to_owned() } else { name };
    Gpu::new(name.into(), Capability::new(major.unsigned_abs(), minor.unsigned_abs()))
}
