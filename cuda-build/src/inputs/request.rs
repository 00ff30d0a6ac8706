//! What one build asks for, and what its machine has.

use std::cell::OnceCell;
use std::fmt;
use std::path::PathBuf;

use cuda_platform_core::driver::{self, Depth, Probe};
use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Capability, Component, Release};

use crate::inputs::env::Env;
use crate::inputs::settings::{Name, Settings};
use crate::managed::catalog::Channel;
use crate::managed::clients::Client;
use crate::managed::store::{Bundle, Progress, Store};
use crate::select::{Reason, Wants};
use crate::{Error, ErrorKind, Result};

/// The features of `cuda-platform-build` that are on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features {
    pub local: bool,
    pub bindings: bool,
    pub components: Vec<Component>,
}

impl Features {
    /// Names that bear on nothing, such as `default`, are ignored.
    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut features = Self::default();
        for name in names {
            match name {
                "local" => features.local = true,
                "_bindings" => features.bindings = true,
                "kernels" => features.components.push(Component::Nvcc),
                other => features.components.extend(other.parse::<Component>()),
            }
        }
        features
    }

    /// Those that this crate was compiled with.
    fn compiled() -> Self {
        macro_rules! enabled {
            ($($name:literal)*) => { [$((cfg!(feature = $name), $name)),*] };
        }
        let all = enabled!(
            "kernels" "local" "_bindings" "tools" "nvrtc" "nvjitlink" "cublas" "cublaslt" "cusparse"
            "cusolver" "cufft" "curand" "cupti" "nvtx" "cudnn" "cutensor" "nccl"
        );
        Self::from_names(all.into_iter().filter_map(|(on, name)| on.then_some(name)))
    }

    pub fn has(&self, component: Component) -> bool {
        self.components.contains(&component)
    }
}

/// The inputs of selection.
#[derive(Debug)]
pub struct Request<'a> {
    pub env: &'a Env,
    pub settings: Settings,
    pub features: Features,
    pub target_triple: String,
    pub host_triple: String,
    /// Whether CUDA exists for the target.
    pub is_supported: bool,
    /// The target's platform, if it is supported.
    pub platform: Platform,
    /// `None` where CUDA's programs do not run on this machine.
    pub host: Option<Platform>,
    probe: OnceCell<Probe>,
}

impl<'a> Request<'a> {
    /// The request of the running build script.
    pub fn from_cargo(env: &'a Env) -> Result<Self> {
        let [target, host] = ["TARGET", "HOST"]
            .map(|name| env.from_cargo(name).map(|triple| triple.to_string_lossy()));
        Self::new(env, Features::compiled(), &target?, &host?)
    }

    /// The request of a build for the Rust target `target_triple`, run on `host_triple`.
    pub fn new(
        env: &'a Env,
        features: Features,
        target_triple: &str,
        host_triple: &str,
    ) -> Result<Self> {
        let settings = Settings::read(env, features.local)?;
        let host = Platform::from_triple(host_triple);
        let on_this_machine = |platform: Platform| platform.on(&env.system());
        let only_tegra =
            settings.archs.is_explicit() && settings.archs.named().iter().all(|gpu| gpu.is_tegra());
        let platform = Platform::from_triple(target_triple).map(|target| match target {
            _ if Some(target) == host => on_this_machine(target),
            // In a cross build only the architectures can tell a Jetson from an Arm server.
            Platform::LinuxSbsa if only_tegra => Platform::LinuxTegra,
            _ => target,
        });
        Ok(Self {
            env,
            settings,
            features,
            target_triple: target_triple.to_owned(),
            host_triple: host_triple.to_owned(),
            is_supported: platform.is_some(),
            platform: platform.unwrap_or(Platform::LinuxX86_64),
            host: host.map(on_this_machine),
            probe: OnceCell::new(),
        })
    }

    /// Whether the program is for another kind of machine than this one.
    pub fn is_cross(&self) -> bool {
        self.host != Some(self.platform)
    }

    /// The platform whose programs are looked for.
    pub fn tool_platform(&self) -> Platform {
        self.host.unwrap_or(self.platform)
    }

