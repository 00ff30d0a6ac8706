//! When cargo must run the script again.
//!
//! The engine decides what to compile, so a needless rerun costs little. But cargo watches only
//! files that exist and whole directory trees: a missing path, or a tree with the target directory
//! in it, would rerun the script on every build. For a file that may appear, cargo is given a
//! directory of dangling links. It passes over each link until its target exists.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_platform_core::{files, layout};
use cuda_platform_nvcc::{HeaderLookups, Inputs};
use cuda_platform_select::{Selection, Store};

use crate::Result;
use crate::cargo::directive::Directive;
use crate::kernels::describe::Input;
use crate::kernels::plan::flags::Flags;
use crate::kernels::plan::paths::{Paths, is_system};
use crate::kernels::plan::set::CheckedSet;

/// Tells cargo to watch the folders that `set` names, and the `inputs` of its compiles.
///
/// Cargo prints each directive of a script that `has_failed`, so the hundreds of headers that are
/// not the user's are then left out.
pub fn watch(set: &CheckedSet<'_>, inputs: &Inputs, has_failed: bool) -> Result<()> {
    let mut reruns = Reruns::new(set.selection, &set.paths);
    for input in &set.description.inputs {
        if let Input::Dir(dir) = input
            && !reruns.watch_tree(&set.paths.absolute(dir))
        {
            set.warn(format!(
                "a new kernel in {} will not be noticed, since cargo's target folder is in it\n\
                 hint: keep kernels in a folder of their own",
                set.paths.absolute(dir).display()
            ));
        }
    }
    for path in set.description.signature_file.iter().chain(&set.description.prebuilt) {
        // This watches a file too, and one that is yet to be made.
        reruns.watch_tree(&set.paths.absolute(path));
    }
    reruns.watch_inputs(inputs, &set.flags);
    if has_failed {
        reruns.files = reruns.files.iter().filter(|it| reruns.is_users(it)).cloned().collect();
    }
    reruns.directives().map(|directives| set.tell_cargo(directives))
}

struct Reruns<'a> {
    paths: &'a Paths,
    /// `OUT_DIR` and the store. Cargo would see what this build wrote there as a change.
    written: Vec<PathBuf>,
    toolkit_dirs: &'a [PathBuf],
    files: BTreeSet<PathBuf>,
    trees: BTreeSet<PathBuf>,
    missing: BTreeSet<PathBuf>,
}

impl<'a> Reruns<'a> {
    fn new(selection: &'a Selection, paths: &'a Paths) -> Self {
        let store = selection.home.as_deref().map(|home| Store::in_home(home).dir().to_owned());
        Self {
            paths,
            written: store.into_iter().chain([paths.out_dir.clone()]).collect(),
            toolkit_dirs: selection.toolkit.as_ref().map_or(&[], |toolkit| toolkit.include_dirs()),
            files: BTreeSet::new(),
            trees: BTreeSet::new(),
            missing: BTreeSet::new(),
        }
    }

    /// Watches `dir` and all below it. Returns false if cargo's own output is in there.
    fn watch_tree(&mut self, dir: &Path) -> bool {
        if self.is_written(dir) || is_system(dir) {
            return true;
        }
        if !dir.exists() {
            self.watch_for(dir);
            return true;
        }
        // The target directory may be a link, and `build.build-dir` puts `OUT_DIR` outside it.
        let out_dir = self.paths.out_dir.canonicalize().unwrap_or_default();
        let holds_out_dir =
            |dir: &Path| dir.canonicalize().is_ok_and(|dir| out_dir.starts_with(dir));
        let is_target_dir = |entry: &PathBuf| {
            entry.join("CACHEDIR.TAG").exists() || (entry.is_symlink() && holds_out_dir(entry))
        };
        // One that is further down, or that cargo did not create, is known by a profile's lock.
        let is_cargos_lock = |file: &PathBuf| file.ends_with(".cargo-lock");
        let holds_output = holds_out_dir(dir)
            || layout::entries(dir).iter().any(is_target_dir)
            || files::walk(dir).is_ok_and(|files| files.iter().any(is_cargos_lock));
        self.trees.extend((!holds_output).then(|| dir.to_owned()));
        !holds_output
    }

