//! Makes random changes to a project. After each, the engine must do what the real nvcc does.
//!
//! `DIFFERENTIAL_STEPS` and `DIFFERENTIAL_SEED` choose a longer or another run.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_core::layout::entries;
use cuda_platform_tests::{Outcome, write_script};
use fastrand::Rng;

use crate::faithful::without_process;
use crate::rig::{BARE, Rig};

const DIRS: [&str; 6] = ["k", "a", "b", "one", "two", "."];
const HEADERS: [&str; 4] = ["v.h", "sub/w.h", "opt.h", "up.h"];

const FLAGS: [&str; 18] = [
    "--verbose",
    "-ccbin=@DIR@/cxx",
    "-Ia",
    "-Ib",
    "-Icurrent",
    "-I@DIR@/a",
    "-isystem=@DIR@/current",
    "-Xcompiler=-Ib,-Ia",
    "-Xcompiler=@host.rsp",
    "-optf=nvcc.rsp",
    "-DEXTRA=3",
    "-DUNUSED",
    "-include=v.h",
    "-lineinfo",
    "-rdc=true",
    "--use_fast_math",
    "-g",
    "-MD",
];

const VARIABLES: [(&str, [&str; 2]); 3] = [
    ("CPATH", ["a", "two"]),
    ("CPLUS_INCLUDE_PATH", ["b", "current"]),
    ("NVCC_APPEND_FLAGS", ["-Ione", "-DMORE=4 -t2"]),
];

/// The one command that needs the CUDA headers. It is slow, and so is chosen seldom.
const OBJECT: &str = "-c @DIR@/k/a.cu";

const COMMANDS: [&str; 9] = [
    "-ptx k/a.cu",
    "-ptx k/a.cu",
    "-ptx @DIR@/k/a.cu",
    "-ptx -G k/a.cu",
    "-cubin k/a.cu -arch=sm_80",
    "-fatbin @DIR@/k/a.cu -arch=sm_80",
    "-fatbin k/a.cu -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90",
    "-c -x c++ k/a.cu",
    "-c -x c++ @DIR@/k/a.cu",
];

/// Each is in the source or not.
const PARTS: [&str; 9] = [
    "// a comment\n\n",
    "#define UNUSED_MACRO 1\n",
    "#include \"sub/w.h\"\n",
    "#if __has_include(<opt.h>)\n#include <opt.h>\n#endif\n",
    "#if __has_include(\"../up.h\")\n#include \"../up.h\"\n#endif\n",
    "#line 40 \"gen.cu.in\"\n",
    "DEVICE int noisy() { int idle; return __LINE__; }\n",
    "namespace { DEVICE int own; }\nDEVICE int get() { return own; }\n",
    "int host_only() { return V_H; }\n",
];

struct Project {
    rig: Rig,
    rng: Rng,
    command: &'static str,
    flags: Vec<&'static str>,
    parts: [bool; PARTS.len()],
    fault: &'static str,
    /// The mode of the files that are in the outputs' places before each run.
    old_output: Option<u32>,
}

impl Project {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Few values, so that old states come back and are served from the cache.
    fn write_header(&mut self, dir: &str, header: &str) {
        let name = header.to_uppercase().replace(['/', '.'], "_");
        self.rig.write(
            &format!("{dir}/{header}"),
            format!("#undef {name}\n#define {name} {}\n", self.rng.u8(1..5)),
        );
    }

    fn write_source(&self) {
        let mut text = "#ifdef __CUDACC__\n#define DEVICE __attribute__((device))\n#define KERNEL __attribute__((global))\n\
                        #else\n#define DEVICE\n#define KERNEL\n#endif\n#include \"v.h\"\n".to_owned();
        text.extend(
            PARTS.iter().zip(self.parts).filter(|(_, is_in)| *is_in).map(|(part, _)| *part),
        );
        text += "extern \"C\" KERNEL void k(float *x) {\n";
        for (index, name) in
            ["V_H", "SUB_W_H", "OPT_H", "UP_H", "EXTRA", "MORE", "RSP", "OPTF", "WRAPPED"]
                .iter()
                .enumerate()
        {
            text += &format!("#ifdef {name}\n    x[{index}] = {name} / x[19];\n#endif\n");
        }
        self.rig.write("k/a.cu", text + "}\n" + self.fault);
    }

