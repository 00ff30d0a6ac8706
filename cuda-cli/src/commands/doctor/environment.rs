//! Faults in the environment that our builds get past, and other programs may not.

use std::path::{Path, PathBuf};

use cuda_platform_build::Toolkit;
use cuda_platform_core::driver::{self, Depth, Fault, Probe};
use cuda_platform_core::list;
use cuda_platform_select::{
    Candidate, Defect, Features, FoundBy, Location, NAMING_VARIABLES, Name, Note, Provenance,
    Reason, Request, Topic,
};

use crate::project::build::Build;

const LIBRARY_PATH: &str = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
const USE_ENV: &str = "run other tools through `cargo cuda-platform exec`";

pub struct Warning {
    pub text: String,
    pub fix: Option<String>,
}

impl Warning {
    fn new(text: String, fix: impl Into<String>) -> Self {
        Self { text, fix: Some(fix.into()) }
    }
}

/// The faults found here, and then those of the build's `notes` that `doctor` does not cover.
pub fn warnings<'a>(
    build: &Build,
    request: &Request<'_>,
    toolkit: Option<&Toolkit>,
    notes: impl Iterator<Item = &'a Note>,
) -> Vec<Warning> {
    let listed = build.env.unwatched(LIBRARY_PATH).into_iter().flat_map(std::env::split_paths);
    let mut library_path: Vec<PathBuf> = Vec::new();
    for dir in listed.filter(|dir| dir.is_absolute()) {
        library_path.extend((!library_path.contains(&dir)).then_some(dir));
    }
    let mut warnings = stubs(&library_path, request);
    warnings.extend(overridden_variables(request));
    warnings.extend(other_toolkits(build, request, toolkit));
    warnings.extend(mixed_installs(request));
    warnings.extend(
        toolkit.iter().flat_map(|toolkit| other_libraries(&library_path, toolkit, request)),
    );

    let is_covered = |note: &&Note| {
        matches!(note.topic, Topic::IgnoredVariable | Topic::NoGpu | Topic::DriverProblem)
    };
    let rest = notes.filter(|note| !is_covered(note));
    warnings.extend(rest.map(|note| Warning { text: note.to_string(), fix: None }));
    warnings
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// The search for the driver stops at the first real one and never opens `libcuda.so`, but other
/// programs do, so every folder is looked at here.
fn stubs(library_path: &[PathBuf], request: &Request<'_>) -> Vec<Warning> {
    let probe = &request.probe;
    let is_stub = |file: PathBuf| {
        let was_asked = probe.driver.iter().any(|driver| is_same(&driver.path, &file))
            || probe.problems.iter().any(|problem| problem.fault.is_fatal());
        file.is_file()
            && !was_asked
            && probe_again(request, &file, Depth::Version)
                .problems
                .iter()
                .any(|problem| problem.fault == Fault::Stub)
    };
    let has_stubs = |dir: &&PathBuf| {
        dir.ends_with("stubs") && dir.is_dir()
            || [driver::FILE_NAME, "libcuda.so"].iter().any(|name| is_stub(dir.join(name)))
    };
    let on_path = library_path.iter().filter(has_stubs).map(|dir| {
        Warning::new(
            format!(
                "{LIBRARY_PATH} has a folder of stubs, on which programs fail with error 34: {}",
                dir.display()
            ),
            format!("take it off {LIBRARY_PATH}; a linker finds stubs through LIBRARY_PATH"),
        )
    });
    let elsewhere = probe.problems.iter().filter(|problem| {
        problem.fault == Fault::Stub
            && !library_path.iter().any(|dir| problem.path.starts_with(dir))
    });
    let elsewhere = elsewhere.map(|problem| {
        let path = problem.path.display();
        Warning::new(
            format!("the system's loader finds a stub in place of the driver: {path}"),
            "remove that file or its folder's line in /etc/ld.so.conf.d, and run `ldconfig`",
        )
    });
    on_path.chain(elsewhere).collect()
}

/// Variables that are set for one purpose with different values.
fn overridden_variables(request: &Request<'_>) -> Vec<Warning> {
    let conflict = |name: Name| {
        let winner = request.settings.provenance(name);
        let used = match &winner {
            Provenance::Variable(variable) => request.env.unwatched(variable),
            Provenance::File(_) => None,
            Provenance::Feature(..) | Provenance::Default => return None,
        };
        let differs = |variable: &&&str| {
            request.env.unwatched(variable).is_some_and(|value| Some(value) != used)
        };
        let losers: Vec<&&str> = name.other_variables().iter().filter(differs).collect();
        (!losers.is_empty()).then(|| {
            Warning::new(
                format!(
                    "`{name}` comes from {winner} and not from {}, which other tools go by",
                    list(losers)
                ),
                format!("unset what you do not mean, or {USE_ENV}"),
            )
        })
    };
    [Name::Archs, Name::HostCompiler].into_iter().filter_map(conflict).collect()
}

/// The install that other tools find through `found_by`, when no other variable comes first.
fn install(
    build: &Build,
    request: &Request<'_>,
    found_by: FoundBy,
) -> Option<(PathBuf, Candidate)> {
    let others: Vec<&str> =
        NAMING_VARIABLES.into_iter().filter(|name| found_by != FoundBy::Naming(name)).collect();
    let env = &build.env_without(&others);
    let mut request = Request { env, features: Features::default(), ..request.clone() };
    request.settings.root = None;
    Candidate::all_local(&request).into_iter().find_map(|candidate| match &candidate.location {
        Location::Local { root, found_by: way } if *way == found_by => {
            Some((root.clone(), candidate))
        }
        _ => None,
    })
}

/// The variables, and the nvcc on `PATH`, that lead other tools to another toolkit than `chosen`.
fn other_toolkits(build: &Build, request: &Request<'_>, chosen: Option<&Toolkit>) -> Vec<Warning> {
    let named = NAMING_VARIABLES.into_iter().filter(|name| build.env.unwatched(name).is_some());
    let ways =
        named.map(FoundBy::Naming).chain(build.env.which("nvcc").map(|_| FoundBy::Path("nvcc")));
    let conflict = |found_by: FoundBy| {
        let (root, found) = install(build, request, found_by)?;
        let fix = match found_by {
            FoundBy::Naming(name) => format!("unset {name}"),
            _ => "take its folder off PATH".to_owned(),
        };
        let Some(release) = found.release() else {
            let text = format!("{found_by} leads to {}, which {}", root.display(), found.defect?);
            return Some(Warning::new(text, fix));
        };
        let chosen = chosen.filter(|chosen| !is_same(chosen.root(), &root))?;
        let text = format!(
            "{found_by} leads other tools to CUDA {release} at {}, but the build uses {} ({})",
            root.display(),
            chosen.version().release,
            chosen.origin(),
        );
        Some(Warning::new(text, format!("{fix}, or {USE_ENV}")))
    };
    ways.filter_map(conflict).collect()
}

/// Installs that hold parts of several releases.
fn mixed_installs(request: &Request<'_>) -> Vec<Warning> {
    let mixed = |candidate: Candidate| match (candidate.location, candidate.defect?) {
        (Location::Local { root, .. }, Reason::Defect(why @ Defect::MixedReleases { .. })) => {
            let fix = "remove it, and install one release in a folder of its own";
            Some(Warning::new(format!("{} {why}", root.display()), fix))
        }
        _ => None,
    };
    Candidate::all_local(request).into_iter().filter_map(mixed).collect()
}

/// Folders in which the system's loader finds another copy of one of the toolkit's libraries.
fn other_libraries(
    library_path: &[PathBuf],
    toolkit: &Toolkit,
    request: &Request<'_>,
) -> Vec<Warning> {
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
            let text = format!(
                "{LIBRARY_PATH} has another install's {}, which may get mixed with the toolkit's \
                 libraries: {}",
                list(names),
                dir.display()
            );
            Warning::new(text, format!("take it off {LIBRARY_PATH}, or {USE_ENV}"))
        })
    };
    library_path.iter().filter_map(in_folder).collect()
}

/// Asks the driver `library` anew, as far as `depth`.
pub fn probe_again(request: &Request<'_>, library: &Path, depth: Depth) -> Probe {
    driver::probe_within(&[library.to_owned()], depth, request.settings.driver_timeout)
}
