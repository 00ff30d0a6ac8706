//! The table through which a loaded ELF library calls other libraries, on glibc.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, with_exposed_provenance};
use std::sync::atomic::AtomicUsize;

use cuda_platform_core::dylib::{Dylib, LinkMap};

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_JMPREL: usize = 23;
const DT_BIND_NOW: usize = 24;
const DT_FLAGS: usize = 30;
const DT_FLAGS_1: usize = 0x6fff_fffb;
const DF_BIND_NOW: usize = 8;
const DF_1_NOW: usize = 1;

/// `Elf64_Rela`, on a little-endian machine.
#[repr(C)]
struct Relocation {
    offset: usize,
    _kind: u32,
    symbol: u32,
    _addend: isize,
}

/// A function that a library calls through its procedure linkage table (PLT).
pub(super) struct Import<'a> {
    pub name: &'a CStr,
    /// The entry of the global offset table that holds the address to call. It can be written.
    pub slot: &'a AtomicUsize,
    library: &'a LinkMap,
}

impl Import<'_> {
    /// The function that a call reaches while the slot holds `address`.
    ///
    /// Under lazy binding, which cudarc uses, a slot holds a stub inside the library until its
    /// first call. The stub must not be called by us: it would overwrite the slot, and on AArch64
    /// it crashes unless the PLT has set a register for it.
    pub fn target(&self, address: usize) -> Option<usize> {
        let holder = library_holding(with_exposed_provenance(address));
        if !std::ptr::eq(holder, self.library) {
            return Some(address);
        }
        // From glibc 2.33 on, `__xstat` is found only under the first version of the platform.
        let first = if cfg!(target_arch = "aarch64") { c"GLIBC_2.17" } else { c"GLIBC_2.2.5" };
        // SAFETY: both names are C strings.
        let function = unsafe {
            match libc::dlsym(libc::RTLD_DEFAULT, self.name.as_ptr()) {
                found if !found.is_null() => found,
                _ => libc::dlvsym(libc::RTLD_DEFAULT, self.name.as_ptr(), first.as_ptr()),
            }
        };
        (!function.is_null()).then(|| function.expose_provenance())
    }
}

/// The imports of `library`, or `None` if their slots may be read-only.
///
/// The loader itself writes to the slots of a library that allows lazy binding, so those stay
/// writable. One that was linked with `-z now` is protected on purpose, and is left alone.
pub(super) fn writable(library: &Dylib) -> Option<Vec<Import<'_>>> {
    let map = library.link_map()?;
    // SAFETY: the dynamic section ends with a tag of 0, and nothing is read past that.
    let entries = || (0..).map(|at| unsafe { *map.dynamic.add(at) }).take_while(|it| it[0] != 0);
    let value = |tag| entries().find(|entry| entry[0] == tag).map(|entry| entry[1]);
    let has_flag = |tag, flag| value(tag).is_some_and(|flags| flags & flag != 0);
    if value(DT_BIND_NOW).is_some()
        || has_flag(DT_FLAGS, DF_BIND_NOW)
        || has_flag(DT_FLAGS_1, DF_1_NOW)
    {
        return None;
    }

    // glibc turns the offsets in the dynamic section into addresses, unless it is read-only.
    let address = |tag| value(tag).filter(|address| *address >= map.base);
    let names: *const c_char = with_exposed_provenance(address(DT_STRTAB)?);
    let symbols: *const libc::Elf64_Sym = with_exposed_provenance(address(DT_SYMTAB)?);
    let relocations: *const Relocation = with_exposed_provenance(address(DT_JMPREL)?);
    let count = value(DT_PLTRELSZ)? / size_of::<Relocation>();
    // SAFETY: these are the tables that the loader used, and they live as long as the library.
    let import = |index| unsafe {
        let relocation = &*relocations.add(index);
        let symbol = &*symbols.add(relocation.symbol as usize);
        let name = CStr::from_ptr(names.add(symbol.st_name as usize));
        Import { name, slot: &*with_exposed_provenance(map.base + relocation.offset), library: map }
    };
    Some((0..count).map(import).collect())
}

/// Makes sure that no `dlclose` can unload the code at `address`, and tells whether that worked.
pub(super) fn keep_loaded(address: *const c_void) -> bool {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: the loader's name for a library is a C string, which is empty for the program itself.
    // With `RTLD_NOLOAD` nothing is loaded, so no initialiser runs.
    unsafe {
        library_holding(address)
            .as_ref()
            .is_some_and(|map| *map.name == 0 || !libc::dlopen(map.name, flags).is_null())
    }
}

/// The loader's record of the program or library that holds `address`, or null.
fn library_holding(address: *const c_void) -> *const LinkMap {
    const RTLD_DL_LINKMAP: i32 = 2;
    let mut map: *const LinkMap = null();
    // SAFETY: `Dl_info` is plain data, and `dladdr1` only compares the address.
    unsafe {
        let mut info = std::mem::zeroed();
        libc::dladdr1(address, &mut info, (&raw mut map).cast(), RTLD_DL_LINKMAP);
    }
    map
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;
    use std::process::Command;
    use std::sync::atomic::Ordering;

    use super::*;

    /// A library that imports `fopen`, linked with `-z <binding>` and opened as cudarc opens NVRTC.
    fn library(binding: &str) -> Dylib {
        let dir = tempfile::tempdir().unwrap();
        let (source, path) = (dir.path().join("opens.c"), dir.path().join("libopens.so"));
        std::fs::write(&source, "#include <stdio.h>\nFILE *f(char *p) { return fopen(p, p); }")
            .unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", &format!("-Wl,-z,relro,-z,{binding}"), "-o"]);
        assert!(cc.arg(&path).arg(&source).status().unwrap().success());
        let name = CString::new(path.as_os_str().as_encoded_bytes()).unwrap();
        // SAFETY: the library has no initialiser.
        unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) };
        Dylib::already_open(path.as_os_str()).unwrap()
    }

    #[test]
    fn a_read_only_table_is_left_alone() {
        assert!(writable(&library("now")).is_none());
    }

    #[test]
    fn an_unbound_slot_leads_to_the_function_and_not_to_its_stub() {
        let library = library("lazy");
        let imports = writable(&library).unwrap();
        let import = imports.iter().find(|import| import.name == c"fopen").unwrap();
        let stub = import.slot.load(Ordering::Relaxed);
        let fopen = library.symbol(c"fopen").unwrap().addr().get();
        assert_ne!(stub, fopen);
        assert_eq!([import.target(stub), import.target(fopen)], [Some(fopen); 2]);
        assert_eq!(import.slot.load(Ordering::Relaxed), stub);
    }
}
