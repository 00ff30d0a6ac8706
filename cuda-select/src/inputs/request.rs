//! Everything that the choice of a toolkit depends on, as plain data.

use std::fmt;

use cuda_platform_core::driver::Probe;
use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Capability, Component, Release};

use super::archs::ArchSupport;
use super::env::Env;
use super::features::Features;
use super::settings::{Name, Pin, Provenance, Settings, ToolkitSource};

/// What one build asks for, and what its machine has.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    /// The environment that it was read from.
    pub env: &'a Env,
    /// What the user asks for.
    pub settings: Settings,
    /// What the crates ask for.
    pub features: Features,
    /// The Rust target that is built for.
    pub target_triple: String,
    /// The Rust target of the machine that builds.
    pub host_triple: String,
    /// Whether CUDA exists for the target.
    pub is_supported: bool,
    /// The target's platform, if it is supported.
    pub platform: Platform,
    /// `None` where CUDA's programs do not run on this machine.
    pub host: Option<Platform>,
    /// This machine's driver and GPUs. Empty in a cross build and in a build without CUDA.
    pub probe: Probe,
    /// What other crates in the dependency graph accept. Only the command line can know these.
    pub limits: Vec<CrateLimit>,
}

/// The toolkits that one crate accepts. It displays as `cudarc 0.19.10 needs CUDA <=13.4`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CrateLimit {
    /// The crate's name and version.
    pub package: String,
    /// The versions that it accepts.
    pub versions: Pin,
    /// Set if that holds only in a build for this GPU.
    pub gpu: Option<Capability>,
}

impl CrateLimit {
    /// The limit without the crate, such as `CUDA >=13.3 for sm_90`.
    pub fn condition(&self) -> String {
        let gpu = self.gpu.map(|gpu| format!(" for {gpu}")).unwrap_or_default();
        format!("CUDA {}{gpu}", self.versions)
    }
}

impl fmt::Display for CrateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} needs {}", self.package, self.condition())
    }
}

/// The forms in which the `cc` crate reads the variable `name`, the most specific first.
pub fn cc_variables(name: &str, target: &str, host: &str) -> Vec<String> {
    let kind = if target == host { "HOST" } else { "TARGET" };
    let underscored = target.replace(['-', '.'], "_");
    vec![
        format!("{name}_{target}"),
        format!("{name}_{underscored}"),
        format!("{kind}_{name}"),
        name.to_owned(),
    ]
}

/// Whether the Rust target is for Windows and is not linked by MSVC's rules.
pub fn is_mingw(triple: &str) -> bool {
    triple.contains("-windows-gnu")
}

impl Request<'_> {
    /// The [`cc_variables`] of this build.
    pub fn cc_variables(&self, name: &str) -> Vec<String> {
        cc_variables(name, &self.target_triple, &self.host_triple)
    }

    /// Why the build is to have no CUDA at all, if it is.
    pub fn why_none(&self) -> Option<String> {
        if self.settings.source == ToolkitSource::None {
            let from = self.settings.provenance(Name::Source);
            Some(format!("{from} asks for a build without CUDA"))
        } else if !self.is_supported {
            Some(format!("CUDA does not exist for {}", self.target_triple))
        } else {
            None
        }
    }

    /// Whether the program is for another kind of machine than this one.
    pub fn is_cross(&self) -> bool {
        self.host != Some(self.platform)
    }

    /// The platform that nvcc and the other programs must run on.
    pub fn tool_platform(&self) -> Platform {
        self.host.unwrap_or(self.platform)
    }

    /// Whether the build compiles or binds something, so that libraries alone are not enough.
    pub fn needs_headers(&self) -> bool {
        self.features.bindings || self.features.has(Component::Nvcc)
    }

    /// The components that a toolkit of `release` must have, in load order.
    pub fn components(&self, release: Release) -> Vec<Component> {
        let mut components = self.features.components.clone();
        components.push(Component::Runtime);
        components.extend(self.needs_headers().then_some(Component::Driver));
        Component::with_needs(&components, release)
    }

    /// Whether the settings decide everything, so that this machine's driver and GPUs do not count.
    pub fn ignores_machine(&self) -> bool {
        let settings = &self.settings;
        let release_is_fixed = settings.driver.is_some()
            || settings.version.as_ref().is_some_and(|pin| pin.is_one_release());
        self.is_cross() || release_is_fixed && !settings.archs.is_native()
    }

    /// This machine's GPUs, unless it [does not count](Self::ignores_machine).
    pub fn machine_gpus(&self) -> Vec<Capability> {
        let driver = self.probe.driver.iter().filter(|_| !self.ignores_machine());
        driver.flat_map(|driver| &driver.gpus).map(|gpu| gpu.capability).collect()
    }

    /// The GPUs that the program is for.
    pub fn target_gpus(&self) -> Vec<Capability> {
        let archs = &self.settings.archs;
        if archs.is_explicit() { archs.named() } else { self.machine_gpus() }
    }

    /// The oldest GPU that gets code from a toolkit of `release`. That may be older than any of
    /// [`Request::target_gpus`], as with `portable`.
    pub fn oldest_gpu_with_code(&self, release: Release) -> Option<Capability> {
        let is_asked = self.settings.provenance(Name::Archs) != Provenance::Default;
        if !is_asked && !self.features.has(Component::Nvcc) {
            return None;
        }
        let capabilities = &Capability::targeted_by(release);
        let toolkit = ArchSupport { release, capabilities, platform: self.platform };
        let targets = self.settings.archs.resolve(toolkit, &self.machine_gpus()).ok()?;
        targets.iter().map(|target| target.code.arch().capability).min()
    }

    /// The driver that the program is for: the `driver` setting, else this machine's.
    pub fn target_driver(&self) -> Option<Release> {
        self.settings.driver.or(self.probe.driver.as_ref().map(|driver| driver.version))
    }
}
