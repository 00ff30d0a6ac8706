//! The engine gives what plain nvcc gives: code, diagnostics, status and dependency files.

use std::fs;
use std::process::Command;

use cuda_platform_core::platform::System;
use cuda_platform_tests::installs::{debian_packages, installed};
use cuda_platform_tests::{Outcome, assert_contains};

use crate::rig::{BARE, LAUNCHING, Rig, stderr, storing, toolkit};

const TWO_ARCHS: &str =
    "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=[sm_90,compute_90]";

const CUB: &str = "#include <cub/block/block_reduce.cuh>
__global__ void sum(int *x) {
    using Reduce = cub::BlockReduce<int, 128>;
    __shared__ Reduce::TempStorage storage;
    *x = Reduce(storage).Sum(x[threadIdx.x]);
}
void launch(int *x) { sum<<<1, 128>>>(x); }
";

/// The name and contents of each section of the ELF file `output` that `is_wanted`.
fn sections(elf: &[u8], is_wanted: fn(&str) -> bool) -> Vec<(String, Vec<u8>)> {
    let number = |at: usize, size: usize| {
        elf[at..at + size].iter().rev().fold(0, |sum, byte| sum << 8 | *byte as usize)
    };
    let header = |index: usize| number(0x28, 8) + index * number(0x3a, 2);
    let names = number(header(number(0x3e, 2)) + 0x18, 8);
    let section = |index| {
        let name = elf[names + number(header(index), 4)..].split(|byte| *byte == 0).next()?;
        let name = str::from_utf8(name).ok().filter(|name| is_wanted(name))?;
        Some((
            name.to_owned(),
            elf[number(header(index) + 0x18, 8)..][..number(header(index) + 0x20, 8)].to_vec(),
        ))
    };
    let found = Vec::from_iter((0..number(0x3c, 2)).filter_map(section));
    assert!(!found.is_empty());
    found
}

/// Host code, machine code and embedded fatbins. The rest may name nvcc's temporary files.
fn code(elf: &[u8]) -> Vec<(String, Vec<u8>)> {
    sections(elf, |name| name.starts_with(".text") || name.ends_with("fatbin"))
}

/// Compares a miss and a hit with plain nvcc, by what `view` shows of the output.
#[track_caller]
fn assert_equal<T: PartialEq>(rig: &Rig, line: &str, output: &str, view: fn(&[u8]) -> T) {
    let line = format!("{line} -o {output}");
    let plain = rig.plain(&line);
    assert!(plain.status.success(), "{line}: {}", String::from_utf8_lossy(&plain.stderr));
    let expected = view(&rig.read(output));
    for is_hit in [false, true] {
        fs::remove_file(rig.dir.join(output)).unwrap();
        let outcome = if is_hit { rig.settle(&line) } else { rig.run(&line) };
        assert!(view(&rig.read(output)) == expected, "{line} with {}", rig.nvcc.display());
        assert_eq!(stderr(&outcome), String::from_utf8_lossy(&plain.stderr), "{line}");
        assert_eq!(outcome.stdout, plain.stdout, "{line}");
    }
}

fn assert_code_is_equal(rig: &Rig) {
    let bytes = <[u8]>::to_vec;
    rig.write("cub.cu", CUB);
    assert_equal(rig, "-c cub.cu -arch=sm_80", "cub.o", code);

    rig.write(
        "a.cu",
        format!(
            "namespace {{ __device__ int own; }}\n__device__ int e();\n{}",
            LAUNCHING.replace("7001", "e() + own; int idle")
        ),
    );
    rig.write("e.cu", "__device__ int e() { return 7; }\n");
    assert_equal(rig, "-dc a.cu -arch=sm_80", "a.o", code);
    assert_equal(rig, "-dc e.cu -arch=sm_80", "e.o", code);
    let link = format!("-dlink a.o e.o -arch=sm_80 -L{}/lib", rig.root.display());
    assert_equal(rig, &link, "linked.o", code);
    assert_equal(rig, &format!("{link} -cubin"), "linked.cubin", bytes);

    rig.write("g.cu", LAUNCHING);
    assert_equal(rig, "-ptx -G g.cu -arch=compute_80", "g.ptx", bytes);
    assert_equal(rig, "-cubin -G g.cu -arch=sm_80", "g.cubin", code);
    assert_equal(rig, &format!("-fatbin g.cu {TWO_ARCHS} --threads 4"), "g.fatbin", bytes);
}

