//! Getting packages through the programs that the user already has.
//!
//! Going through their clients keeps their index, proxy, certificates and credentials in force, and
//! keeps TLS and archive libraries out of every user's build.

mod conda;
mod nvidia;
mod pip;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cuda_platform_core::platform::Platform;
use cuda_platform_core::process;

use crate::error::DISK_FULL_HINT;
use crate::inputs::env::Env;
use crate::inputs::settings::{Channel, Mirror};
use crate::managed::catalog::Package;
use crate::{Error, ErrorKind, Result};

/// The longest that one run of a client may take. Each also gives up on a silent server by itself.
pub const CLIENT_LIMIT: Duration = Duration::from_secs(3600);

/// A file or link that a client unpacked.
#[derive(Debug)]
pub struct Unpacked {
    pub source: PathBuf,
    /// Its place in a toolkit.
    pub relative: PathBuf,
    /// Empty where the package does not give it.
    pub sha256: String,
}

/// A channel's client on this machine.
#[derive(Debug)]
pub struct Client<'a> {
    channel: Channel,
    program: PathBuf,
    env: &'a Env,
    mirror: Option<&'a Mirror>,
    host: Option<Platform>,
}

impl<'a> Client<'a> {
    /// The client for `channel`, or the names of the programs that were not found.
    pub fn find(
        channel: Channel,
        env: &'a Env,
        mirror: Option<&'a Mirror>,
        host: Option<Platform>,
    ) -> Result<Self, &'static str> {
        let program = match channel {
            Channel::Pip => pip::find(env),
            Channel::Conda => conda::find(env),
            Channel::Nvidia => nvidia::find(env, mirror),
        };
        program.map(|program| Self { channel, program, env, mirror, host })
    }

    /// Downloads, verifies and unpacks `packages`, all for one platform, under the empty `scratch`.
    /// Gives the files of each.
    pub fn fetch(&self, packages: &[&Package], scratch: &Path) -> Result<Vec<Vec<Unpacked>>> {
        match self.channel {
            Channel::Pip => pip::fetch(self, packages, scratch),
            Channel::Conda => conda::fetch(self, packages, scratch),
            Channel::Nvidia => nvidia::fetch(self, packages, scratch),
        }
    }

    fn is(&self, name: &str) -> bool {
        self.program.file_stem().is_some_and(|stem| stem.to_string_lossy().starts_with(name))
    }

    /// A command whose temporary files are on the store's disk and go away with `scratch`.
    fn command(&self, program: &Path, scratch: &Path) -> Command {
        let mut command = self.env.command(program);
        command.current_dir(scratch).env("TMPDIR", scratch).env("NO_COLOR", "1");
        command
    }
}

/// Runs a client. A full disk gets its own kind of error, since no other channel would fare
/// better. The clients have no exit status for it, so their output is all there is to go by.
fn run(command: Command) -> Result<String> {
    let name =
        Path::new(command.get_program()).file_stem().unwrap_or_default().display().to_string();
    let finished = process::run(command, CLIENT_LIMIT)
        .map_err(|cause| failure(format!("{name} failed: {cause}")).caused_by(cause))?;
    if finished.status.success() {
        return Ok(finished.output);
    }
    let full = ["No space left", "quota exceeded", "Failure writing output", "Wrote only"];
    if full.iter().any(|sign| finished.output.contains(sign)) {
        return Err(Error::new(
            ErrorKind::Io,
            format!("{name} ran out of disk space in the store"),
        )
        .hint(DISK_FULL_HINT));
    }
    Err(failure(format!("{name} failed: {}", without_credentials(&finished.error_line()))))
}

fn failure(message: String) -> Error {
    Error::new(ErrorKind::Install, message)
}

/// Removes passwords and tokens from the URLs in a client's output.
fn without_credentials(text: &str) -> String {
    let clean = |word: &str| match word.split_once("://") {
        Some((scheme, rest)) => {
            let rest = rest.rsplit('@').next().and_then(|rest| rest.split('?').next());
            format!("{scheme}://{}", rest.unwrap_or_default())
        }
        None => word.to_owned(),
    };
    text.split(' ').map(clean).collect::<Vec<_>>().join(" ")
}

/// Where a toolkit keeps the licence `file` of `package`.
fn licence_path(package: &Package, file: &Path) -> PathBuf {
    Path::new("licenses").join(&package.name).join(file.file_name().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_clients_message_loses_its_credentials() {
        let cleaned =
            super::without_credentials("error at 'https://me:p@ss@localhost/simple?token=1' again");
        assert_eq!(cleaned, "error at 'https://localhost/simple again");
    }
}
