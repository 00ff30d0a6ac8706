//! The command line is a program and not a library, so its module is included by path.

#![no_main]

use cuda_platform_nvcc::Invocation;
use cuda_platform_select::Target;

#[path = "../../cuda-cli/src/front/archs/mod.rs"]
mod archs;

/// The part of the front's configuration that the module reads.
struct Config {
    targets: Vec<Target>,
    single_arch_targets: Vec<Target>,
    single_arch_packages: std::collections::BTreeSet<String>,
}

// Only arguments that name architectures are taken away.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let targets = Vec::from(["sm_80", "sm_90a", "compute_90"].map(|it| it.parse().unwrap()));
    let single_arch_packages = ["listed".to_owned()].into();
    let config = Config { single_arch_targets: targets.clone(), targets, single_arch_packages };
    let words: Vec<&str> = input.split(' ').collect();
    let mut invocation = Invocation::new("nvcc", &words).unwrap();
    let variables = [("CARGO_PKG_NAME", "listed"), ("NVCC_APPEND_FLAGS", input)];
    invocation.env = variables.map(|(name, value)| (name.into(), value.into())).into();
    archs::apply(&config, &mut invocation);
    let names_code = |word: &&str| word.contains("arch") || word.contains("code");
    for (index, word) in words.iter().enumerate() {
        let is_about_code = words[index.saturating_sub(1)..=index].iter().any(names_code);
        assert!(is_about_code || invocation.args.iter().any(|arg| arg == word));
    }
});
