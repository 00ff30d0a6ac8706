//! A command with several sources, or one that also links, as commands that each do one thing.

use std::ffi::OsString;
use std::path::Path;

use cuda_platform_core::nvcc_args::{self, Arg, Opt};

use super::options::{LEFT_TO_NVCC, names_stream};
use crate::Invocation;

const SOURCES: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];

/// With these, the parts would not do what the whole does.
const INSEPARABLE: [Opt; 4] =
    [Opt::DeviceLink, Opt::DepfileName, Opt::DepfileTarget, Opt::OptionsFile];

/// The sources that `invocation` compiles.
pub fn sources(invocation: &Invocation) -> Vec<Arg> {
    let line = invocation.command_line();
    let is_source = |arg: &Arg| {
        let extension = Path::new(&arg.name).extension().unwrap_or_default();
        arg.option == Opt::Input
            && (line.has(Opt::Language) || SOURCES.iter().any(|it| extension == *it))
    };
    line.args.iter().filter(|arg| is_source(arg)).cloned().collect()
}

pub struct Split {
    /// One for each source.
    pub compiles: Vec<Invocation>,
    /// The archive or the link, for the real nvcc.
    pub link: Option<Invocation>,
    /// Whether nvcc would work on the sources at once.
    pub is_parallel: bool,
}

impl Split {
    /// `None` for a command that does one thing, or that cannot be split. The objects for a link go
    /// into the folder that `scratch` gives.
    pub fn of<'a>(
        invocation: &Invocation,
        scratch: impl FnOnce() -> Option<&'a Path>,
    ) -> Option<Self> {
        let (line, own) = (invocation.command_line(), nvcc_args::parse(&invocation.args));
        let is_left = |arg: &Arg| {
            arg.option != Opt::Lib && LEFT_TO_NVCC.contains(&arg.option) || names_stream(arg)
        };
        let (links, sources) = (line.links(), sources(invocation));
        let has_depfile = line.find(&[Opt::Depfile, Opt::UserDepfile]).is_some();
        let inputs = line.args.iter().filter(|arg| arg.option == Opt::Input).count();
        let shapes_link = |arg: &Arg| {
            [Opt::Lib, Opt::Output, Opt::Language, Opt::Input, Opt::Shared].contains(&arg.option)
        };
        let in_variables = line.args.iter().filter(|it| shapes_link(it)).count()
            > own.iter().filter(|it| shapes_link(it)).count();
        let is_separable = match links {
            true => !sources.is_empty() && !has_depfile,
            false => {
                sources.len() > 1
                    && sources.len() == inputs
                    && line.find(&[Opt::Output, Opt::Lib]).is_none()
            }
        };
        if !is_separable
            || in_variables
            || line.find(&INSEPARABLE).is_some()
            || line.args.iter().any(is_left)
        {
            return None;
        }

        let dir = if links { Some(scratch()?) } else { None };
        let is_source =
            |arg: &&Arg| arg.option == Opt::Input && sources.iter().any(|it| it.name == arg.name);
        let (mut compiles, mut link) = (Vec::new(), invocation.clone());
        for (index, source) in own.iter().filter(is_source).enumerate() {
            let mut compile = invocation.clone();
            compile.args = nvcc_args::without(&invocation.args, |arg| match arg.option {
                Opt::Input => arg.span != source.span,
                Opt::Language => false,
                _ => links && shapes_link(arg),
            });
            let stem = Path::new(&source.name).file_stem()?.to_string_lossy();
            let name = format!("{index}_{stem}.o");
            compile.stable_paths.output =
                invocation.stable_paths.output.as_ref().map(|it| format!("{it} {name}"));
            if let Some(object) = dir.map(|dir| dir.join(name)) {
                compile.args =
                    nvcc_args::without(&compile.args, |arg| arg.option == Opt::OutputDir);
                compile.args.extend(["-c".into(), "-o".into(), OsString::from(&object)]);
                link.args[source.span.start] = object.into();
            }
            compiles.push(compile);
        }
        link.args = nvcc_args::without(&link.args, |arg| arg.option == Opt::Language);
        Some(Self { compiles, link: links.then_some(link), is_parallel: line.has(Opt::Threads) })
    }
}
