//! The facts about a setup that decide what code is built with it.

use std::collections::BTreeMap;
use std::fs;

use cuda_platform_build::Origin;
use cuda_platform_core::list;
use cuda_platform_select::{Name, Provenance, parse_file};

use super::Setup;
use crate::project::synced::Code;

/// The settings that have no say in it.
const INCIDENTAL: [Name; 11] = [
    Name::Launcher,
    Name::Channels,
    Name::Mirror,
    Name::Offline,
    Name::Home,
    Name::Log,
    Name::Catalog,
    Name::CacheLimit,
    Name::ForwardCompat,
    Name::DriverTimeout,
    Name::Front,
];

impl Setup<'_> {
    pub fn code(&self) -> Code {
        const TOOLKIT: &str = "the toolkit";
        let Some(toolkit) = self.toolkit() else {
            return Code([(TOOLKIT.to_owned(), "none".to_owned())].into());
        };
        let selection = &self.selection;
        // A managed toolkit moves to another folder when it gains a library.
        let place = match toolkit.origin() {
            Origin::Managed => "from the store".to_owned(),
            _ => format!("at {}", toolkit.root().display()),
        };
        let single = self.single_arch();
        let built = if single.has_front { list(&single.targets) } else { list(single.oldest()) };
        let facts = [
            (TOOLKIT, format!("CUDA {} {place}", toolkit.version())),
            ("the list of architectures", list(&selection.targets)),
            ("the host compiler", list(&selection.host_compiler)),
            ("`machine_code`", self.request.settings.machine_code.to_string()),
            ("cudart", list(selection.cudart)),
        ];
        let mut facts = BTreeMap::from(facts.map(|(name, value)| (name.to_owned(), value)));
        // Each has an entry, so that a row which is taken away counts too.
        for package in self.build.graph.packages() {
            let rows = self.build.crates.iter().filter(|needs| needs.name == package.name);
            let variables = rows.flat_map(|needs| &needs.env);
            let variables = variables
                .map(|(name, value)| format!("{name}={}", self.expand_all_but_root(value)));
            let archs = single.packages.contains(&package.name).then(|| built.clone());
            let told = list(archs.into_iter().chain(variables));
            facts.insert(format!("what {} is told", package.name), format!("[{told}]"));
        }
        for component in &selection.requested {
            let version = toolkit.version_of(*component);
            facts.extend(version.map(|version| (component.to_string(), version.to_string())));
        }
        facts.extend(self.outranked_settings());
        Code(facts)
    }

    /// The settings file's values that a variable outranks. The variables of a sync stay in force
    /// after the shell has dropped them, and must not hide a later edit of the file.
    fn outranked_settings(&self) -> impl Iterator<Item = (String, String)> {
        let settings = &self.request.settings;
        let read = |file| parse_file(&fs::read(file).ok()?, file).ok();
        let in_file = settings.file.as_deref().and_then(read).unwrap_or_default();
        let is_outranked = |name: &Name| {
            !INCIDENTAL.contains(name)
                && settings.provenance(*name) == Provenance::Variable(name.variable())
        };
        Name::ALL.into_iter().filter(is_outranked).map(move |name| {
            let value = in_file.get(&name).map_or("unset".to_owned(), |text| format!("{text:?}"));
            (format!("`{name}` in the settings file"), value)
        })
    }
}
