//! Tools that die or lie, and builds that are stopped.

use std::fs;
use std::path::Path;

use cuda_platform_nvcc::{Fault, Tool};
use cuda_platform_tests::{assert_contains, write_script};

use crate::rig::{BARE, CICC, Rig, eventually, stderr, storing};

fn is_running(process: &str) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Waits for a wrapper to write its process id to `path`.
fn process_in(path: &Path) -> String {
    eventually(|| fs::read_to_string(path).is_ok_and(|text| text.ends_with('\n')));
    fs::read_to_string(path).unwrap().trim().to_owned()
}

#[test]
fn a_killed_compiler_is_tried_once_more() {
    let mut rig = Rig::new();
    let line = format!("-ptx {BARE} a.cu");
    rig.write("a.cu", storing("1"));
    rig.wrap(CICC, r#"echo >> "$HERE/log"; kill -9 $$"#);
    let outcome = rig.attempt(&line);
    assert_eq!(
        (outcome.fault, outcome.status.code()),
        (Some(Fault::Killed(Tool::Cicc)), Some(137))
    );
    assert_eq!(rig.take_log().len(), 2);

    rig.wrap(
        CICC,
        r#"[ -s "$HERE/log" ] || { echo >> "$HERE/log"; kill -9 $$; }; exec "$REAL" "$@""#,
    );
    rig.run(&line);
}

#[test]
fn a_crash_is_reported_by_nvcc_itself() {
    let mut rig = Rig::new();
    rig.write("a.cu", storing("1"));
    rig.wrap(CICC, "ulimit -c 0; kill -SEGV $$");
    let line = format!("-ptx {BARE} a.cu");
    let (plain, outcome) = (rig.plain(&line), rig.attempt(&line));
    assert!(!outcome.success());
    assert_eq!((outcome.status, outcome.stderr), (plain.status, plain.stderr));
}

#[test]
fn success_without_an_output_is_a_failure() {
    let mut rig = Rig::new();
    rig.write("a.cu", storing("1"));
    rig.wrap(CICC, "exit 0");
    for _ in 0..2 {
        let outcome = rig.attempt(&format!("-ptx {BARE} a.cu"));
        assert_eq!((outcome.success(), outcome.fault), (false, Some(Fault::NoOutput(Tool::Cicc))));
        assert_contains(stderr(&outcome), "cicc reported success but wrote no output");
    }
}

#[test]
fn cancelling_leaves_no_process_and_no_file() {
    let rig = Rig::new();
    rig.write("a.cu", storing("1"));
    let hang =
        format!("case \"$*\" in *a.cu*) sleep 600 & echo $! > {:?}; wait;; esac", rig.path("pid"));
    write_script(&rig.path("bin/g++"), &format!("{hang}\nexec g++ \"$@\""));
    let invocation = rig.invocation(&format!("-ptx a.cu -ccbin {}", rig.path("bin/g++").display()));
    let engine = rig.engine();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| engine.try_run(&invocation).unwrap());
        let grandchild = process_in(&rig.path("pid"));
        engine.cancel(2);
        assert_eq!(
            std::os::unix::process::ExitStatusExt::signal(&running.join().unwrap().status),
            Some(2)
        );
        eventually(|| !is_running(&grandchild));
    });
    assert_eq!(fs::read_dir(rig.path("tmp")).unwrap().count(), 0);
    assert!(!rig.dir.join("a.ptx").exists());
}

#[test]
fn a_killed_build_takes_its_compiler_along_and_leaves_nothing_wrong() {
    let mut rig = Rig::new();
    let line = format!("-ptx {BARE} a.cu");
    rig.write("a.cu", storing("7001"));
    let half =
        r#"for last; do :; done; echo .version > "$last"; echo $$ > "$HERE/pid"; exec sleep 600"#;
    rig.wrap(CICC, &format!("[ -e \"$HERE/pid\" ] && exec \"$REAL\" \"$@\"\n{half}"));
    let mut build = rig.process(&line).spawn().unwrap();
    let compiler = process_in(&rig.path("pid"));
    build.kill().and_then(|()| build.wait()).unwrap();
    eventually(|| !is_running(&compiler));
    assert!(!rig.dir.join("a.ptx").exists());

    assert!(rig.run(&line).compiled());
    assert_contains(rig.text("a.ptx"), "7001");
    assert!(rig.cache().verify().damaged.is_empty());
}
