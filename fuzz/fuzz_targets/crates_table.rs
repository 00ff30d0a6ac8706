//! The command line is a program and not a library, so its modules are included by path.

#![no_main]
#![allow(dead_code)]

#[path = "../../cuda-cli/src/project/cargo/graph.rs"]
mod cargo;
#[path = "../../cuda-cli/src/project/crates/table.rs"]
mod table;

const BUILD_CRATE: &str = "cuda-platform-build";
const SYS_CRATE: &str = "cuda-platform-sys";

mod edit {
    pub fn line_at(_: &str, _: Option<std::ops::Range<usize>>) -> usize {
        1
    }
}

// The input serves as a table, and as the output of `cargo tree`.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let graph = cargo::Graph::parse(&format!("0;b1;my_crate v1.2.0\n{input}"));
    match table::Table::parse(input, "f".as_ref()) {
        Ok(table) => {
            for package in graph.packages() {
                let rows = table.row(&package.name).map(|row| row.applying_to(package));
                let mut names = rows.iter().flatten().flat_map(|row| row.env.keys());
                assert!(names.all(|name| !name.contains([' ', ';', '$', '=', '\n'])));
            }
        }
        Err(error) => assert!(error.to_string().contains("\nhint: ")),
    }
});
