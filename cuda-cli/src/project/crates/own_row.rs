//! The row that a crate states for itself, in `[package.metadata.cuda-platform]`.

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::layout::HEADER_LISTS;
use cuda_platform_select::NAMING_VARIABLES;
use serde_json::Value;

use super::row::CrateRow;
use crate::project::cargo::Manifest;

const KEY: &str = "cuda-platform";

/// The starts of the variables that CUDA's tools and the usual crates read.
const OF_CUDA: [&str; 8] =
    ["CUDA_", "CUDARC_", "CUDNN_", "CUTENSOR_", "CUTLASS_", "NCCL_", "GGML_CUDA", "TORCH_CUDA_"];

/// What no variable may start with or have in it, whatever the crate is called. A row's variables
/// reach every crate of the build, and these choose the code that runs.
const BARRED_STARTS: [&str; 15] = [
    "CUDA_PLATFORM",
    "LD_",
    "DYLD_",
    "RUST",
    "CARGO",
    "CC_",
    "CXX_",
    "GCC_",
    "NVCC_",
    "CMAKE_",
    "PYTHON",
    "BASH_",
    "GIT_",
    "PKG_CONFIG",
    "LIBCLANG",
];
const BARRED_PARTS: [&str; 6] = ["WRAPPER", "LAUNCHER", "INJECTION", "PLUGIN", "COMPILER", "FLAGS"];
/// A crate called `library` or `c` must not reach the compiler's search lists.
const SEARCH_LISTS: [&str; 3] = ["LIBRARY_PATH", HEADER_LISTS[0], HEADER_LISTS[1]];

pub fn read(manifest: &Manifest) -> Result<Option<CrateRow>> {
    let Some(value) = manifest.metadata.get(KEY) else { return Ok(None) };
    let mistake = |key: &str, what: &str| {
        let key = Vec::from_iter(
            ["package.metadata", KEY, key].into_iter().filter(|it| !["", "."].contains(it)),
        )
        .join(".");
        let name = &manifest.name;
        Error::new(ErrorKind::Setting, format!("the crate {name} has a mistake in `{key}`: {what}"))
            .hint(format!("tell its authors; until then, `[crates.{name}]` in cuda-platform.toml takes its place"))
    };
    let text = as_text(value, "")
        .map_err(|key| mistake(&key, "write it in quotes, since cargo reads 12.10 as 12.1"))?;
    let row: CrateRow = serde_path_to_error::deserialize(text)
        .map_err(|error| mistake(&error.path().to_string(), &error.inner().to_string()))?;
    for inner in row.all() {
        let is_toolkits =
            |name: &str| NAMING_VARIABLES.contains(&name) || name == "CUDA_LIBRARY_PATH";
        let set =
            inner.env.keys().filter(|name| is_toolkits(name) || !may_set(&manifest.name, name));
        let at_start = inner.root_variables.iter().filter(|name| !may_set(&manifest.name, name));
        if let Some(name) = set.chain(at_start).next() {
            let what =
                "a crate may set only CUDA's variables, and those that start with its own name";
            return Err(mistake(&format!("env.{name}"), what));
        }
    }
    Ok(Some(row))
}

fn may_set(package: &str, variable: &str) -> bool {
    let own = package.trim_end_matches("-sys").to_ascii_uppercase().replace('-', "_") + "_";
    OF_CUDA.into_iter().chain([&*own]).any(|start| variable.starts_with(start))
        && !BARRED_STARTS.iter().any(|start| variable.starts_with(start))
        && !BARRED_PARTS.iter().any(|part| variable.contains(part))
        && !SEARCH_LISTS.contains(&variable)
}

/// `value` with each number, switch and list as its text, which is how rows are read. Fails with the
/// key of a number that has lost its spelling.
fn as_text(value: &Value, key: &str) -> std::result::Result<Value, String> {
    Ok(match value {
        Value::Object(table) => {
            let entry = |(name, inner): (&String, &Value)| {
                let key = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
                Ok((name.clone(), as_text(inner, &key)?))
            };
            Value::Object(table.iter().map(entry).collect::<std::result::Result<_, String>>()?)
        }
        Value::Array(items) => {
            let words =
                items.iter().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
            cuda_platform_core::list(words).into()
        }
        Value::Number(number) if number.is_f64() => return Err(key.to_owned()),
        Value::String(_) => value.clone(),
        other => other.to_string().into(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_name_lets_a_crate_choose_what_else_runs() {
        for (package, variable, is_allowed) in [
            ("my-kernels-sys", "MY_KERNELS_ARCH", true),
            ("any", "CUDA_ARCH_LIST", true),
            ("any", "PATH", false),
            ("any", "CUDA_PLATFORM_HOME", false),
            ("any", "CUDA_INJECTION64_PATH", false),
            ("ld", "LD_PRELOAD", false),
            ("rustc", "RUSTC_WRAPPER", false),
            ("library", "LIBRARY_PATH", false),
        ] {
            assert_eq!(super::may_set(package, variable), is_allowed, "{variable}");
        }
    }
}
