//! The options and files that decide a set's code, in words that are the same on every machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use cuda_platform_core::nvcc_args::{self, Opt};
use cuda_platform_nvcc::Inputs;
use cuda_platform_select::Context;

use super::manifest::{digest, plain_text};
use crate::Result;
use crate::kernels::describe::Description;
use crate::kernels::plan::paths::{Paths, is_system};
use crate::kernels::plan::set::{CheckedSet, Planned};

const OUT_DIR: &str = "$OUT_DIR";

/// One line for each thing that the build script or the user's variables ask for.
pub fn options(set: &CheckedSet<'_>, plan: &[Planned]) -> Vec<String> {
    // Naming each field makes a new one an error here.
    let Description {
        includes,
        defines,
        arch_defines,
        flags,
        archs,
        excluded_archs,
        minimums,
        relocatable,
        device_debug,
        strict_constexpr,
        instantiations,
        typed,
        // These decide only the sources.
        inputs: _,
        excluded: _,
        // Its default counts too, below.
        split_compile: _,
        // These do not change the code.
        prebuilt: _,
        signature_file: _,
        #[cfg(feature = "typed")]
            mappings: _,
    } = set.description;
    let paths = &set.paths;
    let with_value = |name: &str, value: &Option<String>| match value {
        Some(value) => format!("{name}={value}"),
        None => name.to_owned(),
    };
    let mut lines =
        Vec::from_iter(plan.iter().map(|it| format!("source {}", name(paths, &it.source.path))));
    lines.extend(
        includes.iter().map(|dir| format!("include {}", name(paths, &paths.absolute(dir)))),
    );
    lines.extend(defines.iter().map(|(name, value)| format!("define {}", with_value(name, value))));
    for (archs, name, value) in arch_defines {
        lines.push(format!("define_for {archs}: {}", with_value(name, value)));
    }
    lines.extend(flags.iter().map(|flag| format!("flag {flag}")));
    lines.extend(archs.iter().map(|list| format!("archs {list}")));
    lines.extend(excluded_archs.iter().map(|list| format!("exclude_archs {list}")));
    lines.extend(minimums.iter().map(|(pattern, arch)| format!("min_arch {pattern}: {arch}")));
    for (template, choices) in instantiations {
        let choices = Vec::from_iter(choices.iter().map(|list| list.join(" | ")));
        lines.push(format!("instantiate {template}<{}>", choices.join(", ")));
    }
    let switches = [
        (*relocatable, "relocatable"),
        (*device_debug, "device_debug"),
        (*strict_constexpr, "no relaxed_constexpr"),
        (!set.description.splits_front_end(), "no split_compile"),
        (*typed, "typed"),
    ];
    lines.extend(switches.iter().filter(|(is_on, _)| *is_on).map(|(_, name)| (*name).to_owned()));
    for variable in nvcc_args::VARIABLES {
        let text = set.env.get(variable).unwrap_or_default().to_string_lossy();
        // These are settings, which the choice of the images has followed.
        let is_setting = |arg: &nvcc_args::Arg| {
            matches!(arg.option, Opt::Arch | Opt::Code | Opt::Gencode | Opt::HostCompiler)
        };
        let words = nvcc_args::without(&nvcc_args::split_variable(&text), is_setting);
        lines.extend(words.iter().map(|word| format!("{word} in {variable}")));
    }
    let dirs = [(&paths.out_dir, OUT_DIR), (&paths.root, ".")];
    let anywhere = |line: &String| {
        dirs.iter()
            .fold(line.clone(), |line, (dir, name)| line.replace(&*dir.to_string_lossy(), name))
    };
    lines.iter().map(anywhere).collect()
}

/// The digest of each of the crate's files among `inputs`. A crate may keep headers beside its own
/// folder, so those count too.
pub fn files(
    set: &CheckedSet<'_>,
    plan: &[Planned],
    inputs: &Inputs,
) -> Result<BTreeMap<String, String>> {
    let is_source = |file: &PathBuf| plan.iter().any(|it| it.source.path == *file);
    let read = inputs.files.iter().chain(set.flags.option_files());
    let own = read.filter(|file| (is_source(file) || is_crates(set, file)) && file.is_file());
    own.map(|file| Ok((name(&set.paths, file), digest_of(file).cannot("read", file)?))).collect()
}

