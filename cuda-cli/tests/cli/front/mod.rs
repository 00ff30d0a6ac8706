//! The nvcc front, called as other tools call nvcc.

mod faults;
mod interrupt;
mod live_line;
mod tools;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuda_platform_build::Tool;
use cuda_platform_nvcc::{Cache, Stats};
use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, write};
use tempfile::TempDir;

use crate::{PROGRAM, command, inside, json, outside, read};

const KERNEL: &str = "extern \"C\" __global__ void fill(int *x) { *x = 1; }\n";

/// Gives `machine` an empty cache in a `home` named `name`, whose toolkits are the shared ones.
pub fn own_cache(machine: &mut Machine, name: &str) -> PathBuf {
    machine.set("CUDA_PLATFORM_ARCHS", "80").own_caches(name)
}

/// A machine with a cache of its own, and a working directory that is in no project.
struct Site {
    machine: Machine,
    home: PathBuf,
    dir: TempDir,
}

impl Site {
    fn new() -> Self {
        let mut machine = Machine::bare();
        let home = own_cache(&mut machine, "home");
        Self { machine, home, dir: tempfile::tempdir().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        write(&self.path(name), text);
    }

    /// The nvcc that `env` names.
    fn front(&self) -> PathBuf {
        json(&outside(&self.machine, "env --json").success())["NVCC"].as_str().unwrap().into()
    }

    fn real_nvcc(&self) -> PathBuf {
        self.machine.resolve(&["kernels"]).unwrap().toolkit.unwrap().tool(Tool::Nvcc).unwrap()
    }

    /// `nvcc` with no variable but `PATH`, as under plain cargo. `args` are split at spaces.
    fn nvcc(&self, nvcc: &Path, args: &str) -> Command {
        let mut command = Command::new(nvcc);
        command.env_clear().env("PATH", self.machine.env().unwatched("PATH").unwrap());
        command.current_dir(&self.dir).args(args.split_whitespace());
        command
    }

    fn exec(&self, args: &str) -> Command {
        command(&self.machine, self.dir.path(), &format!("exec -- {args}"))
    }

    fn stats(&self) -> Stats {
        Cache::at(&self.home).stats()
    }
}

/// The kinds of code in a fatbin or a host object, such as `["compute_90", "sm_80"]`.
fn images(file: &Path) -> Vec<String> {
    let bytes = fs::read(file).unwrap();
    let number = |at: usize, length: usize| {
        bytes[at..at + length].iter().rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte))
    };
    let start = bytes.windows(6).position(|head| head == [0x50, 0xed, 0x55, 0xba, 1, 0]).unwrap();
    let mut at = start + number(start + 6, 2);
    let (end, mut found) = (at + number(start + 8, 8), Vec::new());
    while at < end {
        let kind = if number(at, 2) == 1 { "compute" } else { "sm" };
        found.push(format!("{kind}_{}", number(at + 28, 4)));
        at += number(at + 4, 4) + number(at + 8, 8);
    }
    found.sort();
    found
}

#[test]
fn the_status_diagnostics_depfile_and_code_are_nvccs_on_a_miss_and_on_a_hit() {
    let site = Site::new();
    site.write("inc/value.h", "#define VALUE 7\n");
    site.write(
        "warns.cu",
        "#include \"value.h\"\n__global__ void k(int *x) { int idle; *x = VALUE; }",
    );
    site.write("broken.cu", "__global__ void k() { no_such_function(); }");
    let (front, real) = (site.front(), site.real_nvcc());
    let observe = |nvcc: &Path, args: &str| {
        let Outcome { status, stdout, stderr } = Outcome::of(&mut site.nvcc(nvcc, args));
        let take = |name: &str| {
            let text = fs::read_to_string(site.path(name)).ok();
            let _ = fs::remove_file(site.path(name));
            text
        };
        (status.code(), stdout, stderr, take("out.d"), take("warns.ptx"))
    };
    for (args, sign) in [
        ("-Iinc -ptx warns.cu -MD -MF out.d", "never referenced"),
        ("-Iinc -c warns.cu -o out.o -MMD -MT target -MP -MF out.d", "never referenced"),
        ("-Iinc -c warns.cu -Werror all-warnings", "1 error detected"),
        ("-ptx warns.cu", "value.h: No such file"),
        ("-c broken.cu", "no_such_function"),
        ("-c absent.cu", "absent.cu"),
        ("--no-such-option", "Unknown option"),
        ("-c warns.cu -arch=sm_1", "Unsupported gpu architecture"),
        ("", "No input files"),
        ("--version", ""),
    ] {
        let expected = observe(&real, args);
        assert_contains(&expected.2, sign);
        for _ in 0..2 {
            assert_eq!(observe(&front, args), expected, "nvcc {args}");
        }
    }
    assert_eq!(site.stats().hits, 2);
}

