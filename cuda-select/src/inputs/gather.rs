//! Filling a request from the environment, the settings file and the driver.

use cuda_platform_core::driver::{self, Depth, Probe};
use cuda_platform_core::list;
use cuda_platform_core::platform::Platform;

use super::env::Env;
use super::features::Features;
use super::log;
use super::request::Request;
use super::settings::Settings;
use crate::Result;

impl<'a> Request<'a> {
    /// Reads the settings and asks the driver, for a build of `target_triple` on `host_triple`.
    pub fn gather(
        env: &'a Env,
        features: Features,
        target_triple: &str,
        host_triple: &str,
    ) -> Result<Self> {
        let settings = Settings::read(env, features.source)?;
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
        let mut request = Self {
            env,
            settings,
            features,
            target_triple: target_triple.to_owned(),
            host_triple: host_triple.to_owned(),
            is_supported: platform.is_some(),
            platform: platform.unwrap_or(Platform::LinuxX86_64),
            host: host.map(on_this_machine),
            probe: Probe::default(),
            limits: Vec::new(),
        };
        if request.why_none().is_none() && !request.is_cross() {
            request.probe = probe(&request);
        }
        Ok(request)
    }
}

fn probe(request: &Request<'_>) -> Probe {
    let Request { env, settings, .. } = request;
    // A driver that does not count must not cause a rebuild either.
    let name = "LD_LIBRARY_PATH";
    let library_path = if request.ignores_machine() { env.unwatched(name) } else { env.get(name) };
    let libraries = driver::candidates(&env.system(), library_path);
    let probe = driver::probe_within(&libraries, Depth::Quick, settings.driver_timeout);
    match &probe.driver {
        Some(found) => {
            let (version, path, gpus) = (found.version, found.path.display(), list(&found.gpus));
            log(settings, format_args!("driver {version} at {path}; GPUs: {gpus}"));
        }
        None => log(settings, format_args!("no driver")),
    }
    probe
}
