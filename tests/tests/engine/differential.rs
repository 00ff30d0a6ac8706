//! Makes random changes to a project. After each, the cached result must equal an uncached one.
//!
//! `DIFFERENTIAL_STEPS` and `DIFFERENTIAL_SEED` choose a longer or another run.

use std::ffi::OsStr;
use std::fs::{self, File};

use fastrand::Rng;

use crate::rig::{BARE, Rig};

const DIRS: [&str; 6] = ["k", "a", "b", "one", "two", "."];
const HEADERS: [&str; 4] = ["v.h", "sub/w.h", "opt.h", "up.h"];

const FLAGS: [&str; 16] = [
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
            ["V_H", "SUB_W_H", "OPT_H", "UP_H", "EXTRA", "MORE", "RSP", "OPTF"].iter().enumerate()
        {
            text += &format!("#ifdef {name}\n    x[{index}] = {name} / x[9];\n#endif\n");
        }
        self.rig.write("k/a.cu", text + "}\n");
    }

    /// Makes one change, and says what it was.
    fn change(&mut self) -> String {
        let (dir, header, number) = (self.pick(&DIRS), self.pick(&HEADERS), self.rng.u8(1..4));
        let path = self.rig.dir.join(dir).join(header);
        match self.rng.u8(..20) {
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
            _ => {
                self.command = if self.rng.u8(..25) == 0 { OBJECT } else { self.pick(&COMMANDS) };
                "another command".to_owned()
            }
        }
    }

    /// The output and the dependency file, which are then removed.
    fn take_files(&self) -> [Option<Vec<u8>>; 2] {
        ["out", "out.d"].map(|name| {
            let path = self.rig.dir.join(name);
            fs::read(&path).ok().inspect(|_| fs::remove_file(&path).unwrap())
        })
    }
}

#[test]
fn the_cached_result_equals_an_uncached_one() {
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
    };
    ["v.h", "sub/w.h"].iter().for_each(|header| project.write_header("last", header));
    ["host.rsp", "nvcc.rsp"].iter().for_each(|file| project.rig.write(file, "-DUNUSED_TOO"));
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

        // Plain nvcc's object names its temporary files, so there the reference is an engine
        // without a cache.
        let (status, stderr) = if is_object {
            let home = project.rig.options.home.take();
            let outcome = project.rig.attempt(&line);
            project.rig.options.home = home;
            (outcome.status, outcome.stderr)
        } else {
            let output = project.rig.plain(&line);
            (output.status, output.stderr)
        };
        let expected = project.take_files();
        failures += u64::from(!status.success());

        // The second run confirms the evidence, so that the next change meets the shortcut.
        for is_first in [true, false] {
            let outcome = project.rig.attempt(&line);
            assert_eq!(outcome.declined, None, "{context}");
            assert_eq!(
                String::from_utf8_lossy(&outcome.stderr),
                String::from_utf8_lossy(&stderr),
                "{context}"
            );
            assert_eq!(outcome.status, status, "{context}");
            assert!(project.take_files() == expected || !status.success(), "{context}");
            hits += u64::from(is_first && !outcome.compiled());
            shortcuts += u64::from(is_first && outcome.stages.iter().all(|stage| stage.cached));
        }
    }
    println!(
        "{steps} steps: {hits} hits, {shortcuts} of them by the shortcut; {failures} failed alike"
    );
    assert!(shortcuts > steps / 10 && hits > shortcuts && hits < steps && failures < steps / 4);
}
