//! The nvcc command lines for one set of kernels.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_platform_core::files::TempDir;
use cuda_platform_core::{Tool, list};
use cuda_platform_nvcc::{Invocation, MovableDirs};
use cuda_platform_select::{COMPRESS_FOR_SIZE, Target};

use super::host_flags;
use super::job::{Job, Output};
use crate::kernels::plan::flags::{self, Flags};
use crate::kernels::plan::instances::{self, Instance};
use crate::kernels::plan::paths::Paths;
use crate::kernels::plan::set::{CheckedSet, Planned};
use crate::kernels::plan::sources::SourceFile;
use crate::{Error, ErrorKind, Result, Toolkit};

/// nvlink 13.0 passes over an archive that has a device-linked object in it. So each relocatable
/// library has a second copy without that object in this subdirectory, where other device links
/// find it.
pub const UNLINKED_DIR: &str = "cuda-platform-unlinked";

/// nvcc defines these for plain C++ too. CCCL 3.0, in CUDA 13.0, then takes the file for CUDA and
/// declares device functions in it.
pub const AS_PLAIN_CXX: [&str; 2] = ["-U__NVCC__", "-U__CUDA_ARCH_LIST__"];

/// One toolkit's nvcc, with the options of one set of kernels.
pub struct Nvcc<'a> {
    pub toolkit: &'a Toolkit,
    paths: &'a Paths,
    flags: &'a Flags,
    /// What every command line starts with, and its environment.
    pub common: Invocation,
    /// The flags for host code that Rust can link.
    pub host_flags: Vec<String>,
    /// What stands for the crate's folder in the names of symbols, so
    /// that they are the same on every machine.
    stable_dir: Option<String>,
    /// The directory of the outputs, and a counter that gives each a name of its own.
    work: TempDir,
    outputs: AtomicUsize,
}

impl<'a> Nvcc<'a> {
    /// The nvcc for `plan`; `None` if that has nothing to compile.
    pub fn for_plan(set: &'a CheckedSet<'a>, plan: &[Planned]) -> Result<Option<Self>> {
        let has_work = set.description.typed || plan.iter().any(|it| !it.targets.is_empty());
        let toolkit = set.selection.toolkit.as_ref().filter(|_| has_work);
        toolkit.map(|toolkit| Self::new(set, toolkit)).transpose()
    }

