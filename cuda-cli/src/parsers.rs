//! What must hold for any input to each parser, for the fuzz targets.

use cuda_platform_nvcc::Invocation;

use crate::binary::ptx::Text;
use crate::binary::{Binary, images_in};
use crate::front::nvcc::{FrontConfig, archs};
use crate::project::cargo::Graph;
use crate::project::crates::Table;

/// The input serves as a table of crates, and as the output of `cargo tree`.
pub fn crates_table(input: &str) {
    let graph = Graph::parse(&format!("0;b1;my_crate v1.2.0\n{input}"));
    match Table::parse(input, "f".as_ref()) {
        Ok(table) => {
            for package in graph.packages() {
                let rows = table.row(&package.name).map(|row| row.applying_to(package));
                let mut names = rows.iter().flatten().flat_map(|row| row.env.keys());
                assert!(names.all(|name| !name.contains([' ', ';', '$', '=', '\n'])));
            }
        }
        Err(error) => assert!(error.to_string().contains("\nhint: ")),
    }
}

/// The front takes away only arguments that name architectures.
pub fn front_archs(input: &str) {
    let targets = Vec::from(["sm_80", "sm_90a", "compute_90"].map(|it| it.parse().unwrap()));
    let config = FrontConfig::example(targets);
    let words: Vec<&str> = input.split(' ').collect();
    let mut invocation = Invocation::new("nvcc", &words).unwrap();
    let variables = [("CARGO_PKG_NAME", "listed"), ("NVCC_APPEND_FLAGS", input)];
    invocation.env = variables.map(|(name, value)| (name.into(), value.into())).into();
    archs::apply(&config, &mut invocation);
    let names_code = |word: &&str| word.contains("arch") || word.contains("code");
    for (index, word) in words.iter().enumerate() {
        let is_about_code = words[index.saturating_sub(1)..=index].iter().any(names_code);
        assert!(is_about_code || invocation.args.iter().any(|arg| arg == word));
    }
}

/// The input serves as a file, and as the data in one.
pub fn binary(input: &[u8]) {
    if let Ok((binary, _)) = Binary::parse_with_code(input, true) {
        binary.run_path.iter().for_each(|it| it.replace(&mut input.to_vec(), &["$ORIGIN"]));
    }
    assert!(images_in(&[input]).iter().all(|image| !image.forms.is_empty()));
    for text in Text::all_in_input(input).into_iter().chain(Text::all_in(input)) {
        assert!(!text.bytes.contains(&0));
    }
}
