//! What runs first, how much runs at once, and what others see of it.

use std::num::NonZeroUsize;

use cuda_platform_core::platform::System;
use cuda_platform_nvcc::Progress;
use cuda_platform_tests::{assert_contains, write};

use crate::rig::{BARE, CICC, Rig, eventually, storing};

/// Has cicc log how many are running. The first ones wait until there are `expected`, and then a
/// little longer, so that one too many would be seen.
fn log_overlap(rig: &mut Rig, expected: usize) {
    let body = format!(
        r#"mkdir -p "$HERE/running/$$"
        running() {{ ls "$HERE/running" | wc -l; }}
        for _ in $(seq 600); do
            if [ "$(running)" -ge {expected} ] || [ -s "$HERE/log" ]; then break; fi
            sleep 0.1
        done
        sleep 0.3; running >> "$HERE/log"
        "$REAL" "$@"; status=$?; rmdir "$HERE/running/$$"; exit $status"#
    );
    rig.wrap(CICC, &body);
}

fn most_at_once(rig: &Rig) -> usize {
    rig.take_log().iter().map(|line| line.parse().unwrap()).max().unwrap()
}

/// Writes `count` different sources, and gives their command lines.
fn sources(rig: &Rig, count: usize) -> Vec<String> {
    (0..count).for_each(|n| rig.write(&format!("k{n}.cu"), storing(&n.to_string())));
    (0..count).map(|n| format!("-ptx {BARE} k{n}.cu")).collect()
}

fn run_all(rig: &Rig, lines: &[String]) {
    let results = rig.engine().run_all(&Vec::from_iter(lines.iter().map(|it| rig.invocation(it))));
    assert!(results.into_iter().all(|result| result.unwrap().unwrap().success()));
}

fn run_processes(rig: &Rig, lines: &[String]) {
    let children = Vec::from_iter(lines.iter().map(|line| rig.process(line).spawn().unwrap()));
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
}

#[test]
fn the_longest_goes_first_by_its_size_and_then_by_its_last_time() {
    let mut rig = Rig::new();
    rig.options.jobs = NonZeroUsize::new(1);
    let name = r#"for word; do case "$word" in k?.cu) name=$word;; esac; done"#;
    let slow = r#"echo $name >> "$HERE/log"; [ $name != k0.cu ] || sleep 4"#;
    rig.wrap(CICC, &format!("{name}\n{slow}\nexec \"$REAL\" \"$@\""));
    let lines = sources(&rig, 3);
    let order = |value: &str| {
        for (file, declarations) in [("k0.cu", 0), ("k1.cu", 900), ("k2.cu", 90)] {
            rig.write(file, "int f();\n".repeat(declarations) + &storing(value));
        }
        run_all(&rig, &lines);
        rig.take_log()
    };
    assert_eq!(order("1"), ["k1.cu", "k2.cu", "k0.cu"]);
    assert_eq!(order("2")[0], "k0.cu");
}

#[test]
fn a_commands_architectures_run_together() {
    let mut rig = Rig::new();
    rig.options.jobs = NonZeroUsize::new(3);
    rig.write("a.cu", storing("1"));
    log_overlap(&mut rig, 3);
    let archs = [80, 86, 90].map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
    rig.run(&format!("-fatbin {BARE} a.cu {}", archs.join(" ")));
    assert_eq!(most_at_once(&rig), 3);
}

#[test]
fn the_jobservers_slots_are_borrowed_and_returned() {
    let mut rig = Rig::new();
    let lines = sources(&rig, 4);
    (rig.options.jobs, rig.options.cache_limit) = (NonZeroUsize::new(8), 0);
    for spare in [0, 2] {
        let jobserver = jobserver::Client::new(spare).unwrap();
        rig.options.jobserver = Some(jobserver.clone());
        log_overlap(&mut rig, spare + 1);
        run_all(&rig, &lines);
        assert_eq!((most_at_once(&rig), jobserver.available().unwrap()), (spare + 1, spare));
    }
}

