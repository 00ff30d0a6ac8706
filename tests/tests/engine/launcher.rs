//! Stages that go through sccache, and launchers that fail.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use cuda_platform_tests::installs::conda_packages;
use cuda_platform_tests::{Outcome, assert_contains, write_script};

use crate::rig::{BARE, LAUNCHING, Rig, eventually, stderr, storing, toolkit};

fn set_launcher(rig: &mut Rig, body: &str) {
    write_script(&rig.path("launcher"), &format!("HERE={:?}\n{body}", rig.path("")));
    rig.options.launcher = Some(rig.path("launcher"));
}

#[test]
fn a_launcher_sees_the_same_in_every_checkout_and_the_output_is_nvccs() {
    let mut rig = Rig::new();
    set_launcher(
        &mut rig,
        r#"case "$1" in *cicc) echo "$* $(cat ./*.ii | cksum)" >> "$HERE/log";; esac; exec "$@""#,
    );
    rig.options.cache_limit = 0;
    rig.write("v.h", "namespace { __attribute__((device)) int own; }\n");
    rig.write("a.cu", format!("#include \"v.h\"\n{}", storing("own; int idle")));
    let line = format!("-cubin {BARE} @DIR@/a.cu");
    for checkout in ["first", "the-second"] {
        rig.move_to(checkout);
        let (outcome, cubin) = (rig.run(&line), rig.read("a.cubin"));
        assert_eq!(stderr(&outcome), String::from_utf8(rig.plain(&line).stderr).unwrap());
        assert!(cubin == rig.read("a.cubin") && outcome.warnings.is_empty());
    }
    let log = rig.take_log();
    assert!(log.len() == 2 && log[0] == log[1], "{log:#?}");
}

#[test]
fn a_launcher_that_fails_where_nvcc_succeeds_is_dropped_with_one_warning() {
    for (body, why) in
        [("echo 'no such compiler' >&2; exit 2", "no such compiler"), ("exit 0", "no output")]
    {
        let mut rig = Rig::new();
        set_launcher(&mut rig, &format!("echo >> \"$HERE/log\"; {body}"));
        let mut warnings = Vec::new();
        for value in ["7001", "7002"] {
            rig.write("a.cu", storing(value));
            warnings.extend(rig.run(&format!("-cubin {BARE} a.cu")).warnings);
        }
        assert_eq!((warnings.len(), rig.take_log().len()), (1, 1));
        assert_contains(&warnings[0], why);
    }
}

#[test]
fn an_error_in_the_code_is_not_blamed_on_the_launcher() {
    let mut rig = Rig::new();
    set_launcher(&mut rig, r#"echo >> "$HERE/log"; exec "$@""#);
    let line = format!("-ptx {BARE} a.cu");
    rig.write("a.cu", storing("nonsense"));
    let outcome = rig.attempt(&line);
    assert_eq!((outcome.stderr, outcome.warnings), (rig.plain(&line).stderr, Vec::new()));
    rig.write("a.cu", storing("1"));
    rig.run(&line);
    assert_eq!(rig.take_log().len(), 2);
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn serve(command: &mut Command) -> Server {
    Server(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

/// Builds in a new checkout with a new `home` and sccache server, and gives sccache's hits and misses.
fn build_on_a_new_machine(version: &str, programs: &Path, redis: u16) -> (u32, u32) {
    let mut rig = Rig::with(toolkit(version));
    // A socket's path must be short.
    let data = tempfile::tempdir().unwrap();
    let socket = data.path().join("socket");
    rig.set("SCCACHE_SERVER_UDS", &socket);
    rig.set("SCCACHE_REDIS_ENDPOINT", format!("tcp://127.0.0.1:{redis}"));
    rig.set("HOME", data.path());
    let sccache = || {
        let mut command = Command::new(programs.join("sccache"));
        command.env_clear().envs(&rig.env);
        command
    };
    let _server = serve(sccache().env("SCCACHE_START_SERVER", "1").env("SCCACHE_NO_DAEMON", "1"));
    eventually(|| socket.exists());

    rig.write("include/v.h", LAUNCHING);
    rig.write("a.cu", "#include <v.h>\n");
    let options = cuda_platform_nvcc::EngineOptions {
        launcher: Some(programs.join("sccache")),
        ..rig.options.clone()
    };
    let engine = cuda_platform_nvcc::Engine::new(options);
    for kind in ["-c -arch=sm_80", "-fatbin -arch=sm_90"] {
        let line = format!("{kind} @DIR@/a.cu -I@DIR@/include -o out");
        let outcome = engine.try_run(&rig.invocation(&line)).unwrap();
        assert!(outcome.success() && outcome.warnings.is_empty(), "{outcome:?}");
    }
    let fatbin = rig.read("out");
    assert!(rig.plain("-fatbin -arch=sm_90 @DIR@/a.cu -I@DIR@/include -o out").status.success());
    assert!(fatbin == rig.read("out"));

    let count = |label: &str| {
        let stats = Outcome::of(sccache().arg("--show-stats")).success().stdout;
        stats.lines().find_map(|line| line.strip_prefix(label)?.trim().parse::<u32>().ok()).unwrap()
    };
    (count("Cache hits"), count("Cache misses"))
}

fn assert_redis_serves_a_second_machine(version: &str) {
    let programs = conda_packages("sccache-redis", "sccache redis-server").join("bin");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut redis = Command::new(programs.join("redis-server"));
    let _redis =
        serve(redis.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]));
    eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    assert_eq!(build_on_a_new_machine(version, &programs, port), (0, 4));
    assert_eq!(build_on_a_new_machine(version, &programs, port), (4, 0));
}

#[test]
#[ignore = "needs micromamba"]
fn tools_with_sccache_on_redis_a_second_machine_runs_no_cicc_and_no_ptxas() {
    assert_redis_serves_a_second_machine("13.0");
}

#[test]
#[ignore = "slow: downloads two more toolkits"]
fn full_sccache_works_with_other_toolkits() {
    ["12.4", "13.5"].into_iter().for_each(assert_redis_serves_a_second_machine);
}
