//! `compile-commands`: the compilation database with which clangd reads the kernels.
//!
//! clangd understands few of nvcc's options, so the entries are command lines for clang.

use std::path::{Path, PathBuf};

use cuda_platform_build::internal::{KernelSet, RecordedSource};
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::files;
use cuda_platform_select::Context;
use serde_json::{Value, json};

use super::kernels::sets;
use crate::project::cargo;
use crate::terminal::ui;
use crate::user_files::save::save;

/// Headers that clang's CUDA support always includes. CUDA 13 has dropped the first, and the second
/// comes with cuRAND. Empty ones stand in for them, and are searched last.
const STAND_INS: [&str; 2] = ["texture_fetch_functions.h", "curand_mtgp32_kernel.h"];

/// What lets clangd 14 to 22 read the headers of toolkits that are newer than itself.
const FOR_CUDA: [&str; 9] = [
    "--no-cuda-version-check",
    "-nocudalib",
    // Code under `#if __CUDA_ARCH__` is then shown as the active branch.
    "--cuda-device-only",
    // libcu++ declares variadic device functions.
    "-Xclang",
    "-fcuda-allow-variadic-functions",
    // For a release that it does not know, clang 22 takes `<<<>>>` to call CUDA 9's functions.
    "-Xclang",
    "-target-sdk-version=11.0",
    "-Wno-unknown-cuda-version",
    "-ferror-limit=0",
];

/// The newest architecture that clang 14 knows. For later ones only `__CUDA_ARCH__` is set.
const NEWEST_FOR_CLANG: u32 = 86;

#[derive(Debug, clap::Args)]
pub struct CompileCommandsArgs {
    /// The file to write [default: compile_commands.json at the workspace's root]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    cargo: cargo::CargoOptions,
}

pub fn run(args: &CompileCommandsArgs) -> Result<()> {
    let path = match &args.output {
        Some(path) => path.clone(),
        None => cargo::locate(args.cargo.manifest_path.as_deref(), true)?
            .with_file_name("compile_commands.json"),
    };
    let mut entries = Vec::new();
    for sets::Found { set, .. } in sets::find(&args.cargo)? {
        let stand_ins = set.out_dir.join("cuda-platform-clangd");
        for name in STAND_INS {
            files::write_if_changed(&stand_ins.join(name), "")?;
        }
        entries.extend(set.sources.iter().map(|source| entry(&set, source, &stand_ins)));
    }
    let count = entries.len();
    // Another build system may have entries of its own in the file.
    let mut kept = existing(&path)?;
    kept.retain(|old| !entries.iter().any(|new| new["file"] == old["file"]));
    entries.extend(kept);
    save(&path, &format!("{:#}\n", Value::from(entries)))?;
    ui::status("Wrote", format_args!("{} to {}", ui::count(count, "source"), path.display()));
    Ok(())
}

fn existing(path: &Path) -> Result<Vec<Value>> {
    let bytes = if path.is_file() { std::fs::read(path).cannot("read", path)? } else { Vec::new() };
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if json.is_empty() {
        return Ok(Vec::new());
    }
    serde_json::from_slice(json).map_err(|why| {
        let message = format!("{} is not a compilation database: {why}", path.display());
        Error::new(ErrorKind::Input, message).hint("remove it, or name another with `--output`")
    })
}

fn entry(set: &KernelSet, source: &RecordedSource, stand_ins: &Path) -> Value {
    // nvcc's default standard. One among the crate's own flags comes later, and wins.
    let mut arguments = vec!["clang++".to_owned(), "-std=c++17".to_owned()];
    if let Some(variant) = source.variants.last() {
        arguments
            .extend(["-xcuda".to_owned(), format!("--cuda-path={}", set.toolkit_root.display())]);
        let arch: u32 = variant.arch.trim_end_matches(char::is_alphabetic).parse().unwrap_or(0);
        arguments.push(format!("--cuda-gpu-arch=sm_{}", arch.min(NEWEST_FOR_CLANG)));
        arguments.extend(["-U__CUDA_ARCH__".to_owned(), format!("-D__CUDA_ARCH__={arch}0")]);
        arguments.extend(FOR_CUDA.map(str::to_owned));
        arguments.extend(variant.defines.iter().map(|define| format!("-D{define}")));
    }
    arguments.extend(set.preprocessor_arguments.iter().cloned());
    // Naming a folder that the compiler searches anyway would break `#include_next`.
    let includes = set.toolkit_includes.iter().filter(|dir| !dir.ends_with("usr/include"));
    arguments.extend(includes.map(|dir| format!("-isystem{}", dir.display())));
    arguments.push(format!("-idirafter{}", stand_ins.display()));
    let file = source.path.display().to_string();
    arguments.extend(["-c".to_owned(), file.clone()]);
    json!({ "directory": set.root.display().to_string(), "file": file, "arguments": arguments })
}
