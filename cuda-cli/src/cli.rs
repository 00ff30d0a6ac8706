//! The arguments, and the command that they lead to.

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use cuda_platform_build::Result;

use crate::commands::{
    bundle, cache, compile_commands, doctor, env, exec, explain, fetch, init, inspect, install,
    kernels, list, pin, sync,
};
use crate::front;
use crate::project::options::BuildOptions;
use crate::terminal::ui;

/// See which CUDA toolkit a build picks and why, pin it, fetch it and ship it
#[derive(Debug, Parser)]
#[command(version, bin_name = "cargo cuda-platform", max_term_width = 100)]
enum Command {
    /// Set this machine up so that plain cargo builds the project's CUDA crates
    Sync(sync::SyncArgs),
    /// Show which toolkit a build would use, and why
    Explain(explain::ExplainArgs),
    /// Compile and run a kernel, and look for faults in the setup
    Doctor(BuildOptions),
    /// List local, installed and available toolkits
    List(list::ListArgs),
    /// Add the dependencies, a build.rs and a first kernel to a crate
    Init(init::InitArgs),
    /// Fix the project's CUDA version in cuda-platform.toml
    Pin(pin::PinArgs),
    /// Install all that a build needs, so that it works offline
    Fetch(BuildOptions),
    /// Print the variables that make other tools use the toolkit
    Env(env::EnvArgs),
    /// Run a command with those variables
    Exec(exec::ExecArgs),
    /// List each kernel with its signature, registers, spills and shared memory
    Kernels(kernels::KernelsArgs),
    /// Write the compile_commands.json with which clangd reads the kernels
    CompileCommands(compile_commands::CompileCommandsArgs),
    /// Build, and copy the program with its libraries into a folder
    Bundle(bundle::BundleArgs),
    /// Show a program's device code, and what a machine needs to run it
    Inspect(inspect::InspectArgs),
    /// Run `cargo install` for a program that needs CUDA
    Install(Box<install::InstallArgs>),
    /// Measure, check or empty the toolkit store and the kernel caches
    #[command(subcommand)]
    Cache(cache::Command),
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// The part of `doctor` that a broken driver may take down
    #[command(name = doctor::launch::SUBCOMMAND, hide = true)]
    Launch(doctor::launch::LaunchArgs),
    /// The sync that a front runs when it finds that something has moved on
    #[command(name = front::refresh::SUBCOMMAND, hide = true)]
    Refresh(front::refresh::RefreshArgs),
}

/// Runs as a front if that is what this process was started as, and else as the command line.
pub fn main() -> ExitCode {
    let ended = front::run().unwrap_or_else(|| run(parse_arguments()));
    ended.unwrap_or_else(|error| {
        ui::error(&error);
        ExitCode::FAILURE
    })
}

fn parse_arguments() -> Command {
    let mut args: Vec<_> = std::env::args_os().collect();
    // Cargo passes the subcommand's name on.
    if args.get(1).is_some_and(|first| first == "cuda-platform") {
        args.remove(1);
    }
    Command::parse_from(args)
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Sync(args) => sync::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Doctor(options) => doctor::run(&options),
        Command::List(args) => list::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Pin(args) => pin::run(&args),
        Command::Fetch(options) => fetch::run(&options),
        Command::Env(args) => env::run(&args),
        Command::Exec(args) => return exec::run(&args),
        Command::Kernels(args) => kernels::run(&args),
        Command::CompileCommands(args) => compile_commands::run(&args),
        Command::Bundle(args) => bundle::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Cache(command) => cache::run(&command),
        Command::Completions { shell } => completions(shell),
        Command::Launch(args) => doctor::launch::child(&args),
        Command::Refresh(args) => sync::refresh::run(&args),
        Command::Install(args) => return install::run(&args),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    const NAME: &str = env!("CARGO_PKG_NAME");
    // The generators would offer hidden subcommands too.
    let all = Command::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command =
        clap::Command::new(NAME).version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, NAME, &mut script);
    ui::print(script)
}

#[test]
fn the_options_are_consistent() {
    Command::command().debug_assert();
}
