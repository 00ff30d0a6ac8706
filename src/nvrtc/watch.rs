//! Shows which files NVRTC looks for.
//!
//! NVRTC can neither preprocess alone nor write a depfile, and its search cannot be predicted from
//! the source: macros name headers, and `__has_include` asks for files that are not there. So its
//! calls to the C library's `fopen`, `open` and `stat` are routed through this module, which
//! reports the path and passes the call on unchanged. Only NVRTC's own import table is changed.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread::{self, ThreadId};

use cuda_platform_core::dylib::{self, Dylib};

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

/// The address that each of [`FUNCTIONS`] had in the import table.
static ORIGINALS: [AtomicUsize; FUNCTIONS.len()] = [const { AtomicUsize::new(0) }; _];

/// Each thread that is compiling, with its lookups; `None` once one of them was uncertain.
type Recordings = Vec<(ThreadId, Option<Lookups>)>;

fn recordings() -> MutexGuard<'static, Recordings> {
    static RECORDINGS: Mutex<Recordings> = Mutex::new(Vec::new());
    RECORDINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `compile`, and also gives the lookups that `nvrtc` made in it, if they are certain.
pub(super) fn record<T>(nvrtc: &Dylib, compile: impl FnOnce() -> T) -> (T, Option<Lookups>) {
    install(nvrtc);
    let id = thread::current().id();
    recordings().push((id, Some(Lookups::default())));
    let result = compile();
    let lookups = recordings().extract_if(.., |entry| entry.0 == id).last().and_then(|it| it.1);
    // NVRTC 11.8 to 13.5 look for the program's own name on disk. So if nothing was seen, this
    // library reaches files in some way that is not watched. And a header that was edited during
    // the compile may have been read in either state.
    (result, lookups.filter(|lookups| *lookups != Lookups::default() && lookups.are_current()))
}

/// Adds `path` to the calling thread's recording. A thread that has none may be a worker of
/// NVRTC's own, so its lookups count for every compile.
fn note(path: &Path) {
    let (mut recordings, id) = (recordings(), thread::current().id());
    let has_own = recordings.iter().any(|entry| entry.0 == id);
    for (_, lookups) in recordings.iter_mut().filter(|entry| entry.0 == id || !has_own) {
        lookups.take_if(|lookups| lookups.add(path).is_none());
    }
}

/// Reports the argument at `PATH`, and calls the original of the function at `INDEX`.
unsafe extern "C" fn relay<const INDEX: usize, const PATH: usize>(
    first: usize,
    second: usize,
    third: usize,
) -> usize {
    let path: *const c_char = std::ptr::with_exposed_provenance([first, second][PATH]);
    // SAFETY: the C function requires this argument to be a C string. The original's address was
    // stored before this function was put in the table, and it gets the caller's own arguments.
    unsafe {
        if !path.is_null() {
            note(OsStr::from_bytes(CStr::from_ptr(path).to_bytes()).as_ref());
        }
        let original = ORIGINALS[INDEX].load(Ordering::Acquire);
        std::mem::transmute::<usize, Function>(original)(first, second, third)
    }
}

/// Routes the calls of `nvrtc` through [`relay`], for the rest of the process.
fn install(nvrtc: &Dylib) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // If this code is in a shared library, it must now stay loaded as long as NVRTC does.
        let own_file = dylib::file_holding(install as *const c_void);
        let _pinned = own_file.and_then(|file| Dylib::already_open(file.as_os_str()));
        for (name, slot) in imports(nvrtc).unwrap_or_default() {
            if let Some(index) = FUNCTIONS.iter().position(|function| function.0 == name) {
                // SAFETY: the slot is that of the function at `index`.
                unsafe { redirect(slot, index) };
            }
        }
    });
}

/// # Safety
///
/// `slot` must be a loaded library's import of the function at `index` in [`FUNCTIONS`].
unsafe fn redirect(slot: &AtomicUsize, index: usize) {
    // A library that is linked with `-z now` has its import table in a read-only page.
    // SAFETY: the page is mapped, and holds only data.
    let is_writable = unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = slot.as_ptr().map_addr(|address| address - address % size);
        libc::mprotect(page.cast(), size, libc::PROT_READ | libc::PROT_WRITE) == 0
    };
    if !is_writable {
        return;
    }
    // If something else loaded NVRTC with lazy binding, the first call would overwrite the slot.
    // Make that call now, with an empty path, for which each of the functions just fails.
    let empty = c"".as_ptr().expose_provenance();
    // SAFETY: the slot holds the function or the stub that binds it.
    unsafe {
        std::mem::transmute::<usize, Function>(slot.load(Ordering::Acquire))(empty, empty, empty)
    };
    // A plugin with its own copy of this crate may be doing the same, and both must be called.
    let _ = slot.fetch_update(Ordering::AcqRel, Ordering::Acquire, |original| {
        ORIGINALS[index].store(original, Ordering::Release);
        Some(FUNCTIONS[index].1 as usize)
    });
}

/// The name and the slot of each function that `library` imports through its PLT.
fn imports(library: &Dylib) -> Option<Vec<(&CStr, &AtomicUsize)>> {
    const DT_PLTRELSZ: usize = 2;
    const DT_STRTAB: usize = 5;
    const DT_SYMTAB: usize = 6;
    const DT_JMPREL: usize = 23;
    /// `Elf64_Rela`, on a little-endian machine.
    #[repr(C)]
    struct Relocation {
        offset: usize,
        _kind: u32,
        symbol: u32,
        _addend: isize,
    }
    use std::ptr::with_exposed_provenance as pointer;

    let map = library.link_map()?;
    // SAFETY: these are the tables that the loader itself used, and they live as long as the
    // library. glibc has turned their offsets in the dynamic section into addresses, unless that
    // section is read-only, which `address` detects.
    unsafe {
        let entries = || (0..).map(|at| *map.dynamic.add(at)).take_while(|entry| entry[0] != 0);
        let value = |tag| entries().find(|entry| entry[0] == tag).map(|entry| entry[1]);
        let address = |tag| value(tag).filter(|address| *address >= map.base);
        let names = pointer::<c_char>(address(DT_STRTAB)?);
        let symbols = pointer::<libc::Elf64_Sym>(address(DT_SYMTAB)?);
        let count = value(DT_PLTRELSZ)? / size_of::<Relocation>();
        let relocations = std::slice::from_raw_parts(pointer(address(DT_JMPREL)?), count);
        let import = |relocation: &Relocation| {
            let name = (*symbols.add(relocation.symbol as usize)).st_name as usize;
            (CStr::from_ptr(names.add(name)), &*pointer(map.base + relocation.offset))
        };
        Some(relocations.iter().map(import).collect())
    }
}
