//! The outcome of selection: all that a script needs in order to use the toolkit.

use std::path::PathBuf;

use cuda_platform_core::{Capability, Component, Gpu, Linkage, Origin, Release};

use crate::Toolkit;
use crate::cargo::directive::Directive;
use crate::host_compiler::HostCompiler;
use crate::inputs::archs::Target;
use crate::inputs::settings::Shown;

/// What one build decided. `cuda-platform-sys` forwards it to the scripts of its dependents.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub toolkit: Option<Toolkit>,
    /// Why there is no toolkit; empty if there is.
    pub why_none: String,
    /// What features asked for and what that needs, in load order.
    pub requested: Vec<Component>,
    /// The code that kernels are built as.
    pub targets: Vec<Target>,
    /// The GPUs on which kernels must load: those that `archs` lists, else the machine's.
    pub target_gpus: Vec<Capability>,
    /// The driver under which they must load: the `driver` setting, else the machine's.
    pub target_driver: Option<Release>,
    /// `version` is pinned and `driver` is not set, so code that will not load earns only a
    /// warning.
    pub lenient: bool,
    /// The build machine's driver, its library and its GPUs.
    pub driver: Option<Release>,
    pub driver_path: Option<PathBuf>,
    pub gpus: Vec<Gpu>,
    /// Present where nvcc was asked for.
    pub host_compiler: Option<HostCompiler>,
    /// `None` without a toolkit.
    pub cudart: Option<Linkage>,
    /// `None` where the user has no cache folder and did not name one.
    pub home: Option<PathBuf>,
    pub launcher: Option<PathBuf>,
    /// The most bytes that the kernel cache may hold.
    pub cache_limit: u64,
    pub log: bool,
    pub settings: Vec<Shown>,
    /// Warnings for the user.
    pub notes: Vec<String>,
    /// The files whose change or removal calls for a new selection.
    pub watched: Vec<PathBuf>,
}

/// The values of `cuda_at_least` run from this major on, with this many minors for a past major.
const OLDEST_MAJOR: u32 = 10;
const MINORS: u32 = 20;

impl Selection {
    /// `13.0`, or `none`.
    pub fn tag(&self) -> String {
        self.toolkit.as_ref().map_or("none".to_owned(), |toolkit| toolkit.release().to_string())
    }

    pub fn origin(&self) -> Origin {
        self.toolkit.as_ref().map_or(Origin::None, Toolkit::origin)
    }

    /// The variables and cfgs for the calling crate.
    pub fn cfgs(&self) -> Vec<Directive> {
        let names =
            cuda_platform_core::list(Component::all().map(|component| format!("\"{component}\"")));
        let mut directives = vec![
            Directive::Env("CUDA_PLATFORM_TAG", self.tag()),
            Directive::Env("CUDA_PLATFORM_ORIGIN", self.origin().to_string()),
            Directive::CheckCfg("cfg(cuda, cuda_local)".to_owned()),
            // Code may name a release that is newer than this crate, so any value is declared.
            Directive::CheckCfg("cfg(cuda_at_least, values(any()))".to_owned()),
            Directive::CheckCfg(format!("cfg(cuda_has, values({names}))")),
        ];
        let Some(toolkit) = &self.toolkit else { return directives };
        let mut cfgs = vec!["cuda".to_owned()];
        cfgs.extend((toolkit.origin == Origin::Local).then(|| "cuda_local".to_owned()));
        let Release { major: newest, minor: newest_minor } = toolkit.release();
        for major in OLDEST_MAJOR..=newest {
            let last = if major == newest { newest_minor } else { MINORS };
            cfgs.push(format!("cuda_at_least=\"{major}\""));
            cfgs.extend((0..=last).map(|minor| format!("cuda_at_least=\"{major}.{minor}\"")));
        }
        cfgs.extend(toolkit.components.iter().map(|component| format!("cuda_has=\"{component}\"")));
        directives.extend(cfgs.into_iter().map(Directive::Cfg));
        directives
    }
}
