//! The slowest crates, compiled on one machine for another.

#![cfg(target_arch = "x86_64")]

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use cuda_platform_nvcc::{Cache, Stats, Tool};
use cuda_platform_tests::{Distribution, Outcome, Project, assert_contains, kept, skipped};

use crate::{command, inside, read};

/// One member of the team: a distribution, a user, and folders that nobody else has.
struct Member {
    root: Distribution,
    project: Project,
    home: PathBuf,
}

impl Member {
    fn new(suite: &str, name: &str, user: u32) -> Self {
        let mut project = Project::fixture("crates/attention");
        let own = project.path(name);
        fs::create_dir_all(own.join("cargo")).unwrap();
        let mut root = Distribution::debian(suite);
        (root.target, root.user) = (own.join("build"), user);
        project.set("USER", name).set("CARGO_HOME", own.join("cargo"));
        let home = project.own_home();
        Outcome::of(project.command("sh").arg("cut.sh").current_dir(project.dir())).success();
        Self { root, project, home }
    }

    fn run(&self, command: &Command) -> Outcome {
        Outcome::of(&mut self.root.enter(&self.project, command)).success()
    }

    fn cli(&self, args: &str) -> Outcome {
        self.run(&command(&self.project, &self.project.dir(), args))
    }

    /// The roots have no pip, so the toolkit is installed from outside.
    fn sync(&self) {
        inside(&self.project, "fetch").success();
        self.cli("sync");
    }

    fn build(&self) -> Stats {
        self.run(self.project.cargo_command().arg("build"));
        let stats = Cache::at(&self.home).stats();
        assert_eq!(stats.last_declined, []);
        assert!(stats.hits + stats.misses >= 16, "{stats:#?}");
        stats
    }
}

#[test]
#[ignore = "slow: compiles attention kernels in two distributions; needs apt and micromamba"]
fn full_attention_kernels_compile_once_for_another_distribution_and_user() {
    let pack = kept("built").join("attention.pack");
    let ci = Member::new("trixie", "runner", 1001);
    ci.project.write("cuda-platform.toml", "archs = '80'\n");
    inside(&ci.project, "pin --exact 13.0").success();
    let pinned = read(ci.project.dir().join("cuda-platform.toml"));
    ci.sync();
    assert_eq!(ci.build().misses, 16);
    ci.cli(&format!("cache export {}", pack.display()));
    drop(ci);

    let laptop = Member::new("forky", "dev", 1000);
    laptop.project.write("cuda-platform.toml", pinned);
    laptop.sync();
    let imported = laptop.cli(&format!("cache import {}", pack.display()));
    assert!(!imported.stderr.contains("warning"), "{imported}");
    let misses = laptop.build().last_misses;
    let mut tools = misses.iter().flat_map(|miss| &miss.tools);
    assert!(!tools.any(|tool| [Tool::Cicc, Tool::Ptxas].contains(tool)), "{misses:#?}");

    let program = laptop.root.target.join("debug/uses-attention");
    let has_gpu = Command::new("nvidia-smi").output().is_ok_and(|it| it.status.success());
    if has_gpu {
        assert_contains(Outcome::of(&mut Command::new(program)).success(), "right: Ok(true)");
    } else {
        assert_contains(laptop.run(&Command::new(program)), "right: Err(35)");
        skipped("the launch of the imported kernel, as there is no GPU");
    }
}
