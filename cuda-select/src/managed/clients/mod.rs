//! Getting packages through the programs that the user already has.
//!
//! Going through their clients keeps their index, proxy, certificates and credentials in force, and
//! keeps TLS and archive libraries out of every user's build. The rest of their configuration is
//! meant for their own environments, and is overridden.

mod conda;
mod curl;
mod failure;
mod nvidia;
mod pip;
mod wheel;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cuda_platform_core::platform::Platform;
use cuda_platform_core::process::{self, Finished};

use self::failure::{failure, first_success};
use crate::Result;
use crate::error::Context;
use crate::inputs::env::Env;
use crate::inputs::settings::{Channel, Mirror};
use crate::managed::catalog::Package;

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

/// A channel's clients on this machine, in the order to try them.
#[derive(Debug)]
pub struct Clients<'a>(Vec<Client<'a>>);

#[derive(Debug)]
struct Client<'a> {
    channel: Channel,
    program: PathBuf,
    env: &'a Env,
    mirror: Option<&'a Mirror>,
    host: Option<Platform>,
}

impl<'a> Clients<'a> {
    /// The clients for `channel`, or the names of the programs that were not found.
    pub fn find(
        channel: Channel,
        env: &'a Env,
        mirror: Option<&'a Mirror>,
        host: Option<Platform>,
    ) -> Result<Self, &'static str> {
        let programs = match channel {
            Channel::Pip => pip::find(env)?,
            Channel::Conda => conda::find(env)?,
            Channel::Nvidia => vec![nvidia::find(env, mirror)?],
        };
        let client = |program| Client { channel, program, env, mirror, host };
        Ok(Self(programs.into_iter().map(client).collect()))
    }

    /// Downloads, verifies and unpacks `packages`, all for one platform, under the empty `scratch`.
    /// Gives the files of each.
    pub fn fetch(&self, packages: &[&Package], scratch: &Path) -> Result<Vec<Vec<Unpacked>>> {
        let scratch = &scratch.join("client");
        first_success(&self.0, |client| {
            let _ = fs::remove_dir_all(scratch);
            fs::create_dir(scratch).cannot("create", scratch)?;
            match client.channel {
                Channel::Pip => pip::fetch(client, packages, scratch),
                Channel::Conda => conda::fetch(client, packages, scratch),
                Channel::Nvidia => nvidia::fetch(client, packages, scratch),
            }
        })
    }
}

impl Client<'_> {
    fn is(&self, name: &str) -> bool {
        self.program.file_stem().is_some_and(|stem| stem.to_string_lossy().starts_with(name))
    }

    /// A command whose temporary files are on the store's disk and go away with `scratch`.
    fn command(&self, program: &Path, scratch: &Path) -> Command {
        let mut command = self.env.command(program);
        command.current_dir(scratch).env("TMPDIR", scratch).env("NO_COLOR", "1");
        // These are for the user's own Python programs, and make pip and conda fail.
        command.env_remove("PYTHONWARNINGS").env_remove("PYTHONINSPECT");
        command
    }
}

/// Runs a client, and gives its output if it succeeded.
fn run(command: Command) -> Result<String> {
    let (name, finished) = run_to_end(command)?;
    if finished.status.success() { Ok(finished.output) } else { Err(failure::of(&name, &finished)) }
}

/// Runs a client, and gives its name and how it ended.
fn run_to_end(command: Command) -> Result<(String, Finished)> {
    let name =
        Path::new(command.get_program()).file_stem().unwrap_or_default().display().to_string();
    let finished = process::run(command, CLIENT_LIMIT)
        .map_err(|cause| failure(format!("{name} failed: {cause}")).caused_by(cause))?;
    Ok((name, finished))
}

/// Where a toolkit keeps the licence `file` of `package`.
fn licence_path(package: &Package, file: &Path) -> PathBuf {
    Path::new("licenses").join(&package.name).join(file.file_name().unwrap_or_default())
}
