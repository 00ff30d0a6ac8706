//! `inspect`: what a program, a library or a bundle holds and needs.

use std::path::PathBuf;

use cuda_platform_build::Result;

use crate::inspection::Inspection;
use crate::terminal::ui::{self, Page};

#[derive(Debug, clap::Args)]
pub struct InspectArgs {
    /// A program, a library, or a folder of them
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &InspectArgs) -> Result<()> {
    let inspection = Inspection::of(&args.file)?;
    if args.json {
        return ui::json(&inspection.json());
    }
    let mut page = Page::default();
    inspection.describe(&mut page, &[]);
    page.print()
}
