//! The libraries that a synced program links, and opens at their first call.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_core::layout::entries;
use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, shared_library, write};

use crate::front::own_cache;
use crate::sync::stranger;
use crate::{command, inside, json, read};

/// Sixteen threads race to the first call. With an argument, it only starts.
const RACE: &str = r#"#[link(name = "nvrtc")]
unsafe extern "C" {
    fn nvrtcVersion(major: *mut i32, minor: *mut i32) -> i32;
}

#[unsafe(no_mangle)]
pub extern "C" fn race() {
    let start = std::sync::Barrier::new(16);
    let ask = || {
        let (mut major, mut minor) = (-1, -1);
        start.wait();
        (unsafe { nvrtcVersion(&mut major, &mut minor) }, major, minor)
    };
    let mut answers: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|_| scope.spawn(ask)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    answers.dedup();
    println!("{answers:?}");
}"#;

const FOUND: &str = "[(0, 13, 0)]\n";

/// A synced and built project with a program and a `cdylib`, and the folder of its views.
fn racing() -> (Project, PathBuf) {
    let mut project = stranger();
    let views = own_cache(&mut project, "home").join("views-v1");
    let manifest = read(project.dir().join("Cargo.toml"));
    project.write("Cargo.toml", manifest + "[lib]\nname = 'race'\ncrate-type = ['cdylib', 'rlib']");
    project.write("src/lib.rs", RACE);
    project.write("src/main.rs", "fn main() { if std::env::args().len() == 1 { race::race() } }");
    inside(&project, "sync --with nvrtc").success();
    project.cargo("build").success();
    (project, views)
}

fn bare(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command
}

#[test]
fn a_library_is_opened_only_when_it_is_called_and_from_the_nearest_place() {
    let (project, views) = racing();
    let program = project.path("dist/program");
    write(&project.path("dist/lib/.keep"), "");
    Outcome::of(Command::new("cp").arg(project.binary("stranger")).arg(&program)).success();
    let idle = Outcome::of(bare(&program).arg("idle").env("LD_DEBUG", "libs")).success();
    assert!(!idle.stderr.contains("nvrtc") && !idle.stderr.contains("cuda"), "{idle}");
    assert_eq!(Outcome::of(&mut bare(&program)).success().stdout, FOUND);

    let named =
        |number| format!("int nvrtcVersion(int *a, int *b) {{ *a = *b = {number}; return 0; }}");
    let with_root = || Outcome::of(bare(&program).env("CUDA_PLATFORM_ROOT", project.path("root")));
    shared_library(&project.path("root/lib64/libnvrtc.so.13"), &named(1), &[]);
    assert_eq!(with_root().success().stdout, "[(0, 1, 1)]\n");
    shared_library(&project.path("dist/lib/libnvrtc.so.13"), &named(2), &[]);
    assert_eq!(with_root().success().stdout, "[(0, 2, 2)]\n");

    fs::remove_dir_all(project.path("dist/lib")).unwrap();
    fs::remove_dir_all(views).unwrap();
    let without = Outcome::of(&mut bare(&program)).success();
    // NVRTC_ERROR_INTERNAL_ERROR, and nothing is written through the arguments.
    assert_eq!(without.stdout, "[(11, -1, -1)]\n");
    assert_eq!(without.stderr.lines().count(), 1, "{without}");
    assert_contains(&without.stderr, "libnvrtc.so.13");
}

#[test]
fn a_cdylib_has_them_too() {
    let (project, _) = racing();
    let (source, host) = (project.path("host.c"), project.path("host"));
    let call = "((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), \"race\"))();";
    write(&source, format!("#include <dlfcn.h>\nint main(int argc, char **argv) {{ {call} }}"));
    Outcome::of(Command::new("cc").arg(&source).arg("-o").arg(&host).arg("-ldl")).success();
    assert_eq!(Outcome::of(bare(&host).arg(project.binary("librace.so"))).success().stdout, FOUND);
}

/// The folder in which a sync with these options has `-l` look.
fn link_dir(project: &Project, options: &str) -> PathBuf {
    inside(project, &format!("sync {options}")).success();
    let record = read(project.dir().join(".cargo/cuda-platform/record-v1.json"));
    record.parse::<serde_json::Value>().unwrap()["linking"]["search"][0].as_str().unwrap().into()
}

/// A library whose function takes an argument in every register, and whose start spoils them.
const CHECKS_ARGUMENTS: &str = r#"
#include <stdio.h>
__attribute__((constructor)) static void spoil(void) {
    char text[99];
    snprintf(text, 99, "%f%f%f%f%f%f%f%f", .1, .2, .3, .4, .5, .6, .7, .8);
}
int nvrtcVersion(ARGUMENTS) {
    return printf("%ld %g", a+b+c+d+e+f+g+h+i, r+s+t+u+v+w+x+y+z) < 0;
}"#;

