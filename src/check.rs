//! Whether this machine can run what was built.

use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::coverage::{self, Releases};
use crate::sys::LOADER;
use crate::{CONFIG, Error, ErrorKind, Gpu, Release, Result, driver, embedded};

/// The driver and the GPUs that this process uses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Machine {
    /// The newest CUDA release that the driver supports.
    pub driver: Release,
    /// The driver's library.
    pub driver_path: PathBuf,
    /// The GPUs that `CUDA_VISIBLE_DEVICES` leaves, by device ordinal. There is at least one.
    pub gpus: Vec<Gpu>,
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "driver {} at {}", self.driver, self.driver_path.display())?;
        self.gpus.iter().try_for_each(|gpu| write!(f, "; {gpu}"))
    }
}

/// Checks that this machine can run the program, and starts the driver.
///
/// A driver that hangs costs a wait of `CUDA_PLATFORM_DRIVER_TIMEOUT` seconds, 20 by default, and
/// the next call asks again. If the program has no other thread yet, the first call tries the
/// driver in a child process, and so also survives one that crashes. Later calls take microseconds.
///
/// ```
/// match cuda_platform::check() {
///     Ok(machine) => println!("using {}", machine.gpus[0]),
///     Err(why) => println!("using the CPU: {why}"),
/// }
/// ```
///
/// # Errors
///
/// The first of these that applies, with the versions on both sides and a remedy:
///
/// 1. [`ErrorKind::NoCuda`];
/// 2. [`ErrorKind::NoDriver`], [`ErrorKind::StubDriver`] or [`ErrorKind::DriverFailed`];
/// 3. [`ErrorKind::DriverTooOld`] for the toolkit;
/// 4. [`ErrorKind::DriverMismatch`] or [`ErrorKind::NoDevice`];
/// 5. for any visible GPU, [`ErrorKind::UnsupportedGpu`], or [`ErrorKind::DriverTooOld`] for the
///    PTX that it needs. A kernel that was built for only some of the program's architectures may
///    leave a GPU out: ask [`Kernel::check`](crate::Kernel::check).
pub fn check() -> Result<Machine> {
    let toolkit = coverage::toolkit()?;
    let driver = driver::open()?;
    let releases = Releases { toolkit, driver: driver.version };
    if !toolkit.runs_on_driver(driver.version) {
        let message = format!(
            "this program was built with CUDA {toolkit}, but the driver at {} supports only CUDA \
             {}",
            driver.path.display(),
            driver.version
        );
        let passed_over = &LOADER.driver().1;
        let error = Error::new(ErrorKind::DriverTooOld, message).details(passed_over);
        return Err(error.hint(releases.upgrade_hint()));
    }
    let gpus = driver::gpus(driver)?;
    let kernels = embedded::kernels();
    let has_code = cfg!(builds_kernels) || CONFIG.setting("archs").is_some();
    for gpu in &gpus {
        releases.supports(gpu)?;
        if has_code {
            releases.covers_program(CONFIG.archs, &kernels, gpu)?;
        }
    }
    Ok(Machine { driver: driver.version, driver_path: driver.path.clone(), gpus })
}

/// Whether [`check`] succeeds. If it does not, the reason is logged.
///
/// The answer is cached, unless the driver gave none in time.
///
/// ```
/// let device = if cuda_platform::functional() { "gpu" } else { "cpu" };
/// ```
pub fn functional() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    if let Some(answer) = ANSWER.get() {
        return *answer;
    }
    match check().inspect_err(|why| log::info!("CUDA is not usable: {why}")) {
        Err(why) if driver::is_timeout(&why) => false,
        verdict => *ANSWER.get_or_init(|| verdict.is_ok()),
    }
}
