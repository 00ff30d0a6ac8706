//! A crate in a temporary folder, for real cargo to build.

use std::fs::{self, File};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use cuda_platform_core::files::walk;

use crate::{Machine, Outcome, kept, repo, write};

/// Projects take turns with this many target folders, so that our crates and bindgen are compiled
/// a few times and not once for each test.
const TARGET_FOLDERS: usize = 2;

/// The features that bindgen turns on in these crates. serde's macros use them too, so without this
/// all of our crates would be compiled once for projects with bindings and once for the others.
const SAME_SYN: &str = r#"
[target.'cfg(all())'.build-dependencies]
proc-macro2 = "1"
quote = "1"
syn = { version = ">=2, <4", features = ["extra-traits", "full", "visit-mut"] }
"#;

/// A crate and the [`Machine`] that builds it, which it dereferences to.
///
/// It has a target folder to itself while it lives, so a test should hold one project at a time.
#[derive(Debug)]
pub struct Project {
    machine: Machine,
    target: PathBuf,
    _turn: File,
}

impl Project {
    /// A copy of `tests/fixtures/<name>` on a bare machine.
    pub fn fixture(name: &str) -> Self {
        Self::fixture_on(Machine::bare(), name)
    }

    /// A copy of `tests/fixtures/<name>`. In its manifests, `@REPO@` stands for the repository.
    pub fn fixture_on(machine: Machine, name: &str) -> Self {
        let project = Self::empty_on(machine);
        let source = repo().join("tests/fixtures").join(name);
        for file in walk(&source).unwrap() {
            project.write(&file, fs::read(source.join(&file)).unwrap());
        }
        project
    }

    /// A folder with only the repository's lock file in it.
    pub fn empty_on(mut machine: Machine) -> Self {
        let (target, turn) = take_target_folder();
        machine
            .set("CARGO_TARGET_DIR", &target)
            .set("CARGO_PROFILE_DEV_DEBUG", "0")
            .set("CARGO_INCREMENTAL", "0");
        let project = Self { machine, target, _turn: turn };
        project.write("Cargo.lock", fs::read(repo().join("Cargo.lock")).unwrap());
        project
    }

    /// The crate's folder.
    pub fn dir(&self) -> PathBuf {
        self.machine.path("project")
    }

    /// Cargo's target folder.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Writes a file of the crate. A manifest at its top becomes the root of its own workspace.
    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let (relative, contents) = (relative.as_ref(), contents.as_ref());
        if !relative.ends_with("Cargo.toml") {
            return write(&self.dir().join(relative), contents);
        }
        let mut text =
            String::from_utf8_lossy(contents).replace("@REPO@", repo().to_str().unwrap());
        let uses_our_crates = text.as_bytes() != contents;
        if relative == Path::new("Cargo.toml") && uses_our_crates && text.contains("[package]") {
            text += SAME_SYN;
        }
        if relative == Path::new("Cargo.toml") && !text.contains("[workspace]") {
            text += "\n[workspace]\n";
        }
        write(&self.dir().join(relative), text);
    }

    /// `cargo -v` in the crate's folder, to be given arguments.
    pub fn cargo_command(&self) -> Command {
        let mut command = self.machine.command(env!("CARGO"));
        command.current_dir(self.dir()).arg("-v");
        command
    }

    /// Runs `cargo -v` with `args`, which are split at spaces.
    pub fn cargo(&self, args: &str) -> Outcome {
        Outcome::of(self.cargo_command().args(args.split_whitespace()))
    }

    /// The debug build of the program `name`.
    pub fn binary(&self, name: &str) -> PathBuf {
        self.target.join("debug").join(name)
    }

    /// Copies the built file `name` out of the target folder, which the next project overwrites.
    pub fn keep(&self, name: &str, kept_as: &str) -> PathBuf {
        // A child writes it, for the reason given in `write_script`.
        let (draft, path) = (self.path("kept"), kept("built").join(kept_as));
        Outcome::of(Command::new("cp").arg(self.binary(name)).arg(&draft)).success();
        fs::rename(draft, &path).unwrap();
        path
    }
}

fn take_target_folder() -> (PathBuf, File) {
    loop {
        for index in 0..TARGET_FOLDERS {
            let dir = kept(&format!("target-{index}"));
            let turn = File::create(dir.join("turn")).unwrap();
            if turn.try_lock().is_ok() {
                return (dir, turn);
            }
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

impl Deref for Project {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl DerefMut for Project {
    fn deref_mut(&mut self) -> &mut Machine {
        &mut self.machine
    }
}