#[test]
fn the_code_is_plain_nvccs() {
    assert_code_is_equal(&Rig::new());
}

#[test]
#[ignore = "slow: downloads three more toolkits"]
fn full_the_code_is_plain_nvccs_with_other_toolkits() {
    for version in ["12.4", "12.9", "13.5"] {
        let rig = Rig::with(toolkit(version));
        assert_code_is_equal(&rig);
        assert_depfiles_are_equal(&rig);
        crate::sharing::assert_reproducible(rig);
    }
}

#[test]
#[ignore = "needs apt and user namespaces, and downloads 860 MB"]
fn full_the_code_is_plain_nvccs_with_debians_11_8() {
    const INSIDE: &str = "__CUDA_PLATFORM_TEST_INSIDE";
    if std::env::var_os(INSIDE).is_some() {
        let rig = Rig::with("/usr".into());
        assert_code_is_equal(&rig);
        assert_depfiles_are_equal(&rig);
        return crate::sharing::assert_reproducible(rig);
    }
    let unpacked =
        debian_packages("debian-11.8", "nvidia-cuda-toolkit nvidia-cuda-dev libcudart11.0");
    let from_main = installed(
        "debian-gcc-11-cub",
        r#"mkdir "$DIR"; cd "$DIR"
        apt-get -qq download g++-11 gcc-11 cpp-11 libgcc-11-dev libstdc++-11-dev libcub-dev libthrust-dev
        for package in *.deb; do dpkg -x "$package" .; done"#,
    );
    // The packages name absolute paths, so they are laid over `/usr` and this test is run again.
    let script = "mount -t overlay overlay -o \"lowerdir=$1/usr:$2/usr:/usr\" /usr
        mount -t overlay overlay -o \"lowerdir=$1/etc:/etc\" /etc
        exec \"$0\" --ignored with_debians_11_8";
    let mut unshare = Command::new("unshare");
    unshare
        .args(["-rm", "sh", "-ec", script])
        .arg(std::env::current_exe().unwrap())
        .args([unpacked, from_main]);
    assert_contains(
        Outcome::of(unshare.env(INSIDE, "1").env_remove(System::TEST_VARIABLE)).success(),
        "1 passed",
    );
}

fn assert_depfiles_are_equal(rig: &Rig) {
    let sides = "#ifdef __CUDA_ARCH__\n#include \"device.h\"\n#else\n#include \"host.h\"\n#endif\n";
    rig.write(
        "k/d.cu",
        format!("#include \"../a b/#$.h\"\n#include <s.h>\n#line 9 \"gen.in\"\n{sides}"),
    );
    rig.write("k/d.cpp", "#include <s.h>\n#include \"host.h\"\n");
    rig.write("o.rsp", "-MMD -MT \"the target\"");
    ["a b/#$.h", "sys/s.h", "k/device.h", "k/host.h", "out/.keep"]
        .iter()
        .for_each(|it| rig.write(it, ""));
    for (flags, depfile) in [
        ("-ptx k/d.cu -MD", "d.d"),
        ("-ptx k/d.cu -MMD -MP -o out/x.ptx", "out/x.d"),
        ("-cubin k/d.cu -MD -MT t.o -MF out/t.o.d", "out/t.o.d"),
        (
            "-ptx k/d.cu --generate-dependencies-with-compile --dependency-output=y.d -odir out",
            "y.d",
        ),
        ("-ptx k/d.cu --options-file o.rsp", "d.d"),
        ("-c k/d.cpp -MD", "d.d"),
    ] {
        let line = format!("{flags} {BARE} -isystem sys");
        assert!(rig.plain(&line).status.success(), "{line}");
        let expected = rig.text(depfile);
        for run in [Rig::run, Rig::settle] {
            fs::remove_file(rig.dir.join(depfile)).unwrap();
            run(rig, &line);
            assert_eq!(rig.text(depfile), expected, "{line}");
        }
    }
}

