//! The ways in which the front changes a command's device code.
//!
//! 1. `-arch=native` means the resolved architectures. nvcc would ask this machine's GPUs, and with
//!    none it would take its default architecture after only a warning.
//! 2. A crate that compiles for one architecture is told the oldest, in `CUDA_COMPUTE_CAP`. Where
//!    several are resolved, the others are added to its objects and fatbins. A PTX file holds only
//!    one, and stays the oldest's, which the driver compiles for newer GPUs.
//! 3. In a bundle, it is compressed for size.

use std::ffi::{OsStr, OsString};

use cuda_platform_core::nvcc_args::{self, Arg, Opt};
use cuda_platform_core::{Arch, Code};
use cuda_platform_nvcc::Invocation;
use cuda_platform_select::{COMPRESS_FOR_SIZE, Target};

use super::FrontConfig;

pub fn apply(config: &FrontConfig, invocation: &mut Invocation) {
    let Invocation { args, env, .. } = invocation;
    let output = Output::of(args);
    for variable in nvcc_args::VARIABLES {
        let Some(value) = env.get_mut(OsStr::new(variable)) else { continue };
        let words = nvcc_args::split_variable(value.to_str().unwrap_or_default());
        let mut words = Vec::from_iter(words.into_iter().map(OsString::from));
        if resolve_native(&mut words, &config.targets, output) {
            *value = words.join(OsStr::new(" "));
        }
    }
    let package = env.get(OsStr::new("CARGO_PKG_NAME")).and_then(|name| name.to_str());
    if !resolve_native(args, &config.targets, output)
        && package.is_some_and(|name| config.single_arch_packages.contains(name))
    {
        add_other_targets(args, config, output);
    }
    if config.compresses && output == Output::Many && !names_compression(invocation) {
        invocation.args.splice(..0, COMPRESS_FOR_SIZE.map(OsString::from));
    }
}

fn names_compression(invocation: &Invocation) -> bool {
    let variables = nvcc_args::VARIABLES.iter().filter_map(|it| invocation.env.get(OsStr::new(it)));
    let mut words = invocation.args.iter().chain(variables).map(|word| word.to_string_lossy());
    words.any(|word| word.contains("-compress"))
}

/// How many architectures a command's output can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Output {
    /// An object, a fatbin, a library or a program.
    Many,
    Ptx,
    /// A cubin, preprocessed source, or another output for one architecture.
    One,
}

impl Output {
    fn of(args: &[OsString]) -> Self {
        let phase = |arg: Arg| match arg.option {
            Opt::Ptx => Some(Self::Ptx),
            Opt::Cubin | Opt::Preprocess | Opt::OptixIr | Opt::LtoIr => Some(Self::One),
            _ => None,
        };
        nvcc_args::parse(args).into_iter().find_map(phase).unwrap_or(Self::Many)
    }
}

/// The virtual architecture that `-arch` or `-gencode` compiles for, and the code that it keeps.
fn request(arg: &Arg) -> Option<(Arch, Vec<Code>)> {
    let (via, codes) = arg.architectures();
    let via: Code = via?.parse().ok()?;
    let codes: Vec<Code> = match arg.option {
        Opt::Arch => vec![via, Code::Ptx(via.arch())],
        _ => codes.into_iter().map(str::parse).collect::<Result<_, _>>().ok()?,
    };
    (!codes.is_empty()).then_some((via.arch(), codes))
}

fn gencode(target: &Target) -> OsString {
    target.gencode().into()
}

/// Replaces `-arch=native`, and says whether it did.
fn resolve_native(args: &mut Vec<OsString>, targets: &[Target], output: Output) -> bool {
    let archs: Vec<_> =
        nvcc_args::parse(args).into_iter().filter(|arg| arg.option == Opt::Arch).collect();
    // Of several `-arch` options, nvcc takes the last.
    let is_native = archs.last().is_some_and(|last| last.value == "native");
    let oldest = targets.iter().min_by_key(|target| target.code.arch());
    let Some(oldest) = oldest.filter(|_| is_native) else { return false };
    let mut replacement = match output {
        Output::Many => targets.iter().map(gencode).collect(),
        Output::Ptx => vec![gencode(&Code::Ptx(portable(oldest.via, targets)).into())],
        Output::One => vec![gencode(&Target { code: Code::Cubin(oldest.code.arch()), ..*oldest })],
    };
    let spans: Vec<_> = archs.into_iter().map(|option| option.span).collect();
    for span in spans.into_iter().rev() {
        args.splice(span, replacement.drain(..));
    }
    true
}

/// `arch`, without its suffix if that would keep its PTX from loading on one of the targets' GPUs.
fn portable(arch: Arch, targets: &[Target]) -> Arch {
    let loads = |target: &Target| match target.code {
        // This stands for all the GPUs that are yet to come.
        Code::Ptx(asked) if asked.suffix.is_none() => arch.suffix.is_none(),
        code => Code::Ptx(arch).runs_on(code.arch().capability),
    };
    if targets.iter().all(loads) { arch } else { arch.capability.into() }
}

/// Extends a command that asks for the oldest architecture, and for nothing else. Any
/// other request is the crate's own choice, as for a file that only compiles for Hopper.
fn add_other_targets(args: &mut Vec<OsString>, config: &FrontConfig, output: Output) {
    let targets = &config.single_arch_targets;
    let mut asking = nvcc_args::parse(args);
    asking.retain(|arg| matches!(arg.option, Opt::Arch | Opt::Code | Opt::Gencode));
    let [option] = &asking[..] else { return };
    let Some((via, codes)) = request(option) else { return };
    if targets.iter().map(|target| target.code.arch().capability).min() != Some(via.capability) {
        return;
    }
    let span = option.span.clone();
    match output {
        Output::Many => {
            // cudaforge asks for 90a when told 90. Plain 90 beside it would double the work, which
            // only a bundle's PTX is worth.
            let is_twin = |target: &Target| {
                target.via != via
                    && target.code.arch().capability == via.capability
                    && (target.code.is_cubin() || !config.is_for_bundle)
            };
            let lacking =
                targets.iter().filter(|target| !codes.contains(&target.code) && !is_twin(target));
            args.splice(span.end..span.end, lacking.map(gencode));
        }
        Output::Ptx if portable(via, targets) != via => {
            args.splice(span, [gencode(&Code::Ptx(portable(via, targets)).into())]);
        }
        Output::Ptx | Output::One => {}
    }
}

#[cfg(test)]
mod tests;
