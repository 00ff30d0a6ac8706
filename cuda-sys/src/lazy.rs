//! Finds each function of a library when it is first called.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

use cuda_platform_core::Component;

use crate::{CONFIG, LOADER, LoadError};

/// A library with `N` functions.
pub struct Library<const N: usize> {
    component: Component,
    /// The error statuses that a call returns if the library does not load, and if it lacks the
    /// symbol.
    no_library: u32,
    no_symbol: u32,
    /// Each function's address, or null until it has been found.
    slots: [AtomicPtr<c_void>; N],
}

impl<const N: usize> Library<N> {
    pub const fn new(component: Component, no_library: u32, no_symbol: u32) -> Self {
        let slots = [const { AtomicPtr::new(ptr::null_mut()) }; N];
        Self { component, no_library, no_symbol, slots }
    }

    pub fn load(&self) -> Result<(), LoadError> {
        LOADER.library(self.component).map(drop)
    }

    /// The address of the function `name`, which is cached in `slot`, or the error status to return
    /// if it is missing.
    #[inline(always)]
    pub fn function(&self, slot: usize, name: &CStr) -> Result<NonNull<c_void>, u32> {
        // Acquire, so that a thread that sees the address also sees the library initialised.
        match NonNull::new(self.slots[slot].load(Ordering::Acquire)) {
            Some(address) => Ok(address),
            None => self.find(slot, name),
        }
    }

    #[cold]
    fn find(&self, slot: usize, name: &CStr) -> Result<NonNull<c_void>, u32> {
        let found = LOADER.symbol(self.component, name).map_err(|_| self.no_library)?;
        let address = found.ok_or(self.no_symbol)?;
        self.slots[slot].store(address.as_ptr(), Ordering::Release);
        Ok(address)
    }

    /// Panics for a missing function that cannot return an error status.
    #[cold]
    #[track_caller]
    pub fn absent(&self, name: &CStr) -> ! {
        let (name, component) = (name.to_string_lossy(), self.component);
        let file = match LOADER.library(component) {
            Ok(library) => library.path().unwrap_or_else(|| component.to_string().into()),
            Err(error) => panic!("cannot call {name}: {error}"),
        };
        panic!(
            "cannot call {name}: {} does not have it\n\
             hint: use a {component} at least as new as that of the build (CUDA {})",
            file.display(),
            CONFIG.tag
        )
    }
}
