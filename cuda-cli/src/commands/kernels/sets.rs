//! Having cargo run the build scripts, and reading what kernels they compiled.

use std::path::PathBuf;

use cuda_platform_build::internal::KernelSet;
use cuda_platform_build::internal::prebuilt::{Purpose, ToSave};
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::Context;
use serde::Deserialize;

use crate::project::cargo;

/// A set of kernels, and whether its crate is the user's to edit.
pub struct Found {
    pub set: KernelSet,
    pub is_local: bool,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    BuildScriptExecuted { package_id: String, out_dir: PathBuf },
    CompilerMessage { message: Diagnostic },
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: Option<String>,
}

/// The sets of every crate in the build. Errors in Rust code are no obstacle, since a kernel that
/// has just been edited often breaks its callers.
pub fn find(options: &cargo::CargoOptions) -> Result<Vec<Found>> {
    Ok(find_for(options, Purpose::List)?.0)
}

/// The same, and the images that the user's own crates have made ready for `purpose`.
pub fn find_for(
    options: &cargo::CargoOptions,
    purpose: Purpose,
) -> Result<(Vec<Found>, Vec<ToSave>)> {
    let mut check = options.command("check");
    check.env(Purpose::VARIABLE, purpose.word());
    check.args(["--keep-going", "--message-format=json"]);
    let output = check.output().cannot("run", check.get_program().as_ref())?;
    let (mut found, mut to_save, mut rust_errors) = (Vec::new(), Vec::new(), String::new());
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        match serde_json::from_str(line) {
            Ok(Message::BuildScriptExecuted { package_id, out_dir }) => {
                let is_local = package_id.contains("path+");
                found.extend(
                    KernelSet::read_all(&out_dir)?.into_iter().map(|set| Found { set, is_local }),
                );
                if is_local {
                    to_save.extend(ToSave::read_all(&out_dir)?);
                }
            }
            Ok(Message::CompilerMessage { message }) if message.level == "error" => {
                rust_errors.extend(message.rendered);
            }
            _ => {}
        }
    }
    if !output.status.success() && (found.is_empty() || rust_errors.is_empty()) {
        return Err(Error::new(ErrorKind::Input, "`cargo check` failed")
            .details(rust_errors.lines())
            .hint("correct what cargo reports"));
    }
    if found.is_empty() {
        return Err(Error::new(ErrorKind::Input, "no build script compiled any kernels").hint(
            "turn on the crate's CUDA feature with `--features`, and see with \
             `cargo cuda-platform explain` that the build has a toolkit",
        ));
    }
    // Cargo reports scripts in the order in which they end.
    found.sort_by(|a, b| a.set.root.cmp(&b.set.root));
    Ok((found, to_save))
}