#[test]
fn paths_with_spaces_quotes_and_dollars_do_what_they_do_with_nvcc() {
    let mut site = Site::new();
    let real = site.real_nvcc();
    site.home = own_cache(&mut site.machine, "it's a \"$home\"");
    site.machine
        .set("CUDA_PLATFORM_ROOT", real.ancestors().nth(2).unwrap().canonicalize().unwrap());
    let front = site.front();
    assert!(front.starts_with(&site.home));
    for odd in ["a b", "it's", "q\"uote", "$HOME", "$(touch stolen)", "`touch stolen`"] {
        site.write(&format!("{odd}/value.h"), "#define VALUE 7\n");
        site.write(
            &format!("{odd}/k.cu"),
            "#include <value.h>\n__global__ void k(int *x) { *x = VALUE; }",
        );
        let observe = |nvcc: &Path, dir: &str, within: &str| {
            let mut command = site.nvcc(nvcc, "-ptx");
            command.current_dir(site.path(dir)).arg(format!("-I{within}"));
            command.args([format!("{within}/k.cu"), "-o".into(), format!("{within}/k.ptx")]);
            let status = Outcome::of(&mut command).status.code();
            let (output, stolen) = (site.path(odd).join("k.ptx"), site.path(dir).join("stolen"));
            let ptx = fs::read_to_string(&output).ok();
            let _ = fs::remove_file(output);
            (status, ptx, fs::remove_file(stolen).is_ok())
        };
        for (dir, within) in [("", odd), (odd, ".")] {
            let expected = observe(&real, dir, within);
            assert!(expected.1.is_some() || odd != "a b");
            assert_eq!(observe(&front, dir, within), expected, "{within} in {dir}");
        }
    }
    assert!(site.stats().hits > 0);
}

#[test]
fn eight_at_once_set_up_one_view_and_each_get_their_own_code() {
    let site = Site::new();
    site.real_nvcc();
    site.write("k.cu", "__global__ void k(int *x) { *x = VALUE; }");
    let round = || {
        let start = |n| {
            let args = format!("nvcc -ptx k.cu -DVALUE={} -o {n}.ptx", 7000 + n % 4);
            site.exec(&args).stderr(Stdio::piped()).spawn().unwrap()
        };
        for (n, child) in (0..8).map(start).collect::<Vec<_>>().into_iter().enumerate() {
            let output = child.wait_with_output().unwrap();
            assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
            assert_contains(read(site.path(&format!("{n}.ptx"))), &format!(" {};", 7000 + n % 4));
        }
        site.stats()
    };
    let (first, second) = (round(), round());
    assert_eq!((second.hits, second.misses), (first.hits + 8, first.misses));
    assert_eq!(
        fs::read_dir(site.home.join("views-v1")).unwrap().count(),
        3,
        "one view with the front, one without, and the lock"
    );
}

#[test]
fn native_means_the_resolved_architectures() {
    let mut site = Site::new();
    site.machine.set("CUDA_PLATFORM_ARCHS", "sm_86 sm_90 compute_90");
    site.write("k.cu", KERNEL);
    let front = site.front();
    let built = Outcome::of(&mut site.nvcc(&front, "-arch=native -fatbin k.cu")).success();
    assert_eq!(built.stderr, "");
    assert_eq!(images(&site.path("k.fatbin")), ["compute_90", "sm_86", "sm_90"]);
    Outcome::of(&mut site.nvcc(&front, "-arch native -ptx k.cu")).success();
    assert_contains(read(site.path("k.ptx")), ".target sm_86");
}

#[test]
fn a_variable_takes_the_front_away() {
    let mut site = Site::new();
    site.write("k.cu", KERNEL);
    let front = site.front();
    Outcome::of(site.nvcc(&front, "-ptx k.cu").env("CUDA_PLATFORM_FRONT", "0")).success();
    assert_contains(read(site.path("k.ptx")), ".entry fill");
    assert_eq!(site.stats(), Stats::default());

    site.machine.set("CUDA_PLATFORM_FRONT", "0");
    assert_eq!(site.front().canonicalize().unwrap(), site.real_nvcc().canonicalize().unwrap());
}

