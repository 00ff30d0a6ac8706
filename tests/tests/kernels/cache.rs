//! The cache is never stale, and never makes nvcc repeat itself.

use std::fs::{self, File};
use std::process::Stdio;

use cuda_platform_core::files::walk;
use cuda_platform_tests::installs::conda_packages;
use cuda_platform_tests::{Outcome, assert_contains};

use crate::script::{KERNEL, LOG_SOURCES, Script, compiled, storing, take_log};

#[test]
fn a_new_header_that_would_be_found_first_is_noticed() {
    let script = Script::new();
    let plan = "dir :: k | include :: first | include :: second | ptx";
    let optional =
        "#if __has_include(<extra.h>)\n#include <extra.h>\n#endif\n#include <limits.h>\n";
    script.write("k/a.cu", format!("#include \"sub/v.h\"\n{optional}{}", storing("VALUE")));
    script.write("first/unrelated.h", "");
    for (header, value) in [
        ("second/sub/v.h", 7001),
        ("first/sub/v.h", 7002),
        ("k/sub/v.h", 7003),
        ("second/extra.h", 7004),
        ("first/limits.h", 7005),
    ] {
        let next = if header.ends_with("limits.h") { "#include_next <limits.h>\n" } else { "" };
        script.write(header, format!("{next}#undef VALUE\n#define VALUE {value}\n"));
        assert_eq!(script.compiles(plan), 1, "{header}");
        assert_contains(script.text("a.ptx"), &value.to_string());
    }
    script.write("first/another.h", "");
    let outcome = script.run(plan).success();
    assert_eq!(compiled(&outcome), 0);
    ["k", "first", "second"]
        .iter()
        .for_each(|dir| assert_contains(&outcome, &format!("rerun-if-changed={dir}\n")));
}

#[test]
fn contents_decide_and_not_times_or_places() {
    let mut script = Script::new();
    let plan = "file :: a.cu | source :: inline :: #include <made.h> | include :: @OUT@ | ptx";
    let fill = |script: &Script| {
        script.write("a.cu", format!("#include \"v.h\"\n{}", storing("VALUE")));
        script.write("v.h", "#define VALUE 7001");
        cuda_platform_tests::write(&script.out.join("made.h"), KERNEL);
    };
    fill(&script);
    assert_eq!(script.compiles(plan), 2);

    let header = script.dir.join("v.h");
    let time = header.metadata().unwrap().modified().unwrap();
    script.write("v.h", "#define VALUE 7002");
    File::open(&header).unwrap().set_modified(time).unwrap();
    assert_eq!(script.compiles(plan), 1, "an edit that keeps the size and the time");
    assert_contains(script.text("a.ptx"), "7002");

    (script.dir, script.out) =
        (script.path("checkout"), script.path("checkout/target/release/out"));
    fill(&script);
    let outcome = script.run(plan).success();
    assert_eq!(compiled(&outcome), 0, "another checkout and profile, with the first header");
    assert_contains(script.text("a.ptx"), "7001");
    // Only the links to headers that may yet appear are watched there.
    let watches_output = |line: &str| {
        line.contains("rerun-if-changed=target") && !line.contains("/cuda-platform-watch/")
    };
    assert!(!outcome.stdout.lines().any(watches_output), "{outcome}");
}

