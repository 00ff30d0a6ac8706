//! `cache`: the size, soundness and removal of what is kept under `home`.

mod kernels_v1;
mod stats;
mod views;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::layout::entries;
use cuda_platform_core::nvrtc_cache::NvrtcCache;
use cuda_platform_nvcc::Cache as KernelCache;
use cuda_platform_select::{Context, Store, TEST_COMPILES_DIR};

use self::views::StoredView;
use crate::inputs;
use crate::ui::{self, Page};

/// A purged toolkit has thousands of damaged files.
const MOST_LISTED: usize = 10;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show how much space is used
    Size,
    /// Show the kernel cache's hits and misses, the time saved, and why it last missed
    Stats {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Check every file against its hash
    Verify,
    /// Remove all that no running build is using
    Clean {
        /// Remove only this part
        #[arg(value_enum)]
        part: Option<Part>,
        /// Restore lost permissions, and remove only what `verify` still finds damaged
        #[arg(long, conflicts_with = "part")]
        damaged: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    Toolkits,
    Kernels,
}

struct Home {
    dir: PathBuf,
    store: Store,
    kernels: KernelCache,
    nvrtc: NvrtcCache,
}

pub fn run(command: &Command) -> Result<()> {
    let dir = inputs::settings()?.home.ok_or_else(|| {
        Error::new(ErrorKind::Setting, "there is no cache, as HOME is not set")
            .hint("set CUDA_PLATFORM_HOME to its folder")
    })?;
    let home = Home {
        store: Store::in_home(&dir),
        kernels: KernelCache::at(&dir),
        nvrtc: NvrtcCache::at(&dir),
        dir,
    };
    match *command {
        Command::Size => home.size(),
        Command::Stats { json } => stats::run(&home.kernels, json),
        Command::Verify => home.verify(),
        Command::Clean { damaged: true, .. } => home.clean_damaged(),
        Command::Clean { part, .. } => home.clean(part),
    }
}

impl Home {
    fn size(&self) -> Result<()> {
        let (mut kernels, nvrtc) = (self.kernels.size(), self.nvrtc.entries());
        for entry in kernels_v1::entries(&self.dir) {
            kernels.entries += 1;
            kernels.bytes += length(&entry);
        }
        let views = StoredView::all(&self.dir);
        let parts = [
            ("toolkits", self.store.size(), format!("{} installed", self.store.installed().len())),
            (
                "nvcc fronts",
                views.iter().map(StoredView::size).sum(),
                ui::count(views.len(), "view"),
            ),
            ("kernels", kernels.bytes, ui::count(kernels.entries, "file")),
            (
                "NVRTC kernels",
                nvrtc.iter().map(|file| length(file)).sum(),
                ui::count(nvrtc.len(), "file"),
            ),
        ];
        let total = ("total", parts.iter().map(|part| part.1).sum(), String::new());
        let rows: Vec<_> = (parts.into_iter().chain([total]))
            .map(|(name, bytes, count)| [name.to_owned(), format!("{:>6}", ui::size(bytes)), count])
            .collect();
        let mut page = Page::default();
        page.section(self.dir.display(), &rows);
        page.print()
    }

    fn damaged_kernels(&self) -> Vec<PathBuf> {
        let mut damaged = self.kernels.verify().damaged;
        let retired = kernels_v1::entries(&self.dir).into_iter();
        damaged.extend(retired.filter(|entry| kernels_v1::is_damaged(entry)));
        damaged.extend(self.nvrtc.damaged());
        damaged
    }

    fn verify(&self) -> Result<()> {
        ui::status("Checking", self.dir.display());
        let in_store = self.store.verify().into_iter().map(|damage| damage.dir.join(damage.file));
        let views = StoredView::all(&self.dir);
        let in_views = views.iter().filter_map(StoredView::damaged_file);
        let damaged: Vec<PathBuf> =
            in_store.chain(in_views).chain(self.damaged_kernels()).collect();
        if damaged.is_empty() {
            return ui::result("No damage was found");
        }
        let listed = damaged.iter().take(MOST_LISTED);
        let more = damaged.len().saturating_sub(MOST_LISTED);
        Err(Error::new(
            ErrorKind::Io,
            format!("found {}", ui::count(damaged.len(), "missing or changed file")),
        )
        .details(listed.map(|file| file.strip_prefix(&self.dir).unwrap_or(file).display()))
        .details((more > 0).then(|| format!("and {more} more")))
        .hint(
            "run `cargo cuda-platform cache clean --damaged`; builds then replace what they need",
        ))
    }

    fn clean_damaged(&self) -> Result<()> {
        self.store.restore_modes();
        let folders: BTreeSet<PathBuf> =
            self.store.verify().into_iter().map(|damage| damage.dir).collect();
        let freed = self
            .clean_store(|dir| folders.contains(dir), |view| view.damaged_file().is_some())?
            + remove(&self.damaged_kernels())?;
        ui::result(format_args!("Freed {}", ui::size(freed)))
    }

    fn clean(&self, part: Option<Part>) -> Result<()> {
        let mut freed = 0;
        if part != Some(Part::Kernels) {
            freed += self.clean_store(|_| true, |_| true)?
                + remove(&files_named_by_digest(&self.dir.join(TEST_COMPILES_DIR)))?;
        }
        if part != Some(Part::Toolkits) {
            freed += self.kernels.clean()?.bytes + self.nvrtc.clean()?;
            freed += kernels_v1::clean(&self.dir)?;
        }
        ui::result(format_args!("Freed {}", ui::size(freed)))
    }

    /// Removes the chosen toolkits, and then the chosen views. Gives the bytes that were freed.
    fn clean_store(
        &self,
        toolkits: impl Fn(&Path) -> bool,
        views: impl Fn(&StoredView) -> bool,
    ) -> Result<u64> {
        let cleaned = self.store.clean(toolkits)?;
        let (mut freed, mut in_use) = (cleaned.freed, cleaned.in_use);
        for view in StoredView::all(&self.dir).into_iter().filter(views) {
            // Under plain cargo a build holds only the toolkit, and may still call its front.
            if !in_use.contains(&view.toolkit()) {
                match view.remove()? {
                    Some(bytes) => freed += bytes,
                    None => in_use.push(view.dir),
                }
            }
        }
        for dir in &in_use {
            ui::warning(format_args!("kept {}, which a running build is using", dir.display()));
        }
        Ok(freed)
    }
}

fn is_digest(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.len() == 64 && name.iter().all(u8::is_ascii_hexdigit)
}

/// The files in `dir` that are ours.
fn files_named_by_digest(dir: &Path) -> Vec<PathBuf> {
    let mut files = entries(dir);
    files.retain(|path| is_digest(path) && path.is_file() && !path.is_symlink());
    files
}

fn length(file: &Path) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

/// Gives the bytes that were freed.
fn remove(files: &[PathBuf]) -> Result<u64> {
    let remove_one = |file: &PathBuf| {
        let bytes = length(file);
        match fs::remove_file(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            removed => removed.map(|()| bytes).cannot("remove", file),
        }
    };
    files.iter().map(remove_one).sum()
}
