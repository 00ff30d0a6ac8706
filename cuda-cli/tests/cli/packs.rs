//! `cache export`, `cache import` and `pin --exact`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use cuda_platform_core::digest;
use cuda_platform_nvcc::Cache;
use cuda_platform_tests::{Killer, Outcome, Project, assert_contains, write};

use crate::front::own_cache;
use crate::{command, inside, read};

const OBJECT: &str = r#"
    let mut nvcc = std::process::Command::new(std::env::var("NVCC").unwrap());
    nvcc.args(["--verbose", "-c", &(std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/host.cu"), "-o"]);
    assert!(nvcc.arg(std::env::var("OUT_DIR").unwrap() + "/host.o").status().unwrap().success());
"#;

/// A crate with PTX and an object, built with a `home` of its own, and its pack.
fn exported() -> (Project, String) {
    let mut project = Project::fixture("embedded-ptx");
    own_cache(&mut project, "home");
    let script = read(project.dir().join("build.rs"));
    project.write("build.rs", script.replacen('{', &format!("{{{OBJECT}"), 1));
    let host =
        "// private words\nnamespace { __global__ void k() {} }\nvoid run() { k<<<1, 1>>>(); }";
    project.write("host.cu", host);
    project.write("other.cu", "__global__ void of_another_project() {}");
    inside(&project, "exec -- nvcc -ptx other.cu").success();
    inside(&project, "sync").success();
    assert_contains(inside(&project, "cache export none").failure(), "nothing to export");
    project.cargo("clean --package embedded-ptx").success();
    project.cargo("build").success();
    let pack = project.path("kernels.pack").display().to_string();
    inside(&project, &format!("cache export {pack}")).success();
    (project, pack)
}

#[test]
fn a_pack_has_only_what_the_project_needs_and_serves_it_anywhere() {
    let (mut project, pack) = exported();
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&fs::read(&pack).unwrap()[..]).read_to_end(&mut unpacked).unwrap();
    let unpacked = String::from_utf8_lossy(&unpacked);
    for absent in
        ["of_another_project", "private words", "k<<<", project.path("").to_str().unwrap()]
    {
        assert!(!unpacked.contains(absent), "{absent}");
    }

    let (home, moved) = (own_cache(&mut project, "another-home"), project.path("far/away"));
    write(&project.path("far/.keep"), "");
    fs::rename(project.dir(), &moved).unwrap();
    project.unset("CARGO_TARGET_DIR");
    let there = |args: &str| Outcome::of(&mut command(&project, &moved, args)).success();
    there("sync");
    assert!(!there(&format!("cache import {pack}")).stderr.contains("warning"));
    Outcome::of(project.cargo_command().current_dir(&moved).arg("build")).success();
    let misses = Cache::at(&home).stats().last_misses;
    let tools = misses.iter().flat_map(|miss| &miss.tools).map(ToString::to_string);
    assert!(tools.clone().all(|tool| tool == "cudafe++"), "{misses:#?}");
    assert_contains(there(&format!("cache import {pack}")), "Imported 0 entries");
}

#[test]
#[ignore = "needs curl"]
fn tools_nothing_is_added_from_a_pack_that_is_damaged_too_large_or_not_the_one_named() {
    let (mut project, pack) = exported();
    let (whole, hash) = (fs::read(&pack).unwrap(), digest::of_file(pack.as_ref()).unwrap());
    let cache = Cache::at(&own_cache(&mut project, "another-home"));
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for bytes in [&whole[..whole.len() - 1], &whole[..whole.len() / 2], &flipped, b"text"] {
        write(&project.dir().join("bad"), bytes);
        assert_contains(inside(&project, "cache import bad").failure(), "nothing was imported");
    }
    let mut limited = command(&project, &project.dir(), &format!("cache import {pack}"));
    assert_contains(
        Outcome::of(limited.env("CUDA_PLATFORM_CACHE_LIMIT", "4K")).failure(),
        "`cache_limit`",
    );

    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let import = format!("cache import http://{}/pack", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().map(Result::unwrap) {
            let _ = client.read(&mut [0; 4096]);
            let head = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", whole.len());
            client.write_all(&[head.as_bytes(), &whole].concat()).unwrap();
        }
    });
    project.set("no_proxy", "127.0.0.1");
    assert_contains(inside(&project, &import).failure(), "--sha256");
    assert_contains(inside(&project, &format!("{import} --sha256 00")).failure(), &hash);
    assert_eq!(cache.size().entries, 0);
    project.set("CUDA_PLATFORM_VERSION", "13.1");
    let imported = inside(&project, &format!("{import} --sha256 {hash}")).success();
    assert_contains(imported, "version = \"13.0.");
    assert!(cache.size().entries > 0);
}

#[test]
#[ignore = "needs micromamba"]
fn tools_an_exact_pin_names_all_that_decides_the_code() {
    let project = crate::sync::stranger();
    project.write("cuda-platform.toml", "# mine\nHost-Compiler = 'g++'\n");
    inside(&project, "pin --exact 13.0 --with cutlass").success();
    let pinned = read(project.dir().join("cuda-platform.toml"));
    for part in [
        "# mine\nHost-Compiler = \"managed\"",
        "version = \"13.0.",
        "\"pip, conda\"",
        "cutlass_version",
    ] {
        assert_contains(&pinned, part);
    }
    assert_contains(inside(&project, "explain --with cutlass").success(), "13.0.");
}

#[test]
fn a_kill_at_any_step_and_eight_at_once_leave_a_whole_pack_and_a_sound_cache() {
    let (mut project, pack) = exported();
    let (whole, killer) = (fs::read(&pack).unwrap(), Killer::on(&project));
    let odd = project.path("it's \"a\" $pack");
    let with_pack = |project: &Project, args: &str| {
        let mut command = command(project, &project.dir(), args);
        command.arg(&odd);
        command
    };
    let eight_at_once = |project: &Project, args: &str| {
        std::thread::scope(|scope| {
            let one = || Outcome::of(&mut with_pack(project, args)).success();
            (0..8).for_each(|_| drop(scope.spawn(one)));
        });
    };
    eight_at_once(&project, "cache export");
    let is_killed_at = |step: &u32| {
        let was_killed = killer.kills_at(*step, &mut with_pack(&project, "cache export"));
        assert!(fs::read(&odd).unwrap() == whole, "step {step}");
        was_killed
    };
    assert!((1..).take_while(is_killed_at).count() > 4);

    let cache = Cache::at(&own_cache(&mut project, "another-home"));
    eight_at_once(&project, "cache import");
    let all = cache.size().entries;
    let is_killed_at = |step: &u32| {
        cache.clean().unwrap();
        let was_killed = killer.kills_at(*step, &mut with_pack(&project, "cache import"));
        assert!(cache.verify().damaged.is_empty(), "step {step}");
        Outcome::of(&mut with_pack(&project, "cache import")).success();
        assert_eq!(cache.size().entries, all, "step {step}");
        was_killed
    };
    assert!((1..).step_by(2).take_while(is_killed_at).count() > 4);
}

#[test]
#[ignore = "needs user namespaces"]
fn tools_a_full_disk_is_named_and_costs_neither_the_old_pack_nor_the_cache() {
    let (mut project, pack) = exported();
    let on_small_disk = |project: &Project, dir: &std::path::Path, script: &str| {
        let script = format!(r#"mkdir -p "$1"; mount -t tmpfs -o size=$3 full "$1"; {script}"#);
        let mut unshare = project.command("unshare");
        unshare.args(["-rm", "sh", "-ec", &script, crate::PROGRAM]).arg(dir).arg(&pack);
        // The pack itself fits once, and nothing else does.
        let size = fs::metadata(&pack).unwrap().len().to_string();
        let ran =
            Outcome::of(unshare.arg(size).current_dir(project.dir()).env("CARGO", env!("CARGO")));
        assert_contains(&ran.stderr, "No space left on device");
        ran.success()
    };
    let export =
        r#"cp "$2" "$1/old"; "$0" cache export "$1/old" && exit 1; cmp "$2" "$1/old"; ls "$1""#;
    assert_eq!(on_small_disk(&project, &project.path("small"), export).stdout, "old\n");
    let cache = Cache::at(&own_cache(&mut project, "another-home"));
    let import = r#""$0" cache import "$2" && exit 1
        mount -o remount,size=1g "$1"; "$0" cache verify; "$0" cache import "$2""#;
    assert_contains(on_small_disk(&project, cache.dir(), import), "the cache had the other 0");
}
