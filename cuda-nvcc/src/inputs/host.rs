//! What the host compiler says of itself with `-v`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use cuda_platform_core::stamp::Stamp;

use super::files::starts_with;
use crate::digest::{Digest, Key};
use crate::locked;
use crate::plan::host_flags::{self, Kind};
use crate::plan::{Stage, StagePlan};

/// A gcc or clang, with one set of flags.
#[derive(Debug)]
pub struct Host {
    pub is_gcc: bool,
    /// The digest of its `-v`, if that can change while its own files stay the same. clang picks
    /// the newest gcc's headers, and a wrapper script can do anything.
    pub unstable_digest: Option<Digest>,
    /// Every directory that it searches for headers or would search if it existed.
    pub search: Vec<PathBuf>,
    /// The compiler proper, and any assembler of its own.
    pub programs: Vec<PathBuf>,
    /// The options that the compiler proper gets, apart from the preprocessor's. They show what a
    /// wrapper script adds, and what `-march=native` means here.
    pub options: Vec<String>,
    /// For a wrapper, all that it passes on when it preprocesses and when it compiles.
    pub added_by_wrapper: Vec<String>,
}

/// Asks each compiler once.
#[derive(Debug, Default)]
pub struct Hosts(Mutex<HashMap<Digest, Option<Arc<Host>>>>);

impl Hosts {
    /// Gives `None` for a compiler that does not answer as gcc and clang do.
    pub fn ask(&self, plan: &StagePlan, stage: &Stage) -> Option<Arc<Host>> {
        let flags = stage.host_flags(&[Kind::Search, Kind::Code]).concat();
        let mut key = Key::new("host");
        key.add(Stamp::of(&stage.program.metadata().ok()?)).add_all(&flags);
        key.add_all([&stage.program, &plan.cwd].map(|path| path.as_os_str().as_encoded_bytes()));
        key.add_all(
            plan.env.iter().flat_map(|(name, value)| [name, value]).map(|it| it.as_encoded_bytes()),
        );
        let ask = || {
            let mut command = plan.command(&stage.program);
            command.args(&flags).args(["-E", "-v", "/dev/null"]).env("LC_ALL", "C");
            let output = command.output().ok().filter(|output| output.status.success())?;
            let answer = str::from_utf8(&output.stderr).ok()?;
            let mut host = Host::parse(answer)?;
            let is_wrapper = is_wrapper(plan, stage, answer);
            if is_wrapper {
                let mut command = plan.command(&stage.program);
                command.args(&flags).args([
                    "-c",
                    "-###",
                    "-x",
                    "c++",
                    "/dev/null",
                    "-o",
                    "/dev/null",
                ]);
                let second =
                    String::from_utf8(command.env("LC_ALL", "C").output().ok()?.stderr).ok()?;
                let has_options =
                    |line: &&str| line.starts_with("COLLECT_GCC_OPTIONS=") || line.contains("-cc1");
                let lines = answer.lines().chain(second.lines()).filter(has_options);
                host.added_by_wrapper = lines.map(str::to_owned).collect();
            }
            for path in host.search.iter_mut().chain(&mut host.programs) {
                *path = plan.cwd.join(&*path);
            }
            if !host.is_gcc || is_wrapper {
                let paths = host
                    .search
                    .iter()
                    .chain(&host.programs)
                    .map(|it| it.as_os_str().as_encoded_bytes());
                host.unstable_digest = Some(
                    Key::new("answer")
                        .add_all(paths)
                        .add_all(&host.options)
                        .add_all(&host.added_by_wrapper)
                        .finish(),
                );
            }
            Some(Arc::new(host))
        };
        locked(&self.0).entry(key.finish()).or_insert_with(ask).clone()
    }
}

/// Whether the program that gave this `answer` is a script, or has run a gcc that is another file.
fn is_wrapper(plan: &StagePlan, stage: &Stage, answer: &str) -> bool {
    let named = answer.lines().find_map(|line| line.strip_prefix("COLLECT_GCC="));
    let real = |path: PathBuf| path.canonicalize().ok();
    starts_with(&stage.program, b"#!")
        || named.is_some_and(|name| {
            plan.find_program(name).and_then(real) != real(stage.program.clone())
        })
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
            unstable_digest: None,
            added_by_wrapper: Vec::new(),
            search: ignored.chain(listed).map(PathBuf::from).collect(),
            programs: [compiler.into()].into_iter().chain(assemblers).collect(),
            options: options.into_iter().flat_map(|(_, flag)| flag).cloned().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_directory_is_found_whether_it_is_searched_or_ignored() {
        let alphabet: Vec<char> = "ab/ .\"é".chars().collect();
        let mut rng = fastrand::Rng::with_seed(10);
        for _ in 0..2000 {
            let [ignored, quoted, angled] = [(); 3].map(|()| {
                String::from_iter(
                    (0..rng.usize(1..9)).map(|_| alphabet[rng.usize(..alphabet.len())]),
                )
            });
            let text = format!(
                "Target: x\ngcc version 12\n /lib/cc1plus -E -I dir -D X -O2\n\
                 ignoring nonexistent directory \"{ignored}\"\n#include \"...\" search starts here:\n \
                 {quoted}\n#include <...> search starts here:\n {angled}\nEnd of search list.\n"
            );
            let host = Host::parse(&text).unwrap();
            assert_eq!(host.search, [ignored, quoted, angled].map(PathBuf::from));
            assert_eq!(
                (host.programs, host.options),
                (vec!["/lib/cc1plus".into()], vec!["-E".into(), "-O2".into()])
            );
            assert!(text.get(..rng.usize(..text.len() - 1)).and_then(Host::parse).is_none());
        }
    }
}
