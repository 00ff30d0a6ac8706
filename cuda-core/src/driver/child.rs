//! The forked child in which a probe runs.
//!
//! A build script has no second program to start, and starting itself again would repeat the
//! user's code, so the child is a plain fork. Nothing here starts a thread, because that would
//! rule out the next fork.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use super::probe::Event;
use super::{Depth, Fault, Timeout};
use crate::{Capability, Gpu};

/// How long to wait for a child to end. One that is stuck in the kernel module ignores SIGKILL.
const EXIT_WAIT: Duration = Duration::from_secs(2);

/// Whether the calling thread is the only one.
///
/// A forked child has only the calling thread, but inherits the locks and half-made changes of all
/// the others. If one of them was inside `dlopen`, the child's own `dlopen` hangs or crashes.
pub(super) fn is_safe_to_fork() -> bool {
    let is_alone = || std::fs::read_dir("/proc/self/task").is_ok_and(|tasks| tasks.count() == 1);
    // The kernel lists a thread for a moment after it has been joined.
    holds_within(Duration::from_millis(5), is_alone)
}

fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() >= limit {
            return condition();
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    true
}

/// A running probe. Dropping it ends the process.
pub(super) struct Child {
    pid: libc::pid_t,
    pipe: PipeReader,
    /// Bytes from the pipe that are not yet a whole event.
    unread: Vec<u8>,
}

impl Child {
    /// Runs `work` in a child. The caller must have checked [`is_safe_to_fork`].
    pub fn start(
        work: impl FnOnce(&dyn Fn(Event)),
        depth: Depth,
        timeout: Timeout,
    ) -> io::Result<Self> {
        let (pipe, writer) = io::pipe()?;
        // SAFETY: this process has one thread, so the child inherits no lock that another holds.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let _ = catch_unwind(AssertUnwindSafe(|| {
                    let writer = set_up_child(writer, depth, timeout);
                    // A write fails only after the parent has stopped waiting.
                    work(&|event| drop((&writer).write_all(&encode(&event))));
                }));
                // SAFETY: `_exit` runs none of the exit handlers, which belong to the parent.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Self { pid, pipe, unread: Vec::new() }),
        }
    }

    /// The next event. `Disconnected` means that the child died before its last one.
    pub fn next_event(&mut self, deadline: Instant) -> Result<Event, RecvTimeoutError> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == 0) {
                let record: Vec<u8> = self.unread.drain(..=end).collect();
                return decode(&record[..end]).ok_or(RecvTimeoutError::Disconnected);
            }
            let left = deadline.saturating_duration_since(Instant::now());
            let mut ready =
                libc::pollfd { fd: self.pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: the pointer is to one live `pollfd`.
            if unsafe { libc::poll(&mut ready, 1, left.as_millis() as libc::c_int + 1) } > 0 {
                let mut buffer = [0; 4096];
                match self.pipe.read(&mut buffer) {
                    Ok(0) | Err(_) => return Err(RecvTimeoutError::Disconnected),
                    Ok(count) => self.unread.extend(&buffer[..count]),
                }
            } else if left.is_zero() {
                return Err(RecvTimeoutError::Timeout);
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // A program that ignores SIGCHLD has its children reaped for it, and gets an error here.
        // SAFETY: `waitpid` accepts a null status.
        let has_ended =
            || unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), libc::WNOHANG) != 0 };
        if !has_ended() {
            // SAFETY: the child has not been reaped, so the id is still its own.
            unsafe { libc::kill(self.pid, libc::SIGKILL) };
            holds_within(EXIT_WAIT, has_ended);
        }
    }
}

/// Detaches the child from the program's streams and signal handlers, and returns its pipe.
fn set_up_child(writer: PipeWriter, depth: Depth, timeout: Timeout) -> File {
    // SAFETY: these calls change only the child, which has one thread. `kept` is a new descriptor
    // that nothing else owns.
    unsafe {
        // If the program has closed a standard stream, the pipe has taken that stream's number.
        let kept = libc::fcntl(writer.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 3);
        if kept < 0 {
            libc::_exit(1);
        }
        drop(writer);
        // Cargo would read what a driver prints as directives.
        let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
        for descriptor in 0..3 {
            libc::dup2(null, descriptor);
        }
        // A crash of the child must not write a core dump or start the program's crash reporter.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGALRM] {
            libc::signal(signal, libc::SIG_DFL);
        }
        // This ends a hung child even if the parent is killed first.
        libc::alarm(timeout.duration().as_secs() as u32 + 5);
        if depth != Depth::Visible {
            libc::unsetenv(c"CUDA_VISIBLE_DEVICES".as_ptr());
        }
        File::from_raw_fd(kept)
    }
}

/// Encodes `event` for the pipe, as a letter for its kind, then its fields, then a NUL.
fn encode(event: &Event) -> Vec<u8> {
    let text = match event {
        Event::Library(path) => return [b"L", path.as_os_str().as_bytes(), b"\0"].concat(),
        Event::Fault(Fault::Stub) => "S".to_owned(),
        Event::Fault(Fault::ShadowsWsl) => "W".to_owned(),
        Event::Fault(Fault::Status(status)) => format!("E{status}"),
        Event::Fault(Fault::Unloadable(reason)) => format!("U{reason}"),
        // The child never sends these faults, which only the parent can detect.
        Event::Fault(Fault::CompatRefused(_) | Fault::Crashed | Fault::Hung(_)) => String::new(),
        Event::Version(version) => format!("V{version}"),
        Event::Gpu(Gpu { name, capability }) => {
            format!("G{} {} {name}", capability.major, capability.minor)
        }
        Event::Done => "D".to_owned(),
    };
    [text.as_bytes(), b"\0"].concat()
}

fn decode(record: &[u8]) -> Option<Event> {
    let (kind, fields) = record.split_first()?;
    let text = String::from_utf8_lossy(fields);
    Some(match kind {
        b'L' => Event::Library(OsStr::from_bytes(fields).into()),
        b'S' => Event::Fault(Fault::Stub),
        b'W' => Event::Fault(Fault::ShadowsWsl),
        b'E' => Event::Fault(Fault::Status(text.parse().ok()?)),
        b'U' => Event::Fault(Fault::Unloadable(text.into_owned())),
        b'V' => Event::Version(text.parse().ok()?),
        b'G' => {
            let mut fields = text.splitn(3, ' ');
            let mut number = || fields.next()?.parse().ok();
            let capability = Capability::new(number()?, number()?);
            Event::Gpu(Gpu::new(fields.next()?.to_owned().into(), capability))
        }
        b'D' => Event::Done,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_survive_the_pipe_whatever_their_text() {
        let mut random = fastrand::Rng::with_seed(10);
        for _ in 0..500 {
            let bytes: Vec<u8> = (0..random.usize(..12)).map(|_| random.u8(1..)).collect();
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let capability = Capability::new(random.u32(..), random.u32(..));
            for event in [
                Event::Library(OsStr::from_bytes(&bytes).into()),
                Event::Fault(Fault::Unloadable(text.clone())),
                Event::Fault(Fault::Status(random.i32(..))),
                Event::Gpu(Gpu::new(text.into(), capability)),
            ] {
                assert_eq!(decode(encode(&event).strip_suffix(b"\0").unwrap()), Some(event));
            }
        }
    }
}
