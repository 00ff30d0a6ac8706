//! `cache`: the size, soundness and removal of what is kept under `home`.

mod export;
mod import;
mod pack;
mod retired;
mod stats;
mod views;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::entry_store::EntryStore;
use cuda_platform_core::layout::entries;
use cuda_platform_core::{digest, files};
use cuda_platform_nvcc::Cache as KernelCache;
use cuda_platform_select::{Store, TEST_COMPILES_DIR};

use self::views::StoredView;
use crate::project::build;
use crate::terminal::ui::{self, Page};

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
    /// Write one file with the compiled kernels that this project's builds have used
    Export(export::ExportArgs),
    /// Add the kernels of such a file
    Import(import::ImportArgs),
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
    nvrtc: EntryStore,
}

pub fn run(command: &Command) -> Result<()> {
    let dir = build::settings()?.home.ok_or_else(|| {
        Error::new(ErrorKind::Setting, "there is no cache, as HOME is not set")
            .hint("set CUDA_PLATFORM_HOME to its folder")
    })?;
    let home = Home {
        store: Store::in_home(&dir),
        kernels: KernelCache::at(&dir),
        nvrtc: EntryStore::of_nvrtc(&dir),
        dir,
    };
    match *command {
        Command::Size => home.size(),
        Command::Stats { json } => stats::run(&home.kernels, json),
        Command::Export(ref args) => export::run(args),
        Command::Import(ref args) => import::run(args),
        Command::Verify => home.verify(),
        Command::Clean { damaged: true, .. } => home.clean_damaged(),
        Command::Clean { part, .. } => home.clean(part),
    }
}

impl Home {
    fn size(&self) -> Result<()> {
        let (kernels, nvrtc) = (self.kernels.size(), self.nvrtc.size());
        let views = StoredView::all(&self.dir);
        let mut parts = vec![
            ("toolkits", self.store.size(), format!("{} installed", self.store.installed().len())),
            (
                "nvcc fronts",
                views.iter().map(StoredView::size).sum(),
                ui::count(views.len(), "view"),
            ),
            ("kernels", kernels.bytes, ui::count(kernels.entries, "file")),
            ("NVRTC kernels", nvrtc.bytes, ui::count(nvrtc.entries, "file")),
        ];
        let retired = retired::files(&self.dir);
        if !retired.is_empty() {
            let bytes =
                retired.iter().flat_map(|file| file.metadata()).map(|file| file.len()).sum();
            parts.push(("retired caches", bytes, ui::count(retired.len(), "file")));
        }
        let total = ("total", parts.iter().map(|part| part.1).sum(), String::new());
        let rows: Vec<_> = (parts.into_iter().chain([total]))
            .map(|(name, bytes, count)| [name.to_owned(), format!("{:>6}", ui::size(bytes)), count])
            .collect();
        let mut page = Page::default();
        page.section(self.dir.display(), &rows);
        page.print()
    }

    fn damaged_kernels(&self) -> Vec<PathBuf> {
        [self.kernels.verify().damaged, self.nvrtc.verify().damaged].concat()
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
            freed += self.kernels.clean()?.bytes + self.nvrtc.clean()?.bytes;
            freed += retired::clean(&self.dir)?;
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

/// The files in `dir` that are ours.
fn files_named_by_digest(dir: &Path) -> Vec<PathBuf> {
    let mut files = entries(dir);
    files.retain(|path| digest::is_name_of(path) && path.is_file() && !path.is_symlink());
    files
}

/// Gives the bytes that were freed.
fn remove(paths: &[PathBuf]) -> Result<u64> {
    paths.iter().map(|path| Ok(files::remove(path)?)).sum()
}
