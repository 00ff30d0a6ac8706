//! Faults in the environment that our builds get past, and other programs may not.

use std::path::{Path, PathBuf};

use cuda_platform_build::Toolkit;
use cuda_platform_build::internal::{
    Features, Found, FoundBy, NAMING_VARIABLES, Name, Provenance, Request, discover,
};
use cuda_platform_core::driver::{self, Depth, Fault};
use cuda_platform_core::list;

use crate::inputs::Build;

const LIBRARY_PATH: &str = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
const USE_ENV: &str = "run other tools through `cargo cuda-platform exec`";

/// Each warning with its hint, and then those of the build's `notes` that say something else.
pub fn warnings<'a>(
    build: &Build,
    request: &Request<'_>,
    toolkit: Option<&Toolkit>,
    notes: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    let listed = build.env.unwatched(LIBRARY_PATH).into_iter().flat_map(std::env::split_paths);
    let mut library_path: Vec<PathBuf> = Vec::new();
    for dir in listed.filter(|dir| dir.is_absolute()) {
        library_path.extend((!library_path.contains(&dir)).then_some(dir));
    }
    let mut warnings = stubs(&library_path, request);
    warnings.extend(overridden_variables(request));
    warnings.extend(other_toolkits(build, toolkit));
    warnings.extend(mixed_installs(request));
    warnings.extend(
        toolkit.iter().flat_map(|toolkit| other_libraries(&library_path, toolkit, request)),
    );

    let is_said = |note: &String| {
        let is_of_variable =
            NAMING_VARIABLES.iter().any(|name| note.starts_with(&format!("{name} names ")));
        is_of_variable
            || note.starts_with("no GPU was found")
            || request.probe().problems.iter().any(|problem| problem.to_string() == *note)
    };
    warnings.extend(notes.filter(|note| !is_said(note)).cloned());
    warnings
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// The search for the driver stops at the first real one and never opens `libcuda.so`, but other
/// programs do, so every folder is looked at here.
fn stubs(library_path: &[PathBuf], request: &Request<'_>) -> Vec<String> {
    let probe = request.probe();
    let is_stub = |file: PathBuf| {
        let was_asked = probe.driver.iter().any(|driver| is_same(&driver.path, &file))
            || probe.problems.iter().any(|problem| problem.fault.is_fatal());
        file.is_file()
            && !was_asked
            && driver::probe(&[file], Depth::Version)
                .problems
                .iter()
                .any(|problem| problem.fault == Fault::Stub)
    };
    let has_stubs = |dir: &&PathBuf| {
        dir.ends_with("stubs") && dir.is_dir()
            || [driver::FILE_NAME, "libcuda.so"].iter().any(|name| is_stub(dir.join(name)))
    };
    let on_path = library_path.iter().filter(has_stubs).map(|dir| {
        format!(
            "{LIBRARY_PATH} has a folder of stubs, on which programs fail with error 34: {}\n\
             hint: take it off {LIBRARY_PATH}; a linker finds stubs through LIBRARY_PATH",
            dir.display()
        )
    });
    let elsewhere = probe.problems.iter().filter(|problem| {
        problem.fault == Fault::Stub
            && !library_path.iter().any(|dir| problem.path.starts_with(dir))
    });
    let elsewhere = elsewhere.map(|problem| {
        format!(
            "the system's loader finds a stub in place of the driver: {}\n\
             hint: remove that file or its folder's line in /etc/ld.so.conf.d, and run `ldconfig`",
            problem.path.display()
        )
    });
    on_path.chain(elsewhere).collect()
}

