//! Waiting a bounded time for a call that may never return.

use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

/// Runs one call on a thread of its own, once, and lets any number of callers wait for it.
///
/// A call that outlasts one caller's limit goes on running, so a later caller can see it finish.
pub(crate) struct Watchdog {
    has_started: Mutex<bool>,
    finished: OnceLock<()>,
    changed: Condvar,
}

impl Watchdog {
    pub const fn new() -> Self {
        Self { has_started: Mutex::new(false), finished: OnceLock::new(), changed: Condvar::new() }
    }

    pub fn has_finished(&self) -> bool {
        self.finished.get().is_some()
    }

    /// Starts `call` unless an earlier caller has, and tells whether it returned within `limit`.
    pub fn wait(&'static self, limit: Duration, call: impl FnOnce() + Send + 'static) -> bool {
        let lock = || self.has_started.lock().unwrap_or_else(PoisonError::into_inner);
        let mut has_started = lock();
        if !*has_started {
            let run = move || {
                call();
                let _held = lock();
                self.finished.get_or_init(|| ());
                self.changed.notify_all();
            };
            // Without a thread there can be no limit, and the caller is left to make the call.
            if std::thread::Builder::new().name("cuda-driver".to_owned()).spawn(run).is_err() {
                return true;
            }
            *has_started = true;
        }
        drop(self.changed.wait_timeout_while(has_started, limit, |_| !self.has_finished()));
        self.has_finished()
    }
}