    pub fn new(set: &'a CheckedSet<'a>, toolkit: &'a Toolkit) -> Result<Self> {
        let CheckedSet { selection, env, paths, flags, .. } = set;
        let nvcc = toolkit.tool(Tool::Nvcc)?;
        let host = selection.host_compiler.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "the toolkit was not chosen for compiling kernels")
                .hint("turn on the `kernels` feature of cuda-platform-build")
        })?;
        let work = paths.work_dir()?;

        // Naming a directory that the host compiler searches anyway would break `#include_next`.
        let mut toolkit_dirs = toolkit.include_dirs().to_vec();
        toolkit_dirs.retain(|dir| !dir.ends_with("usr/include"));
        let mut common = Invocation::new(&nvcc, [Path::new("-ccbin"), &host.path])?;
        let includes = flags::includes(paths, &toolkit_dirs)?;
        common.args.extend(flags.arguments.iter().chain(&includes).map(OsString::from));
        // With the managed compiler the code is the same on every machine, unless a debugger is to
        // find its sources.
        common.stable_paths.movable = MovableDirs::of_package(|name| env.unwatched(name));
        if let Some(gcc) = host.managed_dir.as_deref().filter(|_| !flags.has_debug_information()) {
            let added = toolkit.supplements().iter().map(|(part, dir)| (&**dir, part.to_string()));
            let dirs =
                [(gcc, "gcc"), (toolkit.root(), "cuda")].map(|(dir, name)| (dir, name.into()));
            let dirs = dirs.into_iter().chain(added);
            common.stable_paths.dirs =
                dirs.map(|(dir, name)| (dir.display().to_string(), name)).collect();
        }
        let [name, version] = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"]
            .map(|name| env.unwatched(name).unwrap_or_default().display());
        let stable_dir = (!flags.has_debug_information()).then(|| format!("/{name}-{version}"));
        common.stable_paths.movable.add(toolkit.root(), "cuda");
        selection.home.iter().for_each(|home| common.stable_paths.movable.add(home, "home"));
        let for_host = host_flags::for_all(host, toolkit, &common.stable_paths);
        common.args.extend(for_host.into_iter().map(OsString::from));
        // The user may not have asked for the old architectures in `portable`.
        common.args.push("-Wno-deprecated-gpu-targets".into());
        let is_release = env.unwatched("PROFILE").is_some_and(|profile| profile == "release");
        if is_release && selection.may_compress_for_size() && !flags.names_compression() {
            common.args.extend(COMPRESS_FOR_SIZE.map(OsString::from));
        }
        common.cwd.clone_from(&paths.root);
        common.split_front_end = flags.splits_front_end;

        common.env = host.nvcc_variables(env);
        // `sync` and `exec` name these for other crates. The compiler would take them for the system's.
        common.leave_out_of_header_lists(toolkit.include_dirs());
        // nvcc names its temporary files by process id, which containers share, and leaves them
        // behind when it is killed. But a launcher may start a server, which outlives `work`.
        if selection.launcher.is_none() {
            let names = ["TMPDIR", "TEMP", "TMP"];
            common.env.extend(names.map(|name| (name.into(), work.path().into())));
        }

        let host_flags = host_flags::for_objects(host, toolkit, flags, env.has_static_crt());
        Ok(Self {
            toolkit,
            paths,
            flags,
            common,
            host_flags,
            stable_dir,
            work,
            outputs: AtomicUsize::new(0),
        })
    }

    /// Makes the images that follow uncompressed.
    #[cfg(feature = "typed")]
    pub fn without_compression(mut self) -> Self {
        let is_about_it = |arg: &cuda_platform_core::nvcc_args::Arg| {
            arg.name.contains("-compress") || arg.value.contains("-compress")
        };
        self.common.args = cuda_platform_core::nvcc_args::without(&self.common.args, is_about_it);
        self.common.args.push("-Xfatbin=--compress=false".into());
        self
    }

    /// The job that compiles `source` as `targets`, with `instances` of its templates.
    pub fn compile(
        &self,
        source: &'a SourceFile,
        instances: &[Instance],
        output: Output,
        targets: &[Target],
    ) -> Result<Job<'a>> {
        self.paths.check_source_name(&source.path)?;
        let is_cuda = output != Output::Object || source.is_cuda() || self.flags.forces_cuda();
        let mut input = self.flags.arch_defines.arguments(targets, self.paths)?;
        let targets = if is_cuda { targets } else { &[] };
        if !is_cuda {
            input.extend(AS_PLAIN_CXX.map(str::to_owned));
        } else if source.path.extension().is_none_or(|extension| extension != "cu") {
            input.extend(["-x", "cu"].map(str::to_owned));
        }
        let path = self.paths.argument(&source.path)?;
        input.extend(instances::input(self.paths, &path, &instances::code(instances))?);

        let virtual_archs: BTreeSet<String> =
            targets.iter().map(|target| format!("compute_{}", target.via)).collect();
        let (mode, task) = match output {
            Output::Object => ("-c".to_owned(), String::new()),
            _ => (format!("-{}", output.extension()), format!(" for {}", list(&virtual_archs))),
        };
        let task = match instances {
            [only] => format!("compile {} with {only}{task}", source.shown.display()),
            _ => format!("compile {}{task}", source.shown.display()),
        };
        let mut job =
            self.job(task, output, [vec![mode], gencode(targets), input.clone()].concat());
        job.source = Some(source);
        job.invocation.stable_paths.source =
            self.stable_dir.as_ref().map(|dir| format!("{dir}/{}", source.shown.display()));

        // `nvcc -M` takes one architecture at a time.
        let archs = virtual_archs.iter().map(|arch| Some(format!("-arch={arch}")));
        for arch in archs.chain(targets.is_empty().then_some(None)) {
            let mut listing = self.common.clone();
            let args = ["-M".to_owned()].into_iter().chain(arch).chain(input.clone());
            listing.args.extend(args.map(OsString::from));
            job.header_listings.push(listing);
        }
        Ok(job)
    }

    /// The job that joins the relocatable device code in `inputs`, for `targets`.
    pub fn device_link(
        &self,
        inputs: &[PathBuf],
        output: Output,
        targets: &[Target],
    ) -> Result<Job<'a>> {
        let mut args = vec!["-dlink".to_owned()];
        args.extend((output != Output::Object).then(|| format!("-{}", output.extension())));
        args.extend(gencode(targets));
        // nvcc's own profile looks for cudadevrt in `lib64`, which wheels lack.
        for dir in self.toolkit.lib_dirs() {
            args.push(format!("-L{}", self.paths.argument(dir)?));
        }
        let mut job = self.job("link the device code".to_owned(), output, args);
        for dir in self.flags.library_dirs.iter().rev().map(|dir| dir.join(UNLINKED_DIR)) {
            if dir.is_dir() {
                job.invocation.args.insert(0, format!("-L{}", self.paths.argument(&dir)?).into());
            }
        }
        job.invocation.args.extend(inputs.iter().map(OsString::from));
        Ok(job)
    }

    fn job(&self, task: String, kind: Output, args: Vec<String>) -> Job<'a> {
        let number = self.outputs.fetch_add(1, Ordering::Relaxed);
        let output = self.work.path().join(format!("{number}.{}", kind.extension()));
        let mut invocation = self.common.clone();
        if kind == Output::Object {
            invocation.args.extend(self.host_flags.iter().map(OsString::from));
            // A library's many files fill the cores, and splitting them all costs half as much
            // CPU time again.
            invocation.split_front_end = false;
        }
        invocation.args.extend(["-o".into(), output.clone().into()]);
        invocation.args.extend(args.into_iter().map(OsString::from));
        Job {
            toolkit: self.toolkit,
            task,
            source: None,
            invocation,
            kind,
            output,
            header_listings: Vec::new(),
        }
    }
}

/// The arguments that make nvcc build exactly `targets`.
pub fn gencode(targets: &[Target]) -> Vec<String> {
    // nvcc 13.0 packs the codes of one virtual architecture in reverse, and cubins should come
    // first in the fatbin.
    let mut targets = targets.to_vec();
    targets.sort_by_key(|target| (target.via, target.code.is_cubin()));
    targets.iter().map(Target::gencode).collect()
}
