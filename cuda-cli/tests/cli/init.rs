//! `init`.

use std::fs;

use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, repo, write};

use crate::{PROGRAM, command, read};

#[test]
fn a_new_user_gets_from_cargo_new_to_a_kernel() {
    let mut project = Project::empty_on(Machine::bare());
    // Without a workspace of its own, the crate would join the repository's.
    project.write("Cargo.toml", "[workspace]\nresolver = \"3\"\n");
    project.cargo("new --vcs none --edition 2018 first").success();
    let dir = project.dir().join("first");
    let in_workspace = Outcome::of(&mut command(&project, &project.dir(), "init"));
    assert_contains(in_workspace.failure(), "one of its members");
    assert_contains(
        Outcome::of(&mut command(&project, &dir, "init")).success(),
        "cargo run --example saxpy",
    );

    project.set("CUDA_PLATFORM_ARCHS", "90");
    let fetched = Outcome::of(&mut command(&project, &dir, "fetch")).success();
    assert_contains(fetched.stdout, "libclang is ready");
    project.set("CUDA_PLATFORM_OFFLINE", "1");
    assert_eq!(project.cargo("run").success().stdout, "Hello, world!\n");
    let example = project.cargo("run --example saxpy").success();
    assert_contains(&example.stdout, "CUDA 13.0 (managed");
    assert_contains(&example.stdout, "cannot launch: ");
    assert!(!example.stderr.contains("warning"), "{example}");
}

/// A crate whose manifest goes on with `rest`.
fn krate(rest: &str) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    write(&dir.path().join("Cargo.toml"), format!("[package]\nname = \"old\"\n{rest}"));
    write(&dir.path().join("src/main.rs"), "fn main() {}");
    dir
}

#[test]
fn nothing_is_overwritten() {
    let machine = Machine::bare();
    let rest = "\n\
                [dependencies]\n\
                # Ours.\n\
                gpu = { package = \"cuda-platform\", git = \"file:///fork\", tag = \"v1\" }\n";
    let dir = krate(rest);
    let files = ["build.rs", "kernels/saxpy.cu", "src/main.rs"].map(|name| dir.path().join(name));
    files.iter().for_each(|file| write(file, "// Mine."));
    for _ in 0..2 {
        let outcome = Outcome::of(&mut command(&machine, dir.path(), "init")).success();
        assert_contains(&outcome.stdout, "cuda_platform_build::configure()?");
        files.iter().for_each(|file| assert_eq!(read(file), "// Mine."));
        assert!(!dir.path().join("examples").exists());
        assert_eq!(
            read(dir.path().join("Cargo.toml")),
            format!(
                "[package]\n\
                 name = \"old\"\n\
                 {rest}\n\
                 [build-dependencies]\n\
                 cuda-platform-build = {{ git = \"file:///fork\", tag = \"v1\" }}\n"
            )
        );
    }
}

#[test]
fn a_crate_gets_no_example_that_would_not_run() {
    for (rest, need) in [
        ("", "`edition` 2018"),
        ("edition = '2021'\nautoexamples = false", "`autoexamples`"),
        (
            "edition = '2021'\n[dependencies.gpu]\npackage = 'cuda-platform'\nversion = '0.1'",
            "cuda-platform under",
        ),
        (
            "edition = '2021'\n[dependencies.cuda-platform]\nversion = '0.1'\noptional = true",
            "cuda-platform under",
        ),
        (
            "edition = '2021'\n[dependencies.cuda-platform]\nversion = '0.1'\ndefault-features = false",
            "the default features",
        ),
    ] {
        let dir = krate(rest);
        let outcome = Outcome::of(&mut command(&Machine::bare(), dir.path(), "init")).success();
        assert_contains(outcome, &format!("the example is left out: it needs {need}"));
        assert!(dir.path().join("build.rs").exists() && !dir.path().join("examples").exists());
    }
}

#[test]
fn a_crate_gets_no_build_script_that_would_not_compile() {
    for entry in [
        "[build-dependencies.cuda]\npackage = 'cuda-platform-build'",
        "[build-dependencies.cuda-platform-build]\noptional = true",
        "[target.'cfg(unix)'.build-dependencies.cuda-platform-build]",
    ] {
        let dir = krate(&format!("edition = '2021'\n{entry}\nversion = '0.1'\n"));
        let outcome = Outcome::of(&mut command(&Machine::bare(), dir.path(), "init")).success();
        assert_contains(outcome, "have the crate's build script do this");
        assert!(!dir.path().join("build.rs").exists(), "{entry}");
    }
}

