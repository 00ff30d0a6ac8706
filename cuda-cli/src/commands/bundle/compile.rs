//! Having cargo build the programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::Selection;
use serde::Deserialize;

use super::args::BundleArgs;
use crate::commands::own_build::OwnBuild;
use crate::project::cargo;
use crate::terminal::ui;

pub(super) struct Compiler<'a> {
    pub args: &'a BundleArgs,
    /// The options of `args`, with those that `sync` remembers.
    pub options: &'a cargo::CargoOptions,
    /// What leads other crates to the toolkit.
    pub own: Option<&'a OwnBuild>,
    pub variables: Vec<(String, &'static str)>,
    /// What the build is expected to choose.
    pub selection: &'a Selection,
}

pub(super) struct Program {
    pub name: String,
    pub path: PathBuf,
    package: String,
    is_example: bool,
}

/// What a build has made.
#[derive(Default)]
pub(super) struct Built {
    pub programs: Vec<Program>,
    /// The folder of each build script's outputs, after the name of its package.
    pub out_dirs: Vec<(String, PathBuf)>,
    /// The folders in which the links found libraries.
    pub link_dirs: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact {
        package_id: String,
        target: Target,
        executable: Option<PathBuf>,
        filenames: Vec<PathBuf>,
    },
    BuildScriptExecuted {
        env: Vec<(String, String)>,
        linked_paths: Vec<String>,
        out_dir: PathBuf,
    },
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

impl Compiler<'_> {
    pub fn build(&self) -> Result<Built> {
        let mut command = self.command(self.options, "build")?;
        command.args(self.args.bin.iter().map(|name| format!("--bin={name}")));
        command.args(self.args.example.iter().map(|name| format!("--example={name}")));
        if self.args.tests {
            let is_chosen = !self.args.bin.is_empty() || !self.args.example.is_empty();
            command.arg("--tests").args((!is_chosen).then_some("--bins"));
        }
        self.run(command)
    }

    /// Links `program` again with a run path that has its `lib` folder. `RUSTFLAGS` would rebuild
    /// every dependency, and hide the flags in the user's configuration.
    pub fn relink(&self, program: &Program) -> Result<Program> {
        ui::status(
            "Relinking",
            format_args!(
                "{} to find its libraries; `cuda.emit_rpath()` in build.rs saves this step",
                program.name
            ),
        );
        let options = cargo::CargoOptions {
            package: vec![program.package.clone()],
            workspace: false,
            ..self.options.clone()
        };
        let mut command = self.command(&options, "rustc")?;
        command.arg(format!(
            "--{}={}",
            if program.is_example { "example" } else { "bin" },
            program.name
        ));
        // The older tag also serves the libraries' own dependencies.
        command.args(["--", "-Clink-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib"]);
        self.run(command)?
            .programs
            .into_iter()
            .find(|built| built.path == program.path)
            .ok_or_else(no_program)
    }

    fn command(&self, options: &cargo::CargoOptions, subcommand: &str) -> Result<Command> {
        let mut command = options.command(subcommand);
        command
            .arg(format!("--profile={}", self.args.profile))
            .arg("--message-format=json-render-diagnostics");
        self.own.iter().try_for_each(|own| own.direct(&mut command))?;
        command.envs(self.variables.iter().cloned());
        Ok(command)
    }

    fn run(&self, mut command: Command) -> Result<Built> {
        let (tag, origin) = (self.selection.tag(), self.selection.origin());
        let mut expected = vec![("CUDA_PLATFORM_TAG".to_owned(), tag.clone())];
        // Scripts that find the toolkit through the configuration's CUDA_HOME call it local.
        if self.own.is_none() {
            expected.push(("CUDA_PLATFORM_ORIGIN".to_owned(), origin.to_string()));
        }
        let (mut built, mut choices) = (Built::default(), Vec::new());
        for message in
            cargo::output(&mut command)?.lines().filter_map(|line| serde_json::from_str(line).ok())
        {
            match message {
                Message::CompilerArtifact { package_id, target, executable, filenames } => {
                    let libraries = filenames
                        .iter()
                        .filter(|_| target.kind.iter().any(|it| it.ends_with("dylib")));
                    built.link_dirs.extend(libraries.map(|file| file.with_file_name("")));
                    let is_example = target.kind.iter().any(|kind| kind == "example");
                    built.programs.extend(executable.map(|path| Program {
                        name: target.name,
                        path,
                        package: package_id,
                        is_example,
                    }));
                }
                Message::BuildScriptExecuted { env, linked_paths, out_dir } => {
                    let without_kind = |path: &String| {
                        PathBuf::from(path.split_once('=').map_or(&**path, |it| it.1))
                    };
                    built.link_dirs.extend(linked_paths.iter().map(without_kind));
                    built.out_dirs.push((package_of(&out_dir), out_dir));
                    choices
                        .extend(env.iter().any(|(name, _)| *name == expected[0].0).then_some(env));
                }
            }
        }
        // In a cross build, a script that serves the host may choose otherwise.
        if !choices.is_empty()
            && !choices.iter().any(|env| expected.iter().all(|entry| env.contains(entry)))
        {
            let message =
                format!("the build did not choose CUDA {tag} ({origin}), as was expected");
            return Err(Error::new(ErrorKind::NoToolkit, message).hint(
                "run `cargo cuda-platform pin`, or `cargo clean` if a toolkit was added since the \
                 last build",
            ));
        }
        if built.programs.is_empty() { Err(no_program()) } else { Ok(built) }
    }
}

/// The folder is `build/<name>-<hash>/out`, or in cargo's newer layout `build/<name>/<hash>/out`.
fn package_of(out_dir: &Path) -> String {
    let mut folders = out_dir.iter().rev().skip(1).map(|name| name.to_string_lossy());
    let own = folders.next().unwrap_or_default();
    own.rsplit_once('-')
        .map_or_else(|| folders.next().unwrap_or_default().into_owned(), |it| it.0.to_owned())
}

fn no_program() -> Error {
    Error::new(ErrorKind::Input, "the build made no program")
        .hint("name one with `--package`, `--bin` or `--example`")
}
