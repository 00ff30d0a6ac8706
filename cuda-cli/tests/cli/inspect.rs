//! `inspect`, on files that nvcc has made.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_tests::{Machine, Outcome, assert_contains, write};
use serde_json::Value;
use tempfile::TempDir;

use crate::{command, json, outside};

const KERNEL: &str = "__global__ void k(int *p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); }\n";
const AMPERE_AND_HOPPER: &str = "-gencode=arch=compute_80,code=[sm_80,compute_80] \
                                 -gencode=arch=compute_90a,code=sm_90a";

struct Workshop {
    machine: Machine,
    dir: TempDir,
}

impl Workshop {
    fn new() -> Self {
        Self { machine: Machine::bare(), dir: tempfile::tempdir().unwrap() }
    }

    fn exec(&self, args: &str) -> Outcome {
        Outcome::of(&mut command(&self.machine, self.dir.path(), &format!("exec {args}"))).success()
    }

    fn make(&self, name: &str, source: &str, options: &str) -> PathBuf {
        write(&self.dir.path().join("k.cu"), source);
        self.exec(&format!("-- nvcc k.cu -o {name} {options}"));
        self.dir.path().join(name)
    }

    fn inspect(&self, file: &Path, options: &str) -> Outcome {
        outside(&self.machine, &format!("inspect {} {options}", file.display()))
    }
}

#[test]
fn it_says_which_gpus_run_a_program_and_what_it_needs() {
    let shop = Workshop::new();
    let program = shop.make("program", KERNEL, &format!("{AMPERE_AND_HOPPER} -cudart=shared"));
    let found = json(&shop.inspect(&program, "--json").success());
    let gpus = |compiles_first: bool| {
        let all = found["gpus"].as_array().unwrap().iter();
        let those = all.filter(|gpu| gpu["compiles_first"] == compiles_first);
        Vec::from_iter(those.map(|gpu| gpu["gpu"].as_str().unwrap())).join(" ")
    };
    assert_eq!(gpus(false), "sm_80 sm_86 sm_89 sm_90");
    assert!(gpus(true).starts_with("sm_100 "), "{found}");
    assert_eq!(
        (&found["driver"], &found["processor"]),
        (&"13.0".into(), &std::env::consts::ARCH.into())
    );
    assert_contains(&found["libraries"], "libcudart.so.13");
    let versions = Outcome::of(shop.machine.command("readelf").arg("-V").arg(&program)).stdout;
    assert_contains(versions, &format!("GLIBC_{} ", found["glibc"].as_str().unwrap()));
    assert_contains(shop.inspect(&program, "").success(), "must compile PTX first");
}

#[test]
fn a_file_that_is_cut_short_huge_or_no_program_gets_a_clear_error() {
    let shop = Workshop::new();
    let file = shop.dir.path().join("file");
    for (name, options) in [("program", ""), ("k.fatbin", "-fatbin"), ("k.cubin", "-cubin")] {
        let whole = fs::read(shop.make(name, KERNEL, options)).unwrap();
        for size in [20, whole.len() / 2, whole.len() - 1] {
            write(&file, &whole[..size]);
            assert_contains(shop.inspect(&file, "").failure(), "is cut short");
        }
    }
    for text in ["", "#!/bin/sh\n"] {
        write(&file, text);
        assert_contains(shop.inspect(&file, "").failure(), "is not a 64-bit program");
    }
    fs::File::create(&file).unwrap().set_len(1 << 36).unwrap();
    assert_contains(shop.inspect(&file, "").failure(), "too large");
    assert_contains(shop.inspect("/dev/zero".as_ref(), "").failure(), "is not a 64-bit program");
    assert_contains(shop.inspect(&file.join("none"), "").failure(), "cannot read");
}

