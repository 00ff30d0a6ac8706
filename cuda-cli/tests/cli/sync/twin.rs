//! Random everyday changes to a synced workspace, beside a twin that was never synced.
//!
//! `TWIN_STEPS` and `TWIN_SEED` choose a longer or another run.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::process::Command;

use cuda_platform_tests::{Driver, HOST, Machine, Outcome, Project, write, write_script};
use fastrand::Rng;

use super::stale::KEEPS_ITS_OWN_CACHE;
use crate::{command, json, read};

const PROGRAM: &str = r#"unsafe extern "C" {
    fn cudaRuntimeGetVersion(version: *mut i32) -> i32;
    #[cfg(feature = "nvrtc")]
    fn nvrtcVersion(major: *mut i32, minor: *mut i32) -> i32;
}
#[cfg(feature = "nvrtc")]
#[link(name = "nvrtc")]
unsafe extern "C" {}

fn main() {
    let (mut version, ptx) = (0, include_str!(concat!(env!("OUT_DIR"), "/k.ptx")));
    unsafe { cudaRuntimeGetVersion(&mut version) };
    let release = (version / 1000, version % 1000 / 10);
    #[cfg(feature = "nvrtc")]
    {
        let mut of_nvrtc = (0, 0);
        unsafe { nvrtcVersion(&mut of_nvrtc.0, &mut of_nvrtc.1) };
        assert_eq!(of_nvrtc, release);
    }
    assert!(ptx.contains(&format!("release {}.{}", release.0, release.1)));
    let target = ptx.lines().find_map(|line| line.strip_prefix(".target ")).unwrap();
    print!("{}.{} {target}", release.0, release.1);
}"#;