    /// Makes one change, and says what it was.
    fn change(&mut self) -> String {
        let (dir, header, number) = (self.pick(&DIRS), self.pick(&HEADERS), self.rng.u8(1..4));
        let path = self.rig.dir.join(dir).join(header);
        match self.rng.u8(..24) {
            0..4 => {
                let time = path.metadata().and_then(|metadata| metadata.modified());
                self.write_header(dir, header);
                let _ = time.map(|time| File::open(&path).unwrap().set_modified(time));
                format!("write {dir}/{header}, keeping its time")
            }
            4..7 => format!("remove {dir}/{header}: {:?}", fs::remove_file(path).is_ok()),
            7 => {
                let dir = self.pick(&["a", "b", "k/sub"]);
                format!("remove {dir}: {:?}", fs::remove_dir_all(self.rig.dir.join(dir)).is_ok())
            }
            8 => {
                let target = self.pick(&["one", "two", "a", "none"]);
                self.rig.link("current", target);
                format!("link to {target}")
            }
            9..12 => {
                let index = self.rng.usize(..PARTS.len());
                self.parts[index] ^= true;
                self.write_source();
                format!("toggle {:?}", PARTS[index])
            }
            12..15 => {
                let flag = self.pick(&FLAGS);
                match self.flags.iter().position(|it| *it == flag) {
                    Some(index) => drop(self.flags.remove(index)),
                    None => self.flags.insert(self.rng.usize(..=self.flags.len()), flag),
                }
                format!("toggle {flag}")
            }
            15 => {
                let (file, name) = self.pick(&[("host.rsp", "RSP"), ("nvcc.rsp", "OPTF")]);
                self.rig.write(file, format!("-D{name}={number} -I{dir}"));
                format!("write {file}")
            }
            16 => {
                let (name, values) = self.pick(&VARIABLES);
                match values.get(number as usize - 1) {
                    Some(value) => self.rig.set(name, value),
                    None => drop(self.rig.env.remove(OsStr::new(name))),
                }
                format!("change {name}")
            }
            17 => {
                self.rig.move_to(&format!("checkout-{number}"));
                format!("move to checkout {number}")
            }
            18 => {
                self.rig.write("cxx.flags", format!("-DWRAPPED={number}"));
                "change what the wrapper adds".to_owned()
            }
            19 => {
                let header = self.rig.dir.join("k/v.h.gch");
                self.rig.write("precompiled.h", format!("#define V_H {number}0\n"));
                let mut cxx = Command::new("c++");
                let built = number < 3
                    && cxx
                        .arg(self.rig.dir.join("precompiled.h"))
                        .arg("-o")
                        .arg(&header)
                        .status()
                        .is_ok();
                format!(
                    "precompile: {built}, {:?}",
                    (!built).then(|| fs::remove_file(header).is_ok())
                )
            }
            20 => {
                self.old_output = self.pick(&[None, Some(0o600), Some(0o755)]);
                format!("the old output is {:?}", self.old_output)
            }
            21 => {
                self.fault = self.pick(&["", "", "", "", "#error stop\n", "int wrong = ;\n"]);
                self.write_source();
                format!("the fault is {:?}", self.fault)
            }
            _ => {
                self.command = if self.rng.u8(..25) == 0 { OBJECT } else { self.pick(&COMMANDS) };
                "another command".to_owned()
            }
        }
    }

