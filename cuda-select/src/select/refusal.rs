//! The error for when no candidate fits, and its remedy.

use std::collections::BTreeSet;

use cuda_platform_core::{Version, list};

use super::report::{Row, table};
use super::{Candidate, Plan, Reason};
use crate::host_compiler::{NoManagedGcc, Rejection, Rejections};
use crate::inputs::archs::{ArchSupport, Untargetable};
use crate::inputs::request::Request;
use crate::inputs::settings::{Channel, Name, Provenance, ToolkitSource};
use crate::managed::installer::Unavailable;
use crate::managed::supplement::{Obstacle, Unobtainable};
use crate::toolkit::Defect;
use crate::{Error, ErrorKind};

impl Plan {
    /// The error for a plan without a winner.
    pub fn refusal(&self, request: &Request<'_>) -> Error {
        let headline = match &request.settings.root {
            Some(root) => format!(
                "the toolkit that {} names, {}, cannot be used",
                request.settings.provenance(Name::Root),
                root.display()
            ),
            None if request.is_cross() => {
                format!("no CUDA toolkit fits a build for {}", request.target_triple)
            }
            None => "no CUDA toolkit fits this machine".to_owned(),
        };
        let mut rows = self.rows();
        if request.settings.source == ToolkitSource::Local
            && !self.candidates.iter().any(Candidate::is_local)
        {
            rows.insert(
                0,
                Row {
                    subject: "local".to_owned(),
                    verdicts: vec!["none was found".to_owned()],
                    is_winner: false,
                },
            );
        }
        Error::new(ErrorKind::NoToolkit, format!("{headline} ({})", machine(request)))
            .details(table(&rows))
            .details(request.limits.iter().map(|limit| format!("note: {limit}")))
            .details(request.probe.problems.iter().map(|problem| format!("note: {problem}")))
            .details(unknown_crate(request))
            .details(request.settings.notes.iter().map(|note| format!("note: {note}")))
            .hint(self.hint(request))
    }

    /// The catalog's versions of one major, in order.
    fn managed_of(&self, major: Option<u32>) -> BTreeSet<Version> {
        let managed = self.candidates.iter().filter(|candidate| !candidate.is_local());
        let versions = managed.filter_map(|candidate| candidate.version);
        versions.filter(|version| Some(version.release.major) == major).collect()
    }

    /// Whether the remedy for this plan without a winner is to go online.
    pub fn lacks_only_network(&self, request: &Request<'_>) -> bool {
        let why = match self.nearest_miss(request) {
            Some((_, Reason::Unavailable(why))) => why,
            Some((
                _,
                Reason::Unobtainable(Unobtainable { obstacle: Obstacle::Unavailable(why), .. }),
            )) => why,
            Some((_, Reason::HostCompiler(rejections))) => match rejections.of_managed() {
                Some(NoManagedGcc::Unavailable(why)) => why,
                _ => return false,
            },
            _ => return false,
        };
        matches!(why, Unavailable::Offline(_))
    }

    /// The loser whose reason is the easiest to remedy.
    fn nearest_miss(&self, request: &Request<'_>) -> Option<(&Candidate, &Reason)> {
        let losers = (self.candidates.iter())
            .filter_map(|candidate| Some((candidate, candidate.verdict.as_ref().err()?)));
        losers.min_by_key(|(candidate, reason)| match reason {
            Reason::HostCompiler(_) => 0,
            Reason::Defect(Defect::NvccFails(_)) if !candidate.is_local() => 0,
            Reason::Install(_) | Reason::Unobtainable(_) => 1,
            Reason::Unavailable(_) => 2,
            Reason::Source(source) if source.forbids_downloads() => 3,
            Reason::NotPackaged(..) => 4,
            Reason::Defect(_) if request.settings.root.is_some() || !candidate.is_local() => 4,
            Reason::NeedsCubin(..) => 5,
            Reason::Untargetable(_) => 6,
            Reason::NewerThanDriver(_) => 7,
            Reason::CrateLimit(_) => 8,
            Reason::UnknownPatch(_) => 9,
            Reason::Version(_) => 10,
            _ => 11,
        })
    }

