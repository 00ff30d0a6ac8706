//! Every candidate of one build, with its verdict.

use std::fmt;

use cuda_platform_core::{Capability, Version};

use crate::Toolkit;
use crate::host_compiler::HostCompiler;
use crate::inputs::request::Request;
use crate::inputs::settings::{Name, Source};
use crate::managed::catalog::Channel;
use crate::managed::store::Bundle;
use crate::select::{self, Candidate, Fit, Reason, Standing, Wants};
use crate::toolkit::{self, Found};

/// How a candidate would be had.
#[derive(Clone, Debug)]
pub enum Supply {
    Local(Box<Found>),
    Managed {
        version: Version,
        bundle: Bundle,
        /// The bytes to download; `None` if it is in the store.
        download: Option<u64>,
    },
}

/// A candidate. It displays as `13.0 at /usr/local/cuda` or `13.0 from pip`.
#[derive(Clone, Debug)]
pub struct Prospect {
    pub supply: Supply,
    pub candidate: Candidate,
    pub verdict: Result<Fit, Reason>,
    /// It was the winner until it was tried.
    pub failed: bool,
}

impl Prospect {
    pub(crate) fn new(supply: Supply, candidate: Candidate) -> Self {
        Self { supply, candidate, verdict: Err(Reason::Outranked), failed: false }
    }

    fn local(found: Found) -> Self {
        let by_table = || {
            found
                .version
                .map(|version| Capability::targeted_by(version.release))
                .unwrap_or_default()
        };
        let candidate = Candidate {
            version: found.version,
            is_local: true,
            is_present: true,
            capabilities: found
                .toolkit
                .as_ref()
                .map_or_else(|_| by_table(), |toolkit| toolkit.capabilities.clone()),
            defect: found.toolkit.as_ref().err().cloned().map(Reason::Incomplete),
        };
        Self::new(Supply::Local(Box::new(found)), candidate)
    }

    pub fn channel(&self) -> Option<Channel> {
        match &self.supply {
            Supply::Local(_) => None,
            Supply::Managed { bundle, .. } => Some(bundle.channel),
        }
    }
}

impl fmt::Display for Prospect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.supply {
            Supply::Local(found) => match found.version {
                Some(version) => write!(f, "{} at {}", version.release, found.root.display()),
                None => found.root.display().fmt(f),
            },
            Supply::Managed { version, bundle, .. } => {
                write!(f, "{} from {}", version.release, bundle.channel)
            }
        }
    }
}

/// The decision, with the reason that each candidate lost.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Set if the build is to have no CUDA, in which case the rest is empty.
    pub why_none: Option<String>,
    pub wants: Option<Wants>,
    /// Local candidates in the order of the search, then managed ones, newest first.
    pub prospects: Vec<Prospect>,
    /// The winner's toolkit, unless it is yet to be installed.
    pub toolkit: Option<Toolkit>,
    /// The winner's compiler; without a winner, the one that was tried first.
    pub host_compiler: Option<HostCompiler>,
    pub(super) compiler_note: Option<String>,
}

impl Plan {
    pub(super) fn new(request: &Request<'_>) -> Self {
        let why_none = if request.settings.source == Source::None {
            Some(format!(
                "{} asks for a build without CUDA",
                request.settings.provenance(Name::Source)
            ))
        } else {
            (!request.is_supported)
                .then(|| format!("CUDA does not exist for {}", request.target_triple))
        };
        let wants = why_none.is_none().then(|| request.wants());
        let found = if wants.is_some() { toolkit::discover(request) } else { Vec::new() };
        let prospects = found.into_iter().map(Prospect::local).collect();
        Self { why_none, wants, prospects, toolkit: None, host_compiler: None, compiler_note: None }
    }

    pub(super) fn judge(&mut self) {
        let Some(wants) = &self.wants else { return };
        let candidates: Vec<Candidate> =
            self.prospects.iter().map(|prospect| prospect.candidate.clone()).collect();
        for (prospect, verdict) in self.prospects.iter_mut().zip(select::select(wants, &candidates))
        {
            prospect.verdict = verdict;
        }
    }

    pub(super) fn winner_index(&self) -> Option<usize> {
        self.prospects.iter().position(|prospect| prospect.verdict.is_ok())
    }

    pub fn winner(&self) -> Option<(&Prospect, &Fit)> {
        self.prospects.iter().find_map(|prospect| Some((prospect, prospect.verdict.as_ref().ok()?)))
    }

    /// Whether the winner is local, is supported by the driver and targets every GPU.
    pub(super) fn local_is_unbeatable(&self) -> bool {
        self.winner().zip(self.wants.as_ref()).is_some_and(|((winner, fit), wants)| {
            fit.standing == Standing::Supported
                && wants.gpus.iter().all(|gpu| winner.candidate.capabilities.contains(gpu))
        })
    }
}
