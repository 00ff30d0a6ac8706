//! What a user outside the checkout gets: from the packages that would be published, and from git.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::files::walk;
use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, repo, write};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const PUBLISHED: [&str; 7] = [
    "cuda-platform-core",
    "cuda-platform-nvcc",
    "cuda-platform-select",
    "cuda-platform-build",
    "cuda-platform-sys",
    "cuda-platform",
    "cargo-cuda-platform",
];

/// The saxpy example as a crate of its own, whose dependencies on us come from `source`.
fn outside_crate(source: &str) -> Project {
    let mut project = Project::empty_on(Machine::bare());
    let example = repo().join("examples/saxpy");
    for file in walk(&example).unwrap() {
        project.write(&file, fs::read(example.join(&file)).unwrap());
    }
    let dependencies = format!(
        "[dependencies]\n\
         cuda-platform = {{ {source} }}\n\
         [build-dependencies]\n\
         cuda-platform-build = {{ {source}, features = [\"typed\"] }}"
    );
    project.write(
        "Cargo.toml",
        format!("[package]\nname = \"outside\"\nedition = \"2024\"\n{dependencies}\n"),
    );
    project.set("CUDA_PLATFORM_ARCHS", "90");
    project
}

fn shell(project: &Project, dir: &Path, script: &str) -> Outcome {
    Outcome::of(
        project
            .command("sh")
            .args(["-ec", script])
            .current_dir(dir)
            .env("OUT", project.path("out")),
    )
    .success()
}

/// Runs the main job, then installs the CLI with `install_args` and has it explain the same build and
/// compile and link through its fronts.
fn assert_works(project: &Project, install_args: &[&str]) {
    let ran = project.cargo("run").success();
    assert_contains(&ran.stdout, "CUDA 13.0 (managed");
    assert_contains(&ran.stdout, "cannot launch: ");

    let tools = project.path("tools");
    Outcome::of(
        project
            .cargo_command()
            .args(["install", "--debug", "--root"])
            .arg(&tools)
            .args(install_args),
    )
    .success();
    let mut explain = project.command(tools.join("bin/cargo-cuda-platform"));
    assert_contains(
        Outcome::of(explain.current_dir(project.dir()).args(["explain", "--json"])).success(),
        "\"tag\": \"13.0\"",
    );
    let through_front = || {
        let mut exec = project.command(tools.join("bin/cargo-cuda-platform"));
        exec.current_dir(project.dir()).env("CUDA_PLATFORM_LOG", "1");
        Outcome::of(exec.args(["exec", "--", "nvcc", "-ptx", "kernels/saxpy.cu"])).success()
    };
    through_front();
    assert_contains(fs::read_to_string(project.dir().join("saxpy.ptx")).unwrap(), ".entry");
    let again = through_front().stderr;
    assert!(again.contains("nothing has changed") || again.contains(": cached"), "{again}");

    // Only the link front can make a program that links NVRTC start with no variable.
    let app = tempfile::tempdir().unwrap();
    let main = r#"#[link(name = "nvrtc")]
        unsafe extern "C" { safe fn nvrtcGetNumSupportedArchs(count: &mut i32) -> i32; }
        fn main() { print!("status {}", nvrtcGetNumSupportedArchs(&mut 0)); }"#;
    write(&app.path().join("Cargo.toml"), "[package]\nname = 'app'\nedition = '2024'");
    write(&app.path().join("src/main.rs"), main);
    let script = format!(
        "unset CARGO_TARGET_DIR; '{}/bin/cargo-cuda-platform' sync >&2; '{}' build; env -i target/debug/app",
        tools.display(),
        env!("CARGO")
    );
    assert_eq!(shell(project, app.path(), &script).stdout, "status 0");
}

#[test]
fn the_packages_work_from_outside() {
    let project = outside_crate("version = \"0.1\"");
    let mut package = project.command(env!("CARGO"));
    // Building the unpacked files below verifies more than cargo's own check would.
    package.current_dir(repo()).args(["package", "--locked", "--allow-dirty", "--no-verify"]);
    Outcome::of(package.args(PUBLISHED.iter().flat_map(|name| ["-p", name]))).success();
    shell(
        &project,
        &project.target().join("package"),
        "mkdir \"$OUT\"; for file in *.crate; do tar -xf \"$file\" -C \"$OUT\"; done",
    );

    let unpacked =
        |name: &str| -> PathBuf { project.path("out").join(format!("{name}-{VERSION}")) };
    let mut patches = "[patch.crates-io]\n".to_owned();
    for name in PUBLISHED {
        let readme = if name == "cuda-platform" { "src/README.md" } else { "README.md" };
        let readme = fs::read_to_string(unpacked(name).join(readme)).unwrap();
        // A link to a file of the repository would be dead on the registry's page.
        assert!(readme.starts_with(&format!("# {name}\n")) && !readme.contains("]("), "{readme}");
        for file in ["LICENSE-MIT", "LICENSE-APACHE"] {
            assert!(unpacked(name).join(file).is_file(), "{name} lacks {file}");
        }
        let manifest = fs::read_to_string(unpacked(name).join("Cargo.toml")).unwrap();
        for ours in manifest.split("dependencies.cuda-platform").skip(1) {
            assert_eq!(
                ours.lines().nth(1),
                Some(&*format!("version = \"={VERSION}\"")),
                "{name} does not pin its siblings"
            );
        }
        if name != "cargo-cuda-platform" {
            patches += &format!("{name} = {{ path = {:?} }}\n", unpacked(name));
        }
    }
    project.write(".cargo/config.toml", patches);
    let cli = unpacked("cargo-cuda-platform");
    // The temporary folder is inside this repository, whose workspace must not claim the package.
    shell(&project, &cli, "echo '[workspace]' >> Cargo.toml");
    let config = project.dir().join(".cargo/config.toml");
    assert_works(
        &project,
        &["--path", cli.to_str().unwrap(), "--config", config.to_str().unwrap()],
    );
}

#[test]
#[ignore = "needs git"]
fn tools_a_git_url_works_from_outside() {
    let machine = Machine::bare();
    let clone = machine.path("clone");
    let url = format!("file://{}", clone.display());
    let project = outside_crate(&format!("git = {url:?}"));
    // The working tree rather than HEAD, so that a change is tested before it is committed.
    let copy = format!(
        "mkdir {clone:?}; git ls-files -z --cached --others --exclude-standard | tar --null \
         --ignore-failed-read -cT - | tar -xC {clone:?}"
    );
    shell(&project, repo(), &copy);
    shell(
        &project,
        &clone,
        "git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm \
         test",
    );
    assert_works(&project, &["--locked", "--git", &url, "cargo-cuda-platform"]);
}
