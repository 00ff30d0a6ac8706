//! Archives in NVIDIA's layout, with the catalog rows that pin them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_core::files::walk;
use cuda_platform_tests::{Machine, Outcome, write};

/// A release that no catalog of ours has.
pub const RELEASE: &str = "13.0.77";

pub struct Mirror {
    pub machine: Machine,
    pub dir: PathBuf,
    pub home: PathBuf,
    rows: String,
}

impl Mirror {
    /// An empty mirror in a folder, and a machine with an empty store that uses it.
    pub fn new() -> Self {
        let mut machine = Machine::bare();
        let (dir, home, catalog) =
            (machine.path("mirror"), machine.own_home(), machine.path("rows.tsv"));
        machine
            .set("CUDA_PLATFORM_CHANNELS", "nvidia")
            .set("CUDA_PLATFORM_MIRROR", &dir)
            .set("CUDA_PLATFORM_CATALOG", catalog)
            .set("CUDA_PLATFORM_VERSION", RELEASE)
            .set("NO_PROXY", "127.0.0.1,localhost")
            .set("no_proxy", "127.0.0.1,localhost");
        Self { machine, dir, home, rows: "[nvidia linux-x86_64]\n".to_owned() }
    }

    /// A mirror with the smallest toolkit that selection accepts, in two archives.
    pub fn tiny() -> Self {
        let mut mirror = Self::new();
        mirror.pack("runtime", "cuda_cudart", |top| {
            write(&top.join("include/cuda.h"), "#define CUDA_VERSION 13000\n");
            write(&top.join("lib/libcudart.so.13.0.96"), noise());
            std::os::unix::fs::symlink("libcudart.so.13.0.96", top.join("lib/libcudart.so.13"))
                .unwrap();
        });
        mirror.pack("runtime", "cccl", |top| write(&top.join("include/nv/target"), "// target\n"));
        mirror
    }

    /// Adds the archive `package` of `component`, whose top folder `fill` writes.
    pub fn pack(&mut self, component: &str, package: &str, fill: impl FnOnce(&Path)) {
        let name = format!("{package}-linux-x86_64-1.0-archive");
        let top = self.machine.path("packing").join(&name);
        write(&top.join("LICENSE"), "the licence\n");
        fill(&top);
        self.add(component, package, |archive| {
            let mut tar = Command::new("tar");
            Outcome::of(
                tar.env("XZ_OPT", "-0 -T0")
                    .arg("-cJf")
                    .arg(archive)
                    .arg("-C")
                    .arg(top.parent().unwrap())
                    .arg(&name),
            )
            .success();
        });
    }

    /// Adds a row for the file that `create` writes.
    pub fn add(&mut self, component: &str, package: &str, create: impl FnOnce(&Path)) {
        let file =
            format!("cuda/redist/{package}/linux-x86_64/{package}-linux-x86_64-1.0-archive.tar.xz");
        let archive = self.dir.join(&file);
        fs::create_dir_all(archive.parent().unwrap()).unwrap();
        create(&archive);
        let hash = Outcome::of(Command::new("sha256sum").arg(&archive)).success().stdout;
        let (release, version) =
            if component == "cutensor" { ("13", "2.2.0.0") } else { (RELEASE, "1.0") };
        self.rows += &format!(
            "{release} {component} {package} {version} {file} {} {}\n",
            archive.metadata().unwrap().len(),
            &hash[..64]
        );
        write(&self.machine.path("rows.tsv"), &self.rows);
    }

    /// The program that selects and installs, on this machine.
    pub fn resolver(&self) -> Command {
        self.machine.command(env!("CARGO_BIN_EXE_resolve"))
    }

    /// Asserts that an install succeeds and gives the tiny toolkit, whole.
    #[track_caller]
    pub fn assert_installs(&self) -> PathBuf {
        let root = self.machine.resolve(&[]).unwrap().toolkit.unwrap().root().to_owned();
        assert!(fs::read(root.join("lib64/libcudart.so")).unwrap() == noise());
        assert!(
            root.join("include/nv/target").is_file()
                && root.join("licenses/cccl/LICENSE").is_file()
        );
        root
    }

    /// Asserts that the store has no toolkit and no leftovers.
    #[track_caller]
    pub fn assert_nothing_half_written(&self) {
        let files = walk(&self.home).unwrap_or_default();
        let is_stray = |file: &&PathBuf| {
            file.starts_with("store-v1/tmp") || file.starts_with("store-v1/toolkits")
        };
        assert_eq!(files.iter().find(is_stray), None);
    }
}

/// A megabyte that does not compress.
fn noise() -> Vec<u8> {
    let mut bytes = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}
