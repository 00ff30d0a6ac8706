//! Typed kernels, built by real nvcc and checked by real rustc.

mod launch;
mod launchers;
mod mistakes;
mod peers;
mod published;
mod random;
mod signatures;
mod templates;

use cuda_platform_tests::{Outcome, Project};

/// Checks the crate with this program.
fn check(project: &Project, main: &str) -> Outcome {
    project.write("src/main.rs", main);
    // The other tests build, and `cargo check` would compile each dependency a second time.
    project.cargo("build")
}

/// A program that makes `calls` on `m`, the module of `ops.cu`, with the `Launch` `l`.
fn calling(calls: &str) -> String {
    format!(
        "#![allow(unused)]
         use std::ptr::{{null, null_mut}};
         use typed::ours::ops::*;
         fn calls(m: Module, l: cuda_platform::Launch) {{ unsafe {{ {calls} }} }}
         fn main() {{}}"
    )
}
