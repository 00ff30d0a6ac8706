//! One run of one tool.

use std::path::{Path, PathBuf};

use super::host_flags::{self, Kind};
use crate::Tool;

/// Stands before and after the name of a temporary file in an argument. No real argument has it.
const TEMPORARY_MARK: char = '\0';

/// How an argument names the temporary file `name`.
pub fn temporary(name: &str) -> String {
    format!("{TEMPORARY_MARK}{name}{TEMPORARY_MARK}")
}

/// An argument's text before its temporary file, that file's name, and the text after it.
pub fn split_temporary(argument: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = argument.split_once(TEMPORARY_MARK)?;
    let (name, after) = rest.split_once(TEMPORARY_MARK)?;
    Some((before, name, after))
}

/// `argument` as a tool gets it, with the temporary files in `dir`.
pub fn with_real_paths(argument: &str, dir: &Path) -> String {
    match split_temporary(argument) {
        Some((before, name, after)) => format!("{before}{}{after}", dir.join(name).display()),
        None => argument.to_owned(),
    }
}

/// The architecture that the arguments of cicc, ptxas or nvlink ask for.
pub fn arch(args: &[String]) -> Option<&str> {
    let joined = |option| args.iter().find_map(|argument| argument.strip_prefix(option));
    let separate = args.iter().skip_while(|argument| *argument != "-arch").nth(1);
    separate.map(String::as_str).or_else(|| joined("-arch=")).or_else(|| joined("--arch="))
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub tool: Tool,
    /// An absolute path.
    pub program: PathBuf,
    pub args: Vec<String>,
    /// The temporary files that it reads.
    pub reads: Vec<String>,
    /// The temporary files that it writes and that are of use afterwards.
    pub writes: Vec<String>,
    /// The earlier stages that it waits for.
    pub needs: Vec<usize>,
    /// An argument whose effects we do not know. The stage then runs each time, as nvcc has it.
    pub unknown: Option<String>,
    /// Whether this is our own preprocessing of a host compile's input, to learn what that reads.
    pub is_header_scan: bool,
}

impl Stage {
    pub fn has(&self, option: &str) -> bool {
        self.args.iter().any(|argument| argument == option)
    }

    pub fn mentions(&self, part: &str) -> bool {
        self.args.iter().any(|argument| argument.starts_with('-') && argument.contains(part))
    }

    /// The argument after `option`.
    pub fn value(&self, option: &str) -> Option<&str> {
        let index = self.args.iter().position(|argument| argument == option)?;
        self.args.get(index + 1).map(String::as_str)
    }

    /// The temporary file that the argument after `option` names.
    pub fn file(&self, option: &str) -> Option<&str> {
        Some(split_temporary(self.value(option)?)?.1)
    }

    pub fn arch(&self) -> Option<&str> {
        arch(&self.args)
    }

    pub fn is_host(&self) -> bool {
        matches!(self.tool, Tool::Preprocessor | Tool::HostCompiler)
    }

    /// The host compiler's flags of these kinds.
    pub fn host_flags(&self, kinds: &[Kind]) -> Vec<&[String]> {
        let flags = host_flags::classify(&self.args).into_iter();
        flags.filter(|(kind, _)| kinds.contains(kind)).map(|(_, flag)| flag).collect()
    }

    /// The file that the host compiler starts from.
    pub fn host_input(&self) -> Option<&str> {
        self.host_flags(&[Kind::Input]).pop().map(|flag| flag[0].as_str())
    }

    /// Whether the result records the paths and lines of the source.
    pub fn records_locations(&self) -> bool {
        match self.tool {
            Tool::Cicc => self.has("-g") || self.mentions("line-info") || self.mentions("sanitize"),
            Tool::HostCompiler => !self.host_flags(&[Kind::Debug]).is_empty(),
            _ => false,
        }
    }

    /// Whether this is a cicc that makes PTX and nothing in a binary form.
    pub fn makes_only_ptx(&self) -> bool {
        let is_binary = |part| self.mentions(part);
        self.tool == Tool::Cicc && !["lto", "optix", "emit-", "tile"].into_iter().any(is_binary)
    }

    /// The files other than temporary ones that an NVIDIA tool is told to read, each with the index
    /// of its argument.
    pub fn input_files(&self) -> Vec<(usize, &str)> {
        const EXTENSIONS: [&str; 8] =
            [".o", ".a", ".obj", ".lib", ".ptx", ".cubin", ".fatbin", ".ltoir"];
        let inputs = |(index, argument): (usize, &'_ String)| {
            let start = match argument.split_once(",file=") {
                Some((before, _)) => before.len() + ",file=".len(),
                None if argument.starts_with('-') => return None,
                None => 0,
            };
            EXTENSIONS.iter().any(|it| argument.ends_with(it)).then_some((index, start))
        };
        let takes_files = matches!(self.tool, Tool::Ptxas | Tool::Fatbinary | Tool::Nvlink);
        let found = self.args.iter().enumerate().filter(|_| takes_files).filter_map(inputs);
        found.map(|(index, start)| (index, &self.args[index][start..])).collect()
    }

    /// The first argument that may make the tool read or write a file that we do not know of.
    pub(super) fn find_unknown(&self, cwd: &Path) -> Option<String> {
        if self.is_host() {
            let inputs = self.host_flags(&[Kind::Input]);
            let extra = inputs.first().filter(|_| inputs.len() > 1).copied();
            return self
                .host_flags(&[Kind::Unknown])
                .first()
                .copied()
                .or(extra)
                .map(|it| it.join(" "));
        }
        /// Options whose values are only labels, or which the keys account for.
        const KNOWN: [&str; 13] = [
            "--orig_src_file_name",
            "--orig_src_path_name",
            "--stub_file_name",
            "--include_file_name",
            "--host-ccbin",
            "--ident",
            "--cmdline",
            "--cicc-cmdline",
            "-L",
            "-l",
            "-nvvmpath",
            "-nvvmir-library",
            "--frandom-seed",
        ];
        let inputs = self.input_files();
        let is_unknown = |(index, argument): &(usize, &String)| {
            let is_known = argument.contains(TEMPORARY_MARK)
                || inputs.iter().any(|(at, _)| at == index)
                || KNOWN.iter().any(|option| argument.starts_with(option))
                || (*index > 0 && KNOWN.contains(&self.args[index - 1].as_str()));
            let value = argument.rsplit('=').next().unwrap_or_default();
            let has_extension =
                value.split('.').skip(1).any(|it| it.starts_with(char::is_alphabetic));
            let is_file = || value.parse::<u64>().is_err() && cwd.join(value).is_file();
            let reads_more = ["-optf", "--options-file", "@", "-show-src", "--library"];
            // nvcc writes each library and directory as one word, but `-Xnvlink` can pass anything.
            let is_odd_library = self.tool == Tool::Nvlink
                && argument
                    .strip_prefix("-L")
                    .or(argument.strip_prefix("-l"))
                    .is_some_and(|it| it.is_empty() || it.starts_with('=') || it.contains(','));
            is_odd_library
                || reads_more.iter().any(|it| argument.starts_with(it))
                || (!is_known && (value.contains('/') || has_extension || is_file()))
        };
        self.args.iter().enumerate().find(is_unknown).map(|(_, argument)| argument.clone())
    }
}
