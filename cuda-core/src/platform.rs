//! The platforms that CUDA supports. They are values and not `cfg`s, so that a cross build or a
//! test can search for another platform's files.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Capability, Release};

/// A system that NVIDIA builds toolkits for. It displays as the catalog names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Platform {
    LinuxX86_64,
    /// Arm servers, and Jetson from CUDA 13 on.
    LinuxSbsa,
    /// Jetson.
    LinuxTegra,
    LinuxPpc64le,
    WindowsX86_64,
    WindowsArm64,
}

impl Platform {
    pub const ALL: [Self; 6] = [
        Self::LinuxX86_64,
        Self::LinuxSbsa,
        Self::LinuxTegra,
        Self::LinuxPpc64le,
        Self::WindowsX86_64,
        Self::WindowsArm64,
    ];

    /// The platform of a Rust target. A triple cannot tell a Jetson from an Arm server.
    pub fn from_triple(triple: &str) -> Option<Self> {
        let arch = triple.split('-').next()?;
        // NVIDIA's libraries need glibc, so musl and Android have no CUDA.
        let linux = triple.ends_with("-linux-gnu");
        let windows = triple.contains("-windows-");
        match arch {
            "x86_64" if linux => Some(Self::LinuxX86_64),
            "aarch64" if linux => Some(Self::LinuxSbsa),
            "powerpc64le" if linux => Some(Self::LinuxPpc64le),
            "x86_64" if windows => Some(Self::WindowsX86_64),
            "aarch64" if windows => Some(Self::WindowsArm64),
            _ => None,
        }
    }

    /// The platform that this code runs on.
    pub fn running(system: &System) -> Option<Self> {
        let os = match std::env::consts::OS {
            "linux" => "linux-gnu",
            "windows" => "windows-msvc",
            _ => return None,
        };
        let arch = std::env::consts::ARCH.replace("powerpc64", "powerpc64le");
        Self::from_triple(&format!("{arch}-any-{os}")).map(|platform| platform.on(system))
    }

    /// Refines an Arm platform to Jetson if the files of `system` show that it is one.
    pub fn on(self, system: &System) -> Self {
        let is_jetson = || {
            let compatible = std::fs::read(system.path("/proc/device-tree/compatible"));
            system.path("/etc/nv_tegra_release").exists()
                || compatible.is_ok_and(|text| String::from_utf8_lossy(&text).contains("tegra"))
        };
        if self == Self::LinuxSbsa && is_jetson() { Self::LinuxTegra } else { self }
    }

    /// Whether the libraries of `release` for this platform run on `gpu`, if nvcc can target it.
    ///
    /// From CUDA 13 on, one Arm toolkit serves servers and Jetson. Orin joined it only in 13.2.
    pub fn serves(self, gpu: Capability, release: Release) -> bool {
        match self {
            Self::LinuxSbsa | Self::LinuxTegra if release.major >= 13 => {
                gpu != Capability::ORIN || release >= Release::new(13, 2)
            }
            Self::LinuxSbsa => !gpu.is_tegra(),
            _ => true,
        }
    }

    /// Its name in a conda channel.
    pub fn conda_subdir(self) -> &'static str {
        match self {
            Self::LinuxX86_64 => "linux-64",
            Self::LinuxSbsa | Self::LinuxTegra => "linux-aarch64",
            Self::LinuxPpc64le => "linux-ppc64le",
            Self::WindowsX86_64 => "win-64",
            Self::WindowsArm64 => "win-arm64",
        }
    }

    pub fn is_windows(self) -> bool {
        matches!(self, Self::WindowsX86_64 | Self::WindowsArm64)
    }

    /// The file name of a program.
    pub fn program(self, name: &str) -> String {
        if self.is_windows() { format!("{name}.exe") } else { name.to_owned() }
    }

    /// The file name of a static library.
    pub fn archive(self, name: &str) -> String {
        if self.is_windows() { format!("{name}.lib") } else { format!("lib{name}.a") }
    }

    /// The folders under a toolkit's `targets` that serve this platform, best first.
    pub fn target_folders(self) -> &'static [&'static str] {
        match self {
            Self::LinuxX86_64 => &["x86_64-linux"],
            Self::LinuxSbsa => &["sbsa-linux"],
            Self::LinuxTegra => &["aarch64-linux", "sbsa-linux"],
            Self::LinuxPpc64le => &["ppc64le-linux"],
            Self::WindowsX86_64 | Self::WindowsArm64 => &[],
        }
    }

    /// The folders under `lib` and `bin` that hold this platform's libraries.
    pub fn library_folders(self) -> &'static [&'static str] {
        match self {
            Self::LinuxX86_64 => &["x86_64-linux-gnu"],
            Self::LinuxSbsa | Self::LinuxTegra => &["aarch64-linux-gnu"],
            Self::LinuxPpc64le => &["powerpc64le-linux-gnu"],
            Self::WindowsX86_64 => &["x64", "x86_64"],
            Self::WindowsArm64 => &["arm64"],
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LinuxX86_64 => "linux-x86_64",
            Self::LinuxSbsa => "linux-sbsa",
            Self::LinuxTegra => "linux-tegra",
            Self::LinuxPpc64le => "linux-ppc64le",
            Self::WindowsX86_64 => "windows-x86_64",
            Self::WindowsArm64 => "windows-arm64",
        })
    }
}

/// Where well-known paths such as `/usr/local/cuda` are. Tests move them into a folder.
#[derive(Clone, Debug, Default)]
pub struct System {
    root: Option<PathBuf>,
}

impl System {
    /// The variable through which tests give build scripts and the CLI another root.
    pub const TEST_VARIABLE: &str = "__CUDA_PLATFORM_TEST_SYSTEM";

    pub fn at(root: Option<PathBuf>) -> Self {
        Self { root }
    }

    /// The system of this process. Only the programs that this project's tests build, with the
    /// feature `_test-system`, can be pointed at another.
    pub fn current() -> Self {
        #[cfg(feature = "_test-system")]
        return Self::at(std::env::var_os(Self::TEST_VARIABLE).map(PathBuf::from));
        #[cfg(not(feature = "_test-system"))]
        Self::default()
    }

    /// Whether the system's own loader may be asked.
    pub fn is_real(&self) -> bool {
        self.root.is_none()
    }

    /// Where the absolute `path` is on this system.
    pub fn path(&self, path: &str) -> PathBuf {
        match &self.root {
            Some(root) => root.join(path.trim_start_matches('/')),
            None => Path::new(path).to_owned(),
        }
    }
}