#[test]
fn a_damaged_view_is_explained_and_repaired_and_an_unwritable_home_costs_a_warning() {
    let site = Site::new();
    let front = site.front();
    let config = front.ancestors().nth(2).unwrap().join("front.json");
    write(&config, "{");
    let failed = Outcome::of(&mut site.nvcc(&front, "--version")).failure();
    assert_contains(&failed, config.to_str().unwrap());
    assert_contains(&failed, "hint: run `cargo cuda-platform sync`");
    assert_eq!(site.front(), front);
    Outcome::of(&mut site.nvcc(&front, "--version")).success();

    // Unlike a permission, a file in the directory's place also stops root.
    fs::remove_dir_all(site.home.join("views-v1")).unwrap();
    write(&site.home.join("views-v1"), "");
    let ran = Outcome::of(&mut site.exec("nvcc --version")).success();
    assert_contains(&ran.stderr, "other tools get the real nvcc");
    assert_contains(&ran.stdout, "release 13.0");
}

#[test]
fn fronts_that_make_other_code_differ_to_ccache() {
    let mut site = Site::new();
    let date = |site: &Site| site.front().metadata().unwrap().modified().unwrap();
    let before = date(&site);
    site.machine.set("CUDA_PLATFORM_ARCHS", "90");
    assert_ne!(date(&site), before);
}

#[test]
fn our_own_builds_under_exec_see_the_real_toolkit() {
    let mut project = Project::fixture("kernels");
    let home = own_cache(&mut project, "home");
    project.write("plan.txt", "file :: a.cu | ptx");
    project.write("a.cu", KERNEL);
    project.cargo("check").success();
    let before = Cache::at(&home).stats();
    assert_eq!((before.hits, before.misses), (0, 1));

    let exec = |args: &[&str]| {
        Outcome::of(command(&project, &project.dir(), "exec --").args(args)).success()
    };
    let nested = json(&exec(&[PROGRAM, "explain", "--json"]));
    assert_eq!(nested["root"], json(&inside(&project, "explain --json"))["root"]);
    // A command that went through the front as well would be counted twice.
    project.cargo("clean --package kernels").success();
    exec(&[env!("CARGO"), "check"]);
    let after = Cache::at(&home).stats();
    assert_eq!((after.hits, after.misses), (1, 1));
    assert_eq!(exec(&[env!("CARGO"), "-v", "check"]).scripts_run(), [""; 0]);

    let nvcc = |outcome: Outcome| json(&outcome)["NVCC"].clone();
    assert_eq!(nvcc(exec(&[PROGRAM, "env", "--json"])), nvcc(inside(&project, "env --json")));
}

#[test]
fn cache_stats_counts_and_says_why_and_clean_covers_the_new_directories() {
    let mut site = Site::new();
    // `cache clean` must not reach the shared store.
    let root = site.real_nvcc().ancestors().nth(2).unwrap().canonicalize().unwrap();
    fs::remove_file(site.home.join("store-v1")).unwrap();
    site.machine.set("CUDA_PLATFORM_ROOT", root);
    let cache = |args: &str| outside(&site.machine, &format!("cache {args}"));
    assert_contains(cache("stats").success(), "Nothing has been compiled");

    site.write("k.cu", "#include \"value.h\"\n__global__ void k(int *x) { *x = VALUE; }");
    for value in [1, 1, 22] {
        site.write("value.h", format!("#define VALUE {value}\n"));
        Outcome::of(&mut site.exec("nvcc -ptx k.cu")).success();
    }
    let stats = json(&cache("stats --json").success());
    assert_eq!((stats["hits"].as_u64(), stats["misses"].as_u64()), (Some(1), Some(2)));
    assert!(stats["saved_seconds"].as_f64().unwrap() > 0.0);
    let page = cache("stats").success().stdout;
    assert_contains(&page, "33%");
    assert_contains(page.lines().last().unwrap(), "value.h");

    assert_contains(cache("size").success(), "2 views");
    cache("verify").success();
    let files = cuda_platform_core::files::walk(Cache::at(&site.home).dir()).unwrap();
    let mut files = files.iter().map(|file| Cache::at(&site.home).dir().join(file));
    let entry = files.find(|file| fs::read(file).unwrap().windows(6).any(|w| w == b".entry"));
    write(entry.as_ref().unwrap(), "cut short");
    fs::remove_file(site.front()).unwrap();
    let damaged = cache("verify").failure();
    assert_contains(&damaged, "found 2 missing or changed files");
    assert_contains(&damaged, "bin/nvcc");
    cache("clean --damaged").success();
    cache("verify").success();

    let held = Outcome::of(site.exec("").args([PROGRAM, "cache", "clean"])).success();
    assert_contains(held, "which a running build is using");
    cache("clean").success();
    assert_contains(cache("size").success(), "0 views");
    assert_eq!((site.stats(), Cache::at(&site.home).size().entries), (Stats::default(), 0));
}
