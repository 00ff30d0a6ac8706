//! The architectures and the host compiler in the variables whose flags nvcc adds to every command
//! line.
//!
//! Left in place, they would clash with ours and escape the choice of a toolkit. So they become
//! part of the settings, and nvcc is given the variables without them.

use cuda_platform_core::nvcc_args::{self, Opt, VARIABLES};

use super::archs::Archs;
use super::env::Env;
use crate::{Error, ErrorKind, Result};

/// Each variable that names architectures, with those as the `archs` setting spells them.
pub fn archs(env: &Env) -> Result<Vec<(&'static str, String)>> {
    let mut found = Vec::new();
    for name in VARIABLES {
        let Some(flags) = env.get(name).and_then(|flags| flags.to_str()) else { continue };
        let archs = Split::of(flags).archs.join(", ");
        if archs.is_empty() {
            continue;
        }
        archs.parse::<Archs>().map_err(|why| {
            Error::new(ErrorKind::Setting, format!("cannot use the architectures in {name}: {why}"))
                .hint(format!("take them out of {name}, and set CUDA_PLATFORM_ARCHS"))
        })?;
        found.push((name, archs));
    }
    Ok(found)
}

/// The last `-ccbin`, which is the one that nvcc takes, and the variable that has it.
pub fn host_compiler(env: &Env) -> Option<(&'static str, String)> {
    let of = |name| Some((name, Split::of(env.get(name)?.to_str()?).host_compiler?));
    VARIABLES.into_iter().rev().find_map(of)
}

/// Whether nvcc is told not to check the host compiler's version.
pub fn allow_any_compiler(env: &Env) -> bool {
    let values = VARIABLES.iter().filter_map(|name| env.get(name)?.to_str());
    let mut args = values.flat_map(|flags| nvcc_args::parse(&nvcc_args::split_variable(flags)));
    args.any(|arg| arg.option == Opt::AllowUnsupportedCompiler)
}

/// Each variable that names architectures or a host compiler, with its other flags.
pub fn without_ours(env: &Env) -> Vec<(&'static str, String)> {
    let without = |name| {
        let split = Split::of(env.get(name)?.to_str()?);
        (!split.archs.is_empty() || split.host_compiler.is_some())
            .then(|| (name, split.others.join(" ")))
    };
    VARIABLES.into_iter().filter_map(without).collect()
}

/// A variable's flags, sorted into the architectures, the host compiler and all others.
#[derive(Debug, Default, PartialEq, Eq)]
struct Split<'a> {
    archs: Vec<String>,
    host_compiler: Option<String>,
    others: Vec<&'a str>,
}

impl<'a> Split<'a> {
    fn of(flags: &'a str) -> Self {
        let (mut split, mut arch, mut codes) = (Self::default(), None, Vec::new());
        let words = nvcc_args::split_variable(flags);
        let args = nvcc_args::parse(&words);
        for arg in &args {
            match arg.option {
                // conda's activation writes `-ccbin=$CXX`, also where `CXX` is not set.
                Opt::HostCompiler => {
                    let name = arg.value.trim_matches('"');
                    split.host_compiler = (!name.is_empty()).then(|| name.to_owned());
                }
                Opt::Arch => arch = arg.architectures().0,
                Opt::Code => codes.extend(arg.architectures().1),
                Opt::Gencode => {
                    let (arch, codes) = arg.architectures();
                    split.add(arch.unwrap_or(&arg.name), &codes);
                }
                _ => split.others.extend(&words[arg.span.clone()]),
            }
        }
        match arch {
            Some(arch) => split.add(arch, &codes),
            None => split.archs.extend(codes.into_iter().map(str::to_owned)),
        }
        split
    }

    /// Adds what `-arch=<arch> -code=<codes>` builds.
    fn add(&mut self, arch: &str, codes: &[&str]) {
        if codes.is_empty() {
            // `-arch=sm_89` alone also gives PTX, as the setting's bare `89` does.
            self.archs.push(arch.strip_prefix("sm_").unwrap_or(arch).to_owned());
        }
        for code in codes {
            self.archs.push(match (code.strip_prefix("sm_"), arch.strip_prefix("compute_")) {
                (Some(real), Some(via)) if real != via => format!("{real}({via})"),
                _ => (*code).to_owned(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn architectures_and_the_host_compiler_are_taken_from_among_any_other_flags() {
        let forms = [
            ("-arch=sm_89", "89"),
            ("--gpu-architecture compute_90a", "compute_90a"),
            ("-arch native", "native"),
            ("-arch=compute_80 -code=sm_86,compute_80", "86(80) compute_80"),
            ("-gencode arch=compute_120,code=sm_120", "sm_120"),
            ("-gencode=arch=compute_80,code=[sm_80,compute_80]", "sm_80 compute_80"),
            (r#"--generate-code arch=compute_80,code="sm_80,sm_86""#, "sm_80 86(80)"),
        ];
        let others = ["-O3", "-DA=\"b  -arch=c\"", "-Xptxas -arch=sm_50", "-I é", "-DQ=\"\\\"\""];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..1000 {
            let (flags, expected) = random.choice(forms).unwrap();
            let mut some =
                || Vec::from_iter((0..3).filter_map(|_| random.choice(others))).join(" ");
            let (before, after) = (some(), some());
            let ccbin = random.choice(["-ccbin=\"/a b/g++\"", "--compiler-bindir \"/a b/g++\""]);
            let all = format!(" {before}\t{flags} {} {after}", ccbin.unwrap());
            let split = Split::of(&all);
            assert_eq!(split.host_compiler.as_deref(), Some("/a b/g++"));
            assert_eq!(split.archs.join(" "), expected, "{all}");
            assert_eq!(split.others.join(" "), format!("{before} {after}"));
        }
    }
}