    /// What `run` gives, and the mode and contents of each file that it leaves in the project's folder.
    fn observe<T>(&self, run: impl FnOnce(&Rig) -> T) -> (T, Files) {
        let before = entries(&self.rig.dir);
        for (name, mode) in
            ["out", "out.d"].into_iter().flat_map(|it| Some(it).zip(self.old_output))
        {
            self.rig.write(name, "old");
            fs::set_permissions(self.rig.dir.join(name), Permissions::from_mode(mode)).unwrap();
        }
        let result = run(&self.rig);
        let take = |path: PathBuf| {
            let (mode, mut contents) = (path.metadata().unwrap().mode(), fs::read(&path).unwrap());
            if self.command == OBJECT && contents.starts_with(b"\x7fELF") {
                contents = loaded_contents(&path);
            }
            fs::remove_file(&path).unwrap();
            (path, (mode, contents))
        };
        let new = entries(&self.rig.dir).into_iter().filter(|path| !before.contains(path));
        (result, new.map(take).collect())
    }
}

type Files = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// The code and data of an object. Its symbols and debug information name nvcc's temporary files.
fn loaded_contents(object: &Path) -> Vec<u8> {
    let mut objdump = Command::new("objdump");
    objdump.args(["-s", "-j.text", "-j.rodata", "-j.data", "-j.nv_fatbin", "-j__nv_relfatbin"]);
    Outcome::of(objdump.arg(object)).success().stdout.into()
}

/// With threads, nvcc ends with 255 for most errors, and `--verbose` shows redirections to files that
/// are named after addresses. The engine does what nvcc does without them.
fn plain(rig: &Rig, line: &str) -> std::process::Output {
    let mut invocation = rig.invocation(line);
    if let Some(flags) = invocation.env.get_mut(OsStr::new("NVCC_APPEND_FLAGS")) {
        *flags = flags.to_string_lossy().replace(" -t2", "").into();
    }
    invocation.command().output().unwrap()
}

#[test]
fn the_engine_does_what_nvcc_does() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (steps, seed) = (setting("DIFFERENTIAL_STEPS", 60), setting("DIFFERENTIAL_SEED", 1));
    let (rig, rng) = (Rig::new(), Rng::with_seed(seed));
    let mut project = Project {
        rig,
        rng,
        command: COMMANDS[0],
        flags: vec!["-Ia", "-Icurrent"],
        parts: [true; 9],
        fault: "",
        old_output: None,
    };
    ["v.h", "sub/w.h"].iter().for_each(|header| project.write_header("last", header));
    ["host.rsp", "nvcc.rsp"].iter().for_each(|file| project.rig.write(file, "-DUNUSED_TOO"));
    project.rig.write("cxx.flags", "");
    write_script(&project.rig.dir.join("cxx"), r#"exec c++ $(cat "${0%/*}/cxx.flags") "$@""#);
    project.write_source();

    let (mut hits, mut shortcuts, mut failures) = (0, 0, 0);
    for step in 0..steps {
        let change = project.change();
        let is_object = project.command == OBJECT;
        let headers = if is_object { "" } else { BARE };
        let line = format!(
            "{} {} {headers} -Xcompiler=-idirafter,last -o out",
            project.command,
            project.flags.join(" ")
        );
        let context = format!("seed {seed}, step {step}: {change}; {line}");

        let (plain, expected) = project.observe(|rig| plain(rig, &line));
        failures += u64::from(!plain.status.success());

        // The second run confirms the evidence, so that the next change meets the shortcut.
        for is_first in [true, false] {
            let (outcome, files) = project.observe(|rig| rig.attempt(&line));
            assert_eq!(outcome.declined, None, "{context}");
            assert_eq!(
                without_process(&outcome.stderr),
                without_process(&plain.stderr),
                "{context}"
            );
            assert_eq!(
                (outcome.status, &outcome.stdout),
                (plain.status, &plain.stdout),
                "{context}"
            );
            let outline = |all: &Files| {
                Vec::from_iter(all.iter().map(|(it, file)| (it.clone(), file.0, file.1.len())))
            };
            assert_eq!(outline(&files), outline(&expected), "{context}");
            assert!(files == expected, "{context}");
            hits += u64::from(is_first && !outcome.compiled());
            shortcuts += u64::from(is_first && outcome.stages.iter().all(|stage| stage.cached));
        }
    }
    println!(
        "{steps} steps: {hits} hits, {shortcuts} of them by the shortcut; {failures} failed alike"
    );
    assert!(shortcuts > steps / 10 && hits > shortcuts && hits < steps && failures < steps / 2);
}
