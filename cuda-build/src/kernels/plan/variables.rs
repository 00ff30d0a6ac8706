//! The environment variables that affect the tools which nvcc runs.

use cuda_platform_core::layout::HEADER_LISTS;
use cuda_platform_core::nvcc_args::{self, Arg};
use cuda_platform_select::Env;

/// The variables whose flags nvcc's profile or MSVC adds to a tool's command line.
const WITH_FLAGS: [&str; 7] =
    ["INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "CUDAFE_FLAGS", "PTXAS_FLAGS", "CL", "_CL_"];

/// The variables that list directories to search for headers.
const WITH_DIRECTORIES: [&str; 3] = ["CPATH", HEADER_LISTS[0], HEADER_LISTS[1]];

/// The options of nvcc that are equivalent to the variables. Cargo reruns the script when one of
/// them changes, or one of nvcc's own.
pub fn flags(env: &Env) -> Vec<Arg> {
    for name in env.names().filter(|name| name.starts_with("NVCC_")).chain(["NVCC_CCBIN"]) {
        env.get(name);
    }
    let values = WITH_FLAGS.into_iter().filter_map(|name| env.get(name));
    // As in an options file, quotes around a word are not part of it.
    let words = values.map(|value| nvcc_args::split_file(&value.to_string_lossy()));
    let lists = WITH_DIRECTORIES.into_iter().filter_map(|name| env.get(name));
    let dirs = lists.flat_map(std::env::split_paths);
    let includes = dirs.map(|dir| format!("-I\"{}\"", dir.display())).collect();
    words.chain([includes]).flat_map(|words| nvcc_args::parse(&words)).collect()
}
