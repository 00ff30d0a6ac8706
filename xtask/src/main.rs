//! Maintenance commands, run as `cargo xtask <command>`.

mod bench;
mod catalog;

use clap::Parser;

/// Maintenance commands for this repository.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Measure cuda-platform beside its peers
    Bench(bench::Args),
    /// Regenerate the pinned package lists in cuda-select/catalog
    Catalog(catalog::Args),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Bench(args) => bench::run(&args),
        Command::Catalog(args) => catalog::run(&args),
    }
}