#[test]
fn the_dependencies_come_from_where_the_user_says_or_the_program_came_from() {
    let machine = Machine::bare();
    let entry = |command: &mut std::process::Command| {
        let dir = krate("");
        Outcome::of(command.current_dir(dir.path())).success();
        let manifest: toml_edit::DocumentMut = read(dir.path().join("Cargo.toml")).parse().unwrap();
        manifest["build-dependencies"]["cuda-platform-build"].clone()
    };
    let init = || command(&machine, repo(), "init");
    let in_checkout = repo().join("cuda-build");
    assert_eq!(entry(&mut init())["path"].as_str(), in_checkout.to_str());
    assert_eq!(entry(init().arg("--path").arg(repo()))["path"].as_str(), in_checkout.to_str());
    let odd = "file:///a\"\n[patch]";
    assert_eq!(entry(init().args(["--git", odd]))["git"].as_str(), Some(odd));

    // As `cargo install --git` leaves it.
    let (root, url) = (machine.path("installed"), format!("file://{}", repo().display()));
    let record = format!(
        "[v1]\n\"cargo-cuda-platform {} (git+{url}#0a1b)\" = []",
        env!("CARGO_PKG_VERSION")
    );
    write(&root.join(".crates.toml"), record);
    fs::create_dir(root.join("bin")).unwrap();
    let program = root.join("bin/cargo-cuda-platform");
    fs::hard_link(PROGRAM, &program).or_else(|_| fs::copy(PROGRAM, &program).map(drop)).unwrap();
    let from_git = entry(machine.command(program).arg("init"));
    assert_eq!(
        (from_git["git"].as_str(), from_git["rev"].as_str()),
        (Some(url.as_str()), Some("0a1b"))
    );

    let dir = krate("");
    assert_contains(
        Outcome::of(init().current_dir(dir.path()).args(["--path", "src"])).failure(),
        "is not a checkout",
    );
    assert_eq!(read(dir.path().join("Cargo.toml")), "[package]\nname = \"old\"\n");
}

#[test]
fn the_old_spelling_of_a_table_and_the_files_line_end_are_kept() {
    let (dir, crlf) = (krate(""), |text: &str| text.replace('\n', "\r\n"));
    let manifest = dir.path().join("Cargo.toml");
    let start = "[package]\nname = \"old\"\n\n[build_dependencies]\ncc = \"1\"\n";
    std::fs::write(&manifest, crlf(start) + "# Last.\n").unwrap();
    Outcome::of(&mut command(&Machine::bare(), dir.path(), "init --git file:///fork")).success();
    assert_eq!(
        read(manifest),
        crlf(&format!(
            "{start}cuda-platform-build = {{ git = \"file:///fork\", features = [\"typed\"] }}\n\n\
             [dependencies]\ncuda-platform = {{ git = \"file:///fork\" }}\n# Last.\n"
        ))
    );
}

#[test]
fn the_dependencies_come_from_where_the_workspace_has_them() {
    let inherited = "[dependencies]\ngpu.workspace = true\n";
    for (shared, own, added) in [
        (
            "gpu = { package = 'cuda-platform', path = 'vendor' }",
            inherited,
            "path = \"../vendor/cuda-build\"",
        ),
        (
            "cuda-platform = { version = '7', registry = 'ours' }",
            "",
            "version = \"7\", registry = \"ours\"",
        ),
        ("cuda-platform-build = '7'", "", "workspace = true"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let (root, member) = (dir.path(), dir.path().join("app"));
        let workspace =
            format!("[workspace]\nmembers = ['app']\n[workspace.dependencies]\n{shared}");
        write(&root.join("Cargo.toml"), workspace);
        write(&member.join("Cargo.toml"), format!("[package]\nname = 'app'\n{own}"));
        write(&member.join("src/lib.rs"), "");
        write(&root.join("vendor/Cargo.toml"), "[package]\nname = 'cuda-platform'");
        write(&root.join("vendor/src/lib.rs"), "");
        Outcome::of(&mut command(&Machine::bare(), &member, "init")).success();
        let manifest = read(member.join("Cargo.toml"));
        assert_contains(&manifest, &format!("cuda-platform-build = {{ {added}, features"));
        assert_eq!(manifest.contains("\ncuda-platform = "), own.is_empty(), "{manifest}");
    }
}
