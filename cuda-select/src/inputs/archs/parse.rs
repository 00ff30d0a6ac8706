//! One parser for the ways in which nvcc, CMake, PyTorch and Ginkgo name architectures.

use std::str::FromStr;

use cuda_platform_core::{Arch, Code};

use super::{Archs, Item, Target};

/// PyTorch's names, with whether the newest member also gets PTX.
const FAMILIES: &[(&str, &[u32], bool)] = &[
    ("kepler", &[35], true),
    ("kepler+tesla", &[37], false),
    ("maxwell", &[50, 52], true),
    ("maxwell+tegra", &[53], false),
    ("pascal", &[60, 61], true),
    ("volta", &[70], true),
    ("volta+tegra", &[72], false),
    ("turing", &[75], true),
    ("ampere", &[80, 86], true),
    ("ampere+tegra", &[87], false),
    ("ada", &[89], true),
    ("hopper", &[90], true),
    ("blackwell", &[100, 103, 120, 121], true),
    ("blackwell+tegra", &[101, 110], false),
    ("rubin", &[107], true),
];

impl FromStr for Archs {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut items = Vec::new();
        for word in text
            .split(|c: char| c == ',' || c == ';' || c.is_whitespace())
            .filter(|word| !word.is_empty())
        {
            let parsed = parse_word(&word.to_ascii_lowercase());
            items.extend(
                parsed
                    .ok_or_else(|| format!("`{}` is not an architecture", word.escape_debug()))?,
            );
        }
        if items.is_empty() { Err("the list is empty".to_owned()) } else { Ok(Self(items)) }
    }
}

fn parse_word(word: &str) -> Option<Vec<Item>> {
    let cubin = |arch: Arch| Item::One(Code::Cubin(arch).into());
    let ptx = |arch: Arch| Item::One(Code::Ptx(arch).into());
    let arch = |text: &str| text.parse::<Arch>().ok();

    if let Some(&(name, members, ptx)) = FAMILIES.iter().find(|family| family.0 == word) {
        return Some(vec![Item::Family { name, members, ptx }]);
    }
    if let Some((real, via)) = word.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        let via = arch(via)?;
        if real.is_empty() {
            return Some(vec![ptx(via)]);
        }
        let real = arch(real)?;
        let assembles = Code::Ptx(via).runs_on(real.capability);
        return assembles.then(|| vec![Item::One(Target { code: Code::Cubin(real), via })]);
    }
    if let Some(text) = word.strip_prefix("compute_").or(word.strip_suffix("-virtual")) {
        return Some(vec![ptx(arch(text)?)]);
    }
    if let Some(text) = word.strip_suffix("-real") {
        return Some(vec![cubin(arch(text)?)]);
    }
    if let Some(text) = word.strip_suffix("+ptx") {
        return arch(text).map(|arch| vec![cubin(arch), ptx(arch)]);
    }
    Some(match word {
        "native" | "auto" => vec![Item::Native],
        "portable" => vec![Item::Portable],
        "all" => vec![Item::All],
        "all-major" => vec![Item::AllMajor],
        // PyTorch's `8.6` and nvcc's `sm_86` name machine code; CMake's `86` adds PTX.
        _ if word.contains(['.', '_']) => vec![cubin(arch(word)?)],
        _ => vec![cubin(arch(word)?), ptx(arch(word)?)],
    })
}