/// Variables that are set for one purpose with different values.
fn overridden_variables(request: &Request<'_>) -> Vec<String> {
    let conflict = |name: Name| {
        let winner = request.settings.provenance(name);
        let used = match &winner {
            Provenance::Variable(variable) => request.env.unwatched(variable),
            Provenance::File(_) => None,
            Provenance::Feature(_) | Provenance::Default => return None,
        };
        let differs = |variable: &&&str| {
            request.env.unwatched(variable).is_some_and(|value| Some(value) != used)
        };
        let losers: Vec<&&str> = name.other_variables().iter().filter(differs).collect();
        (!losers.is_empty()).then(|| {
            format!(
                "`{name}` comes from {winner} and not from {}, which other tools go by\n\
                 hint: unset what you do not mean, or {USE_ENV}",
                list(losers)
            )
        })
    };
    [Name::Archs, Name::HostCompiler].into_iter().filter_map(conflict).collect()
}

/// The install that is found in the way of `found_by`, with no variable to go before it.
fn install(build: &Build, found_by: FoundBy) -> Option<Found> {
    let others: Vec<&str> =
        NAMING_VARIABLES.into_iter().filter(|name| found_by != FoundBy::Naming(name)).collect();
    let env = build.env_without(&others);
    let mut request = Request::new(&env, Features::default(), &build.target, &build.host).ok()?;
    request.settings.root = None;
    discover(&request).into_iter().find(|found| found.found_by == found_by)
}

/// The variables, and the nvcc on `PATH`, that lead other tools to another toolkit than `chosen`.
fn other_toolkits(build: &Build, chosen: Option<&Toolkit>) -> Vec<String> {
    let named = NAMING_VARIABLES.into_iter().filter(|name| build.env.unwatched(name).is_some());
    let ways =
        named.map(FoundBy::Naming).chain(build.env.which("nvcc").map(|_| FoundBy::Path("nvcc")));
    let conflict = |Found { root, found_by, version, toolkit }| {
        let fix = match found_by {
            FoundBy::Naming(name) => format!("unset {name}"),
            _ => "take its folder off PATH".to_owned(),
        };
        let Some(version) = version else {
            return Some(format!(
                "{found_by} leads to {}, which {}\nhint: {fix}",
                root.display(),
                toolkit.err()?
            ));
        };
        let chosen = chosen.filter(|chosen| !is_same(chosen.root(), &root))?;
        Some(format!(
            "{found_by} leads other tools to CUDA {} at {}, but the build uses {} ({})\n\
             hint: {fix}, or {USE_ENV}",
            version.release,
            root.display(),
            chosen.version().release,
            chosen.origin(),
        ))
    };
    ways.filter_map(|found_by| conflict(install(build, found_by)?)).collect()
}

/// Installs that hold parts of several releases.
fn mixed_installs(request: &Request<'_>) -> Vec<String> {
    let mixed = |found: Found| {
        let why = found.toolkit.err().filter(|why| why.starts_with("mixes releases"))?;
        Some(format!(
            "{} {why}\nhint: remove it, and install one release in a folder of its own",
            found.root.display()
        ))
    };
    discover(request).into_iter().filter_map(mixed).collect()
}

/// Folders in which the system's loader finds another copy of one of the toolkit's libraries.
fn other_libraries(
    library_path: &[PathBuf],
    toolkit: &Toolkit,
    request: &Request<'_>,
) -> Vec<String> {
    let components = request.components(toolkit.version().release);
    let ours: Vec<&Path> =
        components.into_iter().filter_map(|component| toolkit.library(component)).collect();
    let in_folder = |dir: &PathBuf| {
        let other = |file: &&Path| {
            let name = file.file_name()?;
            let first = library_path.iter().find(|dir| dir.join(name).is_file())?;
            (first == dir && !is_same(&dir.join(name), file)).then(|| name.display().to_string())
        };
        let names: Vec<String> = ours.iter().filter_map(other).collect();
        (!names.is_empty()).then(|| {
            format!(
                "{LIBRARY_PATH} has another install's {}, which may get mixed with the toolkit's \
                 libraries: {}\n\
                 hint: take it off {LIBRARY_PATH}, or {USE_ENV}",
                list(names),
                dir.display()
            )
        })
    };
    library_path.iter().filter_map(in_folder).collect()
}
