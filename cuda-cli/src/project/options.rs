//! The options that say which build is meant.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cargo;
use super::crates::Need;

/// The options that say which build is meant. `sync` remembers them.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[group(skip)]
#[serde(default)]
pub struct BuildOptions {
    /// Also ask for these components, such as cublas,nvrtc or libclang
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub with: Vec<Need>,
    /// Count the dev-dependencies too, as `cargo test` does
    #[arg(long)]
    pub all_targets: bool,
    #[command(flatten)]
    pub cargo: cargo::CargoOptions,
}

impl BuildOptions {
    /// These options, with what they leave open taken from those of the last `sync`.
    pub fn or(&self, synced: &Self) -> Self {
        let with: BTreeSet<Need> = self.with.iter().chain(&synced.with).copied().collect();
        Self {
            with: with.into_iter().collect(),
            all_targets: self.all_targets || synced.all_targets,
            cargo: self.cargo.or(&synced.cargo),
        }
    }
}
