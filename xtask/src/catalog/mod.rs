//! Generates `cuda-select/catalog`: for each channel and platform, the exact packages that make up
//! each component of each release.
//!
//! The installer resolves no dependencies, so a component is listed only with all its packages.

mod addon;
mod client;
mod conda;
mod gcc;
mod meta;
mod micromamba;
mod nvidia;
mod pip;
mod recipe;
mod table;
mod uv;
mod version;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cuda_platform_core::platform::Platform;
use cuda_platform_select::Channel;
use table::Row;

/// Arguments of `cargo xtask catalog`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Channel to regenerate; may be repeated [default: pip, conda, and nvidia with --manifests]
    #[arg(long = "channel", value_name = "CHANNEL", value_parser = parse_channel)]
    channels: Vec<Channel>,

    /// Folder holding NVIDIA's {cuda,cudnn,cutensor}/redistrib_<label>.json
    #[arg(long, value_name = "DIR", required_if_eq("channels", "nvidia"))]
    manifests: Option<PathBuf>,
}

impl Args {
    fn selects(&self, channel: Channel) -> bool {
        if self.channels.is_empty() {
            channel != Channel::Nvidia || self.manifests.is_some()
        } else {
            self.channels.contains(&channel)
        }
    }
}

fn parse_channel(name: &str) -> Result<Channel> {
    let found = Channel::ALL.into_iter().find(|channel| channel.to_string() == name);
    found.with_context(|| format!("the channels are {}", cuda_platform_core::list(Channel::ALL)))
}

/// The platforms for which the catalog has a file of `channel`.
fn platforms(channel: Channel) -> &'static [Platform] {
    use Platform::{LinuxSbsa, LinuxTegra, LinuxX86_64, WindowsX86_64};
    match channel {
        Channel::Pip | Channel::Conda => &[LinuxX86_64, LinuxSbsa, WindowsX86_64],
        Channel::Nvidia => &[LinuxX86_64, LinuxSbsa, LinuxTegra, WindowsX86_64],
    }
}

/// Rewrites the files of the selected channels.
pub fn run(args: &Args) -> Result<()> {
    for channel in Channel::ALL.into_iter().filter(|&c| args.selects(c)) {
        let rows = match channel {
            Channel::Pip => pip::rows(),
            Channel::Conda => conda::rows(),
            Channel::Nvidia => {
                nvidia::rows(args.manifests.as_deref().context("--manifests is required")?)
            }
        };
        rows.and_then(|rows| write(channel, &rows))
            .with_context(|| format!("cannot generate the {channel} catalog"))?;
    }
    Ok(())
}

fn write(channel: Channel, rows: &[Row]) -> Result<()> {
    // A client pointed at the wrong index finds nothing, which must not wipe the catalog.
    ensure!(!rows.is_empty(), "the channel offers no CUDA packages");

    // Render everything first, so that a bad row leaves no channel half updated.
    let files: Vec<(Platform, String)> = platforms(channel)
        .iter()
        .map(|&platform| Ok((platform, table::render(channel, platform, rows)?)))
        .collect::<Result<_>>()?;

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cuda-select/catalog");
    for (platform, text) in files {
        let name = format!("{channel}-{platform}.tsv");
        let path = folder.join(&name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        let count = rows.iter().filter(|row| row.platform == platform).count();
        eprintln!("{name}: {count} rows");
    }
    Ok(())
}
