//! Locks between processes, which the system releases when their holder dies.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{error, fmt, io};

use crate::files;

/// A held lock.
#[derive(Debug)]
pub struct Lock {
    _file: File,
    is_enforced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Shared,
    Exclusive,
}

/// The payload of the error that [`Lock::take`] gives when its wait runs out.
#[derive(Debug)]
pub struct Timeout {
    pub path: PathBuf,
    task: String,
    limit: Duration,
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "waited {} s for another process to {}", self.limit.as_secs(), self.task)
    }
}

impl error::Error for Timeout {}

impl Lock {
    /// Takes the lock at `path` if it is free.
    pub fn try_take(path: &Path, access: Access) -> io::Result<Option<Self>> {
        let file = files::create_parent(path)
            .and_then(|()| {
                File::options().read(true).write(true).create(true).truncate(false).open(path)
            })
            .map_err(files::cannot("create", path))?;
        let taken = match access {
            Access::Shared => file.try_lock_shared(),
            Access::Exclusive => file.try_lock(),
        };
        match taken {
            Err(TryLockError::WouldBlock) => Ok(None),
            taken => Ok(Some(Self { _file: file, is_enforced: taken.is_ok() })),
        }
    }

    /// Whether it keeps others out. Some network file systems have no locks, and there every taker
    /// succeeds. Work may then be done twice, and what another has left may still be in use.
    pub fn is_enforced(&self) -> bool {
        self.is_enforced
    }

    /// Waits up to `limit` for the lock. `task` is what the holder is doing, such as "clean the
    /// store", for the notice on stderr.
    pub fn take(path: &Path, access: Access, task: &str, limit: Duration) -> io::Result<Self> {
        let start = Instant::now();
        let mut announced = false;
        loop {
            if let Some(lock) = Self::try_take(path, access)? {
                return Ok(lock);
            }
            if start.elapsed() >= limit {
                let timeout = Timeout { path: path.to_owned(), task: task.to_owned(), limit };
                return Err(io::Error::new(io::ErrorKind::TimedOut, timeout));
            }
            if !announced && start.elapsed() > Duration::from_secs(1) {
                eprintln!("cuda-platform: waiting for another process to {task}");
                announced = true;
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_and_names_its_task() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let _held = Lock::try_take(&path, Access::Shared).unwrap().unwrap();
        assert!(Lock::try_take(&path, Access::Shared).unwrap().is_some());
        let error =
            Lock::take(&path, Access::Exclusive, "install CUDA 13.0", Duration::ZERO).unwrap_err();
        assert!(error.to_string().contains("for another process to install CUDA 13.0"), "{error}");
    }
}
