//! `fetch`: installs now what a build would install.

use cuda_platform_build::Result;
use cuda_platform_select::{Installer, Libclang, Name, Provenance};

use crate::project::build::{self, Build};
use crate::project::options::BuildOptions;
use crate::setup::SingleArch;
use crate::terminal::{progress, ui};

pub fn run(options: &BuildOptions) -> Result<()> {
    for mut build in Build::all(options)? {
        build.follow_cargo_offline();
        let mut request = build.request()?;
        // A project that sets `offline` in its file has no other way to get its toolkit.
        if matches!(request.settings.provenance(Name::Offline), Provenance::File(_)) {
            let by_cargo =
                build.env.unwatched(build::CARGO_OFFLINE).and_then(|value| value.to_str());
            request.settings.offline &=
                by_cargo.and_then(cuda_platform_core::parse_switch) == Some(true);
        }
        let selection = build::install(&request)?;
        let single_arch = SingleArch::new(&build, &request, &selection.targets);
        single_arch.added_to(&selection.notes).iter().for_each(ui::warning);
        let Some(toolkit) = &selection.toolkit else {
            ui::result(format_args!("Nothing to fetch: {}", selection.why_none))?;
            continue;
        };
        let (version, origin, root) =
            (toolkit.version(), toolkit.origin(), toolkit.root().display());
        ui::result(format_args!("CUDA {version} ({origin}) is ready at {root}"))?;
        if let Some(compiler) = selection.host_compiler.filter(|it| it.managed_dir.is_some()) {
            ui::result(format_args!("{compiler} is ready at {}", compiler.path.display()))?;
        }
        if request.features.bindings {
            let file = Libclang::obtain(&Installer::of(&request), &progress::reporter())?;
            ui::result(format_args!("libclang is ready at {}", file.display()))?;
        }
    }
    Ok(())
}
