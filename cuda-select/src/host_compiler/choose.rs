//! Choosing a host compiler for a toolkit.

use std::cell::OnceCell;

use cuda_platform_core::{Component, Release};

use super::managed::{Managed, NoManagedGcc};
use super::{HostCompiler, Limits, Rejection, Rejections, flags, search, test_compile};
use crate::inputs::nvcc_flags;
use crate::inputs::request::Request;
use crate::inputs::settings::HostCompilerChoice;
use crate::managed::installer::Download;
use crate::managed::packages::PackageSet;
use crate::toolkit::Toolkit;

/// The compilers that a build can have, each looked at only when it is needed. The order is:
///
/// 1. the `host_compiler` setting, and then no other;
/// 2. unless `CXX` is set, the one that a wrapper of nvcc on `PATH` names;
/// 3. the one that the `cc` crate would use;
/// 4. the one that plain nvcc would use;
/// 5. the others on `PATH`: gcc before clang, and the newest first;
/// 6. the managed gcc.
pub struct Compilers<'a> {
    request: &'a Request<'a>,
    first: OnceCell<Result<HostCompiler, Rejection>>,
    of_the_build: OnceCell<Result<HostCompiler, Rejection>>,
    others: OnceCell<Vec<HostCompiler>>,
    managed: OnceCell<Result<Managed<'a>, NoManagedGcc>>,
}

/// The compiler that won, and how it stands to the rest of the build.
#[derive(Clone, Debug)]
pub struct Chosen {
    pub compiler: HostCompiler,
    /// The compiler of the program's other C++, if that is of another family or major.
    pub other: Option<HostCompiler>,
    /// The flags in `CXXFLAGS` that only the other one accepts.
    pub refused_flags: Vec<String>,
    /// The managed compiler's packages, if it is yet to be installed.
    pub to_install: Option<PackageSet>,
}

impl<'a> Compilers<'a> {
    /// `None` unless the request is for nvcc.
    pub fn if_needed(request: &'a Request<'a>) -> Option<Self> {
        let (first, of_the_build, others, managed) = Default::default();
        let compilers = Self { request, first, of_the_build, others, managed };
        request.features.has(Component::Nvcc).then_some(compilers)
    }

    /// A compiler that `release` should accept, going by our table.
    pub fn expected_for(&self, release: Release) -> Result<Chosen, Rejections> {
        self.choose(&Limits::expected_of(release), &|_| Ok(()))
    }

    /// A compiler that `toolkit` accepts and has compiled a test file with. Without `download`, a
    /// managed one that is not installed is taken untested.
    pub fn tested_with(
        &self,
        toolkit: &Toolkit,
        download: Download<'_>,
    ) -> Result<Chosen, Rejections> {
        let header =
            toolkit.layout.header("crt/host_config.h").and_then(|path| std::fs::read(path).ok());
        let limits = Limits::parse(&String::from_utf8_lossy(&header.unwrap_or_default()));
        self.choose(&limits, &|compiler| {
            match (self.managed_as(compiler), download) {
                (Some(managed), Some(progress)) => drop(managed.install(progress)?),
                (Some(managed), None) if managed.to_install().is_some() => return Ok(()),
                _ => {}
            }
            test_compile::run(toolkit, compiler, self.request)
        })
    }

    fn choose(
        &self,
        limits: &Limits,
        test: &dyn Fn(&HostCompiler) -> Result<(), Rejection>,
    ) -> Result<Chosen, Rejections> {
        let is_forced = nvcc_flags::allow_any_compiler(self.request.env);
        let accepted = |compiler: HostCompiler| match limits.rejection(&compiler) {
            Some(rejection) if !is_forced => Err(rejection),
            _ => test(&compiler).map(|()| self.beside_the_build(compiler)),
        };
        let mut rejections = match self.first().and_then(accepted) {
            Ok(chosen) => return Ok(chosen),
            Err(first) => Rejections::new(first),
        };
        if self.request.settings.host_compiler.is_some() {
            return Err(rejections);
        }
        for other in self.others() {
            match accepted(other.clone()) {
                Ok(chosen) => return Ok(chosen),
                Err(rejection) => rejections.add(rejection),
            }
        }
        if rejections.another_compiler_may_help() {
            match self.expected_managed().and_then(accepted) {
                Ok(chosen) => return Ok(chosen),
                Err(rejection) => rejections.add(rejection),
            }
        }
        Err(rejections)
    }

