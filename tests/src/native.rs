//! Libraries made from a few lines of C.

use std::path::Path;
use std::process::Command;

use crate::{Outcome, write};

/// Compiles `source` to the shared library `path`, whose soname is its file name and which depends
/// on the libraries `needed`.
pub fn shared_library(path: &Path, source: &str, needed: &[&Path]) {
    let soname = format!("-Wl,-soname,{}", path.file_name().unwrap().display());
    compile(path, source, |cc| cc.args(["-shared", &soname]).args(needed));
}

/// Compiles `source` to the static library `path`.
pub fn archive(path: &Path, source: &str) {
    let object = path.with_extension("o");
    compile(&object, source, |cc| cc.arg("-c"));
    Outcome::of(Command::new("ar").arg("rcs").arg(path).arg(&object)).success();
    std::fs::remove_file(object).unwrap();
}

fn compile(output: &Path, source: &str, finish: impl FnOnce(&mut Command) -> &mut Command) {
    let file = output.with_file_name("source.c");
    write(&file, source);
    Outcome::of(finish(Command::new("cc").args(["-fPIC", "-o"]).arg(output).arg(&file))).success();
    std::fs::remove_file(file).unwrap();
}
