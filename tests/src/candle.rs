//! candle-kernels, as real input.

use std::path::Path;

use crate::{Machine, Outcome, kept, repo};

/// Builds candle's kernels and its static library on `machine`, and runs the program around them.
pub fn candle(machine: &Machine, args: &[&str]) -> Outcome {
    let cargo = |subcommand: &str| {
        let mut command = machine.command(env!("CARGO"));
        command.current_dir(repo().join("xtask/benches/kernels")).args([subcommand, "--locked"]);
        command.env("CARGO_TARGET_DIR", kept("target-candle"));
        command
    };
    let metadata = Outcome::of(cargo("metadata").arg("--format-version=1")).success().stdout;
    let manifests =
        metadata.split("\"manifest_path\":\"").skip(1).filter_map(|rest| rest.split('"').next());
    let is_candle = |path: &&Path| {
        path.parent()
            .and_then(Path::file_name)
            .is_some_and(|name| name.to_string_lossy().starts_with("candle-kernels"))
    };
    let sources = manifests.map(Path::new).find(is_candle).unwrap().with_file_name("src");
    Outcome::of(
        cargo("run")
            .args(["--package=candle", "--features=library", "--"])
            .args(args)
            .env("CANDLE_KERNELS", sources),
    )
}