#[test]
fn dependency_files_are_plain_nvccs() {
    assert_depfiles_are_equal(&Rig::new());
}

#[test]
fn bad_input_gets_nvccs_own_error() {
    let rig = Rig::new();
    rig.write("good.cu", storing("1"));
    rig.write("syntax.cu", storing("nonsense()"));
    rig.write("header.cu", "#warning first\n#include \"none.h\"\n");
    rig.write(
        "late.cu",
        format!("#if __CUDA_ARCH__ == 900\n#error not here\n#endif\n{}", storing("1; int idle")),
    );
    rig.write("host.cpp", "int f() { return nonsense; }");
    rig.write("header.cpp", "#include <none.h>");
    for line in [
        "-ptx syntax.cu",
        "-c syntax.cu",
        "-ptx header.cu",
        &format!("-fatbin late.cu {TWO_ARCHS}"),
        "-c host.cpp",
        "-c header.cpp",
        "-ptx none.cu",
        "-ptx good.cu --nonsense",
        "-ptx good.cu --threads=many",
        "-cubin good.cu -arch=sm_1",
        "-cubin good.cu -Xptxas=--nonsense",
        "-cubin good.cu -o none/a.cubin",
        "-ptx good.cu -optf none.rsp",
        "",
    ] {
        let line = format!("{line} {BARE}");
        let (plain, outcome) = (rig.plain(&line), rig.attempt(&line));
        assert!(!plain.status.success(), "{line}");
        assert_eq!(outcome.status, plain.status, "{line}");
        assert_eq!(stderr(&outcome), String::from_utf8_lossy(&plain.stderr), "{line}");
    }
    assert_eq!(fs::read_dir(&rig.dir).unwrap().count(), 6, "no output is left");
}

#[test]
fn what_is_not_understood_is_left_to_nvcc() {
    let rig = Rig::new();
    rig.write("a.cu", storing("1"));
    rig.write("b.cu", "");
    rig.write("keep.rsp", "--keep");
    for (line, why) in [
        ("--version", "--version"),
        ("-ptx a.cu -optf keep.rsp", "--keep"),
        ("-E a.cu", "-E"),
        ("a.cu -MD -o program", "other than a compile"),
        ("-lib -MD a.cu", "-lib"),
        ("-ptx a.cu b.cu -MD -MF deps", "several sources"),
        ("-ptx a.cu -DHOME=$HOME", "needs a shell"),
    ] {
        assert_contains(rig.engine().try_run(&rig.invocation(line)).unwrap_err(), why);
    }
    assert_contains(String::from_utf8(rig.attempt("--version").stdout).unwrap(), "release 13.0");
}

#[test]
fn a_host_compiler_that_writes_other_files_runs_each_time() {
    let rig = Rig::new();
    rig.write("a.cpp", "int f() { return 1; }");
    for _ in 0..3 {
        assert!(rig.run("-c a.cpp -Xcompiler=--coverage -o b.o").compiled());
        fs::remove_file(rig.dir.join("b.gcno")).unwrap();
    }
}

#[test]
fn odd_names_and_outputs_work() {
    let mut rig = Rig::new();
    rig.move_to("a b é");
    rig.write("x y.cu", storing("sizeof(TEXT) + 7000"));
    rig.link("link.ptx", "real.ptx");
    for output in ["link.ptx", "/dev/null"] {
        let mut invocation = rig.invocation(&format!("-ptx {BARE} -o {output}"));
        invocation.args.extend(["x y.cu", r#"-DTEXT="a\, \\$b""#].map(Into::into));
        assert!(rig.engine().try_run(&invocation).unwrap().success());
    }
    assert_contains(rig.text("real.ptx"), "7006");
}
