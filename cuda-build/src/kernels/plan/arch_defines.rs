//! Macros that only some architectures get.
//!
//! One nvcc command builds all of a source's architectures, and has one list of `-D` options. So a
//! macro that they do not all get is defined in a header, by the value of `__CUDA_ARCH__`.

use std::collections::BTreeSet;
use std::fmt::Write;

use cuda_platform_core::{Arch, Capability, digest, files};
use cuda_platform_select::{Archs, Target};

use super::define::define;
use super::paths::Paths;
use crate::Result;
use crate::kernels::describe::{Description, bad_input};

#[derive(Debug, Default)]
pub struct ArchDefines(Vec<ArchDefine>);

#[derive(Debug)]
struct ArchDefine {
    condition: Condition,
    name: String,
    value: Option<String>,
    /// Its `-D` option.
    argument: String,
}

#[derive(Debug, PartialEq, Eq)]
enum Condition {
    Below(Capability),
    From(Capability),
    OneOf(Vec<Capability>),
}

impl Condition {
    fn parse(text: &str) -> Option<Self> {
        let bound = |text: &str| match text.trim().parse() {
            Ok(Arch { capability, suffix: None }) => Some(capability),
            _ => None,
        };
        if let Some(rest) = text.trim().strip_prefix(">=") {
            bound(rest).map(Self::From)
        } else if let Some(rest) = text.trim().strip_prefix('<') {
            bound(rest).map(Self::Below)
        } else {
            let archs = text.parse().ok().filter(Archs::is_explicit)?;
            Some(Self::OneOf(archs.named()))
        }
    }

    fn holds(&self, arch: Arch) -> bool {
        match self {
            Self::Below(bound) => arch.capability < *bound,
            Self::From(bound) => *bound <= arch.capability,
            Self::OneOf(listed) => listed.contains(&arch.capability),
        }
    }
}

impl ArchDefines {
    pub fn new(description: &Description) -> Result<Self> {
        let mut defines = Vec::new();
        for (archs, name, value) in &description.arch_defines {
            let condition = Condition::parse(archs).ok_or_else(|| {
                let message = format!("`define_for` cannot use {archs:?}");
                bad_input(message, "write it like \"<80\", \">=90\" or \"75, blackwell\"")
            })?;
            let argument = define(name, value.as_deref())?;
            defines.push(ArchDefine {
                condition,
                name: name.clone(),
                value: value.clone(),
                argument,
            });
        }
        Ok(Self(defines))
    }

    /// The macros of `arch`, as `NAME` or `NAME=VALUE`.
    pub fn of(&self, arch: Arch) -> Vec<String> {
        let spell = |ArchDefine { name, value, .. }: &ArchDefine| match value {
            Some(value) => format!("{name}={value}"),
            None => name.clone(),
        };
        self.0.iter().filter(|define| define.condition.holds(arch)).map(spell).collect()
    }

    /// nvcc's arguments for a command that builds `targets`. Host code gets the macros that all of
    /// them get.
    pub fn arguments(&self, targets: &[Target], paths: &Paths) -> Result<Vec<String>> {
        let (mut arguments, mut header) = (Vec::new(), String::new());
        for ArchDefine { condition, name, value, argument } in &self.0 {
            let holding = targets.iter().filter(|target| condition.holds(target.via));
            let tests: Vec<String> = holding
                .map(|target| target.via.capability)
                .map(|it| format!("__CUDA_ARCH__ == {}", macro_value(it)))
                .collect();
            if tests.is_empty() {
                continue;
            }
            if tests.len() == targets.len() {
                arguments.push(argument.clone());
                continue;
            }
            // The empty line ends a value that has a backslash at its end.
            let (tests, value) = (tests.join(" || "), value.as_deref().unwrap_or("1"));
            let _ = writeln!(
                header,
                "#if defined(__CUDA_ARCH__) && ({tests})\n#define {name} {value}\n\n#endif"
            );
        }
        if !header.is_empty() {
            let name = format!("cuda-platform-defines/{}.h", &digest::of_parts([&header])[..16]);
            let path = paths.out_dir.join(name);
            files::write_if_changed(&path, header)?;
            // The option takes a comma-separated list, in which double quotes keep an item whole.
            arguments.push(format!("--pre-include=\"{}\"", paths.argument(&path)?));
        }
        Ok(arguments)
    }
}

/// The arguments with which a compile for one of `archs` has the `__CUDA_ARCH_LIST__` of a compile
/// for them all. Thrust and CUB name their types after it.
pub fn arch_list(archs: impl Iterator<Item = Arch>) -> Result<Vec<String>> {
    let values = BTreeSet::from_iter(archs.map(|arch| macro_value(arch.capability)));
    if values.len() < 2 {
        return Ok(Vec::new());
    }
    let list = Vec::from_iter(values.iter().map(u32::to_string)).join(",");
    // nvcc's own `-U` would come after this `-D`, and the host compiler's comes before it.
    let undefine = "-Xcompiler=-U__CUDA_ARCH_LIST__".to_owned();
    Ok(vec![undefine, define("__CUDA_ARCH_LIST__", Some(&list))?])
}

fn macro_value(capability: Capability) -> u32 {
    capability.major * 100 + capability.minor * 10
}
