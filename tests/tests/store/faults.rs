//! Whatever goes wrong during an install, the next build succeeds or names the cause.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuda_platform_core::files::walk;
use cuda_platform_select::{MARKER, Store};
use cuda_platform_tests::{Killer, Machine, Outcome, assert_contains, repo, write};

use crate::mirror::{Mirror, RELEASE};
use crate::server::{Behaviour, Server};

/// The library made from `<name>.c` beside this file.
fn preloadable(mirror: &Mirror, name: &str) -> PathBuf {
    let library = mirror.machine.path(format!("{name}.so"));
    let source = repo().join(format!("tests/tests/store/{name}.c"));
    Outcome::of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&library).arg(source))
        .success();
    library
}

#[test]
#[ignore = "needs xz"]
fn tools_a_kill_at_any_step_leaves_a_store_that_the_next_build_completes() {
    let mirror = Mirror::tiny();
    let killer = Killer::on(&mirror.machine);
    let store = Store::in_home(&mirror.home);
    let is_killed_at = |step: &u32| {
        let _ = fs::remove_dir_all(&mirror.home);
        let was_killed = killer.kills_at(*step, &mut mirror.resolver());
        assert!(store.verify().is_empty(), "step {step} left a damaged folder in place");
        mirror.assert_installs();
        was_killed
    };
    let steps = (1..).take_while(is_killed_at).count();
    assert!(steps > 50, "only {steps} steps were reached");
}

