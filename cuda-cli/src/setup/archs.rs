//! The architectures of crates that can be told only one, as those on cudaforge can.

use std::collections::BTreeSet;

use cuda_platform_core::{Arch, Capability, list};
use cuda_platform_select::{Name, Note, Provenance, Request, Target, Topic};

use crate::project::build::Build;
use crate::project::synced::Purpose;

/// Where such crates start when nothing says what to build for. They compile all their code with the
/// oldest architecture's features, and below this candle and its like leave out their bf16 kernels.
const DEFAULT_OLDEST: u32 = 80;

#[derive(Debug)]
pub struct SingleArch {
    /// The names of those crates in the graph.
    pub packages: BTreeSet<String>,
    /// What they are to be built as. They are told the oldest, and the front adds the others.
    pub targets: Vec<Target>,
    pub has_front: bool,
    pub is_for_bundle: bool,
    /// What all other code is built as.
    all: Vec<Target>,
    /// No GPU was found, and no setting names any.
    is_guess: bool,
}

fn capability(target: &Target) -> Capability {
    target.code.arch().capability
}

/// Whether cudaforge turns this architecture into its `a` form, whose code runs on no other GPU.
fn gets_suffix(target: &Target) -> bool {
    capability(target) >= Capability::new(9, 0)
}

impl SingleArch {
    pub fn new(build: &Build, request: &Request<'_>, all: &[Target]) -> Self {
        let is_guess = request.machine_gpus().is_empty()
            && request.settings.provenance(Name::Archs) == Provenance::Default;
        let is_recent = |target: &Target| capability(target) >= Capability::from_sm(DEFAULT_OLDEST);
        let mut targets = all.to_vec();
        if (is_guess || build.is_for_other_machines) && all.iter().any(is_recent) {
            targets.retain(is_recent);
        }
        // For this machine's own GPUs, a crate may as well use all that they have.
        let is_native =
            request.settings.provenance(Name::Archs) == Provenance::Default && !is_guess;
        if is_native
            && targets.iter().all(gets_suffix)
            && targets.iter().any(|it| it.code.is_cubin())
        {
            targets.retain(|target| target.code.is_cubin());
        }
        let is_for_bundle = build.purpose == Some(Purpose::Bundle);
        let packages = build.crates.iter().flat_map(|needs| &needs.single_arch).cloned().collect();
        Self {
            packages,
            targets,
            has_front: request.settings.front,
            is_for_bundle,
            all: all.to_vec(),
            is_guess,
        }
    }

    /// The one architecture that they are told.
    pub fn oldest(&self) -> Option<Arch> {
        self.targets.iter().map(|target| target.code.arch()).min()
    }

    /// `notes` and [ours](Self::note), which takes the place of the one on a machine with no GPU.
    pub fn added_to(&self, notes: &[Note]) -> Vec<String> {
        let ours = self.note();
        let kept = notes.iter().filter(|note| note.topic != Topic::NoGpu || ours.is_none());
        kept.map(ToString::to_string).chain(ours.clone()).collect()
    }

    /// What they are really built as, and which GPUs that leaves out; `None` if there are no such
    /// crates or they are built as asked.
    pub fn note(&self) -> Option<String> {
        let oldest = self.oldest().filter(|_| !self.packages.is_empty())?;
        let is_built = |gpu: Capability| match self.has_front {
            true => self.targets.iter().any(|target| capability(target) == gpu),
            false => gpu == oldest.capability,
        };
        let gpus: BTreeSet<Capability> = self.all.iter().map(capability).collect();
        let codes = |targets: &[Target]| list(targets.iter().map(|target| target.code));
        if gpus.len() < 2 {
            let lacks_ptx =
                !self.has_front || self.all.iter().all(gets_suffix) && !self.is_for_bundle;
            let has_ptx = self.all.iter().any(|target| !target.code.is_cubin());
            // Only a user who has named the architecture may be counting on newer GPUs.
            return (lacks_ptx && has_ptx && self.targets == self.all).then(|| {
                let packages = list(&self.packages);
                format!("the libraries of {packages} get no PTX outside of a bundle, and so do not run on newer GPUs")
            });
        }
        let built = if self.has_front { codes(&self.targets) } else { format!("sm_{oldest}") };
        let mut note = match self.is_guess {
            true => format!("no GPU was found, so kernels are built for {}", codes(&self.all)),
            false => format!("kernels are built for {}", codes(&self.all)),
        };
        let packages = list(&self.packages);
        note += &match built == codes(&self.all) {
            true => format!("; the PTX files of {packages} are for compute_{oldest} alone"),
            false => {
                format!("; those of {packages} get {built}, with PTX files for compute_{oldest}")
            }
        };
        let left_out: Vec<_> = gpus.into_iter().filter(|gpu| !is_built(*gpu)).collect();
        if !left_out.is_empty() {
            note += &format!(", which leaves out {}", list(left_out));
        }
        if self.is_guess {
            note += "; set CUDA_PLATFORM_ARCHS to choose";
        }
        Some(note)
    }
}
