//! The calling thread's current context, whoever made it.

use std::ffi::{c_int, c_void};

use cuda_platform_core::call;
use cuda_platform_core::driver::{Opened, gpu_of};

use crate::coverage::{self, Releases};
use crate::{Error, ErrorKind, Gpu, Result, driver};

/// Identifies a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ContextId {
    address: usize,
    /// The id from `cuCtxGetId`, which unlike the address is never reused. Drivers before CUDA 12
    /// have none.
    serial: Option<u64>,
}

impl ContextId {
    pub fn current(driver: &Opened) -> Option<Self> {
        let (mut context, mut serial) = (std::ptr::null_mut(), 0);
        // SAFETY: the signatures are those in `cuda.h`, and each pointer is to a live local.
        unsafe {
            call!(driver.library, c"cuCtxGetCurrent"(&mut context => *mut *mut c_void)).ok()?;
            if context.is_null() {
                return None;
            }
            let numbered = call!(driver.library, c"cuCtxGetId"(
                context => *mut c_void,
                &mut serial => *mut u64
            ));
            Some(Self { address: context.addr(), serial: numbered.ok().map(|()| serial) })
        }
    }
}

/// The current context, with the driver, toolkit and GPU that decide which code it can load.
pub(crate) struct Context {
    pub id: ContextId,
    pub driver: &'static Opened,
    pub releases: Releases,
    pub gpu: Gpu,
}

impl Context {
    pub fn current() -> Result<Self> {
        let toolkit = coverage::toolkit()?;
        let driver = driver::open()?;
        let id = ContextId::current(driver).ok_or_else(|| {
            // If the machine has no usable GPU, report that and not the missing context.
            driver::gpus(driver).err().unwrap_or_else(|| {
                Error::new(ErrorKind::NoContext, "this thread has no current CUDA context").hint(
                    "call `cuDevicePrimaryCtxRetain` and `cuCtxSetCurrent`, or cudarc's \
                     `bind_to_thread`",
                )
            })
        })?;
        let mut device = 0;
        // SAFETY: the signature is the one in `cuda.h`, and the pointer is to a live local.
        let asked = unsafe { call!(driver.library, c"cuCtxGetDevice"(&mut device => *mut c_int)) };
        let gpu = asked.and_then(|()| gpu_of(driver, device)).map_err(|status| {
            let message = format!(
                "the current context cannot be used ({})",
                driver::describe(driver, status)
            );
            Error::new(ErrorKind::NoContext, message).hint("make a new context current")
        })?;
        Ok(Self { id, driver, releases: Releases { toolkit, driver: driver.version }, gpu })
    }
}
