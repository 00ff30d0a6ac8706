//! Whatever goes wrong in the front, it leaves no wrong output, in the build or in the cache.

use std::fs;

use cuda_platform_nvcc::Cache;
use cuda_platform_tests::{Killer, Outcome, assert_contains};

use super::Site;

/// It leaves out CUDA's headers, which would make each compile take a second.
const ARGS: &str = "-D__CUDA_RUNTIME_H__ -arch=sm_80 -cubin k.cu -MD -MF out/k.d -o out/k.cubin";

/// A site with a source whose PTX and cubin take several pages, and the cubin that nvcc makes of it.
fn site() -> (Site, Vec<u8>) {
    let site = Site::new();
    let numbers = "7001,".repeat(2000);
    let source = format!(
        "__attribute__((device)) int table[] = {{{numbers}}};\n\
         extern \"C\" __attribute__((global)) void k(int *x) {{ *x = table[*x]; }}"
    );
    site.write("k.cu", source);
    fs::create_dir(site.path("out")).unwrap();
    fs::create_dir(site.path("tmp")).unwrap();
    Outcome::of(&mut site.nvcc(&site.real_nvcc(), ARGS)).success();
    let cubin = fs::read(site.path("out/k.cubin")).unwrap();
    (site, cubin)
}

fn start_afresh(site: &Site) {
    let _ = fs::remove_dir_all(Cache::at(&site.home).dir());
    let _ = fs::remove_file(site.path("out/k.cubin"));
}

#[test]
fn a_kill_at_any_step_leaves_a_whole_output_or_none() {
    let (site, cubin) = site();
    let (front, killer) = (site.front(), Killer::on(&site.machine));
    let nvcc = || {
        let mut command = site.nvcc(&front, ARGS);
        command.env("TMPDIR", site.path("tmp"));
        command
    };
    let output = || fs::read(site.path("out/k.cubin")).ok();
    let is_killed_at = |step: &u32| {
        start_afresh(&site);
        let was_killed = killer.kills_at(*step, &mut nvcc());
        assert!(output().is_none_or(|left| left == cubin), "step {step} left part of a cubin");
        assert!(Cache::at(&site.home).verify().damaged.is_empty(), "step {step}");
        assert_eq!(Outcome::of(&mut nvcc()).success().stderr, "", "step {step}");
        assert!(output().is_some_and(|made| made == cubin), "step {step}");
        was_killed
    };
    let steps = (1..).take_while(is_killed_at).count();
    assert!(steps > 30, "only {steps} steps were reached");
}

#[test]
#[ignore = "needs user namespaces"]
fn tools_a_full_disk_never_puts_part_of_a_file_in_the_cache() {
    let (site, cubin) = site();
    let front = site.front();
    let cache = Cache::at(&site.home).dir().to_owned();
    let script = r#"mkdir -p "$FULL"; mount -t tmpfs -o size=$((PAGES * 4))k full "$FULL"
        "$0" "$@" && cp out/k.cubin made"#;
    for dir in [site.path("tmp"), site.path("out"), cache.clone()] {
        let is_too_small = |pages: &u32| {
            start_afresh(&site);
            let _ = fs::remove_file(site.path("made"));
            let mut unshare = site.nvcc("unshare".as_ref(), "-rm sh -ec");
            unshare.arg(script).arg(&front).args(ARGS.split(' '));
            unshare.env("TMPDIR", site.path("tmp")).env("FULL", &dir);
            let ran = Outcome::of(unshare.env("PAGES", pages.to_string()));
            let context = format!("{pages} pages of {}: {ran}", dir.display());
            if ran.status.success() {
                assert!(fs::read(site.path("made")).unwrap() == cubin, "{context}");
            }
            if dir == cache && !ran.stderr.is_empty() {
                assert_contains(&ran.stderr, "No space left on device");
                assert!(ran.status.success(), "{context}");
            }
            Outcome::of(&mut site.nvcc(&front, ARGS)).success();
            assert!(fs::read(site.path("out/k.cubin")).unwrap() == cubin, "after {context}");
            !ran.status.success() || !ran.stderr.is_empty()
        };
        assert!((1..200).take_while(is_too_small).count() > 1, "{}", dir.display());
    }
}

#[test]
fn the_host_compilers_flags_reach_nvcc_through_no_variable_that_a_script_would_see() {
    let mut site = Site::new();
    site.write("own/include/own.h", "#define OWN 7001");
    site.write("k.cu", "#include <own.h>\n__global__ void k(int *x) { *x = OWN; }");
    // gcc looks for headers in `include` under each prefix of its programs.
    site.machine.set("CXXFLAGS", format!("-B{}/", site.path("own").display()));
    let variables = crate::outside(&site.machine, "env --json").success().stdout;
    assert!(!variables.contains("NVCC_PREPEND_FLAGS"), "{variables}");
    Outcome::of(site.exec("nvcc -ptx k.cu").env("NVCC_PREPEND_FLAGS", "-DMINE")).success();
    assert_contains(crate::read(site.path("k.ptx")), "7001");
}
