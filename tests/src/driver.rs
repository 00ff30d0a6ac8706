//! A stand-in for NVIDIA's driver, compiled from `driver.c`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use cuda_platform_build::Release;
use cuda_platform_core::files::symlink;

use crate::{Outcome, repo};

/// A driver to be built.
#[derive(Clone, Debug)]
pub struct Driver {
    encoded: u32,
    defines: Vec<String>,
}

impl Driver {
    /// A driver for the CUDA `release`, with GPUs of these capabilities, such as `[90]`.
    pub fn new(release: &str, gpus: &[u32]) -> Self {
        let Release { major, minor } = release.parse().unwrap();
        let encoded = major * 1000 + minor * 10;
        let gpus: String = gpus.iter().map(|gpu| format!("{gpu},")).collect();
        Self { encoded, defines: vec![format!("VERSION={encoded}"), format!("GPUS={gpus}")] }
    }

    /// A toolkit's stub, whose every call returns 34.
    pub fn stub() -> Self {
        Self::new("0.0", &[]).with("STUB")
    }

    /// Defines one of the macros that `driver.c` describes, such as `INIT=803`.
    pub fn with(mut self, define: &str) -> Self {
        self.defines.push(define.to_owned());
        self
    }

    /// Installs it as a package would: a versioned file with an old mtime, and the link that is
    /// returned.
    pub fn write_to(&self, dir: &Path) -> PathBuf {
        fs::create_dir_all(dir).unwrap();
        let name = format!("libcuda.so.{}.0", self.encoded);
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o"]).arg(dir.join(&name));
        Outcome::of(
            cc.args(self.defines.iter().map(|define| format!("-D{define}")))
                .arg(repo().join("tests/src/driver.c")),
        )
        .success();
        File::open(dir.join(&name))
            .unwrap()
            .set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000))
            .unwrap();
        let link = dir.join("libcuda.so.1");
        symlink(name.as_ref(), &link).unwrap();
        link
    }
}