/// The places in the crate at which the preprocessor looked for a header and found none.
pub fn absent(set: &CheckedSet<'_>, inputs: &Inputs) -> BTreeSet<String> {
    let toolkit = set.selection.toolkit.iter().flat_map(|toolkit| toolkit.include_dirs());
    let searched = BTreeSet::from_iter(
        inputs.directories.iter().chain(&set.flags.include_dirs).chain(toolkit),
    );
    let lookups = inputs.header_lookups(|dir| is_crates(set, dir));
    let found = inputs
        .files
        .iter()
        .filter(|file| file.extension().is_none_or(|extension| extension != "cu"))
        .flat_map(|file| searched.iter().filter_map(move |dir| file.strip_prefix(dir).ok()));
    let names = BTreeSet::from_iter(found.chain(lookups.optional.iter().map(Path::new)));
    let hiding = set.flags.include_dirs.iter().flat_map(|dir| names.iter().map(|it| dir.join(it)));
    let own_dirs = inputs.files.iter().filter_map(|file| file.parent());
    let optional = (own_dirs.filter(|dir| is_crates(set, dir)))
        .flat_map(|dir| lookups.optional.iter().map(|name| dir.join(name)));
    let tried = lookups.paths.iter().cloned().chain(hiding).chain(optional);
    // One missing directory stands for all that could be in it.
    let topmost =
        |path: PathBuf| Some(path.ancestors().take_while(|it| !it.exists()).last()?.to_owned());
    tried
        .filter_map(topmost)
        .filter(|path| is_crates(set, path))
        .map(|it| name(&set.paths, &it))
        .collect()
}

pub fn digest_of(file: &Path) -> std::io::Result<String> {
    Ok(digest(&plain_text(&fs::read(file)?)))
}

/// Whether `path` is the crate's own: in it, near it, in a folder that it names, or written by its
/// build script.
fn is_crates(set: &CheckedSet<'_>, path: &Path) -> bool {
    let (paths, selection, path) = (&set.paths, set.selection, &lexical(path));
    if let Ok(rest) = path.strip_prefix(&paths.out_dir) {
        // What we write there follows from the options.
        return !rest.to_string_lossy().starts_with("cuda-platform-");
    }
    let toolkit = selection.toolkit.iter().flat_map(|toolkit| toolkit.include_dirs());
    let near = paths.root.ancestors().take(3).filter(|dir| dir.parent().is_some());
    let named = set.flags.include_dirs.iter().map(PathBuf::as_path);
    !is_system(path)
        && !toolkit.chain(&selection.home).any(|dir| path.starts_with(lexical(dir)))
        && near.chain(named).any(|dir| path.starts_with(lexical(dir)))
}

/// `path` from the crate's folder or from `OUT_DIR`, with `/` between its parts.
fn name(paths: &Paths, path: &Path) -> String {
    let (path, root) = (lexical(path), lexical(&paths.root));
    let (start, rest) = match path.strip_prefix(&paths.out_dir) {
        Ok(rest) => (vec![OUT_DIR], rest),
        Err(_) => {
            let mut shared = root.ancestors().enumerate();
            let found =
                shared.find_map(|(up, dir)| Some((vec![".."; up], path.strip_prefix(dir).ok()?)));
            found.unwrap_or((Vec::new(), &path))
        }
    };
    let parts =
        start.into_iter().map(Into::into).chain(rest.iter().map(|part| part.to_string_lossy()));
    Vec::from_iter(parts).join("/")
}

/// The path that [`name`] gave `name`.
pub fn path(paths: &Paths, name: &str) -> PathBuf {
    match Path::new(name).strip_prefix(OUT_DIR) {
        Ok(rest) => paths.out_dir.join(rest),
        Err(_) => lexical(&paths.root.join(name)),
    }
}

/// `path` without `..` in it.
fn lexical(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}
