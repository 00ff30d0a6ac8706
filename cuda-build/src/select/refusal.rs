//! The candidates as a short table, and the error for when none fits.

use std::collections::BTreeSet;

use cuda_platform_core::{Release, Version, list};

use super::{Plan, Prospect, Supply};
use crate::inputs::archs::Unreachable;
use crate::inputs::request::Request;
use crate::inputs::settings::{Name, Source};
use crate::managed::catalog::Channel;
use crate::select::Reason;
use crate::{Error, ErrorKind};

/// One local toolkit, or a run of managed releases that fared alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub subject: String,
    /// One line, or one for each channel where they differ.
    pub verdicts: Vec<String>,
    pub is_winner: bool,
}

/// Wider subjects, which are paths, do not push every other row to the right.
const WIDEST_SUBJECT: usize = 28;

/// The rows as aligned lines.
pub fn table(rows: &[Row]) -> Vec<String> {
    let width = rows
        .iter()
        .map(|row| row.subject.chars().count())
        .filter(|width| *width <= WIDEST_SUBJECT)
        .max()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for row in rows {
        let subjects = std::iter::once(row.subject.as_str()).chain(std::iter::repeat(""));
        lines.extend(
            subjects
                .zip(&row.verdicts)
                .map(|(subject, verdict)| format!("{subject:width$}  {verdict}")),
        );
    }
    lines
}

fn verdict(prospect: &Prospect) -> String {
    prospect.verdict.as_ref().map_or_else(Reason::to_string, |_| "chosen".to_owned())
}

/// What became of one release, over all channels.
fn verdicts_of_release(offers: &[Prospect]) -> Vec<String> {
    if let Some(channel) =
        offers.iter().find(|offer| offer.verdict.is_ok()).and_then(Prospect::channel)
    {
        return vec![format!("chosen, from {channel}")];
    }
    // A channel that lacks a part is beside the point where another has it.
    let is_lacking = |offer: &&Prospect| {
        !offer.failed && matches!(offer.verdict, Err(Reason::Incomplete(_) | Reason::Version(_)))
    };
    let mut telling: Vec<&Prospect> = offers.iter().filter(|offer| !is_lacking(offer)).collect();
    let fits =
        |offer: &&Prospect| matches!(offer.verdict, Err(Reason::Outranked | Reason::LocalFirst));
    if telling.is_empty() {
        telling = offers.iter().collect();
    } else if telling.iter().any(fits) {
        telling.retain(fits);
    }
    let line = |offer: &Prospect| match (&offer.verdict, offer.channel()) {
        (Err(Reason::Install(_) | Reason::NoClient(_) | Reason::NotTried(_)), Some(channel)) => {
            format!("{channel}: {}", verdict(offer))
        }
        _ => verdict(offer),
    };
    let mut lines: Vec<String> = telling.into_iter().map(line).collect();
    lines.dedup();
    lines
}

