//! The arguments for nvcc that concern the host compiler.

use cuda_platform_nvcc::StablePaths;
use cuda_platform_select::{HostCompiler, through_nvcc};

use crate::Toolkit;
use crate::kernels::plan::flags::Flags;

/// Those for every compile. Assertions in headers put `__FILE__` into the code, so the directories
/// in `stable` get their names there too.
pub fn for_all(host: &HostCompiler, toolkit: &Toolkit, stable: &StablePaths) -> Vec<String> {
    let maps = stable.dirs.iter().map(|(dir, name)| format!("-fmacro-prefix-map={dir}={name}"));
    let mut arguments = host.nvcc_arguments(toolkit.release());
    arguments.extend(maps.map(|flag| through_nvcc(&flag)));
    arguments
}

/// Those for host code that Rust links.
pub fn for_objects(
    host: &HostCompiler,
    toolkit: &Toolkit,
    flags: &Flags,
    static_crt: bool,
) -> Vec<String> {
    let (standards, others): (Vec<_>, Vec<_>) = (host.code_flags.iter())
        .partition(|flag| flag.starts_with("-std=") || flag.starts_with("/std:"));
    // nvcc's front end must read the same standard as the host compiler, so it is nvcc that is told.
    // Only C++20 is: an older one would break CCCL, and nvcc has no later one.
    let is_20 = |flag: &&String| ["20", "2a", "23", "2b"].iter().any(|it| flag.ends_with(it));
    let raises = standards.last().is_some_and(is_20)
        && toolkit.release().major >= 12
        && !flags.sets_standard();
    // The optimisation level does not follow cargo's profile, so that profiles share their objects.
    let has_level = flags.sets_optimisation() || others.iter().any(|flag| flag.starts_with("-O"));
    let code = linkable_code(toolkit.layout().platform.is_windows(), static_crt);
    let mut arguments = Vec::from_iter(others.into_iter().map(|flag| through_nvcc(flag)));
    arguments.push(through_nvcc(code));
    arguments.extend(raises.then(|| "-std=c++20".to_owned()));
    arguments.extend((!has_level).then(|| "-O3".to_owned()));
    arguments
}

fn linkable_code(msvc: bool, static_crt: bool) -> &'static str {
    match (msvc, static_crt) {
        (true, true) => "-MT",
        (true, false) => "-MD",
        (false, _) => "-fPIC",
    }
}

#[cfg(test)]
mod tests {
    use super::linkable_code;

    #[test]
    fn msvc_gets_the_runtime_that_rust_links() {
        assert_eq!(linkable_code(true, true), "-MT");
        assert_eq!(linkable_code(true, false), "-MD");
        assert_eq!(linkable_code(false, true), "-fPIC");
    }
}
