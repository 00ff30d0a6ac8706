//! Turns a plan into the selection that scripts use, with its warnings and what to watch.

use std::path::PathBuf;

use cuda_platform_core::driver::{self, Fault};
use cuda_platform_core::{Capability, Component, Linkage, Origin, Tool, list};

use super::{Plan, Supply};
use crate::inputs::request::Request;
use crate::inputs::settings::{Name, Provenance};
use crate::managed::store::MARKER;
use crate::select::{Reason, Selection, Standing};
use crate::toolkit::FoundBy;
use crate::{Error, ErrorKind, Result, Toolkit};

pub fn selection(request: &Request<'_>, plan: &Plan) -> Result<Selection> {
    let settings = &request.settings;
    let mut selection = Selection {
        home: settings.home.clone(),
        cache_limit: settings.cache_limit,
        log: settings.log,
        settings: settings.shown(),
        notes: plan.notes(request),
        watched: settings
            .file
            .iter()
            .chain(&settings.catalog)
            .filter(|file| file.exists())
            .cloned()
            .collect(),
        ..Selection::default()
    };
    if let Some(why_none) = &plan.why_none {
        return Ok(Selection { why_none: why_none.clone(), ..selection });
    }
    let (Some((_, fit)), Some(toolkit), Some(wants)) = (plan.winner(), &plan.toolkit, &plan.wants)
    else {
        return Err(plan.refusal(request));
    };
    selection.watched.extend(watched(request, toolkit));
    selection
        .watched
        .extend(plan.host_compiler.as_ref().map(|compiler| driver::versioned_file(&compiler.path)));

    let is_served = |gpu: &Capability| fit.targets.iter().any(|target| target.code.runs_on(*gpu));
    let mut target_gpus: Vec<_> = request.target_gpus().into_iter().filter(is_served).collect();
    target_gpus.sort();
    target_gpus.dedup();
    // A list's PTX is for GPUs to come, unless it is all that the list has.
    if settings.archs.is_explicit() && fit.targets.iter().any(|target| target.code.is_cubin()) {
        target_gpus.retain(|gpu| {
            fit.targets.iter().any(|target| target.code.is_cubin() && target.code.runs_on(*gpu))
        });
    }
    let driver = request.probe().driver.as_ref();
    Ok(Selection {
        requested: request.components(toolkit.release()),
        targets: fit.targets.clone(),
        target_gpus,
        target_driver: wants.driver,
        lenient: wants.lenient,
        driver: driver.map(|driver| driver.version),
        driver_path: driver.map(|driver| driver.path.clone()),
        gpus: driver.map(|driver| driver.gpus.clone()).unwrap_or_default(),
        host_compiler: plan.host_compiler.clone(),
        cudart: Some(cudart(request, toolkit)?),
        launcher: launcher(request)?,
        toolkit: Some(toolkit.clone()),
        ..selection
    })
}

fn cudart(request: &Request<'_>, toolkit: &Toolkit) -> Result<Linkage> {
    let archive = request.platform.archive("cudart_static");
    match (request.settings.cudart, toolkit.layout.library_file(&archive)) {
        (Some(Linkage::Static), None) => Err(toolkit.lacks(&archive).hint(format!(
            "unset {}, or take the toolkit from a channel that has the file: \
             CUDA_PLATFORM_CHANNELS=conda,nvidia",
            request.settings.provenance(Name::Cudart)
        ))),
        (Some(linkage), _) => Ok(linkage),
        (None, Some(_)) => Ok(Linkage::Static),
        (None, None) => Ok(Linkage::Shared),
    }
}

fn launcher(request: &Request<'_>) -> Result<Option<PathBuf>> {
    let Some(name) =
        request.settings.launcher.as_ref().filter(|_| request.features.has(Component::Nvcc))
    else {
        return Ok(None);
    };
    request.env.which(name).map(Some).ok_or_else(|| {
        let from = request.settings.provenance(Name::Launcher);
        Error::new(
            ErrorKind::Setting,
            format!("the launcher `{}` (from {from}) was not found", name.display()),
        )
        .hint("install it, or unset the setting")
    })
}

