//! `cache export`: one file with the entries that a project's builds have used.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::layout::entries;
use cuda_platform_core::{digest, files};
use cuda_platform_nvcc::{Cache, EngineOptions};
use cuda_platform_select::{Context, Plan};

use super::pack::{self, PackHeader};
use crate::project::build::Build;
use crate::project::cargo::{OWN_BUILDS, profiles, runs_of};
use crate::project::exact::Exact;
use crate::project::options::BuildOptions;
use crate::terminal::ui;

#[derive(Debug, clap::Args)]
pub struct ExportArgs {
    /// The file to write
    file: PathBuf,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(args: &ExportArgs) -> Result<()> {
    let nothing =
        |why: &str| Error::new(ErrorKind::Input, format!("there is nothing to export: {why}"));
    let mut build = Build::one(&args.build)?;
    if build.root.is_none() {
        return Err(
            nothing("there is no Cargo.toml here").hint("run this in a project that is built")
        );
    }
    build.prepare_for_other_tools();
    let request = build.request()?;
    let cache = Cache::at(request.settings.home.as_deref().unwrap_or("".as_ref()));
    let used = used_by(&build)?;
    let kept = Vec::from_iter(used.iter().filter(|key| cache.read(key).is_ok()));
    if kept.is_empty() {
        return Err(nothing("this project's builds have used no entry that the cache has")
            .hint("run `cargo clean` and build again, after `cargo cuda-platform sync`"));
    } else if kept.len() < used.len() {
        let lost = used.len() - kept.len();
        ui::warning(format_args!(
            "the cache has dropped {lost} of the entries; raise `cache_limit`"
        ));
    }
    let made_with = Exact::of(&Plan::preview(&request)?, &request).unwrap_or_default();
    let header = PackHeader { made_with, entries: kept.len() };
    let all = kept.iter().map(|key| Ok(((*key).clone(), cache.read(key)?)));
    files::replace(&std::path::absolute(&args.file)?, |file| pack::write(file, &header, all))?;
    let size = ui::size(args.file.metadata().cannot("read", &args.file)?.len());
    let (name, tools) = (args.file.display(), &header.made_with.tools);
    ui::result(format_args!(
        "Exported {} entries ({size}) to {name}, made with {tools}",
        kept.len()
    ))?;
    ui::result(format_args!("Its SHA-256 is {}", digest::of_file(&args.file)?))
}

/// The keys that the graph's build scripts and links have noted, in any profile.
fn used_by(build: &Build) -> Result<BTreeSet<String>> {
    let target = build.metadata.build_directory();
    let targets = entries(&target.join(OWN_BUILDS)).into_iter().chain([target.to_owned()]);
    let notes_of = |profile: &Path, package: &str| {
        let scripts = runs_of(package, &profile.join("build")).into_iter();
        let links = ["deps", "examples"]
            .map(|dir| profile.join(dir).join(EngineOptions::USAGE_DIR).join(package));
        let dirs = scripts.map(|run| run.join(EngineOptions::USAGE_DIR)).chain(links);
        Vec::from_iter(dirs.flat_map(|dir| entries(&dir)))
    };
    let mut keys = BTreeSet::new();
    for profile in targets.flat_map(|target| profiles(&target)) {
        for note in build.graph.packages().flat_map(|package| notes_of(&profile, &package.name)) {
            let text = fs::read_to_string(&note).cannot("read", &note)?;
            keys.extend(
                text.lines().filter(|key| digest::is_name_of(key.as_ref())).map(str::to_owned),
            );
        }
    }
    Ok(keys)
}