#[test]
fn the_job_and_memory_limits_hold_across_processes() {
    for (jobs, kilobytes, expected) in [("2", 99_000_000, 2), ("8", 7_000_000, 3)] {
        let mut rig = Rig::new();
        write(&rig.path("system/proc/meminfo"), format!("MemAvailable: {kilobytes} kB\n"));
        rig.set(System::TEST_VARIABLE, rig.path("system"));
        rig.set("NUM_JOBS", jobs);
        log_overlap(&mut rig, expected);
        run_processes(&rig, &sources(&rig, 6));
        assert_eq!(most_at_once(&rig), expected);
    }
}

#[test]
fn eight_builds_at_once_compile_once() {
    let mut rig = Rig::new();
    rig.set("NUM_JOBS", "8");
    rig.write("a.cu", storing("1"));
    rig.wrap(CICC, r#"echo >> "$HERE/log"; sleep 1; exec "$REAL" "$@""#);
    run_processes(&rig, &Vec::from_iter((0..8).map(|n| format!("-fatbin {BARE} a.cu -o {n}"))));
    assert_eq!(rig.take_log().len(), 1);
    assert!((1..8).all(|n| rig.read(&n.to_string()) == rig.read("0")));
}

#[test]
fn after_a_failure_no_more_is_started() {
    let mut rig = Rig::new();
    rig.options.jobs = NonZeroUsize::new(1);
    let lines = sources(&rig, 4);
    rig.write("k2.cu", "int f();\n".repeat(900) + "nonsense");
    let results = rig.engine().run_all(&Vec::from_iter(lines.iter().map(|it| rig.invocation(it))));
    let statuses = results.into_iter().map(|result| result.map(|it| it.unwrap().success()));
    assert_eq!(Vec::from_iter(statuses), [None, None, Some(false), None]);
}

#[test]
fn idle_slots_go_to_threads_and_leave_no_trace() {
    let mut rig = Rig::new();
    let kernel = |n| {
        storing(&format!("{n}; for (int i = 0; i < 150; i++) x[i] *= x[i + {n}]"))
            .replace(" k(", &format!(" k{n}("))
    };
    rig.write(
        "a.cu",
        String::from_iter((1..9).map(kernel)).replace("for (", "_Pragma(\"unroll\") for ("),
    );
    for tool in ["bin/ptxas", CICC] {
        rig.wrap(
            tool,
            r#"echo "$*" | grep -o 'split-compile.[0-9]' >> "$HERE/log"; exec "$REAL" "$@""#,
        );
    }
    rig.options.cache_limit = 0;
    let mut build = |jobs, split_front_end| {
        rig.options.jobs = NonZeroUsize::new(jobs);
        let mut invocation = rig.invocation(&format!("-cubin {BARE} a.cu"));
        invocation.split_front_end = split_front_end;
        assert!(rig.engine().run(&invocation).unwrap().success());
        (rig.take_log().join(" ").replace("split-compile", ""), rig.read("a.cubin"))
    };
    for (split_front_end, logs) in [(false, ["=1", "=5"]), (true, [" 2 =1", " 5 =5"])] {
        let [one, five] = [1, 5].map(|jobs| build(jobs, split_front_end));
        assert_eq!([one.0, five.0], logs);
        assert!(one.1 == five.1);
    }
}

#[test]
fn another_process_can_follow_the_progress() {
    let mut rig = Rig::new();
    let lines = sources(&rig, 2);
    rig.wrap(CICC, r#"while [ -e "$HERE/hold" ]; do sleep 0.05; done; exec "$REAL" "$@""#);
    rig.options.progress = Some(rig.path("events"));
    let mut progress = Progress::follow(rig.path("events"));
    (0..2).for_each(|_| drop(rig.run(&lines[0])));
    write(&rig.path("hold"), "");
    let during = std::thread::scope(|scope| {
        scope.spawn(|| rig.run(&lines[1]));
        eventually(|| progress.poll().running == 1);
        let during = progress.poll();
        std::fs::remove_file(rig.path("hold")).unwrap();
        during
    });
    assert_eq!((during.done, during.cached), (2, 1));
    assert_contains(during.slowest.unwrap().0, "k1.cu");
    let after = progress.poll();
    assert_eq!((after.done, after.cached, after.running, after.slowest), (3, 1, 0, None));
}
