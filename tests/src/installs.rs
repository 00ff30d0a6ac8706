//! Software that tests install for themselves, once, under `target`.

use std::fs::{self, File};
use std::path::PathBuf;

use crate::{Machine, Outcome, kept, write};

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
    const FETCH: &str = r#"
        touch status
        apt-get "$@" -o Dir::State::status="$PWD/status" -o Debug::NoLocking=true --download-only \
            --no-install-recommends install base-files coreutils dash g++
        for package in cache/archives/*.deb; do dpkg -x "$package" "$DIR"; done
        ln -s gcc "$DIR/usr/bin/cc"
        ln -s g++ "$DIR/usr/bin/c++"
        rm -r "$DIR/apt"
    "#;
    installed(suite, &format!("SUITE={suite} COMPONENT=main\n{OWN_APT}{FETCH}"))
}
