//! Maintenance commands, run as `cargo xtask <command>`.

mod bench;
mod catalog;
mod rows;

use clap::Parser;

/// Maintenance commands for this repository.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Measure cuda-platform beside its peers
    Bench(bench::Args),
    /// Regenerate the pinned package lists in cuda-select/catalog
    Catalog(catalog::Args),
    /// Compare the limits in the table of crates with the crates' published versions
    Rows,
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Bench(args) => bench::run(&args),
        Command::Catalog(args) => catalog::run(&args),
        Command::Rows => rows::run(),
    }
}
