//! The cfgs and variables that tell the calling crate which toolkit was chosen.

use cuda_platform_core::{Component, Origin, Release};
use cuda_platform_select::Selection;

use super::directive::Directive;

/// `cuda_at_least` is set for every release from this major on.
const OLDEST_MAJOR: u32 = 10;
/// How many minors it is set for in each major before the toolkit's. No major has had that many.
const MINORS: u32 = 20;

/// The variables and cfgs for the calling crate.
pub fn directives(selection: &Selection) -> Vec<Directive> {
    let mut directives = vec![
        Directive::Env("CUDA_PLATFORM_TAG", selection.tag()),
        Directive::Env("CUDA_PLATFORM_ORIGIN", selection.origin().to_string()),
    ];
    directives.extend(declarations());
    let Some(toolkit) = &selection.toolkit else { return directives };
    let mut cfgs = vec!["cuda".to_owned()];
    cfgs.extend((toolkit.origin() == Origin::Local).then(|| "cuda_local".to_owned()));
    let Release { major: newest, minor: newest_minor } = toolkit.release();
    for major in OLDEST_MAJOR..=newest {
        let last = if major == newest { newest_minor } else { MINORS };
        cfgs.push(format!("cuda_at_least=\"{major}\""));
        cfgs.extend((0..=last).map(|minor| format!("cuda_at_least=\"{major}.{minor}\"")));
    }
    cfgs.extend(toolkit.components().iter().map(|component| format!("cuda_has=\"{component}\"")));
    directives.extend(cfgs.into_iter().map(Directive::Cfg));
    directives
}

/// Those for a crate that has its kernels without a toolkit.
#[cfg(feature = "kernels")]
pub fn for_saved_images() -> impl Iterator<Item = Directive> {
    declarations().into_iter().chain([Directive::Cfg("cuda".to_owned())])
}

fn declarations() -> [Directive; 3] {
    let names =
        cuda_platform_core::list(Component::all().map(|component| format!("\"{component}\"")));
    [
        Directive::CheckCfg("cfg(cuda, cuda_local)".to_owned()),
        // Code may name a release that is newer than this crate, so any value is declared.
        Directive::CheckCfg("cfg(cuda_at_least, values(any()))".to_owned()),
        Directive::CheckCfg(format!("cfg(cuda_has, values({names}))")),
    ]
}
