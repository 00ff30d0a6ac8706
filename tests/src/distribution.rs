//! The root of another Debian release, in which a command can be run.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::installs::{debian_root, linker_root};
use crate::{Machine, kept, repo};

/// Mounts what follows `--` at the same place in the root `$1`, and runs the rest of the arguments
/// there.
const ENTER: &str = r#"
    root=$1; shift
    until [ "$1" = -- ]; do
        if [ -d "$1" ]; then mkdir -p "$root$1"; else mkdir -p "$root${1%/*}"; touch "$root$1"; fi
        mount --rbind "$1" "$root$1"; shift
    done
    shift
    exec chroot "$root" env -C "$PWD" PATH="$ROOT_PATH" "$@"
"#;

/// A release with its own g++, and this machine's Rust, micromamba and network.
#[derive(Debug)]
pub struct Distribution {
    root: PathBuf,
    /// Cargo's target folder there. What is linked in the root may not start outside it.
    pub target: PathBuf,
    /// The id of the user and the group that commands run as.
    pub user: u32,
}

impl Distribution {
    /// Debian's `suite`, such as `trixie`.
    pub fn debian(suite: &str) -> Self {
        Self { root: debian_root(suite), target: kept(&format!("target-{suite}")), user: 0 }
    }

    /// Debian with the gcc through which Rust links, and with no C++ compiler and no Python.
    pub fn with_only_a_linker() -> Self {
        Self { root: linker_root("trixie"), target: kept("target-linker"), user: 0 }
    }

    fn unshared(&self, mut unshare: Command) -> Command {
        unshare.args(["--map-user", "--map-group"].map(|it| format!("{it}={}", self.user)));
        unshare.args(["--keep-caps", "--mount", "sh", "-ec", ENTER, "sh"]).arg(&self.root);
        unshare
    }

    /// `program`, to be run in this root with no variable and no other file of this machine.
    pub fn alone_with(&self, program: &Path) -> Command {
        let mut entered = self.unshared(Command::new("unshare"));
        entered.args(["/proc", "/dev"]).arg(program).args(["--", "env", "-i"]).arg(program);
        entered.env("ROOT_PATH", "/usr/bin").current_dir("/");
        entered
    }

    /// `command`, which was made for `machine`, to be run in this root.
    pub fn enter(&self, machine: &Machine, command: &Command) -> Command {
        let env = machine.env();
        let rust = PathBuf::from(env!("CARGO")).ancestors().nth(2).unwrap().to_owned();
        let micromamba = env.which("micromamba").expect("micromamba is needed");
        let named = ["HOME", "CARGO_HOME", "CUDA_PLATFORM_HOME"]
            .into_iter()
            .filter_map(|name| env.unwatched(name).map(PathBuf::from));
        let system =
            ["/proc", "/dev", "/tmp", "/etc/ssl", "/etc/hosts", "/etc/resolv.conf", "/etc/conda"];
        let shared = (system.into_iter().map(PathBuf::from).chain(named)).chain([
            rust.clone(),
            repo().to_owned(),
            micromamba.clone(),
        ]);
        let dirs = [&rust.join("bin"), micromamba.parent().unwrap(), "/usr/bin".as_ref()];

        let mut entered = self.unshared(machine.command("unshare"));
        entered.args(shared.filter(|path| path.exists())).arg("--");
        entered.arg(command.get_program()).args(command.get_args());
        entered.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        entered.env("CARGO_TARGET_DIR", &self.target);
        entered.env("ROOT_PATH", std::env::join_paths(dirs).unwrap());
        entered.current_dir(command.get_current_dir().unwrap_or(repo()));
        entered
    }
}
