//! `explain`: the decision that a build would make, with nothing downloaded.

use cuda_platform_build::{Error, Result};

use self::report::Report;
use crate::project::build::Build;
use crate::project::options::BuildOptions;
use crate::terminal::ui;

mod json;
mod report;
mod text;

#[derive(Debug, clap::Args)]
pub struct ExplainArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also show the settings that are at their defaults
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(args: &ExplainArgs) -> Result<()> {
    // A program that asked for JSON gets it, however early the failure.
    let early = |error: &Error| {
        if args.json {
            let _ = ui::json(&json::of_failure(error));
        }
    };
    let build = Build::one(&args.build).inspect_err(early)?;
    let request = build.request().inspect_err(early)?;
    let report = Report::new(&build, &request).inspect_err(early)?;
    if args.json {
        ui::json(&json::of(&report))?;
    } else {
        text::of(&report, args.verbose).print()?;
        report.notes.iter().for_each(ui::warning);
    }
    match report.failure {
        Some(error) if report.plan.winner().is_none() && !args.json => Err(error.without_details()),
        failure => failure.map_or(Ok(()), Err),
    }
}
