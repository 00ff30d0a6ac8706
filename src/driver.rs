//! This process's driver, and the errors for a machine whose driver is absent or broken.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use cuda_platform_core::driver::{self, Depth, Fault, Opened, Problem};
use cuda_platform_core::{Component, call};

use crate::sys::LOADER;
use crate::{Error, ErrorKind, Gpu, Result};

/// Loads the driver, unless doing so would bring the process down.
pub(crate) fn open() -> Result<&'static Opened> {
    static FATAL: OnceLock<Option<Problem>> = OnceLock::new();
    if let Some(problem) = FATAL.get_or_init(rehearse) {
        return Err(failed(problem.to_string()));
    }
    let (opened, problems) = LOADER.driver();
    problems.iter().for_each(|problem| log::debug!("{problem}"));
    opened.as_ref().ok_or_else(|| absent(problems))
}

/// Starts the driver in a child process, and returns the problem if that crashed or hung.
fn rehearse() -> Option<Problem> {
    let attempt = || {
        // A driver that is in use cannot be started again in a forked child.
        if driver::already_loaded().is_some() {
            return None;
        }
        let probe = driver::probe(&driver::candidates_here(), Depth::Visible);
        probe.problems.into_iter().find(|problem| problem.fault.is_fatal())
    };
    // A child that was forked while another thread was inside the system's loader can crash
    // through no fault of the driver.
    attempt().and_then(|first| if first.fault == Fault::Crashed { attempt() } else { Some(first) })
}

fn absent(problems: &[Problem]) -> Error {
    if let Some(Problem { path, fault: Fault::Status(status) }) =
        problems.iter().find(|problem| matches!(problem.fault, Fault::Status(_)))
    {
        return refused(path, *status);
    }
    let is_stub = problems.iter().any(|problem| problem.fault == Fault::Stub);
    let kind = if is_stub { ErrorKind::StubDriver } else { ErrorKind::NoDriver };
    let message = LOADER.library(Component::Driver).err().map(|error| error.to_string());
    Error::new(kind, message.unwrap_or_default())
}

/// Starts `driver` and lists the GPUs that this process may use, of which there is at least one.
pub(crate) fn gpus(driver: &Opened) -> Result<Vec<Gpu>> {
    match driver::visible_gpus(driver) {
        Ok(gpus) if gpus.is_empty() => Err(refused(&driver.path, driver::NO_DEVICE)),
        listed => listed.map_err(|status| refused(&driver.path, status)),
    }
}

/// The error for the driver at `path`, which returned `status` when it was started.
fn refused(path: &std::path::Path, status: c_int) -> Error {
    let message = Problem { path: path.to_owned(), fault: Fault::Status(status) }.to_string();
    match status {
        driver::NO_DEVICE => {
            let hint = match std::env::var_os("CUDA_VISIBLE_DEVICES") {
                Some(value) => {
                    format!("CUDA_VISIBLE_DEVICES is {value:?}; unset it to use every GPU")
                }
                None => {
                    "check that `nvidia-smi` lists a GPU; in a container, pass `--gpus all`".into()
                }
            };
            Error::new(ErrorKind::NoDevice, message).hint(hint)
        }
        driver::SYSTEM_DRIVER_MISMATCH | driver::COMPAT_NOT_SUPPORTED => {
            Error::new(ErrorKind::DriverMismatch, message)
                .hint("use the driver library that was installed with the running kernel module")
        }
        _ => failed(message),
    }
}

fn failed(message: String) -> Error {
    Error::new(ErrorKind::DriverFailed, message)
        .hint("see whether `nvidia-smi` works, and what `dmesg` says of NVRM")
}

/// `error 209, CUDA_ERROR_NO_BINARY_FOR_GPU`.
pub(crate) fn describe(driver: &Opened, status: c_int) -> String {
    let mut name = std::ptr::null();
    // SAFETY: the signature is the one in `cuda.h`, and the name is a static C string.
    unsafe {
        let named = call!(driver.library, c"cuGetErrorName"(
            status => c_int,
            &mut name => *mut *const c_char
        ));
        if named.is_ok() && !name.is_null() {
            return format!("error {status}, {}", CStr::from_ptr(name).to_string_lossy());
        }
    }
    format!("error {status}")
}
