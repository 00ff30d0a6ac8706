//! What a plugin exports: a header that is read from its file, and a table of C functions.

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Backend, BackendError, Interface};
use crate::{CONFIG, Release};

/// Changes with any change to [`Header`] or [`Table`]. It is always the header's first field.
pub(super) const VERSION: u32 = 1;
pub(super) const HEADER_SYMBOL: &CStr = c"CUDA_PLATFORM_BACKEND";
pub(super) const TABLE_SYMBOL: &CStr = c"CUDA_PLATFORM_BACKEND_TABLE";

/// Text that is padded with NULs.
type Label = [u8; 64];

const fn label(text: &str) -> Label {
    assert!(
        text.len() <= size_of::<Label>(),
        "a backend's name and interface ID may have 64 bytes"
    );
    let mut label = [0; 64];
    label.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
    label
}

fn text(label: &Label) -> String {
    String::from_utf8_lossy(label).trim_end_matches('\0').to_owned()
}

/// A plugin's identity. It holds no pointer, so it can be read without loading the plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Header {
    version: u32,
    /// As `CUDA_VERSION` encodes it; 0 for a backend that needs no CUDA.
    release: u32,
    name: Label,
    interface: Signature,
}

/// An [`Interface`], with the size of its calls to catch a change that kept the ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Signature {
    id: Label,
    call_size: u32,
    call_alignment: u32,
}

impl Signature {
    pub const fn of<I: Interface>() -> Self {
        Self {
            id: label(I::ID),
            call_size: size_of::<I::Call<'static>>() as u32,
            call_alignment: align_of::<I::Call<'static>>() as u32,
        }
    }
}

impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} (calls of {} bytes)", text(&self.id), self.call_size)
    }
}

impl Header {
    /// The header of `B`.
    pub const fn of<B: Backend>() -> Self {
        let (name, mut index) = (B::NAME.as_bytes(), 0);
        assert!(!name.is_empty(), "a backend needs a name");
        while index < name.len() {
            let is_plain = matches!(name[index], b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
            assert!(is_plain, "a backend's name may have lower-case letters, digits, `-` and `_`");
            index += 1;
        }
        let release = match CONFIG.version {
            Some(built) if B::NEEDS_CUDA => built.release.major * 1000 + built.release.minor * 10,
            _ => 0,
        };
        Self {
            version: VERSION,
            release,
            name: label(B::NAME),
            interface: Signature::of::<B::Interface>(),
        }
    }

    pub(super) fn from_bytes(bytes: &[u8; size_of::<Self>()]) -> Self {
        // SAFETY: the length is the type's, and every field is valid for any bytes.
        unsafe { bytes.as_ptr().cast::<Self>().read_unaligned() }
    }

    pub(super) fn name(&self) -> String {
        text(&self.name)
    }

    pub(super) fn release(&self) -> Option<Release> {
        (self.release != 0).then(|| Release::from_encoded(self.release))
    }

    pub(super) fn interface(&self) -> Signature {
        self.interface
    }
}

/// A callback through which a plugin returns text. The plugin may have another allocator, so it
/// cannot return a `String`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Sink {
    string: *mut c_void,
    append: unsafe extern "C" fn(*mut c_void, *const u8, usize),
}

impl Sink {
    /// Runs `call` with a sink that is valid until it returns, and gives what was written.
    pub fn collect(call: impl FnOnce(Self) -> Status) -> (Status, String) {
        unsafe extern "C" fn append(string: *mut c_void, bytes: *const u8, length: usize) {
            // SAFETY: `collect` passes its own string, and `write` the parts of a slice.
            let (string, bytes) = unsafe {
                (&mut *string.cast::<String>(), std::slice::from_raw_parts(bytes, length))
            };
            string.push_str(&String::from_utf8_lossy(bytes));
        }
        let mut string = String::new();
        (call(Self { string: (&raw mut string).cast(), append }), string)
    }

    fn write(self, text: &str) {
        // SAFETY: a sink is only made by `collect`, and is used within its call.
        unsafe { (self.append)(self.string, text.as_ptr(), text.len()) }
    }
}

pub(super) type Status = u32;
pub(super) const DONE: Status = 0;
const FAILED: Status = 1;
pub(super) const PANICKED: Status = 2;

/// A plugin's functions. Each catches its panics, and writes why it failed to the sink.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Table {
    /// Writes the plugin's `CONFIG` to the sink.
    pub(super) config: extern "C" fn(Sink) -> Status,
    pub(super) check: extern "C" fn(Sink) -> Status,
    pub(super) create: extern "C" fn(&mut *mut c_void, Sink) -> Status,
    /// Takes a live backend from `create`, and the interface's call.
    pub(super) call: unsafe extern "C" fn(*mut c_void, *mut c_void, Sink) -> Status,
    /// Takes a live backend from `create`.
    pub(super) destroy: unsafe extern "C" fn(*mut c_void, Sink) -> Status,
}

impl Table {
    /// The functions of `B`.
    pub const fn of<B: Backend>() -> Self {
        Self {
            config,
            check: check::<B>,
            create: create::<B>,
            call: call::<B>,
            destroy: destroy::<B>,
        }
    }
}

extern "C" fn config(sink: Sink) -> Status {
    guard(sink, || {
        sink.write(&CONFIG.to_string());
        Ok(())
    })
}

extern "C" fn check<B: Backend>(sink: Sink) -> Status {
    guard(sink, B::check)
}

extern "C" fn create<B: Backend>(backend: &mut *mut c_void, sink: Sink) -> Status {
    guard(sink, || B::create().map(|created| *backend = Box::into_raw(Box::new(created)).cast()))
}

unsafe extern "C" fn call<B: Backend>(
    backend: *mut c_void,
    call: *mut c_void,
    sink: Sink,
) -> Status {
    // SAFETY: the host passes a backend that it holds exclusively, and has compared the interfaces.
    guard(sink, || unsafe { (*backend.cast::<B>()).call(&mut *call.cast()) })
}

unsafe extern "C" fn destroy<B: Backend>(backend: *mut c_void, sink: Sink) -> Status {
    guard(sink, || {
        // SAFETY: the host passes the box from `create`, once.
        drop(unsafe { Box::from_raw(backend.cast::<B>()) });
        Ok(())
    })
}

/// Runs `work` and formats its error, and catches a panic in either so that none unwinds into the
/// host.
fn guard(sink: Sink, work: impl FnOnce() -> Result<(), BackendError>) -> Status {
    let run = || work().map_err(|error| sink.write(&error.to_string()));
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(())) => DONE,
        Ok(Err(())) => FAILED,
        Err(payload) => {
            sink.write(&format!("it panicked: {}", panic_message(&*payload)));
            // The payload's own destructor may panic.
            if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
                std::mem::forget(second);
            }
            PANICKED
        }
    }
}

fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