    /// Watches what the compiles read, and the places where a new header would be found.
    fn watch_inputs(&mut self, inputs: &Inputs, flags: &Flags) {
        let searched =
            inputs.directories.iter().chain(&flags.include_dirs).chain(self.toolkit_dirs);
        let mut searched: BTreeSet<&Path> = searched.map(PathBuf::as_path).collect();
        for dir in &flags.include_dirs {
            if !self.watch_tree(dir) {
                // A new file here could hide any header that was found in a later directory.
                let names = inputs.files.iter().flat_map(|file| {
                    let dirs = file.ancestors().filter(|dir| searched.contains(dir));
                    dirs.filter_map(|dir| file.strip_prefix(dir).ok())
                });
                names.for_each(|name| self.watch_for(&dir.join(name)));
            }
            // Cargo sees that a link has moved only if it watches the link itself, as it must for
            // `current` in `current/include`.
            let is_link = |path: &&Path| path.is_symlink() && !self.paths.root.starts_with(path);
            if let Some(link) = dir.ancestors().skip(1).take(2).find(is_link) {
                self.watch_tree(link);
            }
        }
        let files = inputs.files.iter().chain(flags.option_files());
        let watched = Vec::from_iter(files.filter(|file| !self.is_written(file) && file.exists()));
        self.files.extend(watched.into_iter().cloned());
        // Saved images also depend on there being no file in some places.
        inputs.files.iter().filter(|file| !file.exists()).for_each(|file| self.watch_for(file));

        let HeaderLookups { paths, optional } = inputs.header_lookups(|dir| self.is_users(dir));
        paths.iter().for_each(|path| self.watch_for(path));
        searched.extend(
            inputs.files.iter().filter_map(|file| file.parent()).filter(|dir| self.is_users(dir)),
        );
        for dir in searched {
            optional.iter().for_each(|name| self.watch_for(&dir.join(name)));
        }
    }

    /// Watches for `path` to appear. If its directory is missing too, the topmost missing directory
    /// is watched instead.
    fn watch_for(&mut self, path: &Path) {
        let climbs = path.components().any(|part| part == std::path::Component::ParentDir);
        let is_covered = path.ancestors().any(|dir| self.trees.contains(dir));
        if climbs || !(is_covered || self.is_written(path)) {
            let missing = path.ancestors().take_while(|path| !path.exists()).last();
            self.missing.extend(missing.map(Path::to_owned));
        }
    }

    fn is_written(&self, path: &Path) -> bool {
        self.written.iter().any(|dir| path.starts_with(dir))
    }

    /// Whether `dir` belongs neither to the system nor to the toolkit.
    fn is_users(&self, dir: &Path) -> bool {
        let is_toolkits = self.toolkit_dirs.iter().any(|own| dir.starts_with(own));
        let is_stores = self.is_written(dir) && !dir.starts_with(&self.paths.out_dir);
        !(is_system(dir) || is_toolkits || is_stores)
    }

    fn directives(self) -> Result<Vec<Directive>> {
        let links = if self.missing.is_empty() { None } else { self.write_links()? };
        let watched = self.trees.iter().chain(&self.files).chain(&links);
        Ok(watched.map(|path| Directive::RerunIfChanged(self.paths.relative(path))).collect())
    }

    /// Makes the directory of dangling links, dated so that it does not count as a change itself.
    #[cfg(unix)]
    fn write_links(&self) -> Result<Option<PathBuf>> {
        use cuda_platform_select::Context;
        let dir = self.paths.watch_dir()?;
        for (number, path) in self.missing.iter().enumerate() {
            // This fails for text that is too long to be a path, and so names no header.
            let _ = std::os::unix::fs::symlink(path, dir.join(number.to_string()));
        }
        let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1);
        std::fs::File::open(&dir)
            .and_then(|dir| dir.set_modified(long_ago))
            .cannot("date", &dir)?;
        Ok(Some(dir))
    }

    /// Making a link takes a privilege on Windows.
    #[cfg(not(unix))]
    fn write_links(&self) -> Result<Option<PathBuf>> {
        Ok(None)
    }
}