#[test]
#[ignore = "needs xz and curl"]
fn tools_eight_builds_at_once_download_each_archive_once() {
    let mut mirror = Mirror::tiny();
    let server = Server::of(&mirror.dir);
    mirror.machine.set("CUDA_PLATFORM_MIRROR", format!("http://{}", server.address));
    let builds: Vec<_> =
        (0..8).map(|_| mirror.resolver().stdout(Stdio::piped()).spawn().unwrap()).collect();
    let roots: Vec<Vec<u8>> =
        builds.into_iter().map(|build| build.wait_with_output().unwrap().stdout).collect();
    assert_eq!(roots, vec![format!("{}\n", mirror.assert_installs().display()).into_bytes(); 8]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
#[ignore = "needs xz"]
fn tools_without_locks_no_build_removes_the_work_of_another() {
    let mut mirror = Mirror::tiny();
    let no_locks = preloadable(&mirror, "no_locks");
    mirror.machine.set("LD_PRELOAD", no_locks);
    let [live, abandoned] = ["tmp-live", "tmp-abandoned"]
        .map(|name| mirror.home.join(format!("store-v1/tmp/{RELEASE}-nvidia/{name}")));
    [&live, &abandoned].iter().for_each(|dir| write(&dir.join("download"), ""));
    fs::File::open(&abandoned).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let builds: Vec<_> =
        (0..8).map(|_| mirror.resolver().stdout(Stdio::null()).spawn().unwrap()).collect();
    assert!(builds.into_iter().all(|mut build| build.wait().unwrap().success()));
    assert!(live.exists() && !abandoned.exists());
    assert!(Store::in_home(&mirror.home).verify().is_empty());
}

#[test]
#[ignore = "needs xz and user namespaces"]
fn tools_a_store_gets_its_permissions_back_without_a_download() {
    let mut mirror = Mirror::tiny();
    mirror.pack("runtime", "tool", |top| write(&top.join("bin/tool"), ""));
    let root = mirror.assert_installs();
    mirror.machine.set("CUDA_PLATFORM_OFFLINE", "1");
    let (store, tool) = (Store::in_home(&mirror.home), root.join("bin/tool"));
    let chmod = |path: &Path, mode| fs::set_permissions(path, PermissionsExt::from_mode(mode));
    chmod(&tool, 0o644).unwrap();
    assert!(store.verify().iter().map(|damage| &damage.file).eq(["bin/tool"; 2].map(Path::new)));
    mirror.assert_installs();
    assert_eq!(tool.metadata().unwrap().permissions().mode() & 0o777, 0o755);

    for closed in [root.join("include"), root.clone(), store.dir().join("packages")] {
        chmod(&closed, 0).unwrap();
        // In a user namespace of its own, even root is bound by permissions.
        let mut build = mirror.machine.command("unshare");
        let built = Outcome::of(build.args(["-U", env!("CARGO_BIN_EXE_resolve")])).success();
        assert_eq!(Path::new(built.stdout.trim()), root);
        assert_eq!(closed.metadata().unwrap().permissions().mode() & 0o700, 0o700);
    }
}

#[test]
#[ignore = "needs xz and curl"]
fn tools_a_bad_download_is_named_and_the_next_one_succeeds() {
    let mut mirror = Mirror::tiny();
    let server = Server::of(&mirror.dir);
    mirror
        .machine
        .set("CUDA_PLATFORM_MIRROR", format!("http://{}", server.address))
        .set("CARGO_HTTP_TIMEOUT", "1")
        .set("CARGO_NET_RETRY", "1");
    for (behaviour, cause) in [
        (Behaviour::Truncate, "curl: (18)"),
        (Behaviour::FlipByte, "does not have the SHA-256 that the catalog pins"),
        (Behaviour::Stall, "curl: (28)"),
    ] {
        server.behave(behaviour);
        assert_contains(mirror.machine.resolve(&[]).unwrap_err(), cause);
        mirror.assert_nothing_half_written();
    }
    server.behave(Behaviour::Honest);
    mirror.assert_installs();
}

#[test]
#[ignore = "needs xz and curl"]
fn tools_a_dropped_download_is_resumed_and_a_busy_server_is_asked_again() {
    // The larger archive takes six pieces, which is more than the retries that cargo allows.
    for (behaviour, requests) in [(Behaviour::Drop, 6 + 1), (Behaviour::Busy, 2 + 2)] {
        let mut mirror = Mirror::tiny();
        let server = Server::of(&mirror.dir);
        server.behave(behaviour);
        write(&mirror.machine.path("curl/.curlrc"), "include\n");
        let curl_home = mirror.machine.path("curl");
        mirror
            .machine
            .set("CURL_HOME", curl_home)
            .set("CUDA_PLATFORM_MIRROR", format!("http://{}/a@b?c=d@e", server.address));
        mirror.assert_installs();
        assert_eq!(server.requests().len(), requests);
        assert_contains(&server.requests()[0], "GET /a@b/cuda/");
    }
}

/// Runs the resolver in a user namespace, where the command `mount` has mounted the store.
fn with_mounted_store(mirror: &Mirror, mount: &str) -> Outcome {
    fs::create_dir_all(&mirror.home).unwrap();
    let mut unshare = mirror.machine.command("unshare");
    unshare.args([
        "-rm",
        "sh",
        "-c",
        &format!("{mount} \"$CUDA_PLATFORM_HOME\" && exec \"$0\""),
        env!("CARGO_BIN_EXE_resolve"),
    ]);
    Outcome::of(&mut unshare)
}

#[test]
#[ignore = "needs xz, curl and user namespaces"]
fn tools_a_full_disk_is_named_whichever_program_meets_it() {
    let mut mirror = Mirror::tiny();
    let server = Server::of(&mirror.dir);
    let over_http = format!("http://{}", server.address);
    let settings = [
        ("CUDA_PLATFORM_CHANNELS", "nvidia"),
        ("CUDA_PLATFORM_MIRROR", &over_http),
        ("CUDA_PLATFORM_CHANNELS", "pip"),
    ];
    for ((name, value), program) in settings.into_iter().zip(["tar", "curl", "pip"]) {
        mirror
            .machine
            .set(name, value)
            .set("CUDA_PLATFORM_VERSION", if program == "pip" { "13.0" } else { "13.0.77" });
        let failed = with_mounted_store(&mirror, "mount -t tmpfs -o size=512k full").failure();
        assert_contains(&failed, program);
        assert_contains(&failed, "ran out of disk space in the store");
        assert_contains(&failed, "hint: free some space");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn tools_a_home_where_no_program_may_run_is_named_before_any_download() {
    let mut machine = Machine::bare();
    fs::create_dir(machine.own_home()).unwrap();
    let script =
        r#"mount -t tmpfs -o noexec,size=64k none "$CUDA_PLATFORM_HOME" && exec "$0" kernels"#;
    let mut unshare = machine.command("unshare");
    let failed =
        Outcome::of(unshare.args(["-rm", "sh", "-c", script, env!("CARGO_BIN_EXE_resolve")]))
            .failure();
    assert_contains(&failed, "it is mounted `noexec`\nhint: set CUDA_PLATFORM_HOME");
}

#[test]
#[ignore = "needs xz and user namespaces"]
fn tools_a_read_only_store_serves_what_it_has_and_says_what_it_cannot_take() {
    let mirror = Mirror::tiny();
    let read_only = "mount --bind -o ro \"$CUDA_PLATFORM_HOME\"";
    let failed = with_mounted_store(&mirror, read_only).failure();
    assert_contains(&failed, "Read-only file system");
    assert_contains(&failed, "hint: set CUDA_PLATFORM_HOME to a folder that can be written to");

    let root = mirror.assert_installs();
    assert_eq!(Path::new(with_mounted_store(&mirror, read_only).success().stdout.trim()), root);
}

#[test]
#[ignore = "needs xz"]
fn tools_a_purged_store_is_put_right() {
    let mut mirror = Mirror::tiny();
    let root = mirror.assert_installs();
    // The packages still have the file, so no download is needed.
    fs::remove_file(root.join("include/nv/target")).unwrap();
    mirror.machine.set("CUDA_PLATFORM_OFFLINE", "1");
    mirror.assert_installs();
    mirror.machine.unset("CUDA_PLATFORM_OFFLINE");

    write(&root.join("lib/libcudart.so.13.0.96"), "cut short");
    mirror.assert_installs();

    // A cleaner of old files takes the backdated markers first, and the rest later.
    for purged in [MARKER, ""] {
        for file in walk(&mirror.home)
            .unwrap()
            .iter()
            .filter(|file| file.to_str().unwrap().ends_with(purged))
        {
            fs::remove_file(mirror.home.join(file)).unwrap();
        }
        mirror.assert_installs();
    }
}

#[test]
#[ignore = "needs xz"]
fn tools_verify_finds_a_flipped_byte_and_clean_spares_what_is_held_or_foreign() {
    let mirror = Mirror::tiny();
    let root = Outcome::of(&mut mirror.resolver()).success().stdout;
    let store = Store::in_home(&mirror.home);
    write(&Path::new(root.trim()).join("include/nv/target"), "// tarjet\n");
    assert!(
        store
            .verify()
            .iter()
            .map(|damage| &damage.file)
            .eq(["include/nv/target"; 2].map(Path::new))
    );

    let foreign = mirror.home.join("store-v1/toolkits/mine/notes.txt");
    write(&foreign, "");
    assert!(store.clean(|_| true).unwrap().freed > 1 << 20);
    let held = mirror.assert_installs();
    assert_eq!(store.clean(|_| true).unwrap().in_use, std::slice::from_ref(&held));
    assert!(foreign.exists() && held.join("lib/libcudart.so.13").exists());
}

#[test]
#[ignore = "needs xz"]
fn tools_without_a_home_the_error_says_where_to_put_one() {
    let mut mirror = Mirror::tiny();
    mirror.machine.unset("CUDA_PLATFORM_HOME").unset("HOME").unset("XDG_CACHE_HOME");
    assert_contains(
        mirror.machine.resolve(&[]).unwrap_err(),
        "HOME is not set\nhint: set CUDA_PLATFORM_HOME",
    );
}
