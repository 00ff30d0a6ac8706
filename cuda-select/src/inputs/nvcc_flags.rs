//! The architectures and the host compiler in the variables whose flags nvcc adds to every command
//! line.
//!
//! Left in place, they would clash with ours and escape the choice of a toolkit. So they become
//! part of the settings, and nvcc is given the variables without them.

use super::archs::Archs;
use super::env::Env;
use crate::{Error, ErrorKind, Result};

pub const VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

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
    let of = |name| Some((name, Split::of(env.get(name)?.to_str()?).host_compiler?.to_owned()));
    VARIABLES.into_iter().rev().find_map(of)
}

/// Whether nvcc is told not to check the host compiler's version.
pub fn allow_any_compiler(env: &Env) -> bool {
    let mut values = VARIABLES.iter().filter_map(|name| env.get(name));
    values.any(|flags| flags.to_string_lossy().contains("allow-unsupported-compiler"))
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
    host_compiler: Option<&'a str>,
    others: Vec<&'a str>,
}

impl<'a> Split<'a> {
    fn of(flags: &'a str) -> Self {
        let (mut split, mut arch, mut codes) = (Self::default(), None, Vec::new());
        let mut words = words(flags);
        while let Some(word) = words.next() {
            let (option, value) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
            let mut value = || value.or_else(|| words.next()).unwrap_or_default();
            match option.trim_start_matches('"') {
                "-ccbin" | "--compiler-bindir" => {
                    // conda's activation writes `-ccbin=$CXX`, also where `CXX` is not set.
                    let name = value().trim_matches('"');
                    split.host_compiler = Some(name).filter(|name| !name.is_empty());
                }
                "-arch" | "--gpu-architecture" => arch = items(value()).next(),
                "-code" | "--gpu-code" => codes.extend(items(value())),
                "-gencode" | "--generate-code" => {
                    let mut items = items(value()).filter(|item| !matches!(*item, "arch" | "code"));
                    let arch = items.next().unwrap_or(option);
                    split.add(arch, &Vec::from_iter(items));
                }
                // The word after one of these is a flag for another tool.
                _ if word == option && (word.starts_with("-X") || word.ends_with("-options")) => {
                    split.others.extend([word].into_iter().chain(words.next()));
                }
                _ => split.others.push(word),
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

/// The parts of `flags` between spaces that are outside double quotes, as they are written.
fn words(flags: &str) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let ends_word = move |c: char| {
        let is_plain = !is_escaped;
        is_escaped = is_plain && c == '\\';
        is_quoted ^= is_plain && c == '"';
        is_plain && !is_quoted && c.is_whitespace()
    };
    flags.split(ends_word).filter(|word| !word.is_empty())
}

/// The names in a value such as `arch=compute_80,code=[sm_80,sm_86]`.
fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split([',', '=', '[', ']', '"', '\'', '\\']).filter(|item| !item.is_empty())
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
            (r#"--generate-code arch=compute_80,code=\"sm_80,sm_86\""#, "sm_80 86(80)"),
        ];
        let others = ["-O3", "-DA=\"b  -arch=c\"", "-Xptxas -arch=sm_50", "-I é", "-DQ=\\\""];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..1000 {
            let (flags, expected) = random.choice(forms).unwrap();
            let mut some =
                || Vec::from_iter((0..3).filter_map(|_| random.choice(others))).join(" ");
            let (before, after) = (some(), some());
            let ccbin = random.choice(["-ccbin=\"/a b/g++\"", "--compiler-bindir \"/a b/g++\""]);
            let all = format!(" {before}\t{flags} {} {after}", ccbin.unwrap());
            let split = Split::of(&all);
            assert_eq!(split.host_compiler, Some("/a b/g++"));
            assert_eq!(split.archs.join(" "), expected, "{all}");
            assert_eq!(split.others.join(" "), format!("{before} {after}"));
        }
    }
}
