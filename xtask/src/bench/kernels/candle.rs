//! candle-kernels 0.11.1, the real crate on which builds are measured.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use cuda_platform_core::files::walk;

use super::setup::Bench;
use crate::bench::time;

pub const PACKAGE: &str = "candle-kernels";

/// The options that its build script has cudaforge pass for every file, on a Hopper GPU.
pub const FLAGS: [&str; 6] = [
    "-gencode=arch=compute_90a,code=sm_90a",
    "--default-stream",
    "per-thread",
    "--expt-relaxed-constexpr",
    "-std=c++17",
    "-O3",
];

pub struct Candle {
    /// The crate, as cargo unpacked it.
    pub dir: PathBuf,
    /// The chosen ones among the 11 files that it builds as PTX.
    pub ptx: Vec<PathBuf>,
    /// The chosen ones among the 15 files of its static library.
    pub library: Vec<PathBuf>,
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

impl Candle {
    pub fn fetch(bench: &Bench<'_>) -> Result<Self> {
        let metadata = time(bench.cargo("metadata").arg("--format-version=1"))?.stdout;
        let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let manifest = packages
            .find(|package| package["name"] == PACKAGE)
            .and_then(|package| package["manifest_path"].as_str())
            .context("cargo does not list candle-kernels")?;
        let dir = Path::new(manifest).with_file_name("");

        let mut sources: Vec<_> = walk(&dir)?.iter().map(|file| dir.join(file)).collect();
        // Only the `cutile` feature builds `moe_align.cu`.
        sources.retain(|path| path.extension() == Some("cu".as_ref()) && stem(path) != "moe_align");
        ensure!(sources.len() == 26, "candle-kernels has {} files, not 26", sources.len());
        let chosen = &bench.context.files;
        for name in chosen {
            ensure!(sources.iter().any(|path| stem(path) == *name), "candle has no {name}.cu");
        }
        sources.retain(|path| chosen.is_empty() || chosen.contains(&stem(path)));
        let is_in_library = |path: &PathBuf| {
            ["moe_", "mmq_", "mmvq_"].iter().any(|start| stem(path).starts_with(start))
        };
        let (library, ptx) = sources.into_iter().partition(is_in_library);
        Ok(Self { dir, ptx, library })
    }

    pub fn sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.ptx.iter().chain(&self.library)
    }

    /// Copies the crate to `to`, as a workspace of its own. The files that `--files` leaves out are
    /// empty there, since its build script names them all.
    pub fn copy(&self, bench: &Bench<'_>, to: &Path) -> Result<()> {
        for file in walk(&self.dir)? {
            let source = self.dir.join(&file);
            let is_left_out = file.extension() == Some("cu".as_ref())
                && self.sources().all(|chosen| *chosen != source);
            let mut contents = if is_left_out { Vec::new() } else { fs::read(source)? };
            if file == Path::new("Cargo.toml") {
                contents.extend(b"\n[workspace]\n");
            }
            cuda_platform_core::files::write_atomic(&to.join(&file), contents)?;
        }
        // The fixture's lock file gives it the same cudaforge as the other benchmarks.
        fs::copy(
            bench.context.fixture(super::setup::FIXTURE).join("Cargo.lock"),
            to.join("Cargo.lock"),
        )?;
        Ok(())
    }
}