    fn hint(&self, request: &Request<'_>) -> String {
        let settings = &request.settings;
        let Some((candidate, reason)) = self.nearest_miss(request) else {
            return format!(
                "no channel has packages for {}: set CUDA_PLATFORM_ROOT to a toolkit",
                request.platform
            );
        };
        let major =
            candidate.release().map(|release| format!(" {}.x", release.major)).unwrap_or_default();
        let or_root = format!("or set CUDA_PLATFORM_ROOT to a{major} toolkit");
        let from = |name| settings.provenance(name);
        match (reason, candidate.channel()) {
            (Reason::HostCompiler(rejections), _) => compiler_hint(rejections, request),
            (Reason::Install(_), _) => {
                format!("correct what that client reports, {or_root}")
            }
            (Reason::Unavailable(Unavailable::Offline(_)), _) => {
                format!("run `cargo cuda-platform fetch` while online, {or_root}")
            }
            (Reason::Unavailable(Unavailable::NoClient(_)), Some(channel)) => {
                let client = match channel {
                    Channel::Pip => "pip or uv",
                    Channel::Conda => "micromamba",
                    Channel::Nvidia => "curl and tar",
                };
                format!("install {client}, {or_root}")
            }
            (Reason::Unobtainable(what), _) => what.hint(request),
            (Reason::Source(_), _) => format!(
                "set CUDA_PLATFORM_ROOT to a toolkit, or allow a download with \
                 CUDA_PLATFORM_SOURCE=auto ({} forbids it)",
                from(Name::Source)
            ),
            (Reason::Defect(_), None) if candidate.version.is_none() => {
                format!(
                    "set {} to the folder that holds a toolkit's `include`, or unset it",
                    from(Name::Root)
                )
            }
            (Reason::Defect(_), None) => {
                format!("install what it lacks, or unset {}", from(Name::Root))
            }
            // Its files are those that the catalog pins, so the fault is not the channel's.
            (Reason::Defect(Defect::NvccFails(_)), Some(_)) => format!(
                "let this machine run programs that are built for glibc (on NixOS, with nix-ld), {or_root}"
            ),
            (Reason::Defect(_) | Reason::NotPackaged(..), _)
                if settings.channels.len() < Channel::ALL.len() =>
            {
                let others =
                    Channel::ALL.iter().filter(|channel| !settings.channels.contains(channel));
                format!(
                    "allow another channel ({}) in {}, {or_root}",
                    list(others),
                    from(Name::Channels)
                )
            }
            (Reason::Defect(_) | Reason::NotPackaged(..), _) => format!(
                "allow another version, {or_root} that has {}",
                list(&request.features.components)
            ),
            (Reason::NeedsCubin(gpu, _), _) => {
                format!("ask for machine code with CUDA_PLATFORM_ARCHS={gpu}, or update the driver")
            }
            (Reason::Untargetable(Untargetable::Clash(_)), _) => {
                format!("remove one of the two from {}", from(Name::Archs))
            }
            (Reason::Untargetable(_), _) if settings.archs.is_explicit() => {
                self.archs_hint(request)
            }
            (Reason::Untargetable(_), _) => "allow a toolkit that targets this GPU, or build for \
                                            others with CUDA_PLATFORM_ARCHS"
                .to_owned(),
            (Reason::NewerThanDriver(_), _) if settings.driver.is_some() => {
                format!("raise the driver in {}, or allow an older toolkit", from(Name::Driver))
            }
            (Reason::NewerThanDriver(_), _) => "update the driver, or build for another machine \
                                                by setting CUDA_PLATFORM_DRIVER to its CUDA \
                                                version"
                .to_owned(),
            (Reason::CrateLimit(_), _) if settings.version.is_some() => {
                format!(
                    "change the version in {} to one that every crate accepts",
                    from(Name::Version)
                )
            }
            (Reason::CrateLimit(limit), _) => format!(
                "use another version of {} or of the other crates, or correct its limit under \
                 `[crates]` in cuda-platform.toml",
                limit.package
            ),
            (Reason::UnknownPatch(_), _) => {
                format!("leave the patch out of the version in {}", from(Name::Version))
            }
            (Reason::Version(pin), _) if !self.managed_of(pin.major()).is_empty() => format!(
                "change the version in {}; the catalog has {}",
                from(Name::Version),
                list(self.managed_of(pin.major()))
            ),
            _ => format!(
                "change the version in {}; `cargo cuda-platform list` shows what there is",
                from(Name::Version)
            ),
        }
    }