    /// The compiler that is tried first.
    pub fn first(&self) -> Result<HostCompiler, Rejection> {
        let request = self.request;
        let on_the_machine = || match &request.settings.host_compiler {
            Some(HostCompilerChoice::Program(name)) => search::named(name, request.env),
            _ if search::cxx_variable(request).is_none()
                && search::nvcc_is_wrapped(request.env) =>
            {
                search::of_plain_nvcc(request).map_or_else(|| self.of_the_build().clone(), Ok)
            }
            _ => self.of_the_build().clone(),
        };
        match self.wants_managed() {
            true => self.expected_managed(),
            false => self.first.get_or_init(on_the_machine).clone(),
        }
    }

    /// Whether the setting asks for the managed compiler, also by the path that `exec` gives it as.
    fn wants_managed(&self) -> bool {
        let settings = &self.request.settings;
        match &settings.host_compiler {
            Some(HostCompilerChoice::Managed) => true,
            Some(HostCompilerChoice::Program(path)) => {
                settings.home.as_ref().is_some_and(|home| path.starts_with(home))
                    && self.expected_managed().is_ok_and(|managed| managed.path == *path)
            }
            None => false,
        }
    }

    fn of_the_build(&self) -> &Result<HostCompiler, Rejection> {
        self.of_the_build.get_or_init(|| search::of_the_build(self.request))
    }

    fn others(&self) -> &[HostCompiler] {
        self.others.get_or_init(|| {
            let preferred = self.of_the_build().iter().cloned();
            let all = preferred.chain(search::of_plain_nvcc(self.request));
            let mut tried = Vec::from_iter(self.first());
            let skipped = tried.len();
            for compiler in all.chain(search::on_path(self.request)) {
                let is_same = |other: &HostCompiler| {
                    other.is_program(&compiler) && other.toolchain_flags == compiler.toolchain_flags
                };
                if !tried.iter().any(is_same) {
                    tried.push(compiler);
                }
            }
            tried.split_off(skipped)
        })
    }

    fn expected_managed(&self) -> Result<HostCompiler, Rejection> {
        let managed = self.managed.get_or_init(|| Managed::of(self.request));
        Ok(managed.as_ref().map_err(Clone::clone)?.expected()?)
    }

    /// The managed compiler, if `compiler` is that.
    fn managed_as(&self, compiler: &HostCompiler) -> Option<&Managed<'a>> {
        self.managed.get()?.as_ref().ok().filter(|_| compiler.managed_dir.is_some())
    }

    /// Gives `compiler` the flags that the rest of the build has, so that their objects agree.
    fn beside_the_build(&self, mut compiler: HostCompiler) -> Chosen {
        let of_the_build = self.of_the_build().as_ref().ok();
        let words = flags::from_variables(self.request);
        let mut refused_flags = Vec::new();
        match of_the_build {
            Some(same) if *same == compiler => {}
            Some(same) if same.is_program(&compiler) => compiler.add_own_flags(&words),
            _ => refused_flags = compiler.add_others_flags(&words, self.request),
        }
        let kind = |compiler: &HostCompiler| (compiler.family, compiler.version.release.major);
        Chosen {
            other: of_the_build.filter(|other| kind(other) != kind(&compiler)).cloned(),
            refused_flags,
            to_install: self.managed_as(&compiler).and_then(Managed::to_install).cloned(),
            compiler,
        }
    }
}