#[test]
fn a_file_that_changes_during_its_compile_is_not_cached() {
    let mut script = Script::new();
    script.write("a.cu", format!("#include \"v.h\"\n{}", storing("VALUE")));
    script.write("v.h", "#define VALUE 7001");
    script.launcher(r##""$@" && echo "#define VALUE 7002" > "$HERE/crate/v.h""##);
    script.run("file :: a.cu | ptx").success();
    assert_contains(script.text("a.ptx"), "7001");
    script.unset("CUDA_PLATFORM_LAUNCHER");
    assert_eq!(script.compiles("file :: a.cu | ptx"), 1);
    assert_contains(script.text("a.ptx"), "7002");
}

#[test]
fn only_the_stages_that_a_change_reaches_run() {
    let mut script = Script::new();
    let plan = "file :: a.cu | fatbin";
    script.write("a.cu", KERNEL);
    assert_eq!(script.compiles(plan), 1);
    script.write("a.cu", format!("// A comment.\n{KERNEL}"));
    assert_eq!(script.compiles(&format!("define :: UNUSED | {plan}")), 0);
    script.set("CUDA_PLATFORM_ARCHS", "80,90");
    assert_eq!(script.compiles(plan), 1, "the new architecture");
}

#[test]
fn eight_builds_at_once_compile_each_file_once() {
    let mut script = Script::new();
    script.launcher(LOG_SOURCES);
    script.write("k/a.cu", storing("1"));
    script.write("k/b.cu", storing("2"));
    script.run("").success();
    let outs: Vec<_> = (0..8).map(|n| script.path(format!("out-{n}"))).collect();
    let commands = outs.iter().map(|out| {
        script.out = out.clone();
        script.command("dir :: k | fatbin")
    });
    let children: Vec<_> = Vec::from_iter(commands)
        .iter_mut()
        .map(|command| command.stdout(Stdio::null()).spawn().unwrap())
        .collect();
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(take_log(&script).len(), 2);
    assert!(
        outs.iter().all(|out| fs::read(out.join("a.fatbin")).unwrap() == script.output("a.fatbin"))
    );
}

#[test]
fn a_damaged_entry_is_reported_and_rebuilt() {
    let script = Script::new();
    script.write("a.cu", KERNEL);
    script.run("file :: a.cu | fatbin").success();
    let (cache, good) = (script.cache(), script.output("a.fatbin"));
    let entries = walk(cache.dir()).unwrap().into_iter().filter(|path| path.starts_with("entries"));
    let count = cache.size().entries;
    assert!(count >= 3, "one for each of cicc, ptxas and fatbinary");
    for (index, entry) in entries.map(|path| cache.dir().join(path)).enumerate() {
        let mut bytes = fs::read(&entry).unwrap();
        let last = bytes.len() - 1;
        if index == 0 {
            bytes.truncate(last)
        } else {
            bytes[last] ^= 1
        }
        fs::write(entry, bytes).unwrap();
    }
    assert_eq!(cache.verify().damaged.len(), count);
    fs::remove_dir_all(&script.out).unwrap();
    let outcome = script.run("file :: a.cu | fatbin").success();
    assert_eq!((compiled(&outcome), outcome.stdout.matches("was damaged").count()), (1, 1));
    assert_eq!(script.output("a.fatbin"), good);
    assert_eq!((cache.verify().sound, cache.verify().damaged.len()), (count, 0));
}

#[test]
fn the_cache_keeps_to_its_limit_and_cleans_only_what_is_its_own() {
    let mut script = Script::new();
    // The PTX of so long a string outweighs the cache's other entries.
    let plan = |name: &str| {
        format!("source :: {name} :: __device__ char text[] = \"{}\"; | ptx", name.repeat(200_000))
    };
    let cache = script.cache();
    script.run(&plan("a")).success();
    let limit = cache.size().bytes * 5 / 2;
    script.set("CUDA_PLATFORM_CACHE_LIMIT", limit.to_string());
    // `a` is used after `b`, so `b` is the one to make room for `c`.
    assert_eq!(["b", "a", "c", "a"].map(|name| script.compiles(&plan(name))), [1, 0, 1, 0]);
    assert!(cache.size().bytes <= limit);
    assert_eq!(script.compiles(&plan("b")), 1);

    let folder = fs::read_dir(cache.dir().join("entries")).unwrap().next().unwrap().unwrap().path();
    let foreign = [cache.dir().join("notes.txt"), folder.join("notes.txt")];
    foreign.iter().for_each(|path| fs::write(path, "").unwrap());
    let before = cache.size();
    assert_eq!((cache.clean().unwrap(), cache.size().entries), (before, 0));
    assert!(foreign.iter().all(|path| path.exists()));
}

#[test]
fn a_build_needs_no_cache_and_writes_nothing_beside_its_sources() {
    let mut script = Script::new();
    script.write("k/a.cu", KERNEL);
    // Unlike a permission, a file in the folder's place also stops root.
    cuda_platform_tests::write(script.cache().dir(), "");
    let outcome = script.run("dir :: k | fatbin").success();
    assert_eq!(compiled(&outcome), 1);
    assert_eq!(outcome.stdout.matches("warning=compiled kernels are not being cached").count(), 1);
    script.unset("CUDA_PLATFORM_HOME").unset("HOME").unset("XDG_CACHE_HOME");
    assert_eq!(script.compiles("dir :: k | fatbin"), 1);
    assert_eq!(walk(&script.dir).unwrap(), ["k/a.cu", "plan.txt"].map(std::path::PathBuf::from));
}

#[test]
#[ignore = "needs micromamba, for sccache"]
fn tools_sccache_serves_a_machine_whose_own_cache_is_empty() {
    struct Server(std::process::Command);
    impl Drop for Server {
        fn drop(&mut self) {
            let _ = self.0.arg("--stop-server").output();
        }
    }
    let mut script = Script::new();
    let sccache = conda_packages("sccache-redis", "sccache redis-server").join("bin/sccache");
    // A socket's path must be short.
    let data = tempfile::tempdir().unwrap();
    script
        .set("SCCACHE_DIR", data.path().join("cache"))
        .set("SCCACHE_SERVER_UDS", data.path().join("socket"));
    // The script that chose ran before the wrapper was set, and cargo does not run it again.
    let chosen = script.set("CUDA_PLATFORM_CACHE_LIMIT", "0").resolve(&["kernels"]).unwrap();
    script.set("DEP_CUDA_PLATFORM_SELECTION", chosen.encode().unwrap());
    script.set("RUSTC_WRAPPER", &sccache);
    let ask = |flag| {
        Outcome::of(std::ops::Deref::deref(&script).command(&sccache).arg(flag)).success().stdout
    };
    ask("--start-server");
    let _server = Server(std::ops::Deref::deref(&script).command(&sccache));

    script.write("a.cu", format!("#include \"v.h\"\n{}", storing("VALUE")));
    script.write("v.h", "#define VALUE 7001");
    let plan = "file :: a.cu | fatbin | file :: a.cu | static_lib :: a";
    script.run(plan).success();
    let first = script.output("a.fatbin");
    ask("--zero-stats");
    assert_contains(script.run(plan).success(), "rerun-if-changed=v.h");
    let stats = ask("--show-stats");
    let count = |label: &str| {
        stats.lines().find_map(|line| line.strip_prefix(label)?.trim().parse::<u32>().ok()).unwrap()
    };
    assert!(count("Cache hits") >= 3 && count("Cache misses") == 0, "{stats}");
    assert_eq!(script.output("a.fatbin"), first);
}
