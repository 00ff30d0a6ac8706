//! A project, a toolkit and an empty cache.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use cuda_platform_core::layout;
use cuda_platform_nvcc::{Cache, Engine, EngineOptions, Invocation, Outcome, Tool};
use cuda_platform_tests::{Machine, write, write_script};

/// Leaves out the CUDA headers, which are nine tenths of a tiny kernel's compile time.
pub const BARE: &str = "-D__CUDA_RUNTIME_H__";

/// A kernel that needs no header, and stores `value`.
pub fn storing(value: &str) -> String {
    format!("extern \"C\" __attribute__((global)) void k(int *x) {{ *x = {value}; }}\n")
}

/// A kernel, and host code that launches it.
pub const LAUNCHING: &str =
    "__global__ void k(int *x) { *x = 7001; }\nint launch(int *x) { k<<<1, 1>>>(x); return 1; }\n";

/// The directory of the managed toolkit `version`.
pub fn toolkit(version: &str) -> PathBuf {
    static KNOWN: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let find = || {
        let selection = Machine::bare().set("CUDA_PLATFORM_VERSION", version).resolve(&["kernels"]);
        selection.unwrap().toolkit.unwrap().root().to_owned()
    };
    KNOWN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(version.to_owned())
        .or_insert_with(find)
        .clone()
}

pub struct Rig {
    machine: Machine,
    pub dir: PathBuf,
    pub root: PathBuf,
    pub nvcc: PathBuf,
    pub env: BTreeMap<OsString, OsString>,
    pub options: EngineOptions,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(toolkit("13.0"))
    }

    pub fn with(root: PathBuf) -> Self {
        let machine = Machine::bare();
        let (dir, temp) = (machine.path("project"), machine.path("tmp"));
        [&dir, &temp].iter().for_each(|dir| fs::create_dir(dir).unwrap());
        let env = [("PATH", std::env::var_os("PATH").unwrap()), ("TMPDIR", temp.into())];
        Self {
            env: env.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            options: EngineOptions { home: Some(machine.path("home")), ..EngineOptions::default() },
            nvcc: root.join("bin/nvcc"),
            machine,
            dir,
            root,
        }
    }

    /// A path beside the project.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.machine.path(relative)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        write(&self.dir.join(relative), contents);
    }

    pub fn link(&self, relative: &str, target: &str) {
        let _ = fs::remove_file(self.dir.join(relative));
        symlink(target, self.dir.join(relative)).unwrap();
    }

    pub fn read(&self, relative: &str) -> Vec<u8> {
        fs::read(self.dir.join(relative)).unwrap()
    }

    pub fn text(&self, relative: &str) -> String {
        String::from_utf8_lossy(&self.read(relative)).into_owned()
    }

    /// Moves the project, as if it had been checked out again.
    pub fn move_to(&mut self, name: &str) {
        fs::rename(&self.dir, self.path(name)).unwrap();
        self.dir = self.path(name);
    }

    pub fn cache(&self) -> Cache {
        Cache::at(self.options.home.as_ref().unwrap())
    }

    /// `line` has the arguments between spaces, with `@DIR@` for the project's directory.
    pub fn invocation(&self, line: &str) -> Invocation {
        let args =
            line.split_whitespace().map(|word| word.replace("@DIR@", self.dir.to_str().unwrap()));
        let mut invocation = Invocation::new(&self.nvcc, args).unwrap();
        (invocation.cwd, invocation.env) = (self.dir.clone(), self.env.clone());
        invocation
    }

    pub fn engine(&self) -> Engine {
        Engine::new(self.options.clone())
    }

    pub fn attempt(&self, line: &str) -> Outcome {
        self.engine().run(&self.invocation(line)).unwrap()
    }

    /// Runs a command that must succeed in stages.
    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        let outcome = self.attempt(line);
        assert!(outcome.success(), "{line}: {}", stderr(&outcome));
        assert_eq!(outcome.declined, None, "{line}");
        outcome
    }

    /// Runs the command until it is served without preprocessing.
    #[track_caller]
    pub fn settle(&self, line: &str) -> Outcome {
        let mut outcomes = (0..4).map(|_| self.run(line));
        outcomes
            .find(|it| it.stages.iter().all(|stage| stage.cached))
            .expect("the shortcut is taken")
    }

    pub fn plain(&self, line: &str) -> Output {
        self.invocation(line).command().output().unwrap()
    }

    /// The command that runs `line` in a process of its own.
    pub fn process(&self, line: &str) -> Command {
        let mut invocation = self.invocation(line);
        let home = self.options.home.clone().unwrap();
        invocation.args.splice(..0, [home.into(), self.nvcc.clone().into()]);
        invocation.nvcc = env!("CARGO_BIN_EXE_staged-nvcc").into();
        invocation.command()
    }

    /// Puts a shell script in place of the toolkit's `tool`, such as `nvvm/bin/cicc`. In its `body`,
    /// `$REAL` is the tool and `$HERE` the directory of [`Rig::path`].
    pub fn wrap(&mut self, tool: &str, body: &str) {
        let copy = self.path("toolkit");
        for dir in Vec::from_iter(Path::new(tool).ancestors().skip(1))
            .into_iter()
            .rev()
            .chain(["bin".as_ref()])
        {
            let dir_copy: PathBuf = copy.join(dir).components().collect();
            if dir_copy.is_symlink() || !dir_copy.exists() {
                let _ = fs::remove_file(&dir_copy);
                fs::create_dir(&dir_copy).unwrap();
                for entry in layout::entries(&self.root.join(dir)) {
                    symlink(&entry, dir_copy.join(entry.file_name().unwrap())).unwrap();
                }
            }
        }
        fs::remove_file(copy.join(tool)).unwrap();
        let (real, here) = (self.root.join(tool), self.path(""));
        write_script(&copy.join(tool), &format!("REAL={real:?} HERE={here:?}\n{body}"));
        self.nvcc = copy.join("bin/nvcc");
    }

    /// The lines that wrappers have written to `$HERE/log`, which is then emptied.
    pub fn take_log(&self) -> Vec<String> {
        let text = fs::read_to_string(self.path("log")).unwrap_or_default();
        write(&self.path("log"), "");
        text.lines().map(str::to_owned).collect()
    }
}

pub const CICC: &str = "nvvm/bin/cicc";

pub fn stderr(outcome: &Outcome) -> String {
    String::from_utf8_lossy(&outcome.stderr).into_owned()
}

/// The architectures for which `tool` really ran.
pub fn ran(outcome: &Outcome, tool: Tool) -> Vec<&str> {
    let stages = outcome.stages.iter().filter(|stage| stage.tool == tool && !stage.cached);
    stages.map(|stage| stage.arch.as_deref().unwrap_or_default()).collect()
}

/// Waits for `condition`, which must come true within a minute.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "the wait ran out");
        std::thread::sleep(Duration::from_millis(20));
    }
}
