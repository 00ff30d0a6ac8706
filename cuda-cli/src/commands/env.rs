//! `env`: the variables that make other tools use the chosen toolkit.

use std::ffi::OsString;

use cuda_platform_build::{Error, ErrorKind, Result};

use crate::project::build::Build;
use crate::project::options::BuildOptions;
use crate::project::survey::Survey;
use crate::project::synced::{Record, State};
use crate::setup::{Searches, Setup, Variables};
use crate::terminal::ui;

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
    let variables = Prepared::new(&args.build, false)?
        .variables
        .into_iter()
        .map(as_text)
        .collect::<Result<Vec<_>>>()?;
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

/// An installed toolkit, for a shell or a command.
pub struct Prepared {
    /// What leads to it.
    pub variables: Variables,
    /// The project's sync, if that gives cargo the same.
    pub sync: Option<Record>,
}

impl Prepared {
    /// `wants_lists` is for a command that may name `cuda.h` or `-lcudart` with no path.
    pub fn new(options: &BuildOptions, wants_lists: bool) -> Result<Self> {
        let mut build = Build::one(options)?;
        build.prepare_for_other_tools();
        let root = build.root.clone();
        let record = root.as_deref().and_then(|root| State::of_workspace(root).record());
        let survey = root.map(|root| Survey::take(&mut build, &root)).transpose()?;
        build.require(&record.iter().flat_map(|record| record.linked.clone()).collect());
        let request = build.request()?;
        let setup = Setup::install(&build, &request)?;
        setup.warn();
        if setup.toolkit().is_none() {
            ui::warning(format_args!("no variables are set: {}", setup.selection.why_none));
        }
        // A sync gives build scripts the lists by itself.
        let has_scripts = record.is_none() && survey.is_some_and(|it| !it.scripts.is_empty());
        // Without the front, not even nvcc would find what was installed apart from it.
        let compiler = wants_lists || has_scripts || !setup.has_front();
        let lists = setup.search_lists(Searches { programs: true, loader: true, compiler })?;

        let changes = record.iter().flat_map(|record| record.code.changes_to(&setup.code()));
        let changes = Vec::from_iter(changes);
        if !changes.is_empty() {
            ui::warning(format_args!(
                "cargo keeps what this project was synced with, and {}; run `cargo cuda-platform \
                 sync` to change that",
                changes.join("; ")
            ));
        }
        let has_all = |record: &Record| {
            setup.selection.requested.iter().all(|it| record.linking.components.contains(it))
        };
        let sync = record.filter(|record| changes.is_empty() && has_all(record));
        Ok(Self { variables: setup.variables(&lists)?, sync })
    }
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
