//! The host compiler that we install, for machines that have none which a toolkit accepts.

use std::cell::OnceCell;
use std::fmt;

use super::{Family, HostCompiler};
use crate::inputs::request::Request;
use crate::inputs::settings::{Channel, Name, Provenance};
use crate::managed::catalog::Catalog;
use crate::managed::gcc::Gcc;
use crate::managed::installer::{Installer, Unavailable};
use crate::managed::packages::PackageSet;
use crate::managed::store::Progress;

/// With `-ffast-math`, the headers of glibc before 2.31 would otherwise call `__exp_finite` and its
/// like, which later glibcs keep only for programs that are already linked.
const FLAGS: [&str; 1] = ["-U__FINITE_MATH_ONLY__"];

/// Why the managed compiler cannot be had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoManagedGcc {
    /// There is none for this machine, or the build is for another.
    Platform,
    /// `source`, from here, allows nothing from the store.
    Source(Provenance),
    /// `channels`, from here, leaves conda out.
    Channel(Provenance),
    Unavailable(Unavailable),
    /// Installing or running it failed, with this message.
    Failed(String),
}

impl fmt::Display for NoManagedGcc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the managed gcc ")?;
        match self {
            Self::Platform => f.write_str("exists only for native builds on Linux x86_64"),
            Self::Source(from) => write!(f, "is not allowed, as {from} forbids downloads"),
            Self::Channel(from) => write!(f, "comes from conda, which {from} leaves out"),
            Self::Unavailable(why) => write!(f, "cannot be had: {why}"),
            Self::Failed(why) => write!(f, "cannot be had: {why}"),
        }
    }
}

/// The managed compiler of one request. It is installed at most once, whatever comes of that.
pub(super) struct Managed<'a> {
    installer: Installer<'a>,
    gcc: Gcc,
    /// What it will be once it is installed.
    expected: HostCompiler,
    installed: OnceCell<Result<HostCompiler, NoManagedGcc>>,
}

impl<'a> Managed<'a> {
    pub fn of(request: &'a Request<'a>) -> Result<Self, NoManagedGcc> {
        let (settings, installer) = (&request.settings, Installer::of(request));
        let failed = |error: crate::Error| NoManagedGcc::Failed(error.summary());
        let catalog =
            Catalog::load(&[request.platform], settings.catalog.as_deref()).map_err(failed)?;
        let gcc = Gcc::of(&catalog, request.platform).filter(|_| !request.is_cross());
        let gcc = gcc.ok_or(NoManagedGcc::Platform)?;
        if settings.source.forbids_downloads() {
            return Err(NoManagedGcc::Source(settings.provenance(Name::Source)));
        }
        if installer.missing(&gcc.set).is_some() {
            if !settings.channels.contains(&Channel::Conda) {
                return Err(NoManagedGcc::Channel(settings.provenance(Name::Channels)));
            }
            if let Some(why) = installer.unavailable(Channel::Conda) {
                return Err(NoManagedGcc::Unavailable(why));
            }
        }
        let dir = installer.store().map_err(failed)?.set_dir(&gcc.set);
        let expected = HostCompiler {
            path: dir.join(&gcc.program),
            family: Family::Gcc,
            version: gcc.version,
            glibc: Some(gcc.glibc),
            env: Vec::new(),
            // The directory is named after the hashes of the packages.
            identity: dir.file_name().unwrap_or_default().display().to_string(),
            toolchain_flags: FLAGS.map(str::to_owned).into(),
            code_flags: Vec::new(),
            managed_dir: Some(dir),
        };
        Ok(Self { installer, gcc, expected, installed: OnceCell::new() })
    }

    /// The compiler, which need not be on the disk. Fails if installing it has.
    pub fn expected(&self) -> Result<HostCompiler, NoManagedGcc> {
        self.installed.get().cloned().unwrap_or_else(|| Ok(self.expected.clone()))
    }

    /// Its packages, unless it is installed.
    pub fn to_install(&self) -> Option<&PackageSet> {
        self.installer.find(&self.gcc.set).is_none().then_some(&self.gcc.set)
    }

    /// The compiler, installed if need be.
    pub fn install(&self, progress: &dyn Fn(Progress<'_>)) -> Result<HostCompiler, NoManagedGcc> {
        let install = || {
            let installed = self.to_install().map(|set| self.installer.install(set, progress));
            installed.transpose().map_err(|error| NoManagedGcc::Failed(error.summary()))?;
            Ok(self.expected.clone())
        };
        self.installed.get_or_init(install).clone()
    }
}
