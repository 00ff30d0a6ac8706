//! Events that engines append to a file, and that another process follows for a live line.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// One line of the file.
#[derive(Serialize, Deserialize)]
struct Event {
    process: u32,
    /// Tells the commands of one process apart.
    command: u64,
    change: Change,
}

#[derive(Serialize, Deserialize)]
enum Change {
    Started { source: String, at: SystemTime },
    Ended { cached: bool },
}

/// Reports one command. Dropping it reports the end.
pub(crate) struct Reporter<'a> {
    file: Option<&'a Path>,
    command: u64,
    has_started: bool,
    pub cached: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(file: Option<&'a Path>) -> Self {
        static COMMANDS: AtomicU64 = AtomicU64::new(0);
        let command = COMMANDS.fetch_add(1, Ordering::Relaxed);
        Self { file, command, has_started: false, cached: false }
    }

    /// Says that a tool has started. Only the first call counts.
    pub fn start(&mut self, source: &str) {
        if !std::mem::replace(&mut self.has_started, true) {
            self.send(Change::Started { source: source.to_owned(), at: SystemTime::now() });
        }
    }

    fn send(&self, change: Change) {
        let event = Event { process: std::process::id(), command: self.command, change };
        if let Some(path) = self.file
            && let Ok(line) = serde_json::to_string(&event)
            && let Ok(mut file) = File::options().append(true).create(true).open(path)
        {
            // One write, so that the lines of different processes do not mix.
            let _ = file.write_all((line + "\n").as_bytes());
        }
    }
}

impl Drop for Reporter<'_> {
    fn drop(&mut self) {
        self.send(Change::Ended { cached: self.cached });
    }
}

/// The state of the commands that report to one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The commands that have ended, the cached ones among them.
    pub done: usize,
    /// The commands for which no compiler ran.
    pub cached: usize,
    /// The commands that have started a tool and not yet ended.
    pub running: usize,
    /// The source that has been running longest, and for how long.
    pub slowest: Option<(String, Duration)>,
}

/// Follows the file that engines were given as [`EngineOptions::progress`](crate::EngineOptions::progress).
#[derive(Debug)]
pub struct Progress {
    path: PathBuf,
    offset: u64,
    done: usize,
    cached: usize,
    running: HashMap<(u32, u64), (SystemTime, String)>,
}

impl Progress {
    /// The variable in which `exec` names its file to the processes under it. It is not a setting.
    pub const VARIABLE: &str = "__CUDA_PLATFORM_PROGRESS";

    /// Follows `path`, which need not exist yet.
    pub fn follow(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), offset: 0, done: 0, cached: 0, running: HashMap::new() }
    }

    /// Reads the events since the last call, without waiting.
    pub fn poll(&mut self) -> Snapshot {
        let mut new = Vec::new();
        let _ = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.offset))?;
            file.read_to_end(&mut new)
        });
        for line in new.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"))
        {
            self.offset += line.len() as u64;
            if let Ok(event) = serde_json::from_slice(line) {
                self.apply(event);
            }
        }
        // A process that was killed never reports its end.
        self.running.retain(|(process, _), _| is_alive(*process));
        let slowest = self.running.values().min();
        Snapshot {
            done: self.done,
            cached: self.cached,
            running: self.running.len(),
            slowest: slowest.map(|(at, source)| (source.clone(), at.elapsed().unwrap_or_default())),
        }
    }

    fn apply(&mut self, Event { process, command, change }: Event) {
        match change {
            Change::Started { source, at } => {
                self.running.insert((process, command), (at, source));
            }
            Change::Ended { cached } => {
                self.running.remove(&(process, command));
                self.done += 1;
                self.cached += usize::from(cached);
            }
        }
    }
}

#[cfg(unix)]
fn is_alive(process: u32) -> bool {
    // SAFETY: signal 0 is never delivered; the call only checks that the process exists.
    let found = unsafe { libc::kill(process as libc::pid_t, 0) } == 0;
    found || std::io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

#[cfg(not(unix))]
fn is_alive(_: u32) -> bool {
    true
}
