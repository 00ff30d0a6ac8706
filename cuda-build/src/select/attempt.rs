//! Gathers the facts, lets `select` decide, and carries the decision out.
//!
//! Whether a channel delivers and a host compiler works shows only on trying. So the winner is
//! tried, a failure is recorded against it, and `select` decides again.

use cuda_platform_core::layout::Layout;
use cuda_platform_core::{Origin, digest};

use super::{Plan, Prospect, Supply, outcome, table};
use crate::host_compiler::{Compilers, HostCompiler};
use crate::inputs::request::Request;
use crate::managed::catalog::Channel;
use crate::managed::packages;
use crate::managed::store::{Bundle, Progress};
use crate::select::{Reason, Selection};
use crate::{ErrorKind, Result, Toolkit, toolkit};

/// After this many failures of one kind, the cause is the network or the machine and not the
/// release, and going through the whole catalog would only waste the user's time and bandwidth.
const PATIENCE: usize = 2;

/// Whether to act on the decision.
#[derive(Clone, Copy)]
enum Mode<'a> {
    Explain,
    Install(&'a dyn Fn(Progress<'_>)),
}

impl Request<'_> {
    /// The decision as far as it can be made without a download.
    pub fn plan(&self) -> Result<Plan> {
        self.decide(Mode::Explain, true)
    }

    /// Decides, and installs what the decision needs.
    pub fn resolve(&self, progress: &dyn Fn(Progress<'_>)) -> Result<Selection> {
        outcome::selection(self, &self.decide(Mode::Install(progress), self.settings.log)?)
    }

    /// Unless `thorough`, the catalog is not read when a local toolkit is sure to win.
    fn decide(&self, mode: Mode<'_>, thorough: bool) -> Result<Plan> {
        let mut plan = Plan::new(self);
        if plan.why_none.is_some() {
            return Ok(plan);
        }
        let compilers = Compilers::if_needed(self);
        let mut has_managed = self.settings.root.is_some();
        loop {
            plan.judge();
            if !has_managed && (thorough || !plan.local_is_unbeatable()) {
                plan.prospects.extend(packages::prospects(self)?);
                has_managed = true;
                continue;
            }
            let Some(index) = plan.winner_index() else { break };
            self.log(format_args!("trying {}", plan.prospects[index]));
            match self.attempt(&plan.prospects[index], compilers.as_ref(), mode)? {
                Ok((toolkit, compiler)) => {
                    plan.compiler_note = compiler
                        .as_ref()
                        .and_then(|compiler| compilers.as_ref()?.difference(compiler));
                    (plan.toolkit, plan.host_compiler) = (toolkit, compiler);
                    break;
                }
                Err(reason) => plan.fail(index, reason),
            }
        }
        if plan.host_compiler.is_none() {
            plan.host_compiler = compilers.and_then(|compilers| compilers.first().clone().ok());
        }
        if self.settings.log {
            table(&plan.rows()).iter().for_each(|line| self.log(format_args!("{line}")));
        }
        Ok(plan)
    }

    /// Gets the toolkit and a host compiler for it. The outer error ends the search; the inner one
    /// passes to the next candidate.
    #[allow(clippy::type_complexity)]
    fn attempt(
        &self,
        prospect: &Prospect,
        compilers: Option<&Compilers<'_>>,
        mode: Mode<'_>,
    ) -> Result<Result<(Option<Toolkit>, Option<HostCompiler>), Reason>> {
        let toolkit = match &prospect.supply {
            Supply::Local(found) => found.toolkit.clone(),
            Supply::Managed { bundle, version, .. } => {
                let dir = match (self.store().ok().and_then(|store| store.find(bundle)), mode) {
                    (Some(dir), _) => dir,
                    (None, mode) => {
                        let expected = match compilers
                            .map(|compilers| compilers.expect(version.release))
                            .transpose()
                        {
                            Ok(expected) => expected,
                            Err(why) => return Ok(Err(Reason::HostCompiler(why))),
                        };
                        let Mode::Install(progress) = mode else { return Ok(Ok((None, expected))) };
                        match self.install(bundle, progress) {
                            Err(error) if error.kind() == ErrorKind::Install => {
                                return Ok(Err(Reason::Install(error.summary())));
                            }
                            installed => installed?,
                        }
                    }
                };
                let layout = Layout::at(&dir, self.platform);
                match toolkit::release_of(&layout).filter(|found| *found != version.release) {
                    Some(found) => Err(format!("its packages turned out to hold CUDA {found}")),
                    None => toolkit::describe(&dir, layout, *version, Origin::Managed, self).map(
                        |toolkit| Toolkit {
                            identity: managed_identity(bundle, &toolkit),
                            ..toolkit
                        },
                    ),
                }
            }
        };
        Ok(toolkit.map_err(Reason::Incomplete).and_then(|toolkit| {
            let compiler = compilers
                .map(|compilers| compilers.prove(&toolkit))
                .transpose()
                .map_err(Reason::HostCompiler)?;
            Ok((Some(toolkit), compiler))
        }))
    }
}

/// The same for every folder made of this release, so that asking for one more library does not
/// recompile the kernels. The release fixes the other packages, except for standalone libraries.
fn managed_identity(bundle: &Bundle, toolkit: &Toolkit) -> String {
    let is_core = |name: &str| {
        ["nvcc", "nvvm", "crt", "cudart", "runtime", "cccl"].iter().any(|part| name.contains(part))
    };
    let core = bundle
        .packages
        .iter()
        .filter(|package| is_core(&package.name))
        .map(|package| package.sha256.clone());
    digest::of_parts(
        core.chain([format!(
            "{} {} {:?}",
            bundle.label, bundle.channel, toolkit.standalone_versions
        )]),
    )
}

impl Plan {
    /// Records that the candidate at `index` failed, and gives up on its like if that is a pattern.
    fn fail(&mut self, index: usize, reason: Reason) {
        self.prospects[index].candidate.defect = Some(reason);
        self.prospects[index].failed = true;
        let failures = |plan: &Self, counts: &dyn Fn(&Prospect, &Reason) -> bool| {
            plan.prospects
                .iter()
                .filter(|p| {
                    p.failed && p.candidate.defect.as_ref().is_some_and(|reason| counts(p, reason))
                })
                .count()
        };
        for channel in Channel::ALL {
            if failures(self, &|p, reason| {
                p.channel() == Some(channel) && matches!(reason, Reason::Install(_))
            }) >= PATIENCE
            {
                self.give_up(|p| p.channel() == Some(channel), "this channel failed twice");
            }
        }
        let after_install = |p: &Prospect, reason: &Reason| {
            let tested =
                matches!(reason, Reason::HostCompiler(why) if why.contains("test compile"));
            p.channel().is_some() && (tested || matches!(reason, Reason::Incomplete(_)))
        };
        if failures(self, &after_install) >= PATIENCE {
            self.give_up(|p| p.channel().is_some(), "two managed toolkits did not work here");
        }
    }

    fn give_up(&mut self, on: impl Fn(&Prospect) -> bool, because: &'static str) {
        for prospect in self
            .prospects
            .iter_mut()
            .filter(|prospect| on(prospect) && !prospect.candidate.is_present)
        {
            prospect.candidate.defect.get_or_insert(Reason::NotTried(because));
        }
    }
}
