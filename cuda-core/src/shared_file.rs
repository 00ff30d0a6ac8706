//! Small files that many processes update in turn.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::files;

/// A turn takes well under a millisecond, so a holder that takes this long has been suspended.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Lets `change` edit the contents of `path` under a lock. A missing file is empty.
pub fn update<R>(path: &Path, change: impl FnOnce(&mut Vec<u8>) -> R) -> io::Result<R> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
    let mut file = open().or_else(|_| files::create_parent(path).and_then(|()| open()))?;
    wait(|| file.try_lock())?;
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    let result = change(&mut text);
    let written = file.rewind().and_then(|()| file.write_all(&text));
    // A child that another thread has forked shares the lock until it starts its program.
    let _ = written.and_then(|()| file.set_len(text.len() as u64)).and(file.unlock());
    Ok(result)
}

/// The contents of `path`, between two updates.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut text) = (File::open(path)?, Vec::new());
    let _ = wait(|| file.try_lock_shared());
    file.read_to_end(&mut text).map(|_| text)
}

/// Where the file system has no locks, an update can be lost. No result depends on one.
fn wait(try_lock: impl Fn() -> Result<(), TryLockError>) -> io::Result<()> {
    let start = Instant::now();
    while let Err(TryLockError::WouldBlock) = try_lock() {
        if start.elapsed() > LONGEST_WAIT {
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}
