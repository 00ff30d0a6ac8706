//! Ending the front's work when it is told to stop.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, mem, ptr, thread};

use cuda_platform_nvcc::Engine;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

/// Runs `work`. A signal cancels `engine`, which stops its tools and removes its temporary files.
/// The process then dies of that signal, by which make and shells know to stop too.
pub fn cancelling<T>(engine: &Engine, work: impl FnOnce() -> T) -> io::Result<T> {
    let caught = Vec::from_iter([SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(is_heeded));
    // Ctrl-C reaches the tools as well, so `work` can end before the thread below has woken up.
    let received = Arc::new(AtomicUsize::new(0));
    for &signal in &caught {
        flag::register_usize(signal, Arc::clone(&received), signal as usize)?;
    }
    let mut signals = Signals::new(caught)?;
    let listening = signals.handle();
    let result = thread::scope(|scope| {
        scope.spawn(|| signals.forever().for_each(|signal| engine.cancel(signal)));
        // The scope waits for that thread, also when `work` panics.
        let _stop = Stop(listening);
        work()
    });
    if let signal @ 1.. = received.load(Ordering::SeqCst) {
        low_level::emulate_default_handler(signal as c_int)?;
    }
    Ok(result)
}

struct Stop(signal_hook::iterator::Handle);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// False for a signal that the caller has set to be ignored, as `nohup` does.
fn is_heeded(signal: &c_int) -> bool {
    // SAFETY: zero is valid for this plain struct, and with a null action the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(*signal, ptr::null(), &mut action);
        action.sa_sigaction != libc::SIG_IGN
    }
}