/// A place in which a user makes a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Variable(&'static str),
    /// A key in the workspace's cargo configuration.
    Config(&'static str),
    /// The same in the folder above.
    ConfigAbove(&'static str),
    Setting(&'static str),
    CargoOption(&'static str),
    Path,
    Gpu,
}

const ARCHS: &str = "CUDA_PLATFORM_ARCHS";
const FLAGS: &[&str] = &["--cfg=a", "--cfg=b -Copt-level=1", "-Clink-arg=-fuse-ld=bfd"];
const CONFIGURED_FLAGS: &[&str] = &["'--cfg=c'", "['--cfg=d']", "['--cfg', 'e']"];
const LISTS: &[&str] = &["['--cfg=f']", "['-Cdebug-assertions=off']"];
const LINKERS: &[&str] = &["'gcc'", "'own-linker'"];

/// `TRIPLE` stands for the host's.
const CHANGES: &[(Place, &[&str])] = &[
    (Place::Variable("RUSTFLAGS"), &[FLAGS[0], FLAGS[1], FLAGS[2], "-Clinker=own-linker"]),
    (Place::Variable("CARGO_ENCODED_RUSTFLAGS"), &["--cfg\x1fg"]),
    (Place::Variable("CARGO_BUILD_RUSTFLAGS"), FLAGS),
    (Place::Variable("CARGO_TARGET_TRIPLE_RUSTFLAGS"), FLAGS),
    (Place::Variable("CARGO_TARGET_TRIPLE_LINKER"), &["gcc", "own-linker"]),
    (Place::Variable(ARCHS), &["80", "89"]),
    (Place::Config("build.rustflags"), CONFIGURED_FLAGS),
    (Place::Config("build.rustdocflags"), LISTS),
    (Place::Config("build.target"), &["'TRIPLE'"]),
    (Place::Config("target.TRIPLE.rustflags"), CONFIGURED_FLAGS),
    (Place::Config("target.TRIPLE.linker"), LINKERS),
    (Place::Config("target.'cfg(unix)'.linker"), LINKERS),
    (Place::Config("target.wasm32-unknown-unknown.rustflags"), CONFIGURED_FLAGS),
    (Place::Config("env.MINE"), &["'a'", "{ value = 'b', force = true }"]),
    (Place::Config("env.CUDA_COMPUTE_CAP"), &["'89'", "{ value = '86', force = true }"]),
    (Place::ConfigAbove("target.'cfg(all())'.rustflags"), LISTS),
    (Place::ConfigAbove("target.TRIPLE.linker"), LINKERS),
    (Place::Setting("archs"), &["'86'", "'90'"]),
    (Place::Setting("version"), &["'13.0'", "'13.1'"]),
    (Place::Setting("cudart"), &["'shared'", "'static'"]),
    (Place::CargoOption("--features"), &["nvrtc"]),
    (Place::CargoOption("--target"), &["TRIPLE"]),
    (Place::Path, &["one", "two"]),
    (Place::Gpu, &["80", "90"]),
];

struct Twins {
    project: Project,
    chosen: BTreeMap<Place, &'static str>,
    /// What the shell had at the last sync, which stays in force until it has another value.
    synced_archs: Cell<&'static str>,
}

impl Twins {
    const SYNCED: &str = "synced/workspace";
    const UNSYNCED: &str = "twin/workspace";

    fn new() -> Self {
        let mut project = Project::empty_on(Machine::bare());
        let bin = project.path("bin");
        write_script(
            &bin.join("own-linker"),
            "echo >> \"$CARGO_MANIFEST_DIR/linked\"\nexec cc \"$@\"",
        );
        project.prepend("PATH", &bin).unset("CARGO_TARGET_DIR");
        project.install(&Driver::new("13.1", &[80]));
        let manifest = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
        for root in [Self::SYNCED, Self::UNSYNCED].map(|root| project.path(root)) {
            write(
                &root.join("Cargo.toml"),
                "[workspace]\nmembers = ['plain', 'gpu']\nresolver = '3'",
            );
            write(&root.join("plain/Cargo.toml"), manifest("plain"));
            write(&root.join("gpu/Cargo.toml"), manifest("gpu") + "[features]\nnvrtc = []\n");
            write(&root.join("gpu/build.rs"), KEEPS_ITS_OWN_CACHE);
            write(&root.join("gpu/k.cu"), "__global__ void k() {}\n");
        }
        let twins = Self { project, chosen: BTreeMap::new(), synced_archs: Cell::default() };
        twins.write_files();
        twins.sync();
        twins
    }

    fn change(&mut self, rng: &mut Rng) {
        let (place, values) = rng.choice(CHANGES).unwrap();
        // With most places empty, the weaker ones have their turn.
        if self.chosen.remove(place).is_none() || rng.u8(..4) == 0 {
            self.chosen.insert(*place, rng.choice(*values).unwrap());
        }
        if self.chosen.len() > 6 {
            self.chosen.remove(&rng.choice(Vec::from_iter(self.chosen.keys().copied())).unwrap());
        }
        if *place == Place::Gpu {
            let gpu = self.chosen.get(place).map_or(86, |gpu| gpu.parse().unwrap());
            self.project.install(&Driver::new("13.1", &[gpu]));
        }
        self.write_files();
    }

    fn write_files(&self) {
        let (mut config, mut above, mut settings) = <(String, String, String)>::default();
        for (place, value) in &self.chosen {
            let (text, key) = match place {
                Place::Config(key) => (&mut config, key),
                Place::ConfigAbove(key) => (&mut above, key),
                Place::Setting(key) => (&mut settings, key),
                _ => continue,
            };
            *text += &format!("{key} = {value}\n").replace("TRIPLE", HOST);
        }
        for root in [Self::SYNCED, Self::UNSYNCED].map(|root| self.project.path(root)) {
            let old = std::fs::read_to_string(root.join(".cargo/config.toml")).unwrap_or_default();
            let include = old.split_inclusive('\n').find(|line| line.starts_with("include"));
            for (file, text) in [
                (".cargo/config.toml", &(include.unwrap_or_default().to_owned() + &config)),
                ("../.cargo/config.toml", &above),
                ("cuda-platform.toml", &settings),
            ] {
                cuda_platform_core::files::write_if_changed(&root.join(file), text).unwrap();
            }
            write(&root.join("plain/src/main.rs"), "fn main() {}");
            write(&root.join("gpu/src/main.rs"), PROGRAM);
            let _ = std::fs::remove_file(root.join("plain/linked"));
        }
    }

    fn in_shell(&self, command: &mut Command) -> Outcome {
        let path = self.project.env().unwatched("PATH").unwrap().to_str().unwrap().to_owned();
        let triple = HOST.to_uppercase().replace('-', "_");
        for (place, value) in &self.chosen {
            match place {
                Place::Variable(name) => command.env(name.replace("TRIPLE", &triple), value),
                Place::Path => command.env("PATH", format!("/{value}:{path}")),
                _ => continue,
            };
        }
        Outcome::of(command)
    }

    fn run(&self, root: &str, args: &str) -> Outcome {
        self.in_shell(&mut command(&self.project, &self.project.path(root), args))
    }

    fn sync(&self) {
        self.run(Self::SYNCED, "sync").success();
        self.synced_archs.set(self.chosen.get(&Place::Variable(ARCHS)).unwrap_or(&""));
    }

    fn build(&self, root: &str, package: &str) -> Outcome {
        let mut cargo = self.project.cargo_command();
        cargo.current_dir(self.project.path(root)).args(["build", "-p", package]);
        for (place, value) in &self.chosen {
            if let Place::CargoOption(name) = *place
                && (name, package) != ("--features", "plain")
            {
                cargo.arg(name).arg(value.replace("TRIPLE", HOST));
            }
        }
        self.in_shell(cargo.arg("--message-format=json-render-diagnostics"))
    }

    /// The build of `package` in the synced workspace, after the sync that its error asks for, if any.
    fn build_as_told(&self, package: &str) -> Outcome {
        let first = self.build(Self::SYNCED, package);
        if first.status.success() {
            return first;
        }
        let said = first.stderr.replace("cargo-cuda-platform-sync", "cargo cuda-platform sync");
        assert!(said.contains("cargo cuda-platform sync"), "{first}");
        // Only an `[env]` entry that cargo cannot merge stops a crate without CUDA.
        assert!(package == "gpu" || said.contains("failed to merge"), "{first}");
        self.sync();
        self.build(Self::SYNCED, package).success()
    }

    fn assert_plain_crates_agree(&self) {
        let rustc_arguments = |root: &str, built: &Outcome| {
            let line =
                built.stderr.lines().find_map(|line| line.split_once(" --crate-name plain "));
            let line = line.unwrap().1.replace(self.project.path(root).to_str().unwrap(), "");
            let options = line.split(" -").filter(|option| !option.starts_with("C linker="));
            let was_own_linker = self.project.path(root).join("plain/linked").exists();
            (Vec::from_iter(options.map(|it| it.trim_end_matches('`').to_owned())), was_own_linker)
        };
        assert_eq!(
            rustc_arguments(Self::SYNCED, &self.build_as_told("plain")),
            rustc_arguments(Self::UNSYNCED, &self.build(Self::UNSYNCED, "plain").success())
        );
    }

    fn program_says(&self) -> String {
        let built = self.build_as_told("gpu");
        let messages = built.stdout.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
        let mut programs = messages.filter_map(|it| Some(it["executable"].as_str()?.to_owned()));
        Outcome::of(Command::new(programs.next().unwrap()).env_clear()).success().stdout
    }

    fn right_answer(&self) -> String {
        let mut explain =
            command(&self.project, &self.project.path(Self::UNSYNCED), "explain --json");
        let choice = json(&self.in_shell(explain.env(ARCHS, self.synced_archs.get())).success());
        format!("{} {}", choice["tag"], choice["archs"][0]).replace('"', "")
    }

    fn assert_program_is_right(&self) {
        let (said, right) = (self.program_says(), self.right_answer());
        if said != right && self.is_displaced() {
            // No program of ours runs in such a build, so only the check can tell.
            self.run(Self::SYNCED, "sync --check").failure();
            self.sync();
            return assert_eq!(self.program_says(), self.right_answer());
        }
        assert_eq!(said, right);
    }

    /// Whether a linker that outranks ours has been named since the last sync.
    fn is_displaced(&self) -> bool {
        let outranks = |(place, value): (&Place, &&str)| {
            value.starts_with("-Clinker")
                || *place == Place::Variable("CARGO_TARGET_TRIPLE_LINKER")
                || *place == Place::Config("target.TRIPLE.linker")
        };
        let ours = self.project.path(Self::SYNCED).join(".cargo/cuda-platform/config.toml");
        self.chosen.iter().any(outranks) && !read(ours).contains("[build]")
    }
}

#[test]
fn after_any_change_other_crates_build_as_unsynced_and_the_program_is_right() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (mut twins, mut rng) = (Twins::new(), Rng::with_seed(setting("TWIN_SEED", 1)));
    for step in 0..setting("TWIN_STEPS", 20) {
        twins.change(&mut rng);
        println!("step {step}: {:?}", twins.chosen);
        twins.assert_plain_crates_agree();
        twins.assert_program_is_right();
    }
}
