//! `list`: the toolkits on the machine, in the store and in the catalog.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cuda_platform_build::{Component, Result, Version};
use cuda_platform_core::list;
use cuda_platform_select::{
    Candidate, Catalog, Channel, Content, Env, Features, Installer, Location, Part, Request, Store,
};
use serde_json::{Value, json};

use crate::project::cargo::{self, CargoConfig};
use crate::terminal::ui::{self, Page};

#[derive(Debug, clap::Args)]
pub struct ListArgs {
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
struct CatalogEntry {
    version: Version,
    channel: Channel,
    has_nvcc: bool,
}

pub fn run(args: &ListArgs) -> Result<()> {
    let config = CargoConfig::load(&cargo::current_dir()?)?;
    let (env, host): (Env, _) =
        (config.script_variables().into_iter().collect(), cargo::host(&config));
    let target =
        args.target.clone().or(config.targets().pop()).filter(|target| target != "host-tuple");
    let request =
        Request::gather(&env, Features::default(), target.as_ref().unwrap_or(&host), &host)?;
    let (local, installed, entries) = match request.is_supported {
        true => (local(&request), installed(&request), in_catalog(&request)?),
        false => {
            ui::warning(format_args!("CUDA does not exist for {}", request.target_triple));
            Default::default()
        }
    };
    if args.json {
        let entry = |entry: &CatalogEntry| {
            json!({
                "version": entry.version.to_string(),
                "channel": entry.channel.to_string(),
                "nvcc": entry.has_nvcc,
            })
        };
        return ui::json(&json!({
            "format": 1,
            "local": local.iter().map(Present::json).collect::<Value>(),
            "installed": installed.iter().map(Present::json).collect::<Value>(),
            "available": entries.iter().map(entry).collect::<Value>(),
        }));
    }
    let mut page = Page::default();
    let rows = |toolkits: &[Present]| toolkits.iter().flat_map(Present::rows).collect();
    for (heading, rows) in [
        ("Local", rows(&local)),
        ("Installed", rows(&installed)),
        ("Available", catalog_rows(&entries)),
    ] {
        page.section(heading, &rows);
        if rows.is_empty() {
            page.line("  none");
        }
    }
    page.print()
}

fn local(request: &Request<'_>) -> Vec<Present> {
    let present = |candidate: Candidate| {
        let Location::Local { root, found_by } = candidate.location else { return None };
        let components = match candidate.toolkit {
            Some(toolkit) => Ok(toolkit.components().to_vec()),
            None => Err(candidate.defect?.to_string()),
        };
        let from = format!("found through {found_by}");
        Some(Present { version: candidate.version?, root, from, components })
    };
    Candidate::all_local(request).into_iter().filter_map(present).collect()
}

fn installed(request: &Request<'_>) -> Vec<Present> {
    let mut toolkits = Vec::new();
    for installed in Installer::of(request).store().iter().flat_map(Store::installed) {
        let Content::Toolkit(version) = installed.content else { continue };
        let components = (installed.inspect(version, request))
            .map(|toolkit| toolkit.components().to_vec())
            .map_err(|defect| defect.to_string());
        let from = format!("from {}, {}", installed.channel, ui::size(installed.size));
        toolkits.push(Present { version, root: installed.dir, from, components });
    }
    toolkits.sort_by_key(|toolkit| std::cmp::Reverse(toolkit.version));
    toolkits
}

/// Newest first, and in the order of the channels.
fn in_catalog(request: &Request<'_>) -> Result<Vec<CatalogEntry>> {
    let (platform, host) = (request.platform, request.tool_platform());
    let catalog = Catalog::load(&[platform, host], request.settings.catalog.as_deref())?;
    let mut entries = Vec::new();
    for &channel in &request.settings.channels {
        entries.extend(catalog.toolkits(channel, platform).into_iter().map(|version| {
            let nvcc = Part::Toolkit(version, Component::Nvcc);
            CatalogEntry {
                version,
                channel,
                has_nvcc: catalog.rows(channel, host).any(|row| row.0 == nvcc),
            }
        }));
    }
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.version.release));
    Ok(entries)
}

fn catalog_rows(entries: &[CatalogEntry]) -> Vec<[String; 2]> {
    let mut releases = BTreeMap::<_, Vec<String>>::new();
    for CatalogEntry { version, channel, has_nvcc } in entries {
        let lack = if *has_nvcc { "" } else { " (no nvcc)" };
        releases
            .entry(version.release)
            .or_default()
            .push(format!("{version} from {channel}{lack}"));
    }
    releases
        .into_iter()
        .rev()
        .map(|(release, entries)| [release.to_string(), list(entries)])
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
