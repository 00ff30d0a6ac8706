//! A signal ends the front as it ends nvcc, and leaves nothing running.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use cuda_platform_core::layout::entries;

use super::Site;

/// cicc takes minutes over this loop, so a test always finds it at work.
const SLOW: &str = "__global__ void k(double *x) {
#pragma unroll
    for (int i = 0; i < 20000; i++) x[i % 97] = pow(x[i % 89], sin(x[i % 83]));
}";

/// The names of the live processes that have `marker` in their environment.
fn processes(marker: &Path) -> Vec<String> {
    let marker = marker.as_os_str().as_encoded_bytes();
    let name = |process: &Path| {
        let environment = fs::read(process.join("environ")).ok()?;
        environment.windows(marker.len()).find(|part| *part == marker)?;
        Some(fs::read_to_string(process.join("comm")).ok()?.trim().to_owned())
    };
    entries(Path::new("/proc")).iter().filter_map(|process| name(process)).collect()
}

fn comes_true(condition: impl Fn() -> bool, within: Duration) -> bool {
    let start = Instant::now();
    while !condition() && start.elapsed() < within {
        sleep(Duration::from_millis(20));
    }
    condition()
}

#[test]
fn ctrl_c_or_a_kill_leaves_no_child_no_output_and_no_temporary_file() {
    let site = Site::new();
    site.write("slow.cu", SLOW);
    let (front, temporary) = (site.front(), site.path("tmp"));
    fs::create_dir(&temporary).unwrap();
    // A terminal sends Ctrl-C to the whole process group. Other programs signal only the front.
    for (signal, sign) in [(libc::SIGINT, -1), (libc::SIGINT, 1), (libc::SIGTERM, 1)] {
        let mut command = site.nvcc(&front, "-c slow.cu");
        command.env("TMPDIR", &temporary).env("MARKER", &temporary).process_group(0);
        // SAFETY: `signal` may be called after a fork. A shell's background job ignores SIGINT, and
        // the front would inherit that.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        let is_compiling = || processes(&temporary).iter().any(|name| name == "cicc");
        assert!(comes_true(is_compiling, Duration::from_secs(120)));
        // SAFETY: the id is that of our own child, which has not been waited for.
        unsafe { libc::kill(sign * child.id().cast_signed(), signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        let is_quiet = comes_true(|| processes(&temporary).is_empty(), Duration::from_secs(5));
        assert!(is_quiet, "signal {signal} left {:?}", processes(&temporary));
        assert!(!site.path("slow.o").exists());
        assert_eq!(entries(&temporary).first(), None);
    }
}
