//! Made-up installs.

use std::path::Path;

use cuda_platform_build::{Capability, Release, Toolkit};
use cuda_platform_tests::{Machine, write, write_script};

/// Writes the parts of one release.
#[derive(Clone, Copy)]
pub struct Tree(Release);

impl Tree {
    pub fn of(release: &str) -> Self {
        Self(release.parse().unwrap())
    }

    pub fn headers(self, dir: &Path) -> Self {
        let encoded = self.0.major * 1000 + self.0.minor * 10;
        write(&dir.join("cuda.h"), format!("/* cuda.h */\n#define CUDA_VERSION {encoded}\n"));
        write(&dir.join("cuda_runtime_api.h"), format!("#define CUDART_VERSION  {encoded}\n"));
        files(dir, "crt/host_config.h");
        self
    }

    pub fn cudart(self, dir: &Path) -> Self {
        let version = match self.0.major {
            10 => self.0.to_string(),
            11 => "11.0".to_owned(),
            major => major.to_string(),
        };
        files(dir, &format!("libcudart.so.{version}"));
        self
    }

    /// An nvcc that gives its release and targets, and writes an empty output.
    pub fn nvcc(self, dir: &Path) -> Self {
        let targets = cuda_platform_core::list(Capability::targeted_by(self.0)).replace(',', "");
        let script = format!(
            "case \"$1\" in\n\
             --version) echo 'Cuda compilation tools, release {0}, V{0}.1';;\n\
             --list-gpu-code) printf '%s\\n' {targets} $MORE_TARGETS;;\n\
             --dryrun) ;;\n\
             *) for last; do :; done; : > \"$last\";;\n\
             esac",
            self.0
        );
        write_script(&dir.join("nvcc"), &script);
        self
    }

    /// All three, as NVIDIA's installers lay them out.
    pub fn standard(self, root: &Path) -> Self {
        self.headers(&root.join("include")).cudart(&root.join("lib64")).nvcc(&root.join("bin"))
    }
}

/// Writes an empty file for each of the space-separated `names`.
pub fn files(dir: &Path, names: &str) {
    names.split(' ').for_each(|name| write(&dir.join(name), ""));
}

/// A bare machine with a system folder of its own, on which nothing may be downloaded.
pub fn machine() -> (Machine, std::path::PathBuf) {
    let mut machine = Machine::bare();
    machine.own_home();
    machine.set("CUDA_PLATFORM_SOURCE", "local");
    let system = machine.system();
    (machine, system)
}

#[track_caller]
pub fn found(machine: &Machine, features: &[&str]) -> Toolkit {
    machine.resolve(features).unwrap().toolkit.unwrap()
}
