//! The channels and platforms that the catalog has a file for.

use std::fmt;

/// Where packages come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Channel {
    /// NVIDIA's wheels, looked up with uv
    Pip,
    /// conda-forge, looked up with micromamba and uv
    Conda,
    /// NVIDIA's redistributable archives, read from --manifests
    Nvidia,
}

impl Channel {
    pub const ALL: [Self; 3] = [Self::Pip, Self::Conda, Self::Nvidia];

    pub fn platforms(self) -> &'static [Platform] {
        use Platform::*;
        match self {
            Self::Pip | Self::Conda => &[LinuxX86_64, LinuxSbsa, WindowsX86_64],
            Self::Nvidia => &[LinuxX86_64, LinuxSbsa, LinuxTegra, WindowsX86_64],
        }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pip => "pip",
            Self::Conda => "conda",
            Self::Nvidia => "nvidia",
        })
    }
}

/// What a package runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Platform {
    LinuxX86_64,
    /// Arm servers.
    LinuxSbsa,
    /// Jetson.
    LinuxTegra,
    WindowsX86_64,
}

impl Platform {
    pub fn is_linux(self) -> bool {
        self != Self::WindowsX86_64
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LinuxX86_64 => "linux-x86_64",
            Self::LinuxSbsa => "linux-sbsa",
            Self::LinuxTegra => "linux-tegra",
            Self::WindowsX86_64 => "windows-x86_64",
        })
    }
}
