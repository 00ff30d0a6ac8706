//! A toolkit set up for tools and crates that know nothing of us: what `env`, `exec`, `sync` and
//! `bundle` share.

mod archs;
mod cargo;
mod code;
mod managed_gcc;
mod search_lists;
mod variables;

use std::path::PathBuf;

use cuda_platform_build::{Result, Toolkit};
use cuda_platform_select::{Installer, Libclang, Request, Selection};

use crate::front::nvcc::FrontConfig;
use crate::project::build::{self, Build};
use crate::project::synced::Purpose;
use crate::terminal::{progress, ui};
use crate::view::View;

pub use archs::SingleArch;
pub use cargo::CargoFiles;
pub use search_lists::{SearchLists, Searches};
pub use variables::Variables;

pub struct Setup<'a> {
    pub build: &'a Build,
    pub request: &'a Request<'a>,
    pub selection: Selection,
    pub libclang: Option<PathBuf>,
    /// `None` on Windows, where links need a privilege, and without a `home` to keep it in.
    plain: Option<View>,
    /// Only for cargo, whose links we see. Other tools get the real libraries.
    lazy: Option<View>,
    /// `None` too where the `front` setting is off.
    front: Option<View>,
    /// Whether a view had to be made, or mended.
    pub was_repaired: bool,
}

impl<'a> Setup<'a> {
    /// Installs the toolkit and its views, and says what the user should know.
    pub fn install(build: &'a Build, request: &'a Request<'a>) -> Result<Self> {
        let selection = build::install(request)?;
        let libclang = (request.features.bindings && selection.toolkit.is_some())
            .then(|| Libclang::obtain(&Installer::of(request), &progress::reporter()));
        // The build may have its own way to libclang, or not need it after all.
        let libclang = libclang.and_then(|found| found.inspect_err(|why| ui::warning(why)).ok());
        let mut setup = Self::plan(build, request, selection, libclang)?;
        let is_whole = setup.views().all(View::is_installed);
        setup.was_repaired = !is_whole;
        let installed =
            setup.views().try_for_each(|view| view.install(&setup.selection, request.env));
        if let Err(error) = installed {
            ui::warning(format_args!("other tools get the real nvcc, without our cache: {error}"));
            (setup.plain, setup.lazy, setup.front) = (None, None, None);
            setup.was_repaired = false;
        }
        Ok(setup)
    }

    /// The setup for `selection`, whose views need not be on the disk.
    pub fn plan(
        build: &'a Build,
        request: &'a Request<'a>,
        selection: Selection,
        libclang: Option<PathBuf>,
    ) -> Result<Self> {
        let (mut plain, mut lazy, mut front) = (None, None, None);
        if let (Some(toolkit), Some(home)) = (&selection.toolkit, &selection.home)
            && !request.tool_platform().is_windows()
        {
            let view = View::plain(toolkit, selection.host_compiler.as_ref(), home);
            if let (Some(purpose), Some(compiler), Some(cudart)) =
                (&build.purpose, &selection.host_compiler, selection.cudart)
            {
                // A bundle must not work only because the store is still there.
                let folder = (*purpose == Purpose::Sync).then(|| view.lib_dir());
                lazy = view.lazy(toolkit, compiler, cudart, folder.as_deref());
            }
            if request.settings.front {
                let single = SingleArch::new(build, request, &selection.targets);
                let config = FrontConfig {
                    single_arch_packages: single.packages,
                    single_arch_targets: single.targets,
                    is_for_bundle: single.is_for_bundle,
                    compresses: single.is_for_bundle && selection.may_compress_for_size(),
                    link_dirs: vec![view.lib_dir(), view.stub_dir()],
                    ..FrontConfig::new(toolkit, &selection, home)?
                };
                front = Some(lazy.as_ref().unwrap_or(&view).with_front(toolkit, &config)?);
            }
            plain = Some(view);
        }
        Ok(Self { build, request, selection, libclang, plain, lazy, front, was_repaired: false })
    }

    pub fn toolkit(&self) -> Option<&Toolkit> {
        self.selection.toolkit.as_ref()
    }

    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.plain.iter().chain(&self.lazy).chain(&self.front)
    }

    pub fn has_front(&self) -> bool {
        self.front.is_some()
    }

    /// The directories in which programs find the toolkit's shared libraries.
    pub fn run_dirs(&self) -> Vec<PathBuf> {
        match (&self.plain, self.toolkit()) {
            (Some(view), _) => vec![view.lib_dir()],
            (None, toolkit) => {
                toolkit.into_iter().flat_map(Toolkit::own_lib_dirs).cloned().collect()
            }
        }
    }

    /// The same for the linker, with the stubs last.
    pub fn link_dirs(&self) -> Vec<PathBuf> {
        match (self.lazy.as_ref().or(self.plain.as_ref()), self.toolkit()) {
            (Some(view), _) => vec![view.lib_dir(), view.stub_dir()],
            (None, toolkit) => {
                let stubs = toolkit.into_iter().flat_map(Toolkit::stub_dirs);
                self.run_dirs().into_iter().chain(stubs).collect()
            }
        }
    }

    pub fn single_arch(&self) -> SingleArch {
        let mut single = SingleArch::new(self.build, self.request, &self.selection.targets);
        single.has_front = self.front.is_some();
        single
    }

    /// Prints the warnings about the choice, and about what other crates will make of it.
    pub fn warn(&self) {
        self.single_arch().added_to(&self.selection.notes).iter().for_each(ui::warning);
    }

    /// Prints the notes of the crates' rows, and what they lack that we cannot supply.
    pub fn give_notes(&self) {
        for needs in &self.build.crates {
            let notes = needs.notes.iter().map(|note| self.expand(note));
            notes.for_each(|note| ui::warning(format_args!("{} {note}", needs.package)));
            for (what, how) in needs.lacking(&self.build.env) {
                ui::warning(format_args!("{what}; {how}"));
            }
        }
    }
}