#[test]
fn no_damage_to_a_real_file_upsets_the_parser() {
    let (shop, mut rng) = (Workshop::new(), fastrand::Rng::with_seed(21));
    let packed = format!("-fatbin {AMPERE_AND_HOPPER} -Xfatbin=-compress-all");
    for options in ["-cubin", "-ptx", "-c", "-cudart=shared", &packed] {
        let whole = fs::read(shop.make("made", KERNEL, options)).unwrap();
        for _ in 0..1000 {
            let mut bytes = whole.clone();
            for _ in 0..rng.usize(1..8) {
                // Most of what is parsed is near the start.
                let reach = rng.choice([128, 1024, usize::MAX]).unwrap().min(bytes.len());
                bytes[rng.usize(..reach)] = rng.choice([0, 1, 0x80, 0xff]).unwrap();
            }
            cargo_cuda_platform::parsers::binary(&bytes);
        }
    }
}

/// How many cubins and texts of PTX cuobjdump lists in the fatbins of `file`, as `inspect` counts.
fn listed_by_cuobjdump(shop: &Workshop, file: &Path) -> Value {
    let mut counts = BTreeMap::<String, usize>::new();
    let listed = shop.exec(&format!("--with tools -- cuobjdump -lelf -lptx {}", file.display()));
    for line in listed.stdout.lines().filter(|line| line.contains(" file ")) {
        let (arch, extension) = line.rsplit_once("sm_").unwrap().1.split_once('.').unwrap();
        let kind = if extension == "ptx" { "compute" } else { "sm" };
        *counts.entry(format!("{kind}_{arch}")).or_default() += 1;
    }
    assert!(!counts.is_empty(), "{listed}");
    serde_json::to_value(counts).unwrap()
}

/// Without the suffix of a family, which cuobjdump's list leaves out.
fn listed_by_inspect(shop: &Workshop, file: &Path) -> Value {
    let (found, mut counts) = (json(&shop.inspect(file, "--json").success()), BTreeMap::new());
    for (code, count) in found["files"][0]["code"].as_object().unwrap() {
        *counts.entry(code.trim_end_matches('f')).or_insert(0) += count.as_u64().unwrap();
    }
    serde_json::to_value(counts).unwrap()
}

fn assert_agrees_with_cuobjdump(shop: &Workshop, file: &Path) {
    assert_eq!(
        listed_by_inspect(shop, file),
        listed_by_cuobjdump(shop, file),
        "{}",
        file.display()
    );
}

#[test]
#[ignore = "needs micromamba, for CUDA 12"]
fn tools_it_agrees_with_cuobjdump() {
    let mut shop = Workshop::new();
    let cub = "#include <cub/device/device_reduce.cuh>\n\
               int main() { size_t size; int *p = 0; cub::DeviceReduce::Sum(0, size, p, p, 9); }";
    assert_agrees_with_cuobjdump(&shop, &shop.make("cub", cub, "-arch=sm_80"));
    for (version, driver) in [("13.0", "13.0"), ("12.9", "12.0")] {
        shop.machine.set("CUDA_PLATFORM_VERSION", version);
        for (name, options) in [
            ("packed", "-Xfatbin=-compress-all"),
            ("relocatable.o", "-dc"),
            ("linked", "-rdc=true"),
        ] {
            let file = shop.make(name, KERNEL, &format!("{AMPERE_AND_HOPPER} {options}"));
            assert_agrees_with_cuobjdump(&shop, &file);
            assert_eq!(json(&shop.inspect(&file, "--json"))["driver"], driver, "{name}");
        }
    }
}

#[test]
#[ignore = "slow: downloads cuBLAS"]
fn full_it_agrees_with_cuobjdump_on_cublas() {
    let shop = Workshop::new();
    let root = shop.exec("--with cublas -- printenv CUDA_HOME").stdout;
    let library = |name: &str| Path::new(root.trim()).join("lib64").join(name);
    assert_agrees_with_cuobjdump(&shop, &library("libcublas.so"));
    // This one has more fatbins among its data, where cuobjdump does not look.
    let (whole, section) = (library("libcublasLt.so"), shop.dir.path().join("section"));
    let mut objcopy = shop.machine.command("objcopy");
    Outcome::of(objcopy.args(["-Obinary", "-j.nv_fatbin"]).arg(&whole).arg(&section)).success();
    assert_eq!(listed_by_inspect(&shop, &section), listed_by_cuobjdump(&shop, &whole));
}
