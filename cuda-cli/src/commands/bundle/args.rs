//! The options of `bundle`.

use std::path::PathBuf;

use crate::project::cargo::CargoOptions;

#[derive(Debug, clap::Args)]
pub struct BundleArgs {
    /// The folder to fill
    pub dir: PathBuf,
    /// Bundle only this program
    #[arg(long, value_name = "NAME")]
    pub bin: Vec<String>,
    /// Bundle this example
    #[arg(long, value_name = "NAME")]
    pub example: Vec<String>,
    /// Bundle the test programs too
    #[arg(long)]
    pub tests: bool,
    /// For NVRTC, also copy the headers that NVIDIA's licence does not let you pass on
    #[arg(long)]
    pub all_headers: bool,
    /// The profile to build with
    #[arg(long, value_name = "NAME", default_value = "release")]
    pub profile: String,
    /// The default, accepted as cargo accepts it
    #[arg(short, long, hide = true, conflicts_with = "profile")]
    pub release: bool,
    #[command(flatten)]
    pub cargo: CargoOptions,
}
