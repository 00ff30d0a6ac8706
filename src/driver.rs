//! This process's driver, and the errors for a machine whose driver is absent or broken.

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cuda_platform_core::call;
use cuda_platform_core::driver::{self, Depth, Fault, Opened, Problem, Timeout};

use crate::sys::{LOADER, LoadError};
use crate::watchdog::Watchdog;
use crate::{Error, ErrorKind, Gpu, Result};

/// Set once the driver has been tried in a child process: `Some` if it crashed there.
static CRASH_IN_CHILD: OnceLock<Option<Problem>> = OnceLock::new();
/// Time limits for loading and for starting the driver, where no child process could try it first.
static LOADING: Watchdog = Watchdog::new();
static STARTING: Watchdog = Watchdog::new();

/// Loads the driver, unless it hangs or is known to crash.
pub(crate) fn open() -> Result<&'static Opened> {
    // A driver that this process has loaded cannot be started again in a forked child.
    let is_untried = CRASH_IN_CHILD.get().is_none() && !LOADING.has_finished();
    if is_untried && driver::can_isolate() && driver::already_loaded().is_none() {
        try_in_child()?;
    }
    if let Some(Some(crash)) = CRASH_IN_CHILD.get() {
        return Err(failed(crash.to_string()));
    }
    let first_candidate = || driver::candidates_here().into_iter().next().unwrap_or_default();
    await_driver(&LOADING, first_candidate, || _ = LOADER.driver())?;
    let (opened, problems) = LOADER.driver();
    problems.iter().for_each(|problem| log::debug!("{problem}"));
    opened.as_ref().ok_or_else(|| absent(problems))
}

/// Fills in [`CRASH_IN_CHILD`], unless the driver gave no answer in time. It may only have been slow, so
/// the next call asks again.
fn try_in_child() -> Result<()> {
    let probe = driver::probe_within(&driver::candidates_here(), Depth::Visible, timeout());
    match probe.problems.into_iter().find(|problem| problem.fault.is_fatal()) {
        Some(hang @ Problem { fault: Fault::Hung(_), .. }) => Err(timed_out(&hang)),
        crash => {
            CRASH_IN_CHILD.get_or_init(|| crash);
            Ok(())
        }
    }
}

/// Runs `call` under `watchdog`, and fails if the driver at `path` does not return from it in time.
fn await_driver(
    watchdog: &'static Watchdog,
    path: impl FnOnce() -> PathBuf,
    call: impl FnOnce() + Send + 'static,
) -> Result<()> {
    if CRASH_IN_CHILD.get().is_some() || watchdog.has_finished() {
        return Ok(());
    }
    let timeout = timeout();
    if watchdog.wait(timeout.duration(), call) {
        return Ok(());
    }
    Err(timed_out(&Problem { path: path(), fault: Fault::Hung(timeout) }))
}

fn timeout() -> Timeout {
    LOADER.driver_timeout().unwrap_or_else(|why| {
        log::warn!("{} is ignored: {why}", Timeout::VARIABLE);
        Timeout::default()
    })
}

fn timed_out(hang: &Problem) -> Error {
    failed(hang.to_string()).caused_by(io::Error::from(io::ErrorKind::TimedOut))
}

/// Whether `error` says that the driver gave no answer in time, which may not happen again.
pub(crate) fn is_timeout(error: &Error) -> bool {
    let source = std::error::Error::source(error).and_then(|it| it.downcast_ref::<io::Error>());
    source.is_some_and(|source| source.kind() == io::ErrorKind::TimedOut)
}

fn absent(problems: &[Problem]) -> Error {
    if let Some(Problem { path, fault: Fault::Status(status) }) =
        problems.iter().find(|problem| matches!(problem.fault, Fault::Status(_)))
    {
        return refused(path, *status);
    }
    let is_stub = problems.iter().any(|problem| problem.fault == Fault::Stub);
    let kind = if is_stub { ErrorKind::StubDriver } else { ErrorKind::NoDriver };
    Error::from_load(kind, LoadError::no_driver(problems))
}

/// Starts `driver` and lists the GPUs that this process may use, of which there is at least one.
pub(crate) fn gpus(driver: &'static Opened) -> Result<Vec<Gpu>> {
    await_driver(&STARTING, || driver.path.clone(), || drop(driver::visible_gpus(driver)))?;
    match driver::visible_gpus(driver) {
        Ok(gpus) if gpus.is_empty() => Err(refused(&driver.path, driver::NO_DEVICE)),
        listed => listed.map_err(|status| refused(&driver.path, status)),
    }
}

/// The error for the driver at `path`, which returned `status` when it was started.
fn refused(path: &Path, status: c_int) -> Error {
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

/// A status with the driver's name for it, such as `error 209, CUDA_ERROR_NO_BINARY_FOR_GPU`.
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
