//! Starting tools, and making sure that none outlives us.
//!
//! Tools stay in our process group, so that a terminal's Ctrl-C and Ctrl-Z reach them directly.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;

use crate::locked;
use crate::text::bytes;

const SIGKILL: i32 = 9;

#[derive(Clone, Debug, Default)]
pub struct Printed {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Printed {
    pub fn is_empty(&self) -> bool {
        self.stdout.is_empty() && self.stderr.is_empty()
    }

    pub fn map(self, change: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        Self { stdout: change(&self.stdout), stderr: change(&self.stderr) }
    }
}

/// A tool that has ended.
#[derive(Debug)]
pub struct Exit {
    pub status: ExitStatus,
    pub printed: Printed,
    pub process: u32,
    /// The most bytes that it or a child of its own had; 0 where the system does not tell.
    pub peak_memory: u64,
}

impl Exit {
    pub fn signal(&self) -> Option<i32> {
        #[cfg(unix)]
        return std::os::unix::process::ExitStatusExt::signal(&self.status);
        #[cfg(not(unix))]
        None
    }

    /// Whether it or a child of its own got SIGKILL, which is how the system reclaims memory.
    pub fn was_killed(&self) -> bool {
        // A shell reports a child's signal in its status, and nvcc and gcc in words.
        let says = |words| bytes::contains(&self.printed.stderr, words);
        self.signal() == Some(SIGKILL)
            || self.status.code() == Some(128 + SIGKILL)
            || (!self.status.success()
                && (says("due to signal 9") || says("Killed signal terminated")))
    }
}

pub fn exit_code(code: u8) -> ExitStatus {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::from_raw(i32::from(code) << 8);
    #[cfg(windows)]
    std::os::windows::process::ExitStatusExt::from_raw(code.into())
}

#[derive(Debug, Default)]
struct State {
    running: HashSet<u32>,
    cancelled_by: Option<i32>,
}

#[derive(Debug, Default)]
pub struct Children(Mutex<State>);

impl Children {
    /// Runs `command` to its end. What it prints goes to files named after `log`: a pipe would be
    /// held open by any server that a launcher starts.
    pub fn run(&self, mut command: Command, log: &Path) -> io::Result<Exit> {
        let [stdout, stderr] = ["stdout", "stderr"].map(|stream| log.with_extension(stream));
        command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let exit = self.run_as_it_is(command)?;
        Ok(Exit {
            printed: Printed { stdout: fs::read(stdout)?, stderr: fs::read(stderr)? },
            ..exit
        })
    }

    /// The same with the streams that `command` has.
    pub fn run_as_it_is(&self, mut command: Command) -> io::Result<Exit> {
        die_with_parent(&mut command);
        let mut child = {
            let mut state = locked(&self.0);
            if state.cancelled_by.is_some() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let child = command.spawn()?;
            state.running.insert(child.id());
            child
        };
        let ended = wait(&mut child);
        locked(&self.0).running.remove(&child.id());
        let (status, peak_memory) = ended?;
        Ok(Exit { status, printed: Printed::default(), process: child.id(), peak_memory })
    }

    pub fn cancel(&self, signal: i32) {
        let mut state = locked(&self.0);
        state.cancelled_by = Some(signal);
        kill_trees(&state.running);
    }

    pub fn is_cancelled(&self) -> bool {
        locked(&self.0).cancelled_by.is_some()
    }

    pub fn cancelled_status(&self) -> ExitStatus {
        let signal = locked(&self.0).cancelled_by.unwrap_or(SIGKILL);
        #[cfg(unix)]
        return std::os::unix::process::ExitStatusExt::from_raw(signal);
        #[cfg(not(unix))]
        exit_code(128 + signal as u8)
    }
}

#[cfg(target_os = "linux")]
fn wait(child: &mut Child) -> io::Result<(ExitStatus, u64)> {
    // SAFETY: `rusage` is plain numbers, for which zero is valid.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values, which the call only writes to.
    while unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let bytes = u64::try_from(usage.ru_maxrss).unwrap_or(0) << 10;
    Ok((std::os::unix::process::ExitStatusExt::from_raw(status), bytes))
}

#[cfg(not(target_os = "linux"))]
fn wait(child: &mut Child) -> io::Result<(ExitStatus, u64)> {
    Ok((child.wait()?, 0))
}

/// Has the kernel kill the tool if we are killed and cannot.
#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    let ask = || {
        // SAFETY: this option of prctl takes one number, and touches no memory.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, ask) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command) {}

/// Kills `roots` and all below them, since gcc does not pass a signal on to its compiler proper.
#[cfg(unix)]
fn kill_trees(roots: &HashSet<u32>) {
    let send = |process: u32, signal| {
        // SAFETY: kill takes two numbers, and touches no memory.
        unsafe { libc::kill(process as libc::pid_t, signal) };
    };
    let with_parent = |entry: fs::DirEntry| {
        let process: u32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((process, stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse::<u32>().ok()?))
    };
    let (mut all, mut generation) = (HashSet::new(), roots.clone());
    while !generation.is_empty() {
        // A stopped process starts no child that we could miss.
        generation.iter().for_each(|process| send(*process, libc::SIGSTOP));
        all.extend(generation.drain());
        let processes =
            fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent);
        let new =
            processes.filter(|(process, parent)| all.contains(parent) && !all.contains(process));
        generation.extend(new.map(|(process, _)| process));
    }
    all.into_iter().for_each(|process| send(process, libc::SIGKILL));
}

/// On Windows, Ctrl-C reaches every process of the console.
#[cfg(not(unix))]
fn kill_trees(_: &HashSet<u32>) {}
