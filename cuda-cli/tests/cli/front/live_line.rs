//! `exec`'s live line, as a terminal emulator shows it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;

use cuda_platform_tests::{Outcome, assert_contains, write, write_script};

use super::{KERNEL, Site};

const ROWS: u16 = 8;

/// Runs `command` on a terminal of its own. Gives the screen's rows after each byte that changed
/// them, and the emulator as the command left it.
fn on_a_terminal(mut command: Command) -> (Vec<Vec<String>>, vt100::Parser) {
    let size = libc::winsize { ws_row: ROWS, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: on success the call gives two new descriptors, which nothing else owns. The closure
    // makes only system calls, as is required after a fork.
    let (mut ours, theirs) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, ptr::null_mut(), ptr::null(), &size), 0);
        for descriptor in [ours, theirs] {
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        command.pre_exec(|| {
            libc::setsid();
            libc::ioctl(libc::STDERR_FILENO, libc::TIOCSCTTY, 0);
            Ok(())
        });
        (File::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
    };
    command.env("TERM", "xterm").env_remove("CI");
    let mut child = command.stdout(theirs.try_clone().unwrap()).stderr(theirs).spawn().unwrap();
    drop(command);
    let mut output = Vec::new();
    // The read ends with an error once the last process has closed the terminal.
    let _ = ours.read_to_end(&mut output);
    assert!(child.wait().unwrap().success(), "{}", String::from_utf8_lossy(&output));

    let (mut terminal, mut screens) = (vt100::Parser::new(ROWS, 80, 0), Vec::new());
    for byte in output {
        terminal.process(&[byte]);
        screens.push(terminal.screen().rows(0, 80).collect::<Vec<_>>());
    }
    screens.dedup();
    (screens, terminal)
}

#[test]
fn it_shows_the_compiles_below_cargos_own_bar_and_leaves_the_terminal_as_it_was() {
    let site = Site::new();
    site.write("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n");
    site.write("src/lib.rs", "");
    site.write("k.cu", KERNEL);
    // Cargo draws its bar after half a second, by when a fast machine has compiled the kernel.
    write_script(&site.path("slow"), r#"case "$*" in *" k.cu"*) sleep 2;; esac; exec g++ "$@""#);
    site.write(
        "build.rs",
        r#"fn main() {
            for _ in 0..2 {
                let mut nvcc = std::process::Command::new("nvcc");
                assert!(nvcc.args(["-ccbin", "./slow", "-c", "k.cu"]).status().unwrap().success());
                std::thread::sleep(std::time::Duration::from_secs(1));
            }
        }"#,
    );
    // In the usual home, cargo would say that it waits for the lock of another.
    let build = format!(r#"seq 20; CARGO_HOME="$PWD/cargo" '{}' build"#, env!("CARGO"));
    write(&site.path("build.sh"), build);
    let (screens, mut terminal) = on_a_terminal(site.exec("sh build.sh"));
    let below_cargos_bar = |rows: &Vec<String>| {
        let [.., compiling, bar, ours] = &rows[..] else { return None };
        (compiling.contains("Compiling app") && bar.contains("Building [")).then(|| ours.clone())
    };
    let shown = BTreeSet::from_iter(screens.iter().filter_map(below_cargos_bar));
    let shown = Vec::from_iter(shown).join("\n");
    assert_contains(&shown, "CUDA 0 done, 1 running, 0 cached; slowest: k.cu (");
    assert_contains(&shown, "CUDA 2 done, 0 running, 1 cached");

    let last = terminal.screen().contents();
    let lines: Vec<&str> = last.lines().map(str::trim).collect();
    let [.., "19", "20", compiling, finished, summary] = lines[..] else { panic!("{last}") };
    assert!(compiling.starts_with("Compiling app") && finished.starts_with("Finished"), "{last}");
    assert_contains(summary, "Ran 2 nvcc commands, 1 from the cache");
    terminal.process(&[b'\n'; ROWS as usize]);
    assert_eq!(terminal.screen().cursor_position().0, ROWS - 1, "the bottom row is still reserved");

    let piped = Outcome::of(&mut site.exec("nvcc -c k.cu")).success();
    assert_eq!(piped.stderr, "");
}
