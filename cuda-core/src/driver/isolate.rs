//! Runs the probe where a failing driver cannot take the caller with it.
//!
//! The probe reports each step as a line, so what it learnt before a crash is kept. On Unix it runs
//! in a forked child: a build script has no second program to start, and starting itself again
//! would repeat the user's code. On Windows it runs in a thread, which contains a hang only.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::{Depth, Driver, Fault, Probe, Problem, locate, query};
use crate::{Capability, Gpu};

/// Long enough for a cold machine to start eight GPUs without the persistence daemon.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

/// Probes `candidates`, having run `prepare` in the same place.
pub(super) fn run(
    candidates: Vec<PathBuf>,
    depth: Depth,
    prepare: impl FnOnce() + Send + 'static,
) -> Probe {
    let first = candidates.first().cloned();
    let Some(path) = first else { return Probe::default() };
    listen(candidates, depth, prepare).unwrap_or_else(|error| Probe {
        driver: None,
        problems: vec![Problem {
            path,
            fault: Fault::Unloadable(format!("the probe did not start: {error}")),
        }],
    })
}

fn listen(
    candidates: Vec<PathBuf>,
    depth: Depth,
    prepare: impl FnOnce() + Send + 'static,
) -> io::Result<Probe> {
    let (reader, writer) = io::pipe()?;
    let _worker = Worker::start(depth, move || {
        prepare();
        speak(&candidates, depth, writer);
    })?;
    let (sender, lines) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    })?;

    let deadline = Instant::now() + PATIENCE;
    let mut probe = Probe::default();
    let mut path = PathBuf::new();
    loop {
        let line = match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => line,
            Err(end) => {
                let fault =
                    if end == RecvTimeoutError::Timeout { Fault::Hung } else { Fault::Crashed };
                probe.problems.push(Problem { path, fault });
                return Ok(probe);
            }
        };
        let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let mut report = |fault| probe.problems.push(Problem { path: path.clone(), fault });
        match word {
            "path" => path = rest.into(),
            "stub" => report(Fault::Stub),
            "shadows" => report(Fault::ShadowsWsl),
            "unloadable" => report(Fault::Unloadable(rest.to_owned())),
            "status" => report(Fault::Status(rest.parse().unwrap_or_default())),
            "version" => {
                probe.driver = rest.parse().ok().map(|version| Driver {
                    version,
                    path: path.clone(),
                    gpus: Vec::new(),
                });
            }
            "gpu" => {
                let mut fields = rest.splitn(3, ' ');
                let mut number =
                    || fields.next().and_then(|field| field.parse().ok()).unwrap_or_default();
                let capability = Capability::new(number(), number());
                let name = fields.next().unwrap_or_default().to_owned();
                if let Some(driver) = &mut probe.driver {
                    driver.gpus.push(Gpu::new(name.into(), capability));
                }
            }
            _ => return Ok(probe),
        }
    }
}

fn speak(candidates: &[PathBuf], depth: Depth, writer: PipeWriter) {
    let writer = RefCell::new(writer);
    // A write fails only when the listener has given up.
    let say = |line: String| drop(writeln!(writer.borrow_mut(), "{}", line.replace('\n', " ")));
    let name = |path: &std::path::Path| say(format!("path {}", path.display()));
    let found = locate::search(candidates, &mut |path| name(path), &mut |problem| {
        name(&problem.path);
        say(match problem.fault {
            Fault::Stub => "stub".to_owned(),
            Fault::ShadowsWsl => "shadows".to_owned(),
            Fault::Status(status) => format!("status {status}"),
            Fault::Unloadable(reason) => format!("unloadable {reason}"),
            Fault::CompatRefused(_) | Fault::Crashed | Fault::Hung => return,
        });
    });
    if let Some(driver) = found {
        name(&driver.path);
        say(format!("version {}", driver.version));
        let known = match depth {
            Depth::Version => Some(Vec::new()),
            Depth::Quick => query::nvml_gpus(&driver),
            Depth::Initialize | Depth::Visible => None,
        };
        match known.map_or_else(|| query::visible_gpus(&driver), Ok) {
            Ok(gpus) => gpus.iter().for_each(|Gpu { name, capability }| {
                say(format!("gpu {} {} {name}", capability.major, capability.minor));
            }),
            Err(status) => say(format!("status {status}")),
        }
    }
    say("done".to_owned());
}

/// The child process, which is killed when this is dropped.
#[cfg(unix)]
struct Worker(libc::pid_t);

#[cfg(unix)]
impl Worker {
    fn start(depth: Depth, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        // SAFETY: the child shares no memory with the parent and leaves through `_exit`, so it
        // runs none of the parent's destructors. If another thread held a lock at the fork, the
        // child at worst hangs until it is killed.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    // What a driver prints must not reach cargo as a directive.
                    let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
                    for descriptor in 0..3 {
                        libc::dup2(null, descriptor);
                    }
                    libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                    // A program's crash reporter must not take the child's death for its own.
                    for signal in
                        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGALRM]
                    {
                        libc::signal(signal, libc::SIG_DFL);
                    }
                    // Ends a hung child even if the parent is killed first.
                    libc::alarm(PATIENCE.as_secs() as u32 + 5);
                    if depth != Depth::Visible {
                        libc::unsetenv(c"CUDA_VISIBLE_DEVICES".as_ptr());
                    }
                    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
                    libc::_exit(0)
                }
                child => Ok(Self(child)),
            }
        }
    }
}

#[cfg(unix)]
impl Drop for Worker {
    fn drop(&mut self) {
        let child = self.0;
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(child, libc::SIGKILL) };
        // A process stuck in the kernel module can outlast the signal, so a thread does the
        // waiting. SAFETY: `waitpid` accepts a null status.
        let reap = move || unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
        drop(std::thread::Builder::new().spawn(reap));
    }
}

#[cfg(not(unix))]
struct Worker;

#[cfg(not(unix))]
impl Worker {
    fn start(_: Depth, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        std::thread::Builder::new().spawn(work).map(|_| Self)
    }
}
