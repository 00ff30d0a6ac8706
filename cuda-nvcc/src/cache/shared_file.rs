//! Small JSON files that many processes update in turn.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use cuda_platform_core::files;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A turn takes well under a millisecond, so a holder that takes this long has been suspended.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Lets `change` edit the value in `path` under a lock. A missing or damaged file has the default.
pub fn update<T, R>(path: &Path, change: impl FnOnce(&mut T) -> R) -> io::Result<R>
where
    T: Default + Serialize + DeserializeOwned,
{
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
    let mut file = open().or_else(|_| files::create_parent(path).and_then(|()| open()))?;
    wait(|| file.try_lock())?;
    let mut value = parse(&mut file);
    let result = change(&mut value);
    let text = serde_json::to_vec(&value)?;
    let written = file.rewind().and_then(|()| file.write_all(&text));
    // A child that another thread has forked shares the lock until it starts its program.
    let _ = written.and_then(|()| file.set_len(text.len() as u64)).and(file.unlock());
    Ok(result)
}

pub fn read<T: Default + DeserializeOwned>(path: &Path) -> T {
    let Ok(mut file) = File::open(path) else { return T::default() };
    let _ = wait(|| file.try_lock_shared());
    parse(&mut file)
}

fn parse<T: Default + DeserializeOwned>(file: &mut File) -> T {
    let mut text = Vec::new();
    file.read_to_end(&mut text)
        .ok()
        .and_then(|_| serde_json::from_slice(&text).ok())
        .unwrap_or_default()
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