    /// The list of architectures may be right, and the releases that target it ruled out.
    fn archs_hint(&self, request: &Request<'_>) -> String {
        let settings = &request.settings;
        let from = |name| settings.provenance(name);
        let way_to = |candidate: &Candidate| {
            let (release, capabilities) = (candidate.release()?, &candidate.capabilities);
            let toolkit = ArchSupport { release, capabilities, platform: request.platform };
            settings.archs.resolve(toolkit, &[]).ok()?;
            Some(match candidate.verdict.as_ref().err()? {
                Reason::Version(_) => format!("change the version in {}", from(Name::Version)),
                Reason::CrateLimit(limit) => format!("use another version of {}", limit.package),
                Reason::NewerThanDriver(_) if settings.driver.is_some() => {
                    format!("raise the driver in {}", from(Name::Driver))
                }
                Reason::NewerThanDriver(_) => "update the driver".to_owned(),
                _ => return None,
            })
        };
        match self.candidates.iter().find_map(way_to) {
            Some(way) => format!("{way}, or list other architectures in {}", from(Name::Archs)),
            None => {
                format!("list architectures that one release can target in {}", from(Name::Archs))
            }
        }
    }
}

fn compiler_hint(rejections: &Rejections, request: &Request<'_>) -> String {
    let is_set = request.settings.host_compiler.is_some();
    let from = request.settings.provenance(Name::HostCompiler);
    let own = match &rejections.first {
        Rejection::GlibcClash(_) => "use CUDA 13.2 or later (CUDA_PLATFORM_COMPATIBILITY=minor \
                                     allows it on any 13.x driver)"
            .to_owned(),
        _ if is_set => format!("change or unset {from}, which chose the host compiler"),
        _ => "install a C++ compiler that the toolkit accepts, or name one in \
              CUDA_PLATFORM_HOST_COMPILER"
            .to_owned(),
    };
    let managed = match rejections.of_managed() {
        Some(NoManagedGcc::Unavailable(Unavailable::NoClient(_))) => {
            "put micromamba on PATH (it is one file; see mamba.readthedocs.io/en/latest/installation), \
             and a gcc that works is downloaded"
        }
        Some(NoManagedGcc::Unavailable(Unavailable::Offline(_))) => {
            "run `cargo cuda-platform fetch` while online"
        }
        Some(NoManagedGcc::Source(_)) => "allow the managed gcc with CUDA_PLATFORM_SOURCE=auto",
        Some(NoManagedGcc::Channel(_)) => "add conda to `channels`",
        Some(NoManagedGcc::Failed(_)) => "correct what the conda client reports",
        None if is_set && matches!(rejections.first, Rejection::GlibcClash(_)) => {
            return format!("{own}, or set CUDA_PLATFORM_HOST_COMPILER=managed");
        }
        Some(NoManagedGcc::Platform) | None => return own,
    };
    format!("{managed}; or {own}")
}

/// Any crate of a build can turn a feature on, and cargo does not tell a build script which did.
fn unknown_crate(request: &Request<'_>) -> Option<String> {
    let Provenance::Feature(name, crates) = request.settings.provenance(Name::Source) else {
        return None;
    };
    crates.is_empty().then(|| {
        format!(
            "note: a crate of this build turns on `{name}`; `cargo cuda-platform explain` or \
             `cargo tree -e features -i cuda-platform-build` shows which"
        )
    })
}

/// The machine in a few words, such as `driver 13.0; Tesla V100, sm_70`.
fn machine(request: &Request<'_>) -> String {
    let found = request.probe.driver.as_ref();
    let mut parts = vec![match (request.settings.driver, found) {
        (Some(driver), _) => {
            format!("driver {driver}, from {}", request.settings.provenance(Name::Driver))
        }
        (None, Some(driver)) => format!("driver {}", driver.version),
        (None, None) => "no driver".to_owned(),
    }];
    parts.extend(found.iter().flat_map(|driver| &driver.gpus).map(ToString::to_string));
    parts.dedup();
    parts.join("; ")
}
