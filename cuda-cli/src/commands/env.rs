//! `env`: the variables that make other tools use the chosen toolkit.

use std::ffi::OsString;

use cuda_platform_build::{Error, ErrorKind, Result};

use crate::project::build::Build;
use crate::project::options::BuildOptions;
use crate::setup::{Setup, Variables};
use crate::terminal::ui;
use crate::view::View;

#[derive(Debug, clap::Args)]
pub struct EnvArgs {
    /// The shell to write for
    #[arg(long, value_enum, default_value = if cfg!(windows) { "powershell" } else { "sh" })]
    shell: Shell,
    /// Print JSON
    #[arg(long, conflicts_with = "shell")]
    json: bool,
    #[command(flatten)]
    build: BuildOptions,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Shell {
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    Fish,
    Powershell,
}

impl Shell {
    fn assignment(self, name: &str, value: &str) -> String {
        match self {
            Self::Sh => format!("export {name}='{}'\n", value.replace('\'', r"'\''")),
            Self::Fish => {
                format!("set -gx {name} '{}'\n", value.replace('\\', r"\\").replace('\'', r"\'"))
            }
            Self::Powershell => {
                // It takes typographic quotes for plain ones.
                let quotes = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];
                let doubled = value
                    .chars()
                    .flat_map(|c| std::iter::repeat_n(c, 1 + usize::from(quotes.contains(&c))));
                format!("$env:{name} = '{}'\n", doubled.collect::<String>())
            }
        }
    }
}

pub fn run(args: &EnvArgs) -> Result<()> {
    let as_text = |(name, value): (String, OsString)| match value.into_string() {
        Ok(value) => Ok((name, value)),
        Err(_) => Err(Error::new(ErrorKind::Input, format!("{name} is not UTF-8"))
            .hint("use `cargo cuda-platform exec`, which takes any value")),
    };
    let variables = variables(&args.build)?.into_iter().map(as_text).collect::<Result<Vec<_>>>()?;
    if args.json {
        return ui::json(&variables.into_iter().collect());
    }
    ui::print(
        variables
            .iter()
            .map(|(name, value)| args.shell.assignment(name, value))
            .collect::<String>(),
    )
}

/// Installs the toolkit, and gives the variables that lead to it.
pub fn variables(options: &BuildOptions) -> Result<Variables> {
    let mut build = Build::one(options)?;
    build.prepare_for_other_tools();
    let request = build.request()?;
    let setup = Setup::install(&build, &request)?;
    setup.warn();
    if setup.toolkit().is_none() {
        ui::warning(format_args!("no variables are set: {}", setup.selection.why_none));
    }
    let is_synced =
        |view: &View| build.synced.iter().all(|last| last.paths.iter().any(|p| p == view.root()));
    if !setup.views().all(is_synced) {
        ui::warning(
            "cargo keeps the toolkit and the settings that this project was synced with, which are \
             not these; run `cargo cuda-platform sync` to change them",
        );
    }
    setup.variables()
}

#[cfg(test)]
mod tests {
    use super::Shell;

    #[test]
    fn a_quote_does_not_end_the_value() {
        let quoted = |shell: Shell| shell.assignment("A", "it's \\ $x ’");
        assert_eq!(quoted(Shell::Sh), "export A='it'\\''s \\ $x ’'\n");
        assert_eq!(quoted(Shell::Fish), "set -gx A 'it\\'s \\\\ $x ’'\n");
        assert_eq!(quoted(Shell::Powershell), "$env:A = 'it''s \\ $x ’’'\n");
    }
}
