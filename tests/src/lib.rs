//! The harness: a [`Machine`] that has only what a test gives it, a [`Project`] that real cargo
//! builds on one, and a stand-in [`Driver`].

mod candle;
mod distribution;
mod driver;
pub mod installs;
mod killer;
mod machine;
mod native;
mod outcome;
pub mod parsers;
mod products;
mod project;
pub mod random_kernels;
pub mod typed;
pub mod windows;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_select::Selection;

pub use candle::candle;
pub use distribution::Distribution;
pub use driver::Driver;
pub use killer::Killer;
pub use machine::{HOST, Machine};
pub use native::{archive, shared_library};
pub use outcome::Outcome;
pub use products::{build_backends, prebuilt};
pub use project::Project;

/// The root of the repository.
pub fn repo() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A folder under `target` for what tests keep between runs.
pub fn kept(name: &str) -> PathBuf {
    let dir = repo().join("target/tests").join(name);
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// The store that all tests share, so that each toolkit is downloaded once.
pub fn shared_home() -> PathBuf {
    std::env::var_os("CUDA_PLATFORM_TEST_HOME").map_or_else(|| kept("home"), PathBuf::from)
}

/// Writes a file, making its folder.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// Writes a shell script that can be run.
pub fn write_script(path: &Path, body: &str) {
    // A file that this process had open for writing can still be open in a child that another
    // thread has forked, and running it then fails as "text file busy". So a child writes it.
    let draft = path.with_extension("draft");
    write(&draft, format!("#!/bin/sh\n{body}\n"));
    Outcome::of(std::process::Command::new("install").arg(&draft).arg(path)).success();
    fs::remove_file(draft).unwrap();
}

/// The warnings of `selection`, one on each line.
pub fn notes(selection: &Selection) -> String {
    selection.notes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

/// Says that a test could not make one of its checks. The harness hides what `eprintln!` prints.
pub fn skipped(what: &str) {
    let test = std::thread::current();
    let line = format!("SKIPPED in {}: {what}\n", test.name().unwrap_or("a test"));
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
}

/// Asserts that `text` has `part`, showing the text if not.
#[track_caller]
pub fn assert_contains(text: impl std::fmt::Display, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}
