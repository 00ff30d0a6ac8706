//! What the host compiler says of itself with `-v`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::files::Stamp;
use crate::digest::{Digest, Key};
use crate::locked;
use crate::plan::host_flags::{self, Kind};
use crate::plan::{Plan, Stage};

/// A gcc or clang, with one set of flags.
#[derive(Debug)]
pub struct Host {
    pub is_gcc: bool,
    /// Every directory that it searches for headers or would search if it existed.
    pub search: Vec<PathBuf>,
    /// The compiler proper, and any assembler of its own.
    pub programs: Vec<PathBuf>,
    /// The options that the compiler proper gets, apart from the preprocessor's. They show what a
    /// wrapper script adds, and what `-march=native` means here.
    pub options: Vec<String>,
}

/// Asks each compiler once.
#[derive(Debug, Default)]
pub struct Hosts(Mutex<HashMap<Digest, Option<Arc<Host>>>>);

impl Hosts {
    /// Gives `None` for a compiler that does not answer as gcc and clang do.
    pub fn ask(&self, plan: &Plan, stage: &Stage) -> Option<Arc<Host>> {
        let flags = stage.host_flags(&[Kind::Search, Kind::Code]).concat();
        let mut key = Key::new("host");
        key.add(Stamp::of(&stage.program.metadata().ok()?)).add_all(&flags);
        key.add_all([&stage.program, &plan.cwd].map(|path| path.as_os_str().as_encoded_bytes()));
        key.add_all(
            plan.env.iter().flat_map(|(name, value)| [name, value]).map(|it| it.as_encoded_bytes()),
        );
        let ask = || {
            let mut command = plan.command(&stage.program);
            command.args(flags).args(["-E", "-v", "/dev/null"]).env("LC_ALL", "C");
            let output = command.output().ok().filter(|output| output.status.success())?;
            let mut host = Host::parse(str::from_utf8(&output.stderr).ok()?)?;
            for path in host.search.iter_mut().chain(&mut host.programs) {
                *path = plan.cwd.join(&*path);
            }
            Some(Arc::new(host))
        };
        locked(&self.0).entry(key.finish()).or_insert_with(ask).clone()
    }
}

impl Host {
    fn parse(text: &str) -> Option<Self> {
        let is_gcc = text.contains("\ngcc version ");
        if !is_gcc && !text.contains("clang version ") {
            return None;
        }
        let (head, rest) = text.split_once("#include \"...\" search starts here:\n")?;
        let (list, tail) = rest.split_once("End of search list.")?;
        let ignored = head.lines().filter(|line| line.starts_with("ignoring "));
        let ignored = ignored.filter_map(|line| line.split_once('"')?.1.strip_suffix('"'));
        let listed = list.lines().filter_map(|line| line.strip_prefix(' '));

        let line = head.lines().find(|line| line.starts_with(' ') && line.contains(" -E "))?;
        let words = shlex::split(line)?;
        let (compiler, options) = words.split_first()?;
        let mut options = host_flags::classify(options);
        options.retain(|(kind, _)| ![Kind::Text, Kind::Search].contains(kind));

        let own_dirs = tail.lines().filter_map(|line| line.strip_prefix("COMPILER_PATH="));
        let assemblers = own_dirs.flat_map(std::env::split_paths).map(|dir| dir.join("as"));
        Some(Self {
            is_gcc,
            search: ignored.chain(listed).map(PathBuf::from).collect(),
            programs: [compiler.into()].into_iter().chain(assemblers).collect(),
            options: options.into_iter().flat_map(|(_, flag)| flag).cloned().collect(),
        })
    }
}
