//! The settings that make another machine compile the same code.

use std::collections::BTreeMap;

use cuda_platform_select::{Channel, Content, Location, Name, Plan, Request};
use serde::{Deserialize, Serialize};

/// What a build compiles with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exact {
    /// The toolkit and the host compiler, in words.
    pub tools: String,
    /// The keys and values of a settings file that choose them, as far as one can.
    pub settings: BTreeMap<String, String>,
}

impl Exact {
    /// `None` if `plan` has no toolkit.
    pub fn of(plan: &Plan, request: &Request<'_>) -> Option<Self> {
        let winner = plan.winner()?.0;
        let version = winner.version?;
        let mut settings = vec![(Name::Version.to_string(), version.to_string())];
        let origin = match &winner.location {
            Location::Managed { set, .. } => {
                // The first has its way with the toolkit, and only conda has the managed compiler.
                let mut channels = vec![set.channel, Channel::Conda];
                channels.dedup();
                settings.push((Name::Channels.to_string(), cuda_platform_core::list(channels)));
                settings.push((Name::Source.to_string(), "managed".to_owned()));
                format!("from {}", set.channel)
            }
            _ => "installed on that machine".to_owned(),
        };
        let installed = winner.toolkit.iter().flat_map(|toolkit| {
            request
                .features
                .components
                .iter()
                .filter_map(|it| Some((*it, toolkit.version_of(*it)?)))
        });
        let awaited = winner.awaited.iter().filter_map(|set| match set.content {
            Content::Supplement(component) => {
                let numbers = Vec::from_iter(set.packages.first()?.version.split('.').take(3));
                Some((component, numbers.join(".").parse().ok()?))
            }
            _ => None,
        });
        for (component, version) in winner.addons.iter().copied().chain(installed).chain(awaited) {
            let key = format!("{component}_version");
            let is_setting = Name::ALL.iter().any(|name| name.key() == key);
            settings.extend(is_setting.then(|| (key, version.to_string())));
        }
        let compiler = plan.selection(request).ok().and_then(|it| it.host_compiler);
        let compiler = match compiler {
            Some(own) if own.managed_dir.is_none() => own.to_string(),
            None if !request.settings.show(Name::HostCompiler).value.contains("managed") => {
                "this machine's compiler".to_owned()
            }
            _ => {
                settings.push((Name::HostCompiler.to_string(), "managed".to_owned()));
                "the managed gcc".to_owned()
            }
        };
        let tools = format!("CUDA {version} {origin} and {compiler}");
        Some(Self { tools, settings: settings.into_iter().collect() })
    }
}
