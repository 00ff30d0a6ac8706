//! `cache import`: adds the entries of a pack to the cache.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::{digest, files, list};
use cuda_platform_nvcc::Cache;
use cuda_platform_select::{Context, Plan};

use super::pack::OpenPack;
use crate::project::build::Build;
use crate::project::exact::Exact;
use crate::project::options::BuildOptions;
use crate::terminal::ui;

#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    /// What `cache export` wrote
    #[arg(value_name = "FILE|URL")]
    source: PathBuf,
    /// The hash that it must have, which a URL needs
    #[arg(long, value_name = "HASH")]
    sha256: Option<String>,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(args: &ImportArgs) -> Result<()> {
    let mut build = Build::one(&args.build)?;
    build.prepare_for_other_tools();
    let request = build.request()?;
    let limit = request.settings.cache_limit;
    let cache = Cache::at(request.settings.home.as_ref().ok_or_else(|| {
        Error::new(ErrorKind::Setting, "there is no cache, as HOME is not set")
            .hint("set CUDA_PLATFORM_HOME to its folder")
    })?);
    let scratch = files::scratch_in(cache.dir())?;
    // A copy cannot change between its check and its use.
    let file = scratch.path().join("pack");
    get(args, &file, limit)?;
    let open = || OpenPack::open(&file).map_err(|why| refusal(&why, limit));
    let pack = open()?;
    let own = Exact::of(&Plan::preview(&request)?, &request);
    own.iter().for_each(|own| warn_of_difference(&pack.header.made_with, own));

    let (total, mut added) = (pack.header.entries, 0);
    pack.for_each(limit, |_, _| Ok(())).map_err(|why| refusal(&why, limit))?;
    open()?.for_each(limit, |key, payload| {
        cache.add(key, payload).map(|new| added += usize::from(new))
    })?;
    cache.keep_within(limit);
    ui::result(format_args!("Imported {added} entries; the cache had the other {}", total - added))
}

/// Puts the pack at `file`, having checked its hash.
fn get(args: &ImportArgs, file: &Path, limit: u64) -> Result<()> {
    let is_url =
        |text: &&str| ["http://", "https://", "file://"].iter().any(|it| text.starts_with(it));
    match (args.source.to_str().filter(is_url), &args.sha256) {
        (Some(_), None) => {
            return Err(Error::new(
                ErrorKind::Input,
                "a pack holds code that your programs will run, so a URL needs its hash",
            )
            .hint("add `--sha256 HASH`, with the hash that `cache export` printed"));
        }
        (Some(url), Some(_)) => download(url, file, limit)?,
        (None, _) => drop(std::fs::copy(&args.source, file).cannot("read", &args.source)?),
    }
    let Some(expected) = &args.sha256 else { return Ok(()) };
    let found = digest::of_file(file)?;
    if expected.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(&found) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Input,
        format!("the pack's SHA-256 is {found}, and not the one given"),
    )
    .hint("nothing was imported; get the pack and its hash again"))
}

fn download(url: &str, file: &Path, limit: u64) -> Result<()> {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--location", "--globoff", "--silent", "--show-error", "--retry", "2"]);
    curl.args(["--max-filesize", &limit.min(1 << 62).to_string(), "--url", url, "--output"])
        .arg(file);
    let status = curl.status().cannot("run", "curl".as_ref());
    // The URL may hold a token, so it is not repeated.
    status
        .map_err(|error| error.hint("install curl, or download the pack yourself"))?
        .success()
        .then_some(())
        .ok_or_else(|| {
            Error::new(ErrorKind::Install, "the pack could not be downloaded")
                .hint("correct what curl reports above")
        })
}

fn refusal(why: &io::Error, limit: u64) -> Error {
    if why.kind() == io::ErrorKind::FileTooLarge {
        let message = format!("the pack unpacks to more than `cache_limit`, {}", ui::size(limit));
        return Error::new(ErrorKind::Setting, message)
            .hint("nothing was imported; raise that setting");
    }
    Error::new(ErrorKind::Input, format!("the pack cannot be read: {why}")).hint(
        "nothing was imported; get it again, or make it with `cargo cuda-platform cache export`",
    )
}

fn warn_of_difference(packs: &Exact, own: &Exact) {
    let differing =
        packs.settings.iter().filter(|(name, value)| own.settings.get(*name) != Some(value));
    let settings = list(differing.map(|(name, value)| format!("{name} = {value:?}")));
    if packs.tools == own.tools && settings.is_empty() {
        return;
    }
    let remedy = match ["source", "host_compiler"].iter().all(|it| packs.settings.contains_key(*it))
    {
        true => format!("to match it, put {settings} in cuda-platform.toml"),
        false if settings.is_empty() => {
            "run `cargo cuda-platform pin --exact` before the pack is made".to_owned()
        }
        false => format!(
            "{settings} comes closest; `cargo cuda-platform pin --exact`, before the pack is made, matches on every machine"
        ),
    };
    // The text is the pack's, and goes to a terminal.
    let text = format!(
        "the pack was made with {}, and this build has {}, so it will miss; {remedy}",
        packs.tools, own.tools
    );
    ui::warning(text.replace(char::is_control, "?"));
}
