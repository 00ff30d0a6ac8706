//! The build script of `fixtures/kernels`, run as cargo would run it.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use cuda_platform_nvcc::Cache;
use cuda_platform_tests::{HOST, Machine, Outcome, Project, kept, write, write_script};

pub const KERNEL: &str = "extern \"C\" __global__ void k(float *x) { x[threadIdx.x] *= 2; }\n";

/// A kernel that stores `value`, which must then be in its PTX.
pub fn storing(value: &str) -> String {
    format!("extern \"C\" __global__ void k(int *x) {{ *x = {value}; }}\n")
}

fn program() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let mut project = Project::fixture("kernels");
        project.set("CUDA_PLATFORM_SOURCE", "none");
        let output = project.cargo("check").success().stderr;
        let ran = |line: &&str| line.contains("/kernels-") && line.ends_with("build-script-build`");
        let built = output.lines().find(ran).unwrap().split('`').nth(1).unwrap();
        let copy = kept("kernels").join("script");
        Outcome::of(Command::new("install").arg(built).arg(&copy)).success();
        copy
    })
}

/// The folder of the managed toolkit `version`.
pub fn toolkit(version: &str) -> PathBuf {
    let selection = Machine::bare().set("CUDA_PLATFORM_VERSION", version).resolve(&["kernels"]);
    selection.unwrap().toolkit.unwrap().root().to_owned()
}

/// A crate's folder on a machine with CUDA 13.0 and an empty kernel cache.
pub struct Script {
    machine: Machine,
    pub dir: PathBuf,
    pub out: PathBuf,
}

impl Script {
    pub fn new() -> Self {
        let mut machine = Machine::bare();
        machine.own_caches("home");
        machine.set("CUDA_PLATFORM_ROOT", toolkit("13.0")).set("CUDA_PLATFORM_ARCHS", "80");
        machine.set("TARGET", HOST).set("HOST", HOST).set("OPT_LEVEL", "0").set("NUM_JOBS", "2");
        Self { dir: machine.path("crate"), out: machine.path("out"), machine }
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        write(&self.dir.join(relative), contents);
    }

    pub fn cache(&self) -> Cache {
        Cache::at(&self.path("home"))
    }

    /// Runs cicc and ptxas through a shell script with this body.
    pub fn launcher(&mut self, body: &str) {
        launcher(&mut self.machine, body);
    }

    pub fn command(&self, plan: &str) -> Command {
        self.write("plan.txt", plan);
        fs::create_dir_all(&self.out).unwrap();
        let mut command = self.machine.command(program());
        command
            .current_dir(&self.dir)
            .env("CARGO_MANIFEST_DIR", &self.dir)
            .env("OUT_DIR", &self.out);
        command
    }

    pub fn run(&self, plan: &str) -> Outcome {
        Outcome::of(&mut self.command(plan))
    }

    /// Runs `plan` and gives the number of sources that nvcc compiled.
    #[track_caller]
    pub fn compiles(&self, plan: &str) -> usize {
        compiled(&self.run(plan).success())
    }

    pub fn output(&self, name: &str) -> Vec<u8> {
        fs::read(self.out.join(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.output(name)).into_owned()
    }
}

pub fn compiled(outcome: &Outcome) -> usize {
    outcome
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("compiled ")?.parse::<usize>().ok())
        .sum()
}

/// Sets a launcher, in whose `body` `$HERE` is the machine's folder.
pub fn launcher(machine: &mut Machine, body: &str) {
    let path = machine.path("launcher");
    write_script(&path, &format!("HERE=$(dirname \"$0\")\n{body}"));
    machine.set("CUDA_PLATFORM_LAUNCHER", path);
}

/// The body of a launcher that logs the name of each source that cicc compiles.
pub const LOG_SOURCES: &str = r#"for argument; do
        [ "$before" != --orig_src_file_name ] || echo "$argument" >> "$HERE/log"; before=$argument
    done
    exec "$@""#;

/// Sets a launcher that logs how many compilers are running. The first ones wait until there are
/// `expected`, and then a little longer, so that one too many would be seen.
pub fn log_overlap(machine: &mut Machine, expected: usize) {
    let body = format!(
        r#"mkdir -p "$HERE/running/$$"
        running() {{ ls "$HERE/running" | wc -l; }}
        for _ in $(seq 600); do
            if [ "$(running)" -ge {expected} ] || [ -s "$HERE/log" ]; then break; fi
            sleep 0.1
        done
        sleep 0.2; running >> "$HERE/log"
        "$@"; status=$?; rmdir "$HERE/running/$$"; exit $status"#
    );
    launcher(machine, &body);
}

/// The lines of the machine's file `log`, which is then emptied.
pub fn take_log(machine: &Machine) -> Vec<String> {
    let text = fs::read_to_string(machine.path("log")).unwrap_or_default();
    write(&machine.path("log"), "");
    text.lines().map(str::to_owned).collect()
}

impl Deref for Script {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl DerefMut for Script {
    fn deref_mut(&mut self) -> &mut Machine {
        &mut self.machine
    }
}
