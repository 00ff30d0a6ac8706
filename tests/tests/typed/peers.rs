//! The launchers of other people's crates, beside their hand-written declarations.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_tests::{Machine, Project, typed};

/// The folder of the crate `name`, which cargo fetches and does not build.
fn sources_of(name: &str, version: &str) -> PathBuf {
    let project = Project::empty_on(Machine::bare());
    project.write(
        "Cargo.toml",
        format!("[package]\nname = 'p'\n[dependencies]\n{name} = '={version}'"),
    );
    project.write("src/lib.rs", "");
    let metadata = project.cargo("metadata --format-version=1").success().stdout;
    let paths = metadata.split("\"manifest_path\":\"").filter_map(|rest| rest.split('"').next());
    let mut dirs = paths.filter_map(|path| Path::new(path).parent());
    dirs.find(|dir| dir.ends_with(format!("{name}-{version}"))).unwrap().to_owned()
}

/// The parameter types of each function in the Rust `code` that is declared with `start`.
fn functions(code: &str, start: &str) -> BTreeMap<String, Vec<String>> {
    let code = String::from_iter(code.lines().map(|line| line.split("//").next().unwrap()));
    let function = |rest: &str| {
        let (name, rest) = rest.split_once('(')?;
        let parameters = rest.split_once(')')?.0.split(',').filter_map(|it| it.split_once(':'));
        let plain = |ty: &str| ty.trim().replace("::core::ffi::", "").replace("__typed::", "");
        Some((name.to_owned(), parameters.map(|(_, ty)| plain(ty)).collect()))
    };
    code.split(start).skip(1).filter_map(function).collect()
}

/// Builds a typed library with `calls`, and checks that it declares each function in the file `ffi`.
/// It prints where the two differ, and gives the number of our declarations.
fn declares_all(calls: &str, ffi: &Path) -> usize {
    let mut project = typed::project(Machine::bare());
    project.set("CUDA_PLATFORM_ARCHS", "sm_80");
    project.write(
        "build.rs",
        format!(
            "fn main() -> cuda_platform_build::Result<()> {{
                 cuda_platform_build::kernels().{calls}.flag(\"-w\").typed().static_lib(\"peer\").map(drop)
             }}"
        ),
    );
    let print = r#"fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/cuda_platform_kernels.rs"))) }"#;
    project.write("src/main.rs", print);
    let outcome = project.cargo("run").success();
    assert!(!outcome.stderr.contains("no declaration"), "{outcome}");
    let ours = functions(&outcome.stdout, "pub unsafe fn ");
    let theirs = functions(&fs::read_to_string(ffi).unwrap(), "pub fn ");
    println!("{}: {} by hand, {} of ours", ffi.display(), theirs.len(), ours.len());
    for name in ours.keys().filter(|name| !theirs.contains_key(*name)) {
        println!("{name}: not declared by hand");
    }
    for (name, by_hand) in &theirs {
        assert!(ours.contains_key(name), "{name} has no declaration");
        let [a, b] = [by_hand.len(), ours[name].len()];
        let plain = |ty: &String| {
            ty.replace("c_int", "i32").replace("c_long", "i64").replace("c_float", "f32")
        };
        let pairs = by_hand.iter().map(plain).zip(&ours[name]).filter(|(a, b)| a != *b);
        let differences = Vec::from_iter(pairs.map(|(a, b)| format!("{a} for {b}")));
        println!("{name}: {a} parameters for {b}; {}", differences.join(", "));
    }
    ours.len()
}

#[test]
#[ignore = "slow: compiles candle's library"]
fn full_every_launcher_of_candle_kernels_is_declared() {
    let src = sources_of("candle-kernels", "0.11.1").join("src");
    let [moe, mmq, mmvq] = ["moe", "mmq_gguf", "mmvq_gguf.cu"].map(|name| src.join(name));
    let calls = format!("dir({moe:?}).dir({mmq:?}).file({mmvq:?}).flag(\"-std=c++17\")");
    assert!(declares_all(&calls, &src.join("ffi.rs")) > 40);
}

#[test]
#[ignore = "slow: compiles the paged attention of mistral.rs"]
fn full_every_launcher_of_mistralrs_paged_attn_is_declared() {
    let src = sources_of("mistralrs-paged-attn", "0.8.1").join("src/cuda");
    let flags = "flags([\"-std=c++17\", \"--expt-extended-lambda\", \"--use_fast_math\"])";
    let calls = format!("dir({src:?}).define(\"ENABLE_FP8\", None).{flags}");
    assert!(declares_all(&calls, &src.join("ffi.rs")) > 20);
}
