//! Records which files NVRTC looks for.
//!
//! NVRTC can neither preprocess alone nor write a depfile, and its search cannot be predicted from
//! the source: macros name headers, and `__has_include` asks for files that are not there. So its
//! calls to the C library's `fopen`, `open` and `stat` are routed through this module, which
//! notes the path and passes the call on unchanged. Only NVRTC's own import table is changed.
//!
//! Other users of the same NVRTC, such as cudarc, come through here too, on any thread and at any
//! time. So the change is never undone, and neither NVRTC nor this code is ever unloaded.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use cuda_platform_core::dylib::Dylib;

use super::imports::{self, Import};
use super::lookups::Lookups;

/// Each of [`FUNCTIONS`] takes at most three integers or pointers and returns one. On x86-64 and
/// AArch64 those travel in the same registers whatever their width, and whether or not the
/// function is variadic, so one type serves for all.
type Function = unsafe extern "C" fn(usize, usize, usize) -> usize;

/// The functions to watch, each with its replacement.
const FUNCTIONS: [(&CStr, Function); 8] = [
    (c"fopen", relay::<0, 0>),
    (c"fopen64", relay::<1, 0>),
    (c"open", relay::<2, 0>),
    (c"open64", relay::<3, 0>),
    (c"stat", relay::<4, 0>),
    (c"stat64", relay::<5, 0>),
    // These are what `stat` compiles to with glibc before 2.33. A version precedes the path.
    (c"__xstat", relay::<6, 1>),
    (c"__xstat64", relay::<7, 1>),
];

/// Where the replacement of each of [`FUNCTIONS`] passes its calls on to.
static ORIGINALS: [AtomicUsize; FUNCTIONS.len()] = [const { AtomicUsize::new(0) }; _];

/// An empty path that [`relay`] knows by its address. It answers with that address.
static PING: c_char = 0;

/// Each thread that is compiling, with its lookups; `None` once one of them was uncertain.
type Recordings = Vec<(libc::pthread_t, Option<Lookups>)>;

fn recordings() -> MutexGuard<'static, Recordings> {
    static RECORDINGS: Mutex<Recordings> = Mutex::new(Vec::new());
    RECORDINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Unlike `std::thread::current`, this cannot panic on a thread that is exiting.
fn current_thread() -> libc::pthread_t {
    // SAFETY: the call has no requirements.
    unsafe { libc::pthread_self() }
}

/// Runs `compile`, and also gives the lookups that `nvrtc` made in it, if they are certain.
pub(super) fn record<T>(
    nvrtc: &'static Dylib,
    compile: impl FnOnce() -> T,
) -> (T, Option<Lookups>) {
    static SLOTS: OnceLock<Option<Vec<&AtomicUsize>>> = OnceLock::new();
    let Some(slots) = SLOTS.get_or_init(|| install(nvrtc)) else { return (compile(), None) };
    let id = current_thread();
    recordings().push((id, Some(Lookups::default())));
    let result = compile();
    let lookups = recordings().extract_if(.., |entry| entry.0 == id).last().and_then(|it| it.1);
    let are_certain = |lookups: &Lookups| {
        // NVRTC 11.8 to 13.5 look for the program's own name on disk. So if nothing was seen, this
        // library reaches files in some way that is not watched.
        *lookups != Lookups::default()
            && slots.iter().all(|slot| reaches_relay(slot))
            // A header that was edited during the compile may have been read in either state.
            && lookups.are_current()
    };
    (result, lookups.filter(are_certain))
}

/// Adds `path` to the calling thread's recording. A thread that has none may be a worker of
/// NVRTC's own, so its lookups count for every compile.
fn note(path: &Path) {
    let (mut recordings, id) = (recordings(), current_thread());
    let has_own = recordings.iter().any(|entry| entry.0 == id);
    for (_, lookups) in recordings.iter_mut().filter(|entry| entry.0 == id || !has_own) {
        lookups.take_if(|lookups| lookups.add(path).is_none());
    }
}

/// Notes the argument at `PATH`, and calls the original of the function at `INDEX`.
unsafe extern "C" fn relay<const INDEX: usize, const PATH: usize>(
    first: usize,
    second: usize,
    third: usize,
) -> usize {
    let path: *const c_char = std::ptr::with_exposed_provenance([first, second][PATH]);
    if path == &raw const PING {
        return path.addr();
    }
    // SAFETY: the C function requires this argument to be a C string. The original's address was
    // stored before this function was put in the table, and it gets the caller's own arguments.
    unsafe {
        if !path.is_null() {
            let errno = *libc::__errno_location();
            note(OsStr::from_bytes(CStr::from_ptr(path).to_bytes()).as_ref());
            *libc::__errno_location() = errno;
        }
        let original = ORIGINALS[INDEX].load(Ordering::Acquire);
        std::mem::transmute::<usize, Function>(original)(first, second, third)
    }
}

/// Routes the calls of `nvrtc` through [`relay`] for the rest of the process, and gives the slots
/// that were changed. `None` if any of them could not be.
fn install(nvrtc: &'static Dylib) -> Option<Vec<&'static AtomicUsize>> {
    let imports = imports::writable(nvrtc)?;
    // This code may be in a shared library, and NVRTC would go on calling it after a `dlclose`.
    if !imports::keep_loaded(install as *const c_void) {
        return None;
    }
    let mut slots = Vec::new();
    for (index, (name, _)) in FUNCTIONS.iter().enumerate() {
        if let Some(import) = imports.iter().find(|import| import.name == *name) {
            redirect(import, index)?;
            slots.push(import.slot);
        }
    }
    Some(slots)
}

/// Puts the replacement of the function at `index` in the slot of `import`, in one atomic step.
///
/// The slot may hold the relay of another copy of this crate, which ours then calls in turn.
fn redirect(import: &Import<'_>, index: usize) -> Option<()> {
    let replace = |address| {
        ORIGINALS[index].store(import.target(address)?, Ordering::Release);
        Some(FUNCTIONS[index].1 as usize)
    };
    import.slot.fetch_update(Ordering::AcqRel, Ordering::Acquire, replace).ok().map(drop)
}

/// Whether calls through a redirected `slot` still come to [`relay`], directly or by way of others.
///
/// A profiler can overwrite the slot. So can the loader, if another thread was making NVRTC's
/// first call to the function while we changed it.
fn reaches_relay(slot: &AtomicUsize) -> bool {
    let ping = (&raw const PING).expose_provenance();
    // SAFETY: the slot holds one of the functions, and each fails for an empty path without
    // writing anywhere.
    let answer = unsafe {
        std::mem::transmute::<usize, Function>(slot.load(Ordering::Acquire))(ping, ping, ping)
    };
    answer == ping
}