fn assert_first_call_keeps_arguments(target: &str, cc: &str, runner: &[&str]) {
    let project = stranger();
    let dir = link_dir(&project, &format!("--with nvrtc --target {target}"));
    let define = "-DARGUMENTS=long a,long b,long c,long d,long e,long f,long g,long h,long i,\
                  double r,double s,double t,double u,double v,double w,double x,double y,double z";
    let main = "int nvrtcVersion(ARGUMENTS);\n\
                int main() { return nvrtcVersion(1,2,4,8,16,32,64,128,256, 1,2,4,8,16,32,64,128,.5); }";
    write(&project.path("app/lib/library.c"), CHECKS_ARGUMENTS);
    write(&project.path("app/main.c"), main);
    let compile = |args: &str| {
        let mut cc = Command::new(cc);
        cc.current_dir(project.path("app")).arg(define).arg("-L").arg(&dir).args(args.split(' '));
        Outcome::of(&mut cc).success();
    };
    compile("-shared -fPIC lib/library.c -o lib/libnvrtc.so.13");
    compile("main.c -lnvrtc -o main");
    let ran = Outcome::of(Command::new("env").args(runner).arg(project.path("app/main")));
    assert_eq!(ran.success().stdout, "511 255.5");
}

#[test]
fn the_first_call_keeps_every_argument() {
    assert_first_call_keeps_arguments(cuda_platform_tests::HOST, "cc", &[]);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs a cross compiler and qemu"]
fn tools_the_first_call_keeps_every_argument_on_aarch64() {
    let qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];
    assert_first_call_keeps_arguments("aarch64-unknown-linux-gnu", "aarch64-linux-gnu-gcc", &qemu);
}

#[test]
#[ignore = "slow: downloads every library"]
fn full_every_library_of_the_table_is_lazy_and_answers() {
    let project = stranger();
    let with = "cublas,cufft,curand,cusolver,cusparse,nvrtc,nvjitlink,nvjpeg,cudnn,nccl,cupti,nvml";
    let dir = link_dir(&project, &format!("--with {with}"));
    let is_lazy = |file: &PathBuf| file.to_str().unwrap().contains("/lib64/cuda-platform-");
    println!("{:?}", Vec::from_iter(entries(&dir).into_iter().filter(is_lazy)));
    for (library, call) in [
        ("cublas", "cublasGetProperty(0, &n)"),
        ("cublasLt", "cublasLtGetProperty(0, &n)"),
        ("cufft", "cufftGetVersion(&n)"),
        ("curand", "curandGetVersion(&n)"),
        ("cusolver", "cusolverGetVersion(&n)"),
        ("cusparse", "cusparseGetProperty(0, &n)"),
        ("nvJitLink", "nvJitLinkVersion(&n, &(int){0})"),
        ("nvjpeg", "nvjpegGetProperty(0, &n)"),
        ("cudnn", "cudnnGetProperty(0, &n)"),
        ("nccl", "ncclGetVersion(&n)"),
        ("cupti", "cuptiGetVersion(&n)"),
    ] {
        let (source, program) = (project.path("main.c"), project.path("main"));
        write(&source, format!("int main() {{ int n = 0; return {call} || !n; }}"));
        let mut cc = Command::new("cc");
        cc.args(["-std=gnu99", "-w"]).arg(&source).arg("-L").arg(&dir).arg(format!("-l{library}"));
        Outcome::of(cc.arg("-o").arg(&program)).success();
        let needed = Outcome::of(Command::new("readelf").arg("-d").arg(&program)).success();
        assert!(!needed.stdout.contains(library), "{needed}");
        assert!(Outcome::of(&mut bare(&program)).status.success(), "{library}");
    }
}

#[test]
fn nvml_links_and_a_prebuilt_library_can_use_our_driver_with_any_linker() {
    let machine = Machine::bare();
    let dir = tempfile::tempdir().unwrap();
    let variables =
        json(&Outcome::of(&mut command(&machine, dir.path(), "env --json --with nvml")));
    let stubs = Path::new(variables["CUDA_HOME"].as_str().unwrap()).join("lib64/stubs");
    let prebuilt = dir.path().join("libprebuilt.so");
    shared_library(&prebuilt, "int cuInit(int); int start(void) { return cuInit(0); }", &[]);
    let main = "#include <stdio.h>\nint start(void), nvmlInit_v2(void);\n\
                int main() { printf(\"%d %d\", start(), nvmlInit_v2()); }";
    write(&dir.path().join("main.c"), main);
    let sysroot = Outcome::of(Command::new("rustc").args(["--print", "target-libdir"])).stdout;
    let rust_lld = format!("-B{}/../bin/gcc-ld", sysroot.trim());
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        let mut cc = Command::new("cc");
        cc.current_dir(&dir)
            .args([linker, &rust_lld, "main.c", "-L.", "-lprebuilt", "-L"])
            .arg(&stubs);
        Outcome::of(cc.args(["-lcuda", "-lnvidia-ml", "-Wl,-rpath,$ORIGIN"])).success();
        // CUDA_ERROR_NO_DEVICE, and NVML_ERROR_LIBRARY_NOT_FOUND.
        assert_eq!(Outcome::of(&mut bare(&dir.path().join("a.out"))).success().stdout, "100 12");
    }
}
