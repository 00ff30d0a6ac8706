//! Getting packages into the store, as far as the settings and the machine's clients allow.

use std::fmt;
use std::path::PathBuf;

use cuda_platform_core::files;
use cuda_platform_core::platform::Platform;

use super::clients::Clients;
use super::packages::{Content, PackageSet};
use super::store::{Progress, Store};
use crate::inputs::env::Env;
use crate::inputs::log;
use crate::inputs::request::Request;
use crate::inputs::settings::{Channel, Name, Provenance, Settings};
use crate::{Error, ErrorKind, Result};

/// Where to report downloads; `None` if nothing is to be downloaded.
pub type Download<'a> = Option<&'a dyn Fn(Progress<'_>)>;

/// Puts sets of packages into the [`Store`], through the channels' clients.
#[derive(Clone, Copy, Debug)]
pub struct Installer<'a> {
    /// Where the clients are found, and what they run in.
    pub env: &'a Env,
    /// The channels, the mirror and the home.
    pub settings: &'a Settings,
    /// `None` where CUDA's programs do not run on this machine.
    pub host: Option<Platform>,
}

/// Why nothing can be downloaded from a channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// The `offline` setting is on, from this source.
    Offline(Provenance),
    /// The channel's client is not installed. The text says which programs were looked for.
    NoClient(&'static str),
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offline(Provenance::Variable(name)) => {
                write!(f, "not installed, and {name} is set")
            }
            Self::Offline(from) => write!(f, "not installed, and {from} sets `offline`"),
            Self::NoClient(missing) => f.write_str(missing),
        }
    }
}

impl<'a> Installer<'a> {
    /// The installer for `request`'s machine and settings.
    pub fn of(request: &'a Request<'a>) -> Self {
        Self { env: request.env, settings: &request.settings, host: request.host }
    }

    /// The store under the `home` setting. It is an error if there is no home.
    pub fn store(&self) -> Result<Store> {
        self.settings.home.as_deref().map(Store::in_home).ok_or_else(|| {
            Error::new(
                ErrorKind::Setting,
                "there is no folder to keep downloads in, as HOME is not set",
            )
            .hint("set CUDA_PLATFORM_HOME to a folder")
        })
    }

    /// Fails if programs under the `home` setting cannot run, which no other download would cure.
    pub fn check_programs_run(&self) -> Result<()> {
        let Some(home) = self.settings.home.as_ref().filter(|it| files::forbids_programs(it))
        else {
            return Ok(());
        };
        let message =
            format!("no program can run in {}, as it is mounted `noexec`", home.display());
        Err(Error::new(ErrorKind::Setting, message)
            .hint("set CUDA_PLATFORM_HOME to a folder on another file system"))
    }

    /// The directory of `set`, if it is installed and whole.
    pub fn find(&self, set: &PackageSet) -> Option<PathBuf> {
        self.store().ok()?.find(set)
    }

    /// The part of `set` that would have to be downloaded; `None` if the store has every package.
    pub fn missing(&self, set: &PackageSet) -> Option<PackageSet> {
        let mut missing = set.clone();
        if let Ok(store) = self.store() {
            missing.packages.retain(|package| !store.has(package));
        }
        (!missing.packages.is_empty()).then_some(missing)
    }

    /// Why nothing can be downloaded from `channel`, if that is so.
    pub fn unavailable(&self, channel: Channel) -> Option<Unavailable> {
        self.client(channel).err()
    }

    fn client(&self, channel: Channel) -> Result<Clients<'a>, Unavailable> {
        if self.settings.offline {
            return Err(Unavailable::Offline(self.settings.provenance(Name::Offline)));
        }
        Clients::find(channel, self.env, self.settings.mirror.as_ref(), self.host)
            .map_err(Unavailable::NoClient)
    }

    /// Installs `set` in the store, and gives its directory.
    pub fn install(&self, set: &PackageSet, progress: &dyn Fn(Progress<'_>)) -> Result<PathBuf> {
        if matches!(set.content, Content::Gcc | Content::Libclang) {
            self.check_programs_run()?;
        }
        log(self.settings, format_args!("installing {} from {}", set.content, set.channel));
        let client = || {
            self.client(set.channel).map_err(|why| Error::new(ErrorKind::Install, why.to_string()))
        };
        self.store()?.install(set, client, progress)
    }
}