impl Plan {
    pub fn rows(&self) -> Vec<Row> {
        let (local, managed) =
            self.prospects.split_at(self.prospects.partition_point(|p| p.candidate.is_local));
        let release = |offer: &Prospect| offer.candidate.version.map(|version| version.release);
        let releases: Vec<(Release, Vec<String>, bool)> = managed
            .chunk_by(|a, b| release(a) == release(b))
            .filter_map(|offers| {
                Some((
                    release(&offers[0])?,
                    verdicts_of_release(offers),
                    offers.iter().any(|o| o.verdict.is_ok()),
                ))
            })
            .collect();
        let runs = releases.chunk_by(|a, b| a.1 == b.1).map(|run| {
            let (newest, verdicts, is_winner) = run[0].clone();
            let oldest = run[run.len() - 1].0;
            let span =
                if oldest == newest { newest.to_string() } else { format!("{oldest} to {newest}") };
            Row { subject: format!("{span} managed"), verdicts, is_winner }
        });
        let row = |p: &Prospect| Row {
            subject: p.to_string(),
            verdicts: vec![verdict(p)],
            is_winner: p.verdict.is_ok(),
        };
        local.iter().map(row).chain(runs).collect()
    }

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
        if request.settings.source == Source::Local
            && !self.prospects.iter().any(|prospect| prospect.candidate.is_local)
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
            .details(request.probe().problems.iter().map(|problem| format!("note: {problem}")))
            .details(request.settings.notes.iter().map(|note| format!("note: {note}")))
            .hint(self.hint(request))
    }

    /// The catalog's versions of one major, in order.
    fn managed_of(&self, major: Option<u32>) -> BTreeSet<Version> {
        let managed = self.prospects.iter().filter(|prospect| !prospect.candidate.is_local);
        let versions = managed.filter_map(|prospect| prospect.candidate.version);
        versions.filter(|version| Some(version.release.major) == major).collect()
    }

    /// The remedy for the candidate that came nearest to fitting.
    fn hint(&self, request: &Request<'_>) -> String {
        let settings = &request.settings;
        let lost = || {
            self.prospects
                .iter()
                .filter_map(|prospect| Some((prospect, prospect.verdict.as_ref().err()?)))
        };
        let nearness = |(prospect, reason): &(&Prospect, &Reason)| match reason {
            Reason::HostCompiler(_) => 0,
            Reason::Install(_) => 1,
            Reason::Offline(_) | Reason::NoClient(_) => 2,
            Reason::Source(Source::Local) => 3,
            Reason::Incomplete(_) if settings.root.is_some() || prospect.channel().is_some() => 4,
            Reason::NeedsCubin(..) => 5,
            Reason::Unreachable(_) => 6,
            Reason::NewerThanDriver(_) => 7,
            Reason::UnknownPatch(_) => 8,
            Reason::Version(_) => 9,
            _ => 10,
        };
        let Some((prospect, reason)) = lost().min_by_key(nearness) else {
            return format!(
                "no channel has packages for {}: set CUDA_PLATFORM_ROOT to a toolkit",
                request.platform
            );
        };
        let major = prospect
            .candidate
            .version
            .map(|version| format!(" {}.x", version.release.major))
            .unwrap_or_default();
        let or_root = format!("or set CUDA_PLATFORM_ROOT to a{major} toolkit");
        let from = |name| settings.provenance(name);
        match (reason, &prospect.supply) {
            (Reason::HostCompiler(why), _) if why.contains("glibc") => {
                "use CUDA 13.2 or later (CUDA_PLATFORM_COMPATIBILITY=minor allows it on any 13.x \
                 driver), or build in a container with an older glibc"
                    .to_owned()
            }
            (Reason::HostCompiler(_), _) if settings.host_compiler.is_some() => {
                format!(
                    "change or unset {}, which chose the host compiler",
                    from(Name::HostCompiler)
                )
            }
            (Reason::HostCompiler(_), _) => "install a C++ compiler that the toolkit accepts, or \
                                             name one in CUDA_PLATFORM_HOST_COMPILER"
                .to_owned(),
            (Reason::Install(_), _) => {
                format!("check the network and that client's configuration, {or_root}")
            }
            (Reason::Offline(_), _) => {
                format!("run `cargo cuda-platform fetch` while online, {or_root}")
            }
            (Reason::NoClient(_), Supply::Managed { bundle, .. }) => {
                let client = ["pip or uv", "micromamba", "curl and tar"][bundle.channel as usize];
                format!("install {client}, {or_root}")
            }
            (Reason::Source(_), _) => format!(
                "set CUDA_PLATFORM_ROOT to a toolkit, or allow a download with \
                 CUDA_PLATFORM_SOURCE=auto ({} forbids it)",
                from(Name::Source)
            ),
            (Reason::Incomplete(_), Supply::Local(found)) if found.version.is_none() => {
                format!(
                    "set {} to the folder that holds a toolkit's `include`, or unset it",
                    from(Name::Root)
                )
            }
            (Reason::Incomplete(_), Supply::Local(_)) => {
                format!("install what it lacks, or unset {}", from(Name::Root))
            }
            (Reason::Incomplete(_), _) if settings.channels.len() < Channel::ALL.len() => {
                let others =
                    Channel::ALL.iter().filter(|channel| !settings.channels.contains(channel));
                format!(
                    "allow another channel ({}) in {}, {or_root}",
                    list(others),
                    from(Name::Channels)
                )
            }
            (Reason::Incomplete(_), _) => format!(
                "allow another version, {or_root} that has {}",
                list(&request.features.components)
            ),
            (Reason::NeedsCubin(gpu, _), _) => {
                format!("ask for machine code with CUDA_PLATFORM_ARCHS={gpu}, or update the driver")
            }
            (Reason::Unreachable(Unreachable::Clash(_)), _) => {
                format!("remove one of the two from {}", from(Name::Archs))
            }
            (Reason::Unreachable(_), _) if settings.archs.is_explicit() => {
                format!("list architectures that one release can target in {}", from(Name::Archs))
            }
            (Reason::Unreachable(_), _) => "allow a toolkit that targets this GPU, or build for \
                                            others with CUDA_PLATFORM_ARCHS"
                .to_owned(),
            (Reason::NewerThanDriver(_), _) if settings.driver.is_some() => {
                format!("raise the driver in {}, or allow an older toolkit", from(Name::Driver))
            }
            (Reason::NewerThanDriver(_), _) => "update the driver, or build for another machine \
                                                by setting CUDA_PLATFORM_DRIVER to its CUDA \
                                                version"
                .to_owned(),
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
}

/// `driver 13.0; Tesla V100, sm_70`.
fn machine(request: &Request<'_>) -> String {
    let found = request.probe().driver.as_ref();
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
