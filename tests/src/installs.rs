//! Software that tests install for themselves, once, under `target`.

use std::fs::{self, File};
use std::path::PathBuf;

use crate::{HOST, Machine, Outcome, kept, repo, write};

/// The folder `name`, which the shell commands in `script` fill as `$DIR` unless a run has already.
pub fn installed(name: &str, script: &str) -> PathBuf {
    let [dir, done, lock] =
        ["", ".done", ".lock"].map(|suffix| kept("installs").join(format!("{name}{suffix}")));
    let turn = File::create(lock).unwrap();
    turn.lock().unwrap();
    if !done.exists() {
        let _ = fs::remove_dir_all(&dir);
        Outcome::of(Machine::bare().command("sh").args(["-ec", script]).env("DIR", &dir)).success();
        write(&done, "");
    }
    dir
}

/// The command that fills `$DIR` with the conda-forge packages that are named after it.
pub const CONDA_CREATE: &str =
    r#"micromamba create -qy -p "$DIR" --override-channels -c conda-forge"#;

/// The conda environment `name`, with the space-separated `packages`.
pub fn conda_packages(name: &str, packages: &str) -> PathBuf {
    installed(name, &format!("{CONDA_CREATE} {packages}"))
}

/// Gives apt its own copy of the system's source, for `$SUITE` and `$COMPONENT`, and its own state.
/// The options for that are then the shell's arguments.
const OWN_APT: &str = r#"
    mkdir -p "$DIR/apt/lists/partial" "$DIR/apt/cache"
    cd "$DIR/apt"
    own=$(. /etc/os-release; echo "$VERSION_CODENAME")
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Component: main' |
        awk -v own="$own" -v rest="${SUITE:-$own} $COMPONENT" \
            '$2 == own { print "deb", $1, rest; exit }' > sources.list
    set -- -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache"
    apt-get "$@" update
"#;

/// The space-separated `packages` of Debian's non-free, unpacked into the folder `name`.
pub fn debian_packages(name: &str, packages: &str) -> PathBuf {
    const FETCH: &str = r#"
        apt-get "$@" download $PACKAGES
        for package in *.deb; do dpkg -x "$package" "$DIR"; done
        rm -r "$DIR/apt"
    "#;
    installed(name, &format!("PACKAGES='{packages}' SUITE= COMPONENT=non-free\n{OWN_APT}{FETCH}"))
}

/// A root of Debian's `suite` with a shell and g++. No package's scripts are run.
pub fn debian_root(suite: &str) -> PathBuf {
    root_with(suite, suite, "g++", r#"ln -s g++ "$DIR/usr/bin/c++""#)
}

/// The same with only the gcc through which Rust links.
pub fn linker_root(suite: &str) -> PathBuf {
    root_with(&format!("{suite}-gcc"), suite, "gcc libc6-dev", "")
}

fn root_with(name: &str, suite: &str, packages: &str, finish: &str) -> PathBuf {
    const FETCH: &str = r#"
        touch status
        apt-get "$@" -o Dir::State::status="$PWD/status" -o Debug::NoLocking=true --download-only \
            --no-install-recommends install base-files coreutils dash $PACKAGES
        for package in cache/archives/*.deb; do dpkg -x "$package" "$DIR"; done
        ln -s gcc "$DIR/usr/bin/cc"
        rm -r "$DIR/apt"
    "#;
    let variables = format!("SUITE={suite} COMPONENT=main PACKAGES='{packages}'");
    installed(name, &format!("{variables}\n{OWN_APT}{FETCH}cd /\n{finish}"))
}

/// Puts the workspace's `rust-version` first on `PATH`, with the standard libraries of other
/// targets, and returns its cargo.
pub fn use_oldest_rust(machine: &mut Machine) -> PathBuf {
    let manifest = std::fs::read_to_string(repo().join("Cargo.toml")).unwrap();
    let version = manifest
        .lines()
        .find_map(|line| line.strip_prefix("rust-version = "))
        .unwrap()
        .trim_matches('"');
    let targets = [HOST, "aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc"]
        .map(|target| format!("rust-std-{target}={version}.0"))
        .join(" ");
    let packages = format!("--no-deps rust={version}.0 {targets}");
    let bin = conda_packages(&format!("rust-{version}"), &packages).join("bin");
    machine
        .prepend("PATH", &bin)
        .set("RUSTC", bin.join("rustc"))
        .set("CARGO_TARGET_DIR", kept("target-oldest"));
    machine.set("CARGO_PROFILE_DEV_DEBUG", "0").set("CARGO_INCREMENTAL", "0");
    bin.join("cargo")
}
