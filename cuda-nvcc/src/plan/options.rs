//! The few options of nvcc whose effect its dry run does not show.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Invocation;

/// With these nvcc prints, keeps, removes, archives or runs something of its own.
const LEFT_TO_NVCC: [(&str, &str); 15] = [
    ("-lib", "--lib"),
    ("-v", "--verbose"),
    ("-V", "--version"),
    ("-h", "--help"),
    ("-dryrun", "--dryrun"),
    ("-keep", "--keep"),
    ("-save-temps", "--save-temps"),
    ("-clean", "--clean-targets"),
    ("-time", "--time"),
    ("-run", "--run"),
    ("-objtemp", "--objdir-as-tempdir"),
    ("-E", "--preprocess"),
    ("-M", "--generate-dependencies"),
    ("-MM", "--generate-nonsystem-dependencies"),
    ("-fdevice-time-trace", "--fdevice-time-trace"),
];

/// Options files may name each other, and nvcc stops at this depth too.
const DEEPEST_NESTING: usize = 15;

#[derive(Debug, Default)]
pub struct Options {
    pub output: Option<String>,
    pub output_dir: Option<String>,
    pub dependency_target: Option<String>,
    pub omits_system_headers: bool,
    pub has_phony_targets: bool,
    /// The options files that were read.
    pub files: Vec<PathBuf>,
}

impl Options {
    /// Fails with the reason, if only nvcc can run this command.
    pub fn of(invocation: &Invocation) -> Result<Self, String> {
        let writes_depfile = |name: &&str| invocation.variable(name).is_some();
        if let Some(name) =
            ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"].into_iter().find(writes_depfile)
        {
            return Err(format!("{name} is set"));
        }
        let variable =
            |name| split(&invocation.variable(name).unwrap_or_default().to_string_lossy());
        let mut words = variable("NVCC_PREPEND_FLAGS");
        words.extend(invocation.args.iter().map(|word| word.to_string_lossy().into_owned()));
        words.extend(variable("NVCC_APPEND_FLAGS"));
        let mut options = Self::default();
        options.read(&words, &invocation.cwd, 0)?;
        Ok(options)
    }

    fn read(&mut self, words: &[String], cwd: &Path, depth: usize) -> Result<(), String> {
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let (name, joined) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
            let mut value = || joined.or_else(|| words.next()).map(str::to_owned);
            match name {
                "-" => return Err("the source is the standard input".to_owned()),
                "-o" | "--output-file" => self.output = value(),
                "-odir" | "--output-directory" => self.output_dir = value(),
                "-MT" | "--dependency-target-name" => self.dependency_target = value(),
                "-MP" | "--generate-dependency-targets" => self.has_phony_targets = true,
                "-MMD" | "--generate-nonsystem-dependencies-with-compile" => {
                    self.omits_system_headers = true;
                }
                "-optf" | "--options-file" => {
                    for file in value().unwrap_or_default().split(',') {
                        self.read_file(cwd.join(file), cwd, depth)?;
                    }
                }
                _ if LEFT_TO_NVCC.iter().any(|(short, long)| name == *short || name == *long) => {
                    return Err(format!("it has the option {name}"));
                }

                _ if takes_foreign_option(name) => drop(value()),
                _ => {}
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: PathBuf, cwd: &Path, depth: usize) -> Result<(), String> {
        // Reading a pipe here would leave nothing for nvcc.
        let is_usable = depth < DEEPEST_NESTING && path.is_file();
        let text = is_usable.then(|| fs::read(&path).ok()).flatten();
        let text = text.ok_or_else(|| format!("{} cannot be read", path.display()))?;
        self.files.push(path);
        self.read(&split(&String::from_utf8_lossy(&text)), cwd, depth + 1)
    }
}

/// Whether the value of `name` is an option of another tool, as in `-Xptxas -v`.
fn takes_foreign_option(name: &str) -> bool {
    !name.contains('=')
        && (name.starts_with("-X") || (name.starts_with("--") && name.ends_with("-options")))
}

/// `words` without `--threads`. We do our own scheduling, and with that option the dry run of CUDA
/// 12.4 fails on files that it has not written.
pub fn without_threads<T: AsRef<OsStr> + Clone>(words: &[T]) -> Vec<T> {
    let text =
        |index: usize| words.get(index).and_then(|word| word.as_ref().to_str()).unwrap_or_default();
    let is_count = |text: &str| text.parse::<u16>().is_ok();
    let (mut kept, mut index) = (Vec::new(), 0);
    while index < words.len() {
        let is_own = index == 0 || !takes_foreign_option(text(index - 1));
        let rest = text(index).strip_prefix("--threads").or_else(|| text(index).strip_prefix("-t"));
        match rest.filter(|_| is_own) {
            Some("") if is_count(text(index + 1)) => index += 1,
            Some(rest) if is_count(rest.strip_prefix('=').unwrap_or(rest)) => {}
            _ => kept.push(words[index].clone()),
        }
        index += 1;
    }
    kept
}

/// nvcc accepts a stray quote, which a shell does not.
fn split(text: &str) -> Vec<String> {
    shlex::split(text).unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_nvccs_own_options_count_however_they_are_spelt() {
        let kept = [
            "a.cu",
            "-Xptxas -v",
            "-Xcompiler=-E",
            "--compiler-options -MP",
            "-Xfatbin -t4",
            "-tnone",
        ];
        let threads = ["-t4", "-t 0", "-t=2", "--threads 4", "--threads=16"];
        let targets =
            ["-MT x", "-MT=x", "--dependency-target-name x", "--dependency-target-name=x"];
        let words = |parts: &[&str]| split(&parts.join(" "));
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let mut parts =
                Vec::from_iter((0..rng.usize(..5)).map(|_| kept[rng.usize(..kept.len())]));
            parts.insert(rng.usize(..=parts.len()), targets[rng.usize(..targets.len())]);
            let expected = words(&parts);
            parts.insert(rng.usize(..=parts.len()), threads[rng.usize(..threads.len())]);
            assert_eq!(without_threads(&words(&parts)), expected);

            let mut options = Options::default();
            options.read(&words(&parts), "/".as_ref(), 0).unwrap();
            assert_eq!(
                (options.dependency_target.as_deref(), options.has_phony_targets),
                (Some("x"), false)
            );
        }
    }
}