    /// Whether the libraries alone are not enough.
    pub fn needs_headers(&self) -> bool {
        self.features.bindings || self.features.has(Component::Nvcc)
    }

    /// What a toolkit of `release` must have, in load order.
    pub fn components(&self, release: Release) -> Vec<Component> {
        let always = self
            .needs_headers()
            .then_some(Component::Driver)
            .into_iter()
            .chain([Component::Runtime]);
        Component::with_needs(
            &always.chain(self.features.components.iter().copied()).collect::<Vec<_>>(),
            release,
        )
    }

    /// Whether the settings leave this machine's driver and GPUs no say in what is built.
    pub fn ignores_machine(&self) -> bool {
        let settings = &self.settings;
        let release_is_fixed = settings.driver.is_some()
            || settings.version.as_ref().is_some_and(|pin| pin.is_one_release());
        self.is_cross() || release_is_fixed && !settings.archs.is_native()
    }

    /// This machine's driver and GPUs; nothing in a cross build.
    pub fn probe(&self) -> &Probe {
        self.probe.get_or_init(|| {
            if self.is_cross() {
                return Probe::default();
            }
            let name = "LD_LIBRARY_PATH";
            let library_path =
                if self.ignores_machine() { self.env.unwatched(name) } else { self.env.get(name) };
            let probe =
                driver::probe(&driver::candidates(&self.env.system(), library_path), Depth::Quick);
            match &probe.driver {
                Some(found) => self.log(format_args!(
                    "driver {} at {}; GPUs: {}",
                    found.version,
                    found.path.display(),
                    cuda_platform_core::list(&found.gpus)
                )),
                None => self.log(format_args!("no driver")),
            }
            probe
        })
    }

    fn machine_gpus(&self) -> Vec<Capability> {
        self.probe()
            .driver
            .iter()
            .flat_map(|driver| &driver.gpus)
            .map(|gpu| gpu.capability)
            .collect()
    }

    /// The GPUs that the program is for.
    pub fn target_gpus(&self) -> Vec<Capability> {
        if self.settings.archs.is_explicit() {
            self.settings.archs.named()
        } else {
            self.wants().gpus
        }
    }

    pub fn wants(&self) -> Wants {
        let settings = &self.settings;
        Wants {
            version: settings.version.clone(),
            source: settings.source,
            archs: settings.archs.clone(),
            compatibility: settings.compatibility,
            driver: settings.driver.or_else(|| Some(self.probe().driver.as_ref()?.version)),
            lenient: settings.version.is_some() && settings.driver.is_none(),
            gpus: if self.ignores_machine() { Vec::new() } else { self.machine_gpus() },
            platform: self.platform,
        }
    }

    pub fn store(&self) -> Result<Store> {
        self.settings.home.as_deref().map(Store::in_home).ok_or_else(|| {
            Error::new(
                ErrorKind::Setting,
                "there is no folder to keep downloads in, as HOME is not set",
            )
            .hint("set CUDA_PLATFORM_HOME to a folder")
        })
    }

    /// The client for `channel`, or why nothing can be downloaded from it.
    pub fn client(&self, channel: Channel) -> Result<Client<'_>, Reason> {
        if self.settings.offline {
            return Err(Reason::Offline(self.settings.provenance(Name::Offline)));
        }
        Client::find(channel, self.env, self.settings.mirror.as_ref(), self.host)
            .map_err(Reason::NoClient)
    }

    /// Installs `bundle` in the store, and gives its folder.
    pub fn install(&self, bundle: &Bundle, progress: &dyn Fn(Progress<'_>)) -> Result<PathBuf> {
        self.log(format_args!("installing {} from {}", bundle.label, bundle.channel));
        let client = || {
            self.client(bundle.channel)
                .map_err(|reason| Error::new(ErrorKind::Install, reason.to_string()))
        };
        self.store()?.install(bundle, client, progress)
    }

    pub fn log(&self, step: fmt::Arguments<'_>) {
        if self.settings.log {
            eprintln!("cuda-platform: {step}");
        }
    }
}