/// Cargo notices a file only when it is newer than the last run or gone, and packages keep old
/// mtimes. So the files to watch are those with a version in their names, which an upgrade removes.
fn watched(request: &Request<'_>, toolkit: &Toolkit) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if toolkit.origin == Origin::Managed {
        files.push(toolkit.root.join(MARKER));
    } else {
        files.extend(toolkit.layout.header("cuda.h").into_iter().chain(toolkit.tool(Tool::Nvcc)));
        let requested = request.components(toolkit.release());
        let libraries =
            toolkit.libraries.iter().filter(|(component, _)| requested.contains(component));
        files.extend(libraries.map(|(_, file)| driver::versioned_file(file)));
    }
    if !request.ignores_machine() {
        let probe = request.probe();
        let tried = probe
            .problems
            .iter()
            .map(|problem| &problem.path)
            .chain(probe.driver.iter().map(|driver| &driver.path));
        files.extend(
            tried.filter(|path| path.is_absolute()).map(|path| driver::versioned_file(path)),
        );
        // Installing any library rewrites the loader's cache.
        files.extend(probe.driver.is_none().then(|| request.env.system().path("/etc/ld.so.cache")));
    }
    // A path that is missing would rerun the script on every build.
    files.retain(|file| file.exists());
    files
}

impl Plan {
    /// What the user should know about the choice.
    pub fn notes(&self, request: &Request<'_>) -> Vec<String> {
        let settings = &request.settings;
        let mut notes = settings.notes.clone();
        let (Some((winner, fit)), Some(wants)) = (self.winner(), &self.wants) else { return notes };
        let Some(release) = winner.candidate.version.map(|version| version.release) else {
            return notes;
        };
        let probe = request.probe();
        let compiles = request.features.has(Component::Nvcc);

        if !request.ignores_machine() {
            // With no GPU in sight the note on portable code says enough.
            let telling = probe
                .problems
                .iter()
                .filter(|problem| problem.fault != Fault::Status(driver::NO_DEVICE));
            notes.extend(telling.map(ToString::to_string));
        }
        let mut said_of_compiler = false;
        for prospect in &self.prospects {
            match (&prospect.supply, &prospect.verdict) {
                (Supply::Local(found), Err(reason))
                    if matches!(found.found_by, FoundBy::Naming(_)) =>
                {
                    notes.push(format!(
                        "{} names {prospect}, which was passed over: {reason}",
                        found.found_by
                    ));
                }
                (_, Err(Reason::HostCompiler(_)))
                    if std::mem::replace(&mut said_of_compiler, true) => {}
                (_, Err(reason)) if prospect.failed => {
                    notes.push(format!("CUDA {prospect} was passed over: {reason}"))
                }
                _ => {}
            }
        }
        match (fit.standing, wants.driver) {
            (Standing::NewerMinor, Some(driver)) => {
                notes.push(format!(
                    "CUDA {release} is newer than the driver ({driver}), so its cubins load and \
                     its PTX does not"
                ));
            }
            (Standing::ForAnotherMachine, Some(driver)) => {
                notes.push(format!(
                    "CUDA {release} is pinned, and will not run on this machine's driver \
                     ({driver})"
                ));
            }
            _ => {}
        }
        let codes = list(fit.targets.iter().map(|target| target.code));
        let mut gpus: Vec<_> = probe.driver.iter().flat_map(|driver| &driver.gpus).collect();
        gpus.dedup();
        for gpu in gpus {
            let is_served = fit.targets.iter().any(|target| target.code.runs_on(gpu.capability));
            match (is_served, winner.candidate.capabilities.contains(&gpu.capability)) {
                (false, _) if settings.archs.is_explicit() => notes.push(format!(
                    "{} asks for {codes}, which this machine's GPU ({gpu}) cannot run",
                    settings.provenance(Name::Archs)
                )),
                (false, _) => notes.push(format!(
                    "no toolkit serves all of this machine's GPUs, and CUDA {release} leaves out \
                     {gpu}"
                )),
                (true, false) => notes.push(format!(
                    "this machine's GPU ({gpu}) is newer than CUDA {release}, and gets compatible \
                     code: {codes}"
                )),
                (true, true) => {}
            }
        }
        let asked_for_native = settings.provenance(Name::Archs) != Provenance::Default;
        if settings.archs.is_native() && wants.gpus.is_empty() && (compiles || asked_for_native) {
            notes.push(format!(
                "no GPU was found, so kernels are built for {codes}; set CUDA_PLATFORM_ARCHS to \
                 choose"
            ));
        }
        notes.extend(self.compiler_note.clone());
        notes
    }
}
