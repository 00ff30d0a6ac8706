//! The command line that rustc gives a C compiler to link with.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::Result;
use cuda_platform_build::internal::path_text;
use cuda_platform_select::Context;

pub struct Line {
    pub args: Vec<OsString>,
    /// The file that rustc put the arguments in, as it does when they are too many.
    file: Option<PathBuf>,
}

/// A `-l` option.
pub struct Library<'a> {
    pub stem: &'a str,
    /// Only an archive will do.
    pub is_static: bool,
}

impl Line {
    pub fn new(args: &[OsString]) -> Self {
        let from_file = |arg: &OsString| {
            let file = PathBuf::from(arg.to_str()?.strip_prefix('@')?);
            let args = fs::read_to_string(&file).ok()?.lines().map(unescaped).collect();
            Some(Self { args, file: Some(file) })
        };
        let only = args.first().filter(|_| args.len() == 1);
        only.and_then(from_file).unwrap_or_else(|| Self { args: args.to_vec(), file: None })
    }

    /// The arguments to pass on. Those that came in a file go on in one.
    pub fn into_args(self) -> Result<Vec<OsString>> {
        let Some(file) = self.file else { return Ok(self.args) };
        let line = |arg: &OsString| Ok(escaped(path_text(arg.as_ref())?) + "\n");
        let text = self.args.iter().map(line).collect::<Result<String>>()?;
        fs::write(&file, text).cannot("write", &file)?;
        Ok(vec![["@".as_ref(), file.as_os_str()].join(OsStr::new(""))])
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.args.iter().filter_map(|arg| arg.to_str())
    }

    /// Whether it makes a program that has no loader, and so can open no library.
    pub fn is_static(&self) -> bool {
        self.words().any(|word| ["-static", "-static-pie"].contains(&word))
    }

    pub fn libraries(&self) -> impl Iterator<Item = Library<'_>> {
        let mut is_static = false;
        self.words().filter_map(move |word| {
            match word {
                "-Wl,-Bstatic" => is_static = true,
                "-Wl,-Bdynamic" => is_static = false,
                _ => {}
            }
            Some(Library { stem: word.strip_prefix("-l")?, is_static })
        })
    }

    /// The folders of its `-L` options.
    pub fn search_dirs(&self) -> Vec<PathBuf> {
        let dir = |(index, arg): (usize, &OsString)| match arg.to_str()?.strip_prefix("-L")? {
            "" => self.args.get(index + 1).map(PathBuf::from),
            joined => Some(joined.into()),
        };
        self.args.iter().enumerate().filter_map(dir).collect()
    }

    /// The files that it names as inputs.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let mut is_value = false;
        let is_input = move |word: &&str| {
            let takes_value = ["-o", "-L", "-Xlinker"].contains(word);
            !std::mem::replace(&mut is_value, takes_value) && !word.starts_with('-')
        };
        self.words().filter(is_input).map(Path::new)
    }

    pub fn output(&self) -> &Path {
        let named = self.args.windows(2).rfind(|pair| pair[0] == "-o");
        named.map_or("a.out".as_ref(), |pair| pair[1].as_ref())
    }

    /// Whether it makes a library, which some other program will load.
    pub fn is_shared(&self) -> bool {
        self.words().any(|word| word == "-shared")
    }

    pub fn wraps(&self, function: &str) -> bool {
        self.words().any(|word| word.contains("-wrap") && word.ends_with(function))
    }

    /// Puts `args` ahead of all that it has.
    pub fn prepend(&mut self, args: impl IntoIterator<Item = OsString>) {
        self.args.splice(..0, args);
    }

    /// Takes out the two arguments with which rustc has a C compiler use rust-lld.
    pub fn leave_out_rust_lld(&mut self) {
        let is_its_folder = |arg: &OsString| {
            arg.to_str().is_some_and(|arg| arg.starts_with("-B") && arg.ends_with("gcc-ld"))
        };
        let is_pair = |pair: &[OsString]| is_its_folder(&pair[0]) && pair[1] == "-fuse-ld=lld";
        if let Some(at) = self.args.windows(2).position(is_pair) {
            self.args.drain(at..at + 2);
        }
    }
}

/// In the file, a backslash stands before each backslash and space.
fn escaped(arg: &str) -> String {
    arg.replace('\\', r"\\").replace(' ', r"\ ").replace('\'', r"\'").replace('"', "\\\"")
}

fn unescaped(line: &str) -> OsString {
    let mut chars = line.chars();
    let next = || chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) });
    std::iter::from_fn(next).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_in_a_file_are_read_and_go_on_in_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "-L\n/a\\ b\\\\c\n-Wl,-Bstatic\n-lx\n-Wl,-Bdynamic\n-ly\n").unwrap();
        let given = [OsString::from(format!("@{}", file.path().display()))];
        let mut line = Line::new(&given);
        let libraries = Vec::from_iter(line.libraries().map(|it| (it.stem, it.is_static)));
        assert_eq!(libraries, [("x", true), ("y", false)]);
        line.prepend(["-L/it's".into()]);
        assert_eq!(line.into_args().unwrap(), given);
        assert_eq!(Line::new(&given).search_dirs(), ["/it's", "/a b\\c"].map(PathBuf::from));
    }
}
