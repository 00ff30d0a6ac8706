//! What a finished bundle has, and what the other machine must have.

use std::path::Path;

use cuda_platform_build::Component::Tileiras;
use cuda_platform_build::Result;
use cuda_platform_core::list;
use cuda_platform_select::Selection;

use crate::inspection::Inspection;
use crate::project::build::Build;
use crate::project::cargo;
use crate::project::crates::Need;
use crate::shipping::Contents;
use crate::terminal::ui::{self, Page};

pub fn page(dir: &Path, contents: &Contents, build: &Build, selection: &Selection) -> Result<Page> {
    let mut page = Page::default();
    let row = |(name, bytes)| [name, format!("{:>6}", ui::size(bytes))];
    let rows = Vec::from_iter(contents.outline(dir).into_iter().map(row));
    page.section(format_args!("Bundled into {}", dir.display()), &rows);

    // The files show neither of these.
    let features = cargo::added_target_features(&build.config, &build.target);
    let features = (!features.is_empty()).then(|| ["instructions".to_owned(), list(features)]);
    let (of_tile, others): (Vec<_>, Vec<_>) =
        build.crates.iter().partition(|it| it.needs.contains(&Need::Component(Tileiras)));
    let [for_tile, variables] =
        [of_tile, others].map(|all| list(all.iter().flat_map(|needs| &needs.root_variables)));
    let assembler = selection.toolkit.iter().filter(|_| selection.requested.contains(&Tileiras));
    let assembler = assembler.map(|toolkit| {
        let release = toolkit.release();
        let place = if for_tile.is_empty() { "PATH" } else { &for_tile };
        let why = "NVIDIA's licence does not let you pass it on";
        ["tileiras".to_owned(), format!("that of CUDA {release}, through {place}; {why}")]
    });
    let lacks_headers = !variables.is_empty() && !dir.join("include/cuda_runtime.h").exists();
    let headers = format!("a toolkit in {variables}, unless you bundle with `--all-headers`");
    let headers = lacks_headers.then(|| ["headers".to_owned(), headers]);
    let more = Vec::from_iter(features.into_iter().chain(headers).chain(assembler));
    Inspection::of_files(dir, contents.0.keys().cloned())?.describe(&mut page, &more);
    if selection.toolkit.is_none() {
        page.line(format_args!("\nIt has no CUDA: {}.", selection.why_none));
    }
    Ok(page)
}
