//! The environment variables that affect nvcc and the host compiler.

use cuda_platform_select::Env;

use super::flags::words;

/// The variables that hold flags. nvcc also reads others that start with `NVCC_`.
const WITH_FLAGS: &[&str] = &[
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "LIBRARIES",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
    "CL",
    "_CL_",
];

/// The variables that list directories to search for headers.
const WITH_DIRECTORIES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// The flags that are equivalent to the variables. Cargo reruns the script when one of them
/// changes.
pub fn flags(env: &Env) -> Vec<String> {
    let others = env.names().filter(|name| name.starts_with("NVCC_") && !WITH_FLAGS.contains(name));
    let values = WITH_FLAGS.iter().copied().chain(others).filter_map(|name| env.get(name));
    let lists = WITH_DIRECTORIES.into_iter().filter_map(|name| env.get(name));
    let includes = lists.flat_map(std::env::split_paths).map(|dir| format!("-I{}", dir.display()));
    values.flat_map(|value| words(&value.to_string_lossy())).chain(includes).collect()
}
