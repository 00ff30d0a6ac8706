//! Finding the driver, and asking it about the machine through its library.

#[cfg(target_os = "linux")]
mod child;
#[cfg(feature = "loader")]
pub(crate) mod compat;
mod locate;
mod probe;
mod query;
mod timeout;

use std::fmt;
use std::path::{Path, PathBuf};

pub use locate::{FILE_NAME, Opened, already_loaded, candidates, candidates_here, open_first};
pub use probe::{can_isolate, probe, probe_within};
pub use query::{gpu_of, visible_gpus};
pub use timeout::Timeout;

use crate::{Gpu, Release};

/// A driver that has reported its version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Driver {
    /// The newest CUDA release that it supports.
    pub version: Release,
    /// The path of its library, as the dynamic loader reports it.
    pub path: PathBuf,
    /// The GPUs that the probe's [`Depth`] asked for. With `Quick` and `Initialize` that is all of
    /// the machine's, whatever `CUDA_VISIBLE_DEVICES` says.
    pub gpus: Vec<Gpu>,
}

/// Something that went wrong with one driver library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub path: PathBuf,
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is a toolkit's stub.
    Stub,
    /// It is not a driver that this process can load.
    Unloadable(String),
    /// `cuInit` or a device query returned this error.
    Status(i32),
    /// WSL's own driver is used in its place.
    ShadowsWsl,
    /// It is a toolkit's compat driver, and may not stand in for the system's for this reason.
    CompatRefused(String),
    Crashed,
    /// It gave no answer within this limit.
    Hung(Timeout),
}

impl Fault {
    /// Whether the driver would crash or hang a process that used it.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Crashed | Self::Hung(_))
    }
}

pub const STUB_LIBRARY: i32 = 34;
pub const NO_DEVICE: i32 = 100;
pub const NOT_FOUND: i32 = 500;
pub const SYSTEM_DRIVER_MISMATCH: i32 = 803;
pub const COMPAT_NOT_SUPPORTED: i32 = 804;

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        let module = || kernel_module_version().unwrap_or_else(|| "of unknown version".to_owned());
        match &self.fault {
            Fault::Stub => {
                write!(f, "{path} is a stub, not a driver; take its folder off the library path")
            }
            Fault::Unloadable(reason) => write!(f, "{path} cannot be loaded: {reason}"),
            Fault::Status(NO_DEVICE) => write!(f, "the driver at {path} sees no GPU (error 100)"),
            Fault::Status(SYSTEM_DRIVER_MISMATCH) => write!(
                f,
                "the driver at {} does not match the kernel module {} (error 803); reboot after \
                 an upgrade, or take a compat folder off the library path",
                versioned_file(&self.path).display(),
                module(),
            ),
            Fault::Status(COMPAT_NOT_SUPPORTED) => write!(
                f,
                "the compat driver at {} does not support this GPU with the kernel module {} \
                 (error 804); take its folder off the library path",
                versioned_file(&self.path).display(),
                module(),
            ),
            Fault::Status(status) => {
                write!(f, "the driver at {path} did not start (error {status})")
            }
            Fault::ShadowsWsl => {
                write!(f, "{path} is a Linux driver that shadows WSL's own; uninstall it")
            }
            Fault::CompatRefused(reason) => {
                write!(f, "the compat driver at {path} is not used: {reason}")
            }
            Fault::Crashed => {
                write!(f, "the driver at {path} crashed when it was asked; reinstall it")
            }
            Fault::Hung(timeout) => write!(
                f,
                "the driver at {path} gave no answer in {timeout} s; check that it works, or allow \
                 it more seconds in {}",
                Timeout::VARIABLE
            ),
        }
    }
}

/// The result of looking for the driver and asking it about the GPUs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Probe {
    /// Present once a driver has given its version, even if it then failed to list its GPUs.
    pub driver: Option<Driver>,
    pub problems: Vec<Problem>,
}

/// How a probe lists GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Not at all: the driver gives only its version.
    Version,
    /// Through NVML where the driver has it, which takes a tenth of the time of `cuInit`.
    Quick,
    /// Through `cuInit`, which proves that the driver starts.
    Initialize,
    /// As `Initialize`, but only those that `CUDA_VISIBLE_DEVICES` leaves, as a program would.
    Visible,
}

/// The library of NVML, which is installed beside the driver's.
pub const NVML: &str = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };

/// The file that `path` links to, such as `libcuda.so.580.65.06`.
///
/// Only the last component is resolved. Cargo watches the result, so if a folder in the path is a
/// link that moves to another driver, the file goes missing and the build script runs again.
pub fn versioned_file(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    // Linux also gives up after 40 links, which ends a cycle.
    for _ in 0..40 {
        let Ok(target) = path.read_link() else { break };
        path = path.parent().unwrap_or(&path).join(target);
    }
    path
}

/// The version of NVIDIA's kernel module, such as `580.65.06`.
pub fn kernel_module_version() -> Option<String> {
    let path = crate::platform::System::current().path("/sys/module/nvidia/version");
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}
