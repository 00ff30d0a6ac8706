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

/// The space-separated `packages` of Debian's non-free, unpacked into the folder `name`.
///
/// apt gets its own copy of the system's source, with that component, and its own state.
pub fn debian_packages(name: &str, packages: &str) -> PathBuf {
    const FETCH: &str = r#"
        mkdir -p "$DIR/apt/lists/partial" "$DIR/apt/cache"
        cd "$DIR/apt"
        apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Component: main' |
            awk -v suite="$(. /etc/os-release; echo "$VERSION_CODENAME")" \
                '$2 == suite { print "deb", $1, $2, "non-free"; exit }' > sources.list
        set -- -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
            -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache"
        apt-get "$@" update
        apt-get "$@" download $PACKAGES
        for package in *.deb; do dpkg -x "$package" "$DIR"; done
        rm -r "$DIR/apt"
    "#;
    installed(name, &format!("PACKAGES='{packages}'\n{FETCH}"))
}
