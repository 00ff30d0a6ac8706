//! `list`: the toolkits on the machine, in the store and in the catalog.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cuda_platform_build::internal::{
    Catalog, Channel, Env, Features, Installed, Part, Request, describe, discover,
};
use cuda_platform_build::{Component, Origin, Result, Toolkit, Version};
use cuda_platform_core::layout::Layout;
use cuda_platform_core::list;
use serde_json::{Value, json};

use crate::cargo::{self, Config};
use crate::ui::{self, Page};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List the toolkits for this target
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

/// A toolkit on the disk.
struct Present {
    version: Version,
    root: PathBuf,
    /// How it was found, or its channel.
    from: String,
    /// What it has, or what is wrong with it.
    components: Result<Vec<Component>, String>,
}

/// A toolkit that a channel has.
struct Offer {
    version: Version,
    channel: Channel,
    has_nvcc: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let config = Config::load(&cargo::current_dir()?)?;
    let (env, host): (Env, _) =
        (config.script_variables().into_iter().collect(), cargo::host(&config));
    let target =
        args.target.clone().or(config.targets().pop()).filter(|target| target != "host-tuple");
    let request = Request::new(&env, Features::default(), target.as_ref().unwrap_or(&host), &host)?;
    let (local, installed, offers) = match request.is_supported {
        true => (local(&request), installed(&request), offers(&request)?),
        false => {
            ui::warning(format_args!("CUDA does not exist for {}", request.target_triple));
            Default::default()
        }
    };
    if args.json {
        let offer = |offer: &Offer| {
            json!({
                "version": offer.version.to_string(),
                "channel": offer.channel.to_string(),
                "nvcc": offer.has_nvcc,
            })
        };
        return ui::json(&json!({
            "format": 1,
            "local": local.iter().map(Present::json).collect::<Value>(),
            "installed": installed.iter().map(Present::json).collect::<Value>(),
            "available": offers.iter().map(offer).collect::<Value>(),
        }));
    }
    let mut page = Page::default();
    let rows = |toolkits: &[Present]| toolkits.iter().flat_map(Present::rows).collect();
    for (heading, rows) in [
        ("Local", rows(&local)),
        ("Installed", rows(&installed)),
        ("Available", offer_rows(&offers)),
    ] {
        page.section(heading, &rows);
        if rows.is_empty() {
            page.line("  none");
        }
    }
    page.print()
}

fn components(toolkit: Result<Toolkit, String>) -> Result<Vec<Component>, String> {
    toolkit.map(|toolkit| toolkit.components().to_vec())
}

fn local(request: &Request<'_>) -> Vec<Present> {
    let found = discover(request).into_iter().filter_map(|found| {
        let from = format!("found through {}", found.found_by);
        Some(Present {
            version: found.version?,
            root: found.root,
            from,
            components: components(found.toolkit),
        })
    });
    found.collect()
}

fn installed(request: &Request<'_>) -> Vec<Present> {
    let present = |Installed { label, channel, dir, size }| {
        let version = label.parse().ok()?;
        let toolkit =
            describe(&dir, Layout::at(&dir, request.platform), version, Origin::Managed, request);
        let from = format!("from {channel}, {}", ui::size(size));
        Some(Present { version, root: dir, from, components: components(toolkit) })
    };
    let all = request.store().map(|store| store.installed()).unwrap_or_default();
    let mut toolkits: Vec<Present> = all.into_iter().filter_map(present).collect();
    toolkits.sort_by_key(|toolkit| std::cmp::Reverse(toolkit.version));
    toolkits
}

/// Newest first, and in the order of the channels.
fn offers(request: &Request<'_>) -> Result<Vec<Offer>> {
    let (platform, host) = (request.platform, request.tool_platform());
    let catalog = Catalog::load(&[platform, host], request.settings.catalog.as_deref())?;
    let mut offers = Vec::new();
    for &channel in &request.settings.channels {
        offers.extend(catalog.toolkits(channel, platform).into_iter().map(|version| {
            let nvcc = Part::Toolkit(version, Component::Nvcc);
            Offer {
                version,
                channel,
                has_nvcc: catalog.rows(channel, host).any(|row| row.0 == nvcc),
            }
        }));
    }
    offers.sort_by_key(|offer| std::cmp::Reverse(offer.version.release));
    Ok(offers)
}

fn offer_rows(offers: &[Offer]) -> Vec<[String; 2]> {
    let mut releases = BTreeMap::<_, Vec<String>>::new();
    for Offer { version, channel, has_nvcc } in offers {
        let lack = if *has_nvcc { "" } else { " (no nvcc)" };
        releases
            .entry(version.release)
            .or_default()
            .push(format!("{version} from {channel}{lack}"));
    }
    releases
        .into_iter()
        .rev()
        .map(|(release, offers)| [release.to_string(), list(offers)])
        .collect()
}

impl Present {
    fn rows(&self) -> [[String; 2]; 2] {
        let contents = self.components.as_ref().map_or_else(Clone::clone, list);
        [
            [self.version.to_string(), format!("{}: {contents}", self.from)],
            [String::new(), console::style(self.root.display()).dim().to_string()],
        ]
    }

    fn json(&self) -> Value {
        let components = self.components.iter().flatten().map(ToString::to_string);
        json!({
            "version": self.version.to_string(),
            "root": self.root.display().to_string(),
            "components": components.collect::<Value>(),
            "problem": self.components.as_ref().err(),
        })
    }
}
