//! The command lines of nvcc, ptxas and fatbinary.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use cuda_platform_core::{Arch, Code, Release, Tool, digest, process};

use super::builder::Options;
use super::flags::{self, Flags};
use super::places::Places;
use crate::host_compiler::{Family, HostCompiler};
use crate::inputs::archs::Target;
use crate::inputs::env::Env;
use crate::select::Selection;
use crate::{Error, ErrorKind, Result, Toolkit};

/// The first release whose split compilation is known to be sound. In 12.4 ptxas has none, and the
/// front end complains of its own option.
const SPLIT_SINCE: Release = Release::new(12, 9);
/// The first release with `--threads`.
const THREADS_SINCE: Release = Release::new(11, 2);

/// More threads than this gain little, and [`forget_threads`] needs the count to be one digit.
pub const MOST_THREADS: usize = 8;

/// The tools of one toolkit, set up for one set of kernels.
pub struct Compiler<'a> {
    pub toolkit: &'a Toolkit,
    pub places: &'a Places,
    pub flags: Flags,
    /// The toolkit's header folders, but none that the host compiler searches anyway.
    pub toolkit_dirs: Vec<PathBuf>,
    /// The digest of all that bears on every output.
    pub identity: String,
    pub splits_front_end: bool,
    pub splits_ptxas: bool,
    env: &'a Env,
    host: &'a HostCompiler,
    launcher: Option<&'a Path>,
    nvcc: PathBuf,
    passed_on: OnceLock<Result<PassedOn>>,
}

/// The options that nvcc, given the user's flags, would pass to the tools that we run ourselves.
struct PassedOn {
    ptxas: Vec<String>,
    fatbinary: Vec<String>,
}

impl<'a> Compiler<'a> {
    pub fn new(
        selection: &'a Selection,
        toolkit: &'a Toolkit,
        env: &'a Env,
        places: &'a Places,
        options: &Options,
    ) -> Result<Self> {
        let nvcc = toolkit.tool(Tool::Nvcc)?;
        let host = selection.host_compiler.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "the toolkit was not chosen for compiling kernels")
                .hint("turn on the `kernels` feature of cuda-platform-build")
        })?;
        let mut flags = Flags::new(options, places, env)?;
        let mut toolkit_dirs = toolkit.include_dirs().to_vec();
        toolkit_dirs.retain(|dir| !dir.ends_with("usr/include"));
        flags.arguments.extend(flags::includes(places, &toolkit_dirs)?);
        flags.key.extend(toolkit_dirs.iter().map(|dir| places.portable(dir)));
        let tools =
            [toolkit.identity.clone(), host.identity.clone(), toolkit.layout.platform.to_string()];
        let identity = digest::of_parts(tools.iter().chain(&flags.key));
        let may_split = SPLIT_SINCE <= toolkit.release()
            && !flags.mentions("split-compile")
            && !flags.has(&["-G", "--device-debug"]);
        Ok(Self {
            splits_front_end: may_split && options.splits_front_end(),
            splits_ptxas: may_split,
            launcher: selection.launcher.as_deref(),
            passed_on: OnceLock::new(),
            toolkit,
            places,
            flags,
            toolkit_dirs,
            identity,
            env,
            host,
            nvcc,
        })
    }

    /// Whether a step may use threads as job slots allow. A launcher keys its own cache on the
    /// command line, which must then be the same each time.
    pub fn varies_threads(&self) -> bool {
        self.launcher.is_none()
    }

    pub fn has_threads_option(&self) -> bool {
        THREADS_SINCE <= self.toolkit.release() && !self.flags.has(&["-t", "--threads"])
    }

    fn command(&self, launcher: Option<&Path>, program: &Path, work: &Path) -> Command {
        let mut command = self.env.command(launcher.unwrap_or(program));
        command.args(launcher.map(|_| program)).envs(self.host.env.iter().cloned());
        // nvcc names its temporary files by process id, which containers share, and leaves them
        // when it is killed. A launcher may start a server, which must not inherit a passing
        // folder.
        if launcher.is_none() {
            command.envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, work)));
        }
        command
    }

    fn nvcc_through(&self, launcher: Option<&Path>, work: &Path) -> Command {
        let mut command = self.command(launcher, &self.nvcc, work);
        command
            .current_dir(&self.places.root)
            .arg("-ccbin")
            .arg(&self.host.path)
            .args(&self.flags.arguments);
        // The user may not have asked for the old architectures in `portable`.
        command.arg("-Wno-deprecated-gpu-targets");
        command
    }

    /// nvcc with the common flags, keeping its temporary files in `work`.
    pub fn nvcc(&self, work: &Path) -> Command {
        self.nvcc_through(self.launcher, work)
    }

    /// The arguments that make nvcc list the headers that it reads in the file `name` in `work`.
    ///
    /// For `-MD` nvcc preprocesses the source as host code too. Where no host code is wanted that
    /// takes time, and fails at an `#error` that asks for an architecture. So there the host
    /// compiler writes the list, if it can and if no sccache has to know of the file.
    pub fn list_headers(&self, work: &Path, name: &str, is_device_only: bool) -> Vec<String> {
        let file = work.join(name).display().to_string();
        let host_can = self.host.family != Family::Msvc && crate::toolkit::suits_temporaries(work);
        if is_device_only && host_can && self.sccache().is_none() {
            return vec![format!("-Xcompiler=-MD,-MF,{file}")];
        }
        vec!["-MD".to_owned(), "-MF".to_owned(), file]
    }

    fn sccache(&self) -> Option<&Path> {
        self.launcher.filter(|path| path.file_stem().is_some_and(|stem| stem == "sccache"))
    }

    /// The flags for host code that Rust can link.
    pub fn host_flags(&self) -> Vec<String> {
        let features =
            self.env.unwatched("CARGO_CFG_TARGET_FEATURE").unwrap_or_default().to_string_lossy();
        let static_crt = features.split(',').any(|feature| feature == "crt-static");
        host_flags(
            self.toolkit.layout.platform.is_windows(),
            static_crt,
            self.flags.sets_optimisation(),
        )
    }

    /// ptxas, run in `work`.
    pub fn ptxas(
        &self,
        arch: Arch,
        threads: usize,
        input: &str,
        output: &str,
        work: &Path,
    ) -> Result<Command> {
        // Other launchers may take what follows them for a C++ compiler.
        let mut command = self.command(self.sccache(), &self.toolkit.tool(Tool::Ptxas)?, work);
        command
            .current_dir(work)
            .arg(format!("-arch=sm_{arch}"))
            .args(&self.passed_on(arch, work)?.ptxas);
        command
            .args(self.splits_ptxas.then(|| format!("-split-compile={threads}")))
            .args([input, "-o", output]);
        Ok(command)
    }

    /// fatbinary, run in `work`.
    pub fn fatbinary(&self, images: &[(Code, &str)], output: &str, work: &Path) -> Result<Command> {
        let mut command = self.command(None, &self.toolkit.tool(Tool::Fatbinary)?, work);
        command.current_dir(work).arg(format!("--create={output}"));
        if let Some((code, _)) = images.first() {
            command.args(&self.passed_on(code.arch(), work)?.fatbinary);
        }
        for (code, file) in images {
            let kind = if code.is_cubin() { "elf" } else { "ptx" };
            command.arg(format!("--image3=kind={kind},sm={},file={file}", code.arch()));
        }
        Ok(command)
    }

    /// Asks nvcc once, since only it knows which of its flags mean what to the later tools.
    fn passed_on(&self, arch: Arch, work: &Path) -> Result<&PassedOn> {
        let ask = || {
            let mut command = self.nvcc_through(None, work);
            command
                .args(["--dryrun", "-fatbin"])
                .args(gencode(&[Code::Cubin(arch).into()]))
                .args(["-x", "cu", "options"]);
            process::ask(command)
                .and_then(|script| {
                    PassedOn::parse(&script).ok_or("it would not run them".to_owned())
                })
                .map_err(|why| {
                    Error::new(
                        ErrorKind::Compile,
                        format!("nvcc does not tell how it would run ptxas and fatbinary: {why}"),
                    )
                    .hint(
                        "remove flags that change the kind of output, such as -dlto, or use \
                         `static_lib`",
                    )
                })
        };
        self.passed_on.get_or_init(ask).as_ref().map_err(Error::clone)
    }
}

