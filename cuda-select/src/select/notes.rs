//! What the user should know about the choice.

use std::fmt;

use cuda_platform_core::driver::{self, Fault};
use cuda_platform_core::{Component, list};
use serde::{Deserialize, Serialize};

use super::rules::{DriverFit, Fit};
use super::{Candidate, Location, Plan, Reason};
use crate::host_compiler::Chosen;
use crate::inputs::request::Request;
use crate::inputs::settings::{Name, Provenance};
use crate::toolkit::{FoundBy, oldest_gpu};

/// A warning. It displays as its text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// What it is about.
    pub topic: Topic,
    /// The warning, with any hint.
    pub text: String,
}

/// What a note is about, so that a command which reports on that itself can leave the note out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topic {
    /// A setting is ignored or doubtful.
    Settings,
    /// A driver library did not answer as it should.
    DriverProblem,
    /// A variable such as `CUDA_HOME` names a toolkit that was not chosen.
    IgnoredVariable,
    /// A candidate won, and then failed when it was tried.
    FailedCandidate,
    /// The toolkit is newer than the driver.
    DriverVersion,
    /// One of the machine's GPUs gets no code, or another architecture's.
    GpuCoverage,
    /// The machine has no GPU to take the architectures from.
    NoGpu,
    /// The host compiler is not the one that the user would expect.
    HostCompiler,
}

impl Topic {
    fn note(self, text: impl ToString) -> Note {
        Note { topic: self, text: text.to_string() }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Plan {
    /// The warnings that go with this plan.
    pub fn notes(&self, request: &Request<'_>) -> Vec<Note> {
        let mut notes: Vec<Note> =
            request.settings.notes.iter().map(|text| Topic::Settings.note(text)).collect();
        let Some((winner, fit)) = self.winner() else { return notes };
        if !request.ignores_machine() {
            // A driver without a GPU is covered by the note on portable code.
            let problems = (request.probe.problems.iter())
                .filter(|problem| problem.fault != Fault::Status(driver::NO_DEVICE));
            notes.extend(problems.map(|problem| Topic::DriverProblem.note(problem)));
        }
        notes.extend(self.on_losers());
        notes.extend(winner.detours.iter().map(|text| Topic::FailedCandidate.note(text)));
        notes.extend(on_driver(request, fit));
        notes.extend(on_gpus(request, winner, fit));
        notes.extend(on_libraries(request, winner, fit));
        notes.extend(self.chosen_compiler.iter().flat_map(|chosen| on_compiler(request, chosen)));
        notes
    }

    /// The candidates that the user may have expected to win.
    fn on_losers(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        // One compiler is usually refused by many releases, which is worth saying only once.
        let mut compiler_was_named = false;
        for candidate in &self.candidates {
            let Err(reason) = &candidate.verdict else { continue };
            if let Location::Local { found_by: variable @ FoundBy::Naming(_), .. } =
                candidate.location
            {
                notes.push(Topic::IgnoredVariable.note(format_args!(
                    "{variable} names {candidate}, which was passed over: {reason}"
                )));
                continue;
            }
            let is_about_compiler = matches!(reason, Reason::HostCompiler(_));
            if candidate.failed && !(is_about_compiler && compiler_was_named) {
                let text = format!("CUDA {candidate} was passed over: {reason}");
                notes.push(Topic::FailedCandidate.note(text));
            }
            compiler_was_named |= is_about_compiler;
        }
        notes
    }
}

fn on_compiler(request: &Request<'_>, chosen: &Chosen) -> Vec<Note> {
    let Chosen { compiler, other, refused_flags, .. } = chosen;
    let mut notes = Vec::new();
    if let Some(other) = other.as_ref().filter(|_| request.settings.host_compiler.is_none()) {
        let place = match compiler.managed_dir {
            Some(_) => "managed".to_owned(),
            None => compiler.path.display().to_string(),
        };
        notes.push(format!(
            "nvcc uses {compiler} ({place}), and the rest of the build {other}; set \
             CUDA_PLATFORM_HOST_COMPILER to choose"
        ));
    }
    if !refused_flags.is_empty() {
        let flags = refused_flags.join(" ");
        notes.push(format!(
            "{compiler} does not accept {flags} from CXXFLAGS, so nvcc goes without"
        ));
    }
    notes.into_iter().map(|text| Topic::HostCompiler.note(text)).collect()
}

fn on_driver(request: &Request<'_>, fit: &Fit) -> Option<Note> {
    let (release, driver) = (fit.release, request.target_driver()?);
    let text = match fit.driver {
        DriverFit::Supported => return None,
        DriverFit::NewerMinor => format!(
            "CUDA {release} is newer than the driver ({driver}), so its cubins load and its PTX \
             does not"
        ),
        DriverFit::ForAnotherMachine => {
            format!(
                "CUDA {release} is pinned, and will not run on this machine's driver ({driver})"
            )
        }
    };
    Some(Topic::DriverVersion.note(text))
}

fn on_gpus(request: &Request<'_>, winner: &Candidate, fit: &Fit) -> Vec<Note> {
    let (archs, from) = (&request.settings.archs, request.settings.provenance(Name::Archs));
    let (release, codes) = (fit.release, list(fit.targets.iter().map(|target| target.code)));
    let mut gpus: Vec<_> = request.probe.driver.iter().flat_map(|driver| &driver.gpus).collect();
    gpus.dedup();
    let mut notes = Vec::new();
    for gpu in gpus {
        let text = match (
            fit.runs_on(gpu.capability),
            winner.capabilities.contains(&gpu.capability),
        ) {
            (true, true) => continue,
            (true, false) => format!(
                "this machine's GPU ({gpu}) is newer than CUDA {release}, and gets compatible \
                 code: {codes}"
            ),
            (false, _) if archs.is_explicit() => {
                format!("{from} asks for {codes}, which this machine's GPU ({gpu}) cannot run")
            }
            (false, _) => format!(
                "no toolkit serves all of this machine's GPUs, and CUDA {release} leaves out {gpu}"
            ),
        };
        notes.push(Topic::GpuCoverage.note(text));
    }
    let archs_matter = request.features.has(Component::Nvcc) || from != Provenance::Default;
    if archs.is_native() && request.machine_gpus().is_empty() && archs_matter {
        notes.push(Topic::NoGpu.note(format_args!(
            "no GPU was found, so kernels are built for {codes}; set CUDA_PLATFORM_ARCHS to choose"
        )));
    }
    notes
}

/// The GPUs that get kernels, and on which a library will not run.
fn on_libraries(request: &Request<'_>, winner: &Candidate, fit: &Fit) -> Vec<Note> {
    let release = fit.release;
    let boards = fit.unserved_boards(request.platform).map(|gpu| {
        format!(
            "kernels are built for {gpu}, but CUDA {release} for Arm servers does not run on that \
             Jetson; build for it separately"
        )
    });
    let oldest = request.oldest_gpu_with_code(release);
    let addons = winner.addons.iter().filter_map(|&(component, version)| {
        let (oldest, floor) = (oldest?, oldest_gpu(component, version)?);
        (oldest < floor && request.features.has(component)).then(|| {
            format!(
                "kernels are built from {oldest} on, but {component} {version} needs {floor}; use \
                 an older {component}, or leave those GPUs out of CUDA_PLATFORM_ARCHS"
            )
        })
    });
    boards.chain(addons).map(|text| Topic::GpuCoverage.note(text)).collect()
}
