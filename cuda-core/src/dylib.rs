//! One interface to the dynamic loaders of Unix and Windows.

use std::error::Error;
use std::ffi::{CStr, OsStr, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

#[cfg(unix)]
use libloading::os::unix::Library;
#[cfg(windows)]
use libloading::os::windows::{self, Library};

/// An open shared library. Dropping it unloads nothing: CUDA's libraries do not survive that.
#[derive(Debug)]
pub struct Dylib(ManuallyDrop<Library>);

/// The documented start of glibc's `struct link_map`.
#[cfg(target_os = "linux")]
#[repr(C)]
pub struct LinkMap {
    /// What was added to each address in the file when it was loaded.
    pub base: usize,
    /// The path by which it was loaded.
    pub name: *const libc::c_char,
    /// The dynamic section: pairs of a tag and a value, up to a tag of 0.
    pub dynamic: *const [usize; 2],
}

impl Dylib {
    /// Opens the library at a path, or the one that the system finds for a bare name.
    ///
    /// # Safety
    ///
    /// The library's initialisers run, so it must be one that is sound to load.
    pub unsafe fn open(name: &Path) -> Result<Self, String> {
        // Local scope lets plugins for two CUDA majors share a process. Libraries still find
        // what was opened before them, because the loader matches sonames in any scope.
        // Binding at once makes a symbol that a dependency lacks an error, not a crash later on.
        #[cfg(unix)]
        // SAFETY: the caller vouches for the library.
        let opened = unsafe { Library::open(Some(name), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        #[cfg(windows)]
        // SAFETY: the caller vouches for the library.
        let opened = unsafe {
            let beside = windows::LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR
                | windows::LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
            Library::load_with_flags(name, if name.is_absolute() { beside } else { 0 })
        };
        opened
            .map(|library| Self(ManuallyDrop::new(library)))
            .map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))
    }

    /// The library of this file name, if the process has loaded it already.
    pub fn already_open(name: &OsStr) -> Option<Self> {
        #[cfg(unix)]
        // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no initialiser runs.
        let opened = unsafe { Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        #[cfg(windows)]
        let opened = Library::open_already_loaded(name);
        opened.ok().map(|library| Self(ManuallyDrop::new(library)))
    }

    /// The address of `name`.
    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the symbol is read as a plain address, which is valid whatever its type.
        let symbol = unsafe { self.0.get::<*mut c_void>(name.to_bytes_with_nul()) };
        NonNull::new(*symbol.ok()?)
    }

    /// The function `name`.
    ///
    /// # Safety
    ///
    /// `F` must be a function pointer type with the function's signature.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.0.get::<F>(name.to_bytes_with_nul()) }.ok().map(|symbol| *symbol)
    }

    /// Unloads the library, so that its name is free for another.
    ///
    /// # Safety
    ///
    /// Nothing may use the library afterwards, and it must tolerate being unloaded.
    pub unsafe fn close(self) {
        drop(ManuallyDrop::into_inner(self.0));
    }

    /// The file that the library came from, as the loader names it.
    #[cfg(unix)]
    pub fn path(&self) -> Option<PathBuf> {
        #[cfg(target_os = "linux")]
        // SAFETY: the loader's name for a library is a C string.
        return unsafe { path_from_c(self.link_map()?.name) };
        #[cfg(not(target_os = "linux"))]
        None
    }

    /// The loader's own record of the library.
    #[cfg(target_os = "linux")]
    pub fn link_map(&self) -> Option<&LinkMap> {
        let mut map: *const LinkMap = std::ptr::null();
        // SAFETY: the copy of the handle is consumed without closing it. `dlinfo` stores a pointer
        // to a record that lives as long as the library does.
        unsafe {
            let handle = std::ptr::read(&*self.0).into_raw();
            libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            map.as_ref()
        }
    }

    /// The file that the library came from, as the loader names it.
    #[cfg(windows)]
    pub fn path(&self) -> Option<PathBuf> {
        // SAFETY: the copy of the handle is consumed without closing it.
        module_path(unsafe { std::ptr::read(&*self.0) }.into_raw())
    }
}

/// The program or shared library that holds `address`.
#[cfg(unix)]
pub fn file_holding(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and `dladdr` only compares the address. The name that it
    // stores belongs to the loader and is copied at once.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address.cast_mut(), &mut info) != 0).then(|| path_from_c(info.dli_fname))?
    }
}

/// # Safety
///
/// `name` must be null or a C string.
#[cfg(unix)]
unsafe fn path_from_c(name: *const libc::c_char) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: the caller vouches for a pointer that is not null.
    (!name.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into())
}

#[cfg(windows)]
#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleFileNameW(module: isize, name: *mut u16, size: u32) -> u32;
    fn GetModuleHandleExW(flags: u32, name: *const u16, module: *mut isize) -> i32;
}

/// The program or shared library that holds `address`.
#[cfg(windows)]
pub fn file_holding(address: *const c_void) -> Option<PathBuf> {
    const FROM_ADDRESS_WITHOUT_REFERENCE: u32 = 0x4 | 0x2;
    let mut module = 0;
    // SAFETY: with these flags the name is only compared as an address.
    let found =
        unsafe { GetModuleHandleExW(FROM_ADDRESS_WITHOUT_REFERENCE, address.cast(), &mut module) };
    (found != 0).then(|| module_path(module))?
}

#[cfg(windows)]
fn module_path(module: isize) -> Option<PathBuf> {
    use std::os::windows::ffi::OsStringExt;
    let mut name = vec![0; 32 * 1024];
    // SAFETY: the buffer has the length that is passed.
    let length = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32) };
    (length != 0).then(|| std::ffi::OsString::from_wide(&name[..length as usize]).into())
}