impl PassedOn {
    fn parse(script: &str) -> Option<Self> {
        let arguments_of = |tool: &str| {
            let mut commands =
                script.lines().filter_map(|line| line.strip_prefix("#$ ")).map(flags::words);
            let is_tool = |words: &Vec<String>| {
                words
                    .first()
                    .and_then(|word| Path::new(word).file_stem())
                    .is_some_and(|stem| stem == tool)
            };
            commands.find(is_tool).map(|mut words| words.split_off(1))
        };
        let (mut ptxas, mut fatbinary) = (arguments_of("ptxas")?, arguments_of("fatbinary")?);
        let output = ptxas.iter().rposition(|word| word == "-o")?;
        ptxas.drain(output..ptxas.len().min(output + 2));
        ptxas.retain(|word| !word.starts_with("-arch=") && !word.ends_with(".ptx"));
        fatbinary.retain(|word| {
            !["--create", "--image", "--ident"].iter().any(|own| word.starts_with(own))
        });
        Some(Self { ptxas, fatbinary })
    }
}

fn host_flags(msvc: bool, static_crt: bool, has_level: bool) -> Vec<String> {
    let code = match (msvc, static_crt) {
        (true, true) => "-MT",
        (true, false) => "-MD",
        (false, _) => "-fPIC",
    };
    // The level does not follow cargo's profile, so that profiles share their objects.
    [format!("-Xcompiler={code}")]
        .into_iter()
        .chain((!has_level).then(|| "-O3".to_owned()))
        .collect()
}

/// The arguments that make nvcc build exactly `targets`.
pub fn gencode(targets: &[Target]) -> Vec<String> {
    targets
        .iter()
        .map(|target| format!("-gencode=arch=compute_{},code={}", target.via, target.code))
        .collect()
}

/// ptxas records its command line in a cubin, and the number of threads changes nothing else there.
/// This makes it read as one thread, so that a cubin does not depend on the machine's load.
pub fn forget_threads(cubin: &mut [u8], threads: usize) {
    let recorded = format!(" -split-compile {threads} ");
    let is_recorded =
        |at: &usize| cubin[*at] == b' ' && cubin[*at..].starts_with(recorded.as_bytes());
    if let Some(at) = (0..cubin.len()).find(is_recorded) {
        cubin[at + recorded.len() - 2] = b'1';
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn msvc_gets_the_runtime_that_rust_links() {
        assert_eq!(host_flags(true, true, true), ["-Xcompiler=-MT"]);
        assert_eq!(host_flags(true, false, true), ["-Xcompiler=-MD"]);
        assert_eq!(host_flags(false, true, false), ["-Xcompiler=-fPIC", "-O3"]);
    }
}
